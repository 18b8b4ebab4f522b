package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/lib/untar"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/tonpm"
)

const (
	binDir       = "bin"
	installedDir = "installed"
	versionsDir  = "versions"

	recordFile    = "agent.json"
	recordVersion = 1
	maxManifest   = 64 << 10
)

type record struct {
	Version int            `json:"version"`
	Agent   tohelper.Agent `json:"agent"`
}

// An agentStore is the directory of installed agents, which every sandbox sees. Control lets
// one helper change it at a time. A lock could not do that, since any sandbox could take it.
//
//	bin/PROGRAM     a link through installed/NAME, to a launcher
//	installed/NAME  a link to a version: one rename replaces all of an agent
//	versions/ID     files/, agent.json and lock; garbage unless it is installed or locked
type agentStore struct {
	root     *os.Root
	unpacked string // the version that this helper has made
}

func (s *agentStore) list(tohelper.ListAgents) ([]tohelper.Agent, error) {
	agents := []tohelper.Agent{}
	for _, link := range s.entries(installedDir) {
		data, err := s.root.ReadFile(path.Join(link, recordFile))
		if errors.Is(err, fs.ErrNotExist) { // it is being removed
			continue
		}
		if err != nil {
			return nil, err
		}
		var r record
		if json.Unmarshal(data, &r) != nil || r.Version != recordVersion {
			return nil, fmt.Errorf("agents/%s/%s is damaged, or of a later hermesd; install that agent again",
				link, recordFile)
		}
		agents = append(agents, r.Agent)
	}
	return agents, nil
}

// entries lists the paths in one of the store's directories, which may not exist yet.
func (s *agentStore) entries(dir string) []string {
	paths, _ := fs.Glob(s.root.FS(), dir+"/*")
	return paths
}

func (s *agentStore) unpack(m tohelper.UnpackAgent) (agent tohelper.Agent, err error) {
	defer m.Archive.Close()
	top, err := s.root.Open(".")
	if err != nil {
		return agent, err
	}
	defer top.Close()
	version := path.Join(versionsDir, rand.Text()[:12])
	var received int64
	disk := diskspace.Guard{Disk: top, MinFree: m.MinFree}
	files, err := newTree(s.root, path.Join(version, tohelper.AgentFiles), &received, disk)
	if err != nil {
		return agent, err
	}
	archive, err := files.apply(meter{bufio.NewReaderSize(m.Archive, bufferSize), &received, &files.budget})
	if err != nil {
		return agent, err
	}
	if !archive.ended {
		return agent, untar.ErrCutShort
	}
	if agent.Manifest, err = readManifest(files); err != nil {
		return agent, fmt.Errorf("%s: %w", tonpm.ManifestFile, err)
	}
	if agent.Size, err = files.size(".", map[uint64]bool{}); err != nil {
		return agent, err
	}
	s.unpacked = version
	return agent, nil
}

// readManifest trusts nothing in it: the packages' scripts have run beside its writer.
func readManifest(files *tree) (m tonpm.Manifest, err error) {
	f, _, err := files.open(tonpm.ManifestFile)
	if err != nil {
		return m, err
	}
	data, err := privsep.ReadAll(f, maxManifest)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, err
	}
	if len(m.Packages) == 0 {
		return m, errors.New("it lists no package")
	}
	plain := regexp.MustCompile(`^\w[\w.-]{0,63}$`)
	for _, program := range m.Programs {
		if !plain.MatchString(program) || slices.Contains([]string{"node", "npm", "npx"}, program) {
			return m, fmt.Errorf("an agent may not have a program called %.80q", program)
		}
	}
	return m, nil
}

func (s *agentStore) name(m tohelper.NameAgent) (proto.OK, error) {
	if s.unpacked == "" {
		return proto.OK{}, errors.New("no agent has been unpacked")
	}
	data, err := json.MarshalIndent(record{recordVersion, m.Agent}, "", "\t")
	if err != nil {
		return proto.OK{}, err
	}
	link := path.Join(installedDir, m.Agent.Name)
	next := path.Join(s.unpacked, "link")
	err = errors.Join(
		s.root.MkdirAll(binDir, 0o755),
		s.root.MkdirAll(installedDir, 0o755),
		s.root.WriteFile(path.Join(s.unpacked, recordFile), append(data, '\n'), 0o600),
		s.root.WriteFile(path.Join(s.unpacked, tohelper.AgentLock), nil, 0o644),
		s.root.Symlink(path.Join("..", s.unpacked), next),
	)
	if err != nil {
		return proto.OK{}, err
	}
	for _, program := range m.Agent.Programs {
		if err := s.linkProgram(link, program); err != nil {
			return proto.OK{}, err
		}
	}
	// The files must be on the disk before any name says that they are.
	if err := s.sync(); err != nil {
		return proto.OK{}, err
	}
	if err := s.root.Rename(next, link); err != nil {
		return proto.OK{}, err
	}
	return proto.OK{}, s.sync()
}

// linkProgram puts a program on PATH. A new one's link leads nowhere until its version is installed.
func (s *agentStore) linkProgram(installed, program string) error {
	link := path.Join(binDir, program)
	target := path.Join("..", installed, tohelper.AgentFiles, tonpm.BinDir, program)
	old, err := s.root.Readlink(link)
	if err != nil {
		return s.root.Symlink(target, link)
	}
	if old != target {
		return proto.Exists.Errorf("another agent has a program called %s; remove that agent first", program)
	}
	return nil
}

func (s *agentStore) sync() error {
	top, err := s.root.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	return unix.Syncfs(privsep.Fd(top))
}

func (s *agentStore) remove(m tohelper.RemoveAgent) (proto.OK, error) {
	if err := s.root.Remove(path.Join(installedDir, m.Name)); err != nil {
		return proto.OK{}, err
	}
	return proto.OK{}, s.sync()
}

func (s *agentStore) sweep(tohelper.SweepAgents) (running int, err error) {
	for _, link := range s.entries(binDir) {
		if _, missing := s.root.Stat(link); errors.Is(missing, fs.ErrNotExist) {
			err = errors.Join(err, s.root.Remove(link))
		}
	}
	installed := map[string]bool{}
	for _, link := range s.entries(installedDir) {
		target, err := s.root.Readlink(link)
		if err != nil {
			return 0, err
		}
		installed[path.Join(installedDir, target)] = true
	}
	for _, version := range s.entries(versionsDir) {
		switch {
		case installed[version]:
		case s.retire(version):
			err = errors.Join(err, s.root.RemoveAll(version))
		default:
			running++
		}
	}
	return running, err
}

// retire keeps any program from starting from a version, and reports whether none runs from it.
func (s *agentStore) retire(version string) bool {
	name := path.Join(version, tohelper.AgentLock)
	lock, err := s.root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer lock.Close()
	if unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) != nil {
		return false
	}
	return s.root.Remove(name) == nil
}
