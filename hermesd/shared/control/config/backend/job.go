package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/privsep/lib/hostname"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosecretd"
)

const sshKey = "TERMINAL_SSH_KEY"

var credentialsOf = map[string][]string{
	toremote.BackendSSH:     {sshKey},
	toremote.BackendModal:   {"MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET"},
	toremote.BackendDaytona: {"DAYTONA_API_KEY"},
	toremote.BackendVercel:  {"VERCEL_TOKEN"},
}

// IsCredential reports whether a backend's job is given the named value.
func IsCredential(name string) bool {
	for _, names := range credentialsOf {
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
}

// An Env is what a backend is configured by, beside its own keys.
type Env struct {
	File      string // the profile's .env
	Own, Root map[string]string
	Value     func(variable string) string      // from whichever .env applies
	ReadFile  func(name string) ([]byte, error) // from the profile's directory

	Merged          layered.Merged
	Secrets         *credentials.Section
	Limits          toparent.Limits
	CredentialFiles []string
}

// A builder is the job of one backend, as it is being worked out.
type builder struct {
	section *Section
	env     Env
	report  *diag.Report
	jobspec.Job
	image, preset string
	lacks         []string
}

// Join completes the section. What is missing is no error: a backend is set up in steps.
func (b *Section) Join(env Env, report *diag.Report) {
	if !RunsHere(env.Own["TERMINAL_ENV"]) && env.Merged["terminal.backend"].Layer.Kind == layered.BuiltIn {
		report.Warnf(env.File, "TERMINAL_ENV chooses no backend; set terminal.backend")
	}
	if cmp.Or(b.settings["terminal.cwd"], ".") != "." && (b.Backend == "" || b.Backend == toremote.BackendSIF) {
		env.Merged.Read("terminal.cwd", report).Warn("it is used only by a remote backend")
	}
	// A cloud that is not chosen keeps its job, to stop what it may have been left with.
	identity := sha256.New()
	for _, name := range append([]string{toremote.BackendSSH, toremote.BackendSIF}, toremote.Clouds...) {
		chosen := name == b.Backend
		if !chosen && (!toremote.IsCloud(name) || !env.hasCredential(credentialsOf[name][0])) {
			continue
		}
		d := builder{section: b, env: env, report: &diag.Report{}}
		d.build(name)
		if chosen {
			report.Add(*d.report)
			d.choose(report)
		}
		if name != toremote.BackendSIF && d.lacks == nil && d.report.Errors == nil {
			b.Jobs = append(b.Jobs, d.Job)
			b.Sweep = b.Sweep || toremote.IsCloud(name)
			fmt.Fprintln(identity, d.Job, b.Network)
			for _, in := range d.Inputs {
				fmt.Fprintln(identity, d.env.Value(in.Name))
			}
		}
	}
	if b.Jobs != nil {
		b.Identity = string(identity.Sum(nil))
	}
}

func (env Env) hasCredential(name string) bool {
	return env.Own[name] != "" || env.Secrets.Origin(name) != ""
}

// setting returns a key's value or, failing that, its variable's.
func (d *builder) setting(key string) string {
	isKey := func(s setting) bool { return s.key == "terminal."+key }
	s := settings[slices.IndexFunc(settings, isKey)]
	text := d.section.settings[s.key]
	if text != "" || s.variable == "" {
		return text
	}
	text = d.env.Value(s.variable)
	if text != "" && s.check != nil {
		if err := s.check(text); err != nil {
			d.report.Errorf("%s: %s: %v", d.env.File, s.variable, err)
			return ""
		}
	}
	return text
}

// give puts a setting in the job's environment.
func (d *builder) give(variable, text string) {
	if text != "" {
		d.Env = append(d.Env, variable+"="+text)
	}
}

func (d *builder) require(text, variable, key string) string {
	if text == "" {
		d.lacks = append(d.lacks, variable+" (or terminal."+key+")")
	}
	return text
}

// serve gives the job a base URL, and lets it reach that host, also behind each prefix.
func (d *builder) serve(variable, address string, prefixes ...string) {
	if address == "" {
		return
	}
	d.give(variable, strings.TrimRight(address, "/"))
	host, _ := valueof.Server(address)
	for _, prefix := range append(prefixes, "") {
		if p, err := hostname.ParsePattern(prefix + host); err == nil { // an address has no names below it
			d.Allow = append(d.Allow, p)
		}
	}
}

func (d *builder) build(backend string) {
	d.Name = toremote.BackendJob(backend)
	d.Argv = []string{toremote.RemoteProgram, backend}
	names := credentialsOf[backend]
	switch backend {
	case toremote.BackendSSH:
		d.buildSSH()
		if d.readKeyFile() {
			names = nil
		}
	case toremote.BackendSIF:
		d.image = d.setting("singularity_image")
	case toremote.BackendModal:
		d.Argv = []string{"/libexec/job-modal"}
		d.image = cmp.Or(d.setting("modal_image"), "debian:12")
		d.give("MODAL_ENVIRONMENT", d.setting("modal_environment"))
		// Each sandbox's commands go to a router with a name of its own.
		d.serve("MODAL_SERVER_URL", d.setting("modal_url"), "*.")
		if d.Allow == nil {
			d.Allow = hostpattern.NamesBelow("modal.com", "modal.host")
		}
	case toremote.BackendDaytona:
		d.image = d.setting("daytona_image")
		d.preset = d.setting("daytona_snapshot")
		d.give("DAYTONA_TARGET", d.setting("daytona_target"))
		d.serve("DAYTONA_API_URL", cmp.Or(d.setting("daytona_url"), "https://app.daytona.io/api"), "proxy.")
		d.serve("DAYTONA_TOOLBOX_URL", d.setting("daytona_toolbox_url"))
	case toremote.BackendVercel:
		d.image = d.setting("vercel_image")
		d.preset = d.setting("vercel_runtime")
		d.give("VERCEL_TEAM_ID", d.require(d.setting("vercel_team_id"), "VERCEL_TEAM_ID", "vercel_team_id"))
		d.give("VERCEL_PROJECT_ID", d.require(d.setting("vercel_project_id"), "VERCEL_PROJECT_ID", "vercel_project_id"))
		d.serve("VERCEL_API_URL", cmp.Or(d.setting("vercel_url"), "https://vercel.com/api"))
	}
	for _, name := range names {
		d.addCredential(name)
	}
}

func (d *builder) addCredential(name string) {
	d.Inputs = append(d.Inputs, tosecretd.Input{Name: name, As: name})
	if d.env.hasCredential(name) || d.env.Secrets.HasUnnamedSource() {
		return
	}
	remedy := "hermesctl secret set"
	if d.env.Root[name] != "" {
		remedy = "the server-wide one is shared only by credentials." + name + ": {from: root}"
	}
	d.lacks = append(d.lacks, name+" ("+remedy+")")
}

func (d *builder) buildSSH() {
	user, host, _ := valueof.SSHHost(d.require(d.setting("ssh_host"), "TERMINAL_SSH_HOST", "ssh_host"))
	port, _ := hostname.ParsePort(d.setting("ssh_port"))
	host.Port = cmp.Or(host.Port, port, 22)
	d.Allow = []hostpattern.Pattern{host}
	d.give("SSH_ADDRESS", host.String())
	d.give("SSH_USER", d.require(cmp.Or(user, d.setting("ssh_user")), "TERMINAL_SSH_USER", "ssh_user"))
	pins := d.section.pins
	if pins == nil {
		var err error
		text := cmp.Or(d.env.Value("TERMINAL_SSH_HOST_KEYS"), d.env.Value("TERMINAL_SSH_HOST_KEY"))
		if pins, err = valueof.HostKeys(text); err != nil {
			d.report.Errorf("%s: TERMINAL_SSH_HOST_KEYS: %v", d.env.File, err)
		}
	}
	d.give("SSH_PINS", strings.Join(pins, ","))
}

// keyFile is the name of the private key, if it is given by one, as Hermes Agent's is.
func (d *builder) keyFile() string {
	name := d.env.Value(sshKey)
	if name == "" && !d.env.hasCredential(sshKey) {
		name = d.setting("ssh_key")
	} else if strings.Contains(name, "PRIVATE KEY") {
		return ""
	}
	return strings.TrimPrefix(name, path.Dir(d.env.File)+"/")
}

// readKeyFile reports whether the key is given by name. The name is not quoted: it may be a mangled key.
func (d *builder) readKeyFile() bool {
	name := d.keyFile()
	if name == "" {
		return false
	}
	if data, err := d.env.ReadFile(name); err == nil {
		d.give(sshKey, string(data))
	} else {
		d.lacks = append(d.lacks, "a private key: "+sshKey+" or terminal.ssh_key "+
			"is neither one nor a file in the profile's directory (hermesctl secret set "+sshKey+" <FILE)")
	}
	return true
}

// choose makes this the profile's backend.
func (d *builder) choose(report *diag.Report) {
	b := d.section
	b.Image, b.Preset = d.image, d.preset
	b.CPU, b.MemoryMB = d.env.Limits.CPU, d.env.Limits.MemoryMB
	if b.Dir = d.setting("cwd"); b.Dir == "." {
		b.Dir = ""
	}
	if d.lacks != nil {
		b.Lacks = "it lacks " + strings.Join(d.lacks, ", ")
		report.Warnf(d.env.File, "commands are refused until the %s backend is set up: %s", b.Backend, b.Lacks)
	}
	d.passVariables(report)
	d.passFiles(report)
}

// passVariables lists the values that enter a sandbox, and refuses one that has the backend's credential.
func (d *builder) passVariables(report *diag.Report) {
	s, b := d.env.Secrets, d.section
	names := slices.Concat(s.Passthrough, s.Names())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if s.InSandbox(name) != credentials.Value {
			continue
		}
		b.Pass = append(b.Pass, name)
		if d.carriesCredential(name) {
			report.Errorf("%s: %s has the credential of the %s backend, which no sandbox may see; "+
				"take it out of terminal.env_passthrough, and do not expose it", d.env.File, name, b.Backend)
		}
	}
}

// carriesCredential reports whether a variable is one of the backend's credentials, or has one in its value.
func (d *builder) carriesCredential(name string) bool {
	return slices.ContainsFunc(credentialsOf[d.section.Backend], func(credential string) bool {
		secret := d.env.Value(credential)
		return name == credential || len(secret) >= 8 && strings.Contains(d.env.Value(name), secret)
	})
}

// passFiles lists the files that enter a sandbox, and refuses the backend's key.
func (d *builder) passFiles(report *diag.Report) {
	b := d.section
	for _, name := range d.env.CredentialFiles {
		b.Files = append(b.Files, strings.TrimPrefix(name, "files/"))
		if b.Backend == toremote.BackendSSH && name == d.keyFile() {
			d.env.Merged.Read("terminal.credential_files", report).Fail(
				"%s is the key of the ssh backend, which no sandbox may see", name)
		}
	}
}
