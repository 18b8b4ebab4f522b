package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/userns"
)

// The parent parses no YAML. What it must know of the configuration it learns from a checker: a
// short-lived control that has no peers, and can only read.

// checkerID is the place of a checker's uid in the pool's first block. No role has it.
// Until the pool is known and locked, a checker has a uid from borrowUID.
const checkerID = 7

// A checkScope is which files a checker may read. To it, the others do not exist.
type checkScope int

const (
	managedOnly checkScope = iota // root wrote all that it parses, so its word can be trusted
	serverWide                    // the managed file, and the server-wide config.yaml and .env
	allFiles                      // and each profile's
)

// checkConfiguration is hermesd -n. It changes nothing, so it is safe beside a running daemon.
func checkConfiguration(o options) error {
	check := checkOnServer
	if o.offServer {
		check = lint
		if o.stateDir == defaultStateDir && (os.Geteuid() == 0 || unix.Access(o.stateDir, unix.R_OK) != nil) {
			o.stateDir = ""
		}
	}
	if err := check(o); err != nil {
		return err
	}
	nameChecked(o)
	fmt.Println("configuration OK")
	return nil
}

// nameChecked says what a check has read. A path that does not exist passes, as before the first start it must.
func nameChecked(o options) {
	say := func(format string, args ...any) {
		fmt.Fprintln(os.Stderr, proto.Printable(fmt.Sprintf(format, args...)))
	}
	if _, err := os.Stat(o.managed); err != nil {
		say("not checked: the managed file: %s does not exist; name another with -f", o.managed)
	} else {
		say("checked: the managed file: %s", o.managed)
	}
	if o.stateDir == "" { // lint has said so
		return
	}
	switch entries, err := os.ReadDir(o.stateDir); {
	case err != nil:
		say("not checked: the state directory: %s does not exist; name another with -r", o.stateDir)
	case len(entries) == 0:
		say("not checked: the state directory: %s is empty; name another with -r", o.stateDir)
	default:
		say("checked: the state directory: %s", o.stateDir)
	}
}

func checkOnServer(o options) error {
	s, err := readState(o)
	if err != nil {
		return err
	}
	d := &daemon{options: o, state: s}
	return d.checkAtStart(allFiles)
}

// checkAtStart learns the pool and the mount roots, and prints what is wrong with the configuration.
func (d *daemon) checkAtStart(scope checkScope) error {
	uid, release, err := d.borrowUID()
	if err != nil {
		return err
	}
	defer release()
	d.pool = toparent.DefaultPool // until a checker has read the real one
	managed := readManaged(d.managed)
	own, err := d.check(managed, managedOnly, uid)
	if err != nil {
		return err
	}
	d.mountRoots.adopt(managed, own.MountRoots)
	checked, err := d.check(managed, scope, uid)
	if err != nil {
		return err
	}
	if scope == allFiles { // otherwise the daemon is starting, and logs them
		for _, warning := range checked.Warnings {
			fmt.Fprintln(os.Stderr, proto.Printable(warning))
		}
	}
	var problems []error
	for _, problem := range checked.Errors {
		problems = append(problems, reported{errors.New(proto.Printable(problem))})
		fmt.Fprintln(os.Stderr, proto.Printable(problem))
	}
	d.pool = own.Pool
	return errors.Join(problems...)
}

// check has a checker compile the files in scope.
func (d *daemon) check(managed managedFile, scope checkScope, uid int) (tochild.Checked, error) {
	open := func(m toparent.Open) (proto.File, error) {
		switch {
		case m.File == proto.Managed:
			return managed.open()
		case scope == managedOnly:
			return proto.File{}, nil
		}
		return d.state.open(m)
	}
	table := privsep.Table{
		privsep.On(open), privsep.On(readCertificates), privsep.On(lookupGroup), privsep.On(d.hostTree),
	}
	if scope == allFiles {
		table = append(table, privsep.On(d.status), privsep.On(d.credentialFile))
	}
	d.alive.RLock()
	defer d.alive.RUnlock()
	c, err := jail.Start(d.emptyJail("control", uid), table)
	if err != nil { // a checker is the first child of all
		return tochild.Checked{}, userns.ReadAppArmor(os.Getpid()).Obstacle().Explain(err)
	}
	defer c.Stop()
	m := tochild.Check{Setup: d.setup(), Profiles: scope == allFiles, ManifestName: d.manifest}
	if scope == allFiles {
		if m.Manifest, err = d.sealManifest(); err != nil {
			return tochild.Checked{}, err
		}
	}
	return privsep.Call(c.Chan, m)
}

func (o options) setup() tochild.Setup {
	return tochild.Setup{Root: o.stateDir, Managed: o.managed, Environ: os.Environ()}
}
