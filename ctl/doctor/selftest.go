package doctor

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/relay"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosandboxd"
)

// selfTestFix is the advice for a protection that does not hold.
const selfTestFix = "run no tenant's code here until it passes; see hermesd's log, and hermesd-security(7)"

// selfTest makes a throw-away profile with small limits, and tries each protection in it.
func (e *examination) selfTest(d toparent.Daemon) {
	signal.Notify(make(chan os.Signal, 1), relay.Forwarded...) // it is short, and must get to remove the profile
	name := "doctor-" + strings.ToLower(rand.Text()[:8])
	if _, err := cli.Ask(e.Client, tocontrol.CreateProfile{Profile: name}); err != nil {
		e.fault("self-test", "mend what it names", "%v", err)
		return
	}
	defer func() {
		if _, err := cli.Ask(e.Client, tocontrol.DeleteProfile{Profile: name, Purge: true}); err != nil {
			e.warning("self-test", "hermesctl profile delete --purge "+name, "%v", err)
		}
	}()
	if !e.configureTestProfile(name) {
		return
	}
	secret := rand.Text()
	_, _ = cli.Ask(e.Client, tocontrol.SetSecret{
		Profile: name,
		Name:    "SELF_TEST",
		Value:   []byte(secret),
		Hosts:   []string{"self-test.invalid"},
	})
	e.Profile = name
	if err := e.tryConfinement(d.Root); err != nil {
		e.fault("self-test", selfTestFix, "a sandbox cannot run it: %v", err)
		return
	}
	e.tryMemoryLimit()

	env, _, _ := capture(e.Client, tosandboxd.Tool, "environment") // the host may have no env(1)
	hidden := bytes.Contains(env, []byte("SELF_TEST=")) && !bytes.Contains(env, []byte(secret))
	e.judge("credentials", hidden, "a command gets a placeholder, and not the value")

	chain, _ := cli.Ask(e.Client, tocontrol.Verify{Profile: name})
	e.judge("audit", chain.OK && chain.Records > 0, "all this is on record, in a chain that verifies")

	if !e.ProfileNamed {
		e.hostAdvisories()
	}
}

// configureTestProfile reports false if the managed file leaves no plain sandbox to try.
func (e *examination) configureTestProfile(name string) bool {
	set := func(key, value string) {
		// A managed one stays as it is.
		_, _ = cli.Ask(e.Client, tocontrol.SetKey{Profile: name, Key: key, Value: value})
	}
	set("terminal.container_memory", "32")
	set("terminal.container_pids", "32")
	set("terminal.image", `""`)
	set("terminal.mounts", "[]")
	set("terminal.credential_files", "[]")
	set("egress.unlisted", "deny")
	set("terminal.backend", "sandbox")
	if image := e.text(name, "terminal.image"); image != "" {
		e.warning("self-test", "to have it run, set terminal.image in the server-wide file, not the managed one",
			"not run, since every sandbox has the image %s", image)
		return false
	}
	backend := e.text(name, "terminal.backend")
	if !slices.Contains([]string{"sandbox", "local", "docker"}, strings.ToLower(backend)) {
		e.warning("self-test", "to have it run, set terminal.backend in the server-wide file, not the managed one",
			"not run, since every command goes to %s", backend)
		return false
	}
	// Otherwise the host stays unlisted, so that it is the default refusal that is tried.
	if e.text(name, "egress.unlisted") == proto.Ask {
		set("egress.deny", "self-test.invalid")
	}
	return true
}

// tryConfinement runs the checks that hermesd's tool makes from inside a sandbox.
func (e *examination) tryConfinement(stateDir string) error {
	pids := min(e.setting(e.Profile, "terminal.container_pids"), 4096)
	out, _, err := capture(e.Client, tosandboxd.Tool, "self-test", stateDir, strconv.Itoa(pids))
	if err != nil {
		return err
	}
	var findings []tocontrol.Finding
	if err := json.Unmarshal(out, &findings); err != nil {
		return err
	}
	for _, f := range findings {
		if f.Check == "egress" && f.Status != tocontrol.Sound && e.text(e.Profile, "egress.unlisted") == proto.Ask {
			const fix = "to have it tried, take egress.unlisted or egress.deny out of the managed file"
			e.warning("sandbox: egress", fix, "the connection waited for an approval")
			continue
		}
		e.judge(f.Check, f.Status == tocontrol.Sound, f.Detail)
	}
	return nil
}

func (e *examination) tryMemoryLimit() {
	limit := e.setting(e.Profile, "terminal.container_memory")
	if limit == 0 || limit > 256 {
		const fix = "to have it tried, set terminal.container_memory in the server-wide file, not the managed one"
		e.warning("sandbox: memory", fix, "the limit is managed, and too large to try")
		return
	}
	_, exit, _ := capture(e.Client, tosandboxd.Tool, "fill", strconv.Itoa(2*limit))
	killed := exit.Status == 128+int(unix.SIGKILL) && len(exit.Notes) > 0
	e.judge("memory", killed, fmt.Sprintf("a process is killed at the limit of %d MB", limit))
}

// judge reports whether a claim about the sandbox holds.
func (e *examination) judge(check string, holds bool, claim string) {
	if holds {
		e.sound("sandbox: "+check, "%s", claim)
	} else {
		e.fault("sandbox: "+check, selfTestFix, "it is not so that %s", claim)
	}
}

// capture runs a command in the profile's sandbox, and returns its output and how it ended.
func capture(c *cli.Client, argv ...string) (out []byte, exit toclient.Exit, err error) {
	req := toinit.Exec{Argv: toinit.Argv(argv...)}
	exit, err = relay.RunQuietly(c, req, relay.Plain(func(s toinit.Streams) func() error {
		defer s.Close()
		out, _ = io.ReadAll(s.Stdout)
		return func() error { return nil }
	}))
	if err == nil && exit.Status != 0 {
		err = cli.ExitStatus(exit.Status)
	}
	return out, exit, err
}
