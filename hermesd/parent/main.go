// Hermesd is the parent: the only process with host uid 0. It starts the children,
// connects them, owns the sockets, and writes the files that control hands it. It parses
// nothing that a tenant wrote.
//
// What a child may ask of it is in tables, below, and what each child is given is in roles, in
// role.go. daemon.go has its life from start to stop, and unit.go that of a profile's children.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"hermesd/hermesd/parent/internal/service"
	"hermesd/hermesd/parent/internal/sockets"
	"hermesd/privsep"
)

// The build sets these.
var (
	version    = "unknown"
	sysconfdir = "/etc"
)

const defaultStateDir = "/var/lib/hermes"

// tables lists every message that the parent accepts from each role.
func (d *daemon) tables() privsep.Peers {
	violated := privsep.Note(d.violated)
	identify := privsep.On(sockets.PeerUID)
	return privsep.Peers{
		"control": {
			violated,

			// The configuration, and the other files that control keeps.
			privsep.On(d.open), privsep.On(d.state.commit),

			// Making and deleting profiles.
			privsep.On(d.create), privsep.On(d.rename), privsep.On(d.state.discard), privsep.On(d.dropMissing),
			privsep.On(d.state.listDrafts), privsep.On(d.state.listTrash),
			privsep.On(d.state.listKept), privsep.On(d.state.openKept), privsep.On(d.state.setQuota),

			// Copying them while they run.
			privsep.On(d.freeze), privsep.On(d.state.openSpool),

			// Processes.
			privsep.On(d.start), privsep.On(d.stop), privsep.On(d.startHelper),
			privsep.On(d.status), privsep.On(d.processes), privsep.On(service.ReadLog),

			// Mounts for sandboxes.
			privsep.On(d.hostTree), privsep.On(d.imageTree),

			// The host's files.
			privsep.On(readCertificates), privsep.On(lookupGroup), privsep.On(stampFiles),
			privsep.On(d.credentialFile), privsep.On(systemdCredential),

			// Sockets.
			identify, privsep.On(d.share), privsep.On(sockets.Bind),
		},
		"audit":    {violated, privsep.On(d.state.openLog), privsep.On(d.state.openUsage)},
		"board":    {violated},
		"worker":   {violated, identify, privsep.From(d.measure)},
		"secretd":  {violated},
		"egressd":  {violated},
		"sandboxd": {violated},
	}
}

type options struct {
	foreground bool
	verbose    bool
	checkOnly  bool
	offServer  bool   // check with no privilege, and without what only the server has
	manifest   string // a file for hermesctl apply, to be checked
	backup     string // the one to restore
	managed    string // the managed file
	stateDir   string
	rundir     string // the directory of the sockets
	libexec    string // the directory of the children's programs
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("hermesd: ")
	service.LogTo(os.Stderr)
	var o options
	flag.BoolVar(&o.foreground, "d", false, "")
	flag.BoolVar(&o.verbose, "v", false, "")
	flag.BoolVar(&o.checkOnly, "n", false, "")
	flag.BoolVar(&o.offServer, "u", false, "")
	flag.StringVar(&o.manifest, "a", "", "")
	showVersion := flag.Bool("V", false, "")
	flag.StringVar(&o.managed, "f", "", "")
	flag.StringVar(&o.backup, "R", "", "")
	flag.StringVar(&o.stateDir, "r", cmp.Or(os.Getenv("HERMES_HOME"), defaultStateDir), "")
	flag.StringVar(&o.rundir, "s", cmp.Or(os.Getenv("HERMES_RUNDIR"), "/run/hermesd"), "")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr,
			"usage: hermesd [-dnuvV] [-a file] [-f managed.yaml] [-R backup] [-r statedir] [-s rundir]")
	}
	_ = flag.CommandLine.Parse(ungroup(os.Args[1:])) // exits if it fails
	o.offServer = o.offServer || o.checkOnly && os.Geteuid() != 0
	if flag.NArg() > 0 || !o.checkOnly && (o.offServer || o.manifest != "") {
		flag.Usage()
		os.Exit(2)
	}
	if *showVersion {
		fmt.Println("hermesd", version)
		return
	}
	err := runMode(o)
	if errors.As(err, &reported{}) {
		os.Exit(1)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// runMode checks the configuration, restores a backup, runs the daemon, or starts it in the background.
func runMode(o options) error {
	if err := o.complete(); err != nil {
		return err
	}
	if o.checkOnly {
		return checkConfiguration(o)
	}
	if o.backup != "" {
		return restoreBackup(o)
	}
	if os.Getpid() == 1 {
		status, err := service.Init()
		if err == nil {
			os.Exit(status)
		}
		return err
	}
	if o.foreground || service.Detached() {
		service.Outcome(o.rundir, nil)
		err := run(o)
		service.Outcome(o.rundir, err)
		return err
	}
	ready, err := service.Detach()
	if err == nil && !ready {
		return reported{errors.New("the copy in the background has said why it failed")}
	}
	return err
}

// A reported is a failure that has been printed already.
type reported struct{ error }

// ungroup rewrites getopt's -dv and -nf FILE as the flag package wants them.
func ungroup(args []string) (out []string) {
	for _, arg := range args {
		for len(arg) > 2 && arg[0] == '-' && strings.Contains("dnuv", arg[1:2]) && arg[2] != '=' {
			out = append(out, arg[:2])
			arg = "-" + arg[2:]
		}
		out = append(out, arg)
	}
	return out
}

// complete makes the paths absolute, and checks what every mode needs.
func (o *options) complete() error {
	if os.Geteuid() != 0 && !o.offServer {
		return errors.New("need root privileges")
	}
	if o.managed == "" {
		o.managed = filepath.Join(sysconfdir, "hermes/config.yaml")
	} else if _, err := os.Stat(o.managed); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	o.libexec = filepath.Join(self, "../../libexec/hermesd")
	for _, path := range []*string{&o.managed, &o.stateDir, &o.rundir} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	if !o.offServer {
		_, err = privsep.LandlockABI()
	}
	return err
}
