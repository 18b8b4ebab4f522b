package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"hermesd/privsep"
	"hermesd/privsep/proto/tochild"
)

// nobody is the uid and gid that root gives to a check away from the server.
const nobody = 65534

// lint is hermesd -n on a machine that need not be the server. control does all of it, and never as root.
func lint(o options) error {
	manifest, err := o.sealManifest()
	if err != nil {
		return err
	}
	cmd := exec.Command(o.libexec+"/control", tochild.Lint, o.managed, o.stateDir, o.manifest)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if manifest != nil {
		cmd.Stdin = manifest
	}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return reported{err}
	}
	return err
}

// sealManifest copies the file that -a names, if there is one.
func (o options) sealManifest() (f *os.File, err error) {
	switch o.manifest {
	case "":
		return nil, nil
	case "-":
		f = os.Stdin
	default:
		if f, err = os.Open(o.manifest); err != nil {
			return nil, err
		}
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1)) // past control's limit, which control names
	if err != nil {
		return nil, err
	}
	return privsep.Seal(data)
}
