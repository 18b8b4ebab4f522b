// Package lint is hermesd -n on a machine that need not be the server. It is the one part of control that runs
// as whoever calls it. With no parent to ask, it stands in for one, and reads only what that user can.
package lint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// A Machine answers for the server. It accepts whatever only the server could judge, and notes it.
type Machine struct {
	Parent *privsep.Chan

	managed  string
	stateDir string // empty if there is none to read

	mu        sync.Mutex
	unchecked map[string][]string // by what they are
}

// Run takes the arguments that follow [tochild.Lint], prints what check finds, and returns the exit status.
func Run(args []string, check func(*Machine, tochild.Check) (tochild.Checked, error)) int {
	if len(args) != 3 || os.Geteuid() == 0 {
		fmt.Fprintln(os.Stderr, "control is started by hermesd(8), not by hand")
		return 2
	}
	m := &Machine{managed: args[0], stateDir: args[1], unchecked: map[string][]string{}}
	request := tochild.Check{
		Setup:        tochild.Setup{Root: m.stateDir, Managed: m.managed, Environ: os.Environ()},
		Profiles:     true,
		ManifestName: args[2],
	}
	if request.ManifestName != "" {
		request.Manifest = os.Stdin
	}
	var checked tochild.Checked
	err := m.connect()
	if err == nil {
		checked, err = check(m, request)
	}
	if err != nil {
		checked.Errors = append(checked.Errors, "hermesd: "+err.Error())
	}
	for _, line := range slices.Concat(checked.Warnings, m.notes(), checked.Errors) {
		fmt.Fprintln(os.Stderr, proto.Printable(line))
	}
	if len(checked.Errors) > 0 {
		return 1
	}
	return 0
}

func (m *Machine) connect() error {
	if m.stateDir == "" {
		m.skip("the state directory", "name one that this user can read with -r")
	} else if _, err := os.ReadDir(m.stateDir); err != nil {
		return fmt.Errorf("uid %d cannot read the state directory: %w", os.Geteuid(), err)
	}
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return err
	}
	m.Parent = privsep.NewChan(ours, "parent", "")
	table := privsep.Table{privsep.On(m.open), privsep.On(m.status), privsep.On(m.credentialFile)}
	go func() { _ = m.Parent.Serve(nil) }() // a call says so if either end is gone
	go func() { _ = privsep.NewChan(theirs, "control", "").Serve(table) }()
	return nil
}

// Host answers for groups, mounts, images and certificates. Variables are the caller's.
func (m *Machine) Host(getenv layered.Getenv) config.Host {
	return config.Host{
		Getenv: getenv,
		Group: func(name string) (int, error) {
			m.skip("groups", name)
			return 1, nil
		},
		Certificates: func(path string) ([]byte, error) {
			m.skip("files of certificates", path)
			return nil, config.ErrNotTheServer
		},
		Provisions: config.Provisions{
			Mount: func(root, below string) (string, error) {
				m.skip("the sources of mounts", path.Join(root, below))
				return "unknown", nil
			},
			Image: func(name string) error {
				m.skip("images", name)
				return nil
			},
			CredentialFile: func(_, name string) error {
				m.skip("credential files", name)
				return nil
			},
		},
	}
}

func (m *Machine) skip(what, name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unchecked[what] = append(m.unchecked[what], name)
}

// notes says what was not checked, a kind to a line.
func (m *Machine) notes() (lines []string) {
	const most = 10
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, what := range slices.Sorted(maps.Keys(m.unchecked)) {
		names := slices.Compact(slices.Sorted(slices.Values(m.unchecked[what])))
		if more := len(names) - most; more > 0 {
			names = append(names[:most], fmt.Sprintf("and %d more", more))
		}
		lines = append(lines, fmt.Sprintf("not checked: %s: %s", what, strings.Join(names, ", ")))
	}
	return lines
}

func (m *Machine) path(profile, name string) string {
	if profile == "" {
		return path.Join(m.stateDir, name)
	}
	return path.Join(m.stateDir, "profiles", profile, name)
}

// open takes a file that is not there for an empty one. Only a file of settings has to be readable.
func (m *Machine) open(req toparent.Open) (proto.File, error) {
	name := m.path(req.Profile, string(req.File))
	if req.File == proto.Managed {
		name = m.managed
	} else if m.stateDir == "" {
		return proto.File{}, nil
	}
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrPermission) && req.File != proto.Managed && req.File != proto.Config {
		m.skip("files that this user cannot read", string(req.File))
		err = nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return proto.File{File: f}, err
}

// status takes each directory in profiles/ for a profile, so a checkout needs no ledger of uids.
func (m *Machine) status(toparent.Status) (daemon toparent.Daemon, err error) {
	if m.stateDir == "" {
		return daemon, nil
	}
	entries, err := os.ReadDir(m.path("", "profiles"))
	if errors.Is(err, fs.ErrNotExist) {
		return daemon, nil
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() && proto.CheckName(entry.Name()) == nil {
			daemon.Profiles = append(daemon.Profiles, toparent.Profile{Name: entry.Name(), State: toparent.Stopped})
		}
	}
	return daemon, err
}

func (m *Machine) credentialFile(req toparent.ReadCredentialFile) ([]byte, error) {
	m.skip("credential files", req.Path)
	return nil, nil
}
