package profile

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// A Base is the layers that every profile shares.
type Base struct {
	Root, Managed *layered.Layer    // the server-wide config.yaml, and the managed file
	Files         store.Files       // the server-wide ones
	Env           map[string]string // the values in the server-wide .env; never changed in place
	Config        *config.Config    // of a profile that sets nothing
	managedFault  error             // why Managed is not what the disk has
}

// A Policy is a profile's files, compiled.
type Policy struct {
	*config.Config
	Files store.Files
	Env   *dotenv.File

	own        map[string]string // the values in Env
	serverWide bool              // its files are the server's, and no profile's
	owners     map[string]string // if set, whom the source of each mount may belong to, apart from root
}

// Learn takes from the parent what compiling must know of the host.
func (s *Set) Learn(setup tochild.Setup) {
	environ := map[string]string{}
	for _, variable := range setup.Environ {
		name, value, _ := strings.Cut(variable, "=")
		environ[name] = value
	}
	s.Setup = setup
	s.Host = config.Host{
		Getenv: func(name string) (string, bool) {
			value, ok := environ[name]
			return value, ok
		},
		Provisions: s.hostResources(),
		Group: func(name string) (int, error) {
			if gid, err := strconv.ParseUint(name, 10, 31); err == nil {
				return int(gid), nil
			}
			return privsep.Call(s.Proc.Parent, toparent.LookupGroup{Name: name})
		},
		Certificates: func(path string) ([]byte, error) {
			return privsep.Call(s.Proc.Parent, toparent.ReadCertificates{Path: path})
		},
	}
}

// hostResources checks, while the configuration is compiled, that what it names is there.
func (s *Set) hostResources() config.Provisions {
	return config.Provisions{
		Mount: func(root, path string) (string, error) {
			tree, err := privsep.Call(s.Proc.Parent, toparent.CloneHostTree{Root: root, Path: path})
			return tree.Owner, err
		},
		CredentialFile: func(profile, path string) error {
			_, err := privsep.Call(s.Proc.Parent, toparent.ReadCredentialFile{Profile: profile, Path: path})
			if proto.CodeOf(err) == proto.NotFound && s.Find(profile) == nil {
				return nil // one that is yet to be made has no place for the file, and will not start without it
			}
			return err
		},
		Image: func(name string) error {
			_, err := s.FindImage(name)
			return err
		},
	}
}

// ReadManaged parses the managed file. The layer is void if the report has errors.
func (s *Set) ReadManaged(report *diag.Report) *layered.Layer {
	data, err := s.Read("", proto.Managed)
	report.AddError(err)
	layer := config.Parse(layered.Managed, s.Setup.Managed, data, report)
	layer.Source = data
	return layer
}

// CompileBase turns the server-wide files into a base, which is void if the report has errors.
func (s *Set) CompileBase(root store.Files, managed *layered.Layer, report *diag.Report) Base {
	b := Base{Managed: managed, Files: root}
	b.Root = config.Parse(layered.Root, s.Path("", proto.Config), root.Config, report)
	b.Config = config.Compile(s.Host, report, b.Root, b.Managed)
	b.Env = s.ParseEnv("", root.Env, report).Values()
	return b
}

// Compile turns a profile's files into its policy, which is void if the report has errors.
func (s *Set) Compile(b Base, profile string, f store.Files, report *diag.Report) *Policy {
	oldErrors, oldWarnings := len(report.Errors), len(report.Warnings)
	layer := config.Parse(layered.Profile, s.Path(profile, proto.Config), f.Config, report)
	pol := &Policy{Config: config.Compile(s.Host, report, b.Root, layer, b.Managed), Files: f}
	pol.Env = s.ParseEnv(profile, f.Env, report)
	pol.own = pol.Env.Values()
	pol.resolveKinds(b)
	pol.Secrets.ResolveAWS(pol.Terminal.Env, pol.own)
	for _, h := range s.subscribers {
		if h.Compile != nil {
			h.Compile(b, profile, pol, report)
		}
	}
	s.joinBackend(b, profile, pol, report)
	pol.ResolveAgent(profile, pol.own)
	s.aim(profile, report.Errors[oldErrors:])
	s.aim(profile, report.Warnings[oldWarnings:])
	return pol
}

// aim names the profile in the commands that the lines about its own files suggest.
func (s *Set) aim(profile string, lines []string) {
	for i, line := range lines {
		if strings.HasPrefix(line, path.Dir(s.Path(profile, proto.Config))+"/") {
			lines[i] = hint.Aim(profile, line)
		}
	}
}

// ReadPolicy compiles a profile's files as they are on disk.
func (s *Set) ReadPolicy(b Base, profile string, report *diag.Report) *Policy {
	f, err := s.ReadFiles(profile)
	report.AddError(err)
	return s.Compile(b, profile, f, report)
}

// View compiles the files of a profile, or with none the server-wide ones, to look at them.
func (s *Set) View(name string) (*Policy, error) {
	b := s.Base()
	var report diag.Report
	if name == "" {
		return &Policy{Config: b.Config, Files: b.Files, Env: s.ParseEnv("", b.Files.Env, &report)}, nil
	}
	return s.ReadPolicy(b, name, &report), report.Err()
}

// checkBase reports the faults that the features find in a new base.
func (s *Set) checkBase(old, next Base, report *diag.Report) {
	for _, h := range s.subscribers {
		if h.CheckBase != nil {
			h.CheckBase(old, next, report)
		}
	}
}

// ParseEnv returns an empty file for one that does not parse.
func (s *Set) ParseEnv(profile string, data []byte, report *diag.Report) *dotenv.File {
	env, err := dotenv.Parse(data)
	if err != nil {
		report.Errors = append(report.Errors, fmt.Sprintf("%s: %v", s.Path(profile, proto.Env), err))
		return &dotenv.File{}
	}
	report.Warnings = append(report.Warnings, EnvWarnings(s.Path(profile, proto.Env), env)...)
	return env
}

// EnvWarnings spells the warnings about a .env as those about a config.yaml are spelt.
func EnvWarnings(file string, env *dotenv.File) (warnings []string) {
	for _, warning := range env.Warnings {
		warnings = append(warnings, file+":"+strings.Replace(warning, ": ", ": warning: ", 1))
	}
	return warnings
}
