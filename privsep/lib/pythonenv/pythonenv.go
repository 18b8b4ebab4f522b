// Package pythonenv lists the Python distributions that are installed below some directories.
//
// It runs under the uid of the program that links it: in a sandbox, or in the tree helper.
package pythonenv

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/todeps"
)

const maxDistributions = 50_000

// A survey finds Python distributions by their metadata alone, so none of their code runs.
type survey struct {
	todeps.Inventory
	own      []string // directories that are the profile's, and not the system's
	seen     map[string]bool
	likely   []string // searched first, so that a short look finds the usual environments
	others   []string
	entries  int // how many more may be read
	deadline time.Time
}

// List returns an inventory of the system's Python and of what is below dirs. The mode "quick" gives up early.
func List(mode string, dirs []string) todeps.Inventory {
	s := &survey{
		seen:     map[string]bool{"/proc": true, "/sys": true, "/dev": true},
		entries:  2_000_000,
		deadline: time.Now().Add(time.Minute),
	}
	if mode == "quick" {
		s.entries = 20_000
		s.deadline = time.Now().Add(5 * time.Second)
	}
	for _, dir := range dirs {
		if dir != "" && dir != "/" {
			s.own = append(s.own, dir)
		}
	}
	for _, pattern := range []string{"/usr/lib*/python3*/*-packages", "/usr/local/lib*/python3*/*-packages"} {
		matches, _ := filepath.Glob(pattern)
		dirs = append(dirs, matches...)
	}
	s.likely = slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" })
	s.search()
	return s.Inventory
}

func (s *survey) search() {
	for len(s.likely)+len(s.others) > 0 {
		queue := &s.likely
		if len(s.likely) == 0 {
			queue = &s.others
		}
		dir := (*queue)[0]
		*queue = (*queue)[1:]
		if s.seen[dir] {
			continue
		}
		s.seen[dir] = true
		err := s.read(dir)
		switch {
		case errors.Is(err, errCutShort):
			s.Fail("", "Python environments", fmt.Errorf("%w, in %s", err, dir))
			return
		case errors.Is(err, fs.ErrPermission): // nor can a command use what is there
			omission := todeps.Omission{Source: s.source(dir), What: dir, Why: "the sandbox cannot read it"}
			s.Unchecked = append(s.Unchecked, omission)
		case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR):
			s.Fail(s.source(dir), fmt.Sprintf("%.300s", dir), errors.Unwrap(err))
		}
	}
}

var errCutShort = errors.New("the search was cut short at its limit")

func (s *survey) source(dir string) string {
	if slices.ContainsFunc(s.own, func(own string) bool { return dir == own || proto.Below(dir, own) }) {
		return todeps.FromPython
	}
	return todeps.FromSystem
}

// read follows no link to a directory, so it cannot go round in circles.
func (s *survey) read(dir string) error {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	installed := strings.HasSuffix(dir, "/site-packages") || strings.HasSuffix(dir, "/dist-packages")
	for {
		entries, err := f.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		s.entries -= len(entries)
		found := len(s.Packages) + len(s.Unchecked) + len(s.Unknown)
		if s.entries < 0 || found > maxDistributions || time.Now().After(s.deadline) {
			return errCutShort
		}
		for _, entry := range entries {
			name := entry.Name()
			path, ext := filepath.Join(dir, name), strings.ToLower(filepath.Ext(name))
			switch {
			case ext == ".dist-info" || ext == ".egg-info" || ext == ".egg" && installed:
				s.distribution(path)
			case !entry.IsDir() || installed || name == ".git" || name == "node_modules" || name == "__pycache__":
			case leadsToPython(name):
				s.likely = append(s.likely, path)
			default:
				s.others = append(s.others, path)
			}
		}
	}
}

func leadsToPython(name string) bool {
	return name == "lib" || name == ".local" || strings.HasPrefix(name, "python") ||
		strings.HasSuffix(name, "env") || strings.HasSuffix(name, "-packages")
}

// distribution believes the metadata, as Python does, and without any the name of its directory.
func (s *survey) distribution(path string) {
	dir, base := filepath.Dir(path), filepath.Base(path)
	var name, version string
	for _, file := range []string{path + "/METADATA", path + "/PKG-INFO", path + "/EGG-INFO/PKG-INFO", path} {
		if name, version = readMetadata(file); name != "" {
			break
		}
	}
	parts := append(strings.Split(strings.TrimSuffix(base, filepath.Ext(base)), "-"), "")
	name = todeps.PythonName(cmp.Or(name, parts[0]))
	version = cmp.Or(version, parts[1])
	if !plainWord(name) || !plainWord(version) {
		omission := todeps.Omission{Source: s.source(dir), What: path, Why: "it has no valid name and version"}
		s.Unchecked = append(s.Unchecked, omission)
		return
	}
	release := todeps.Release{Ecosystem: todeps.PyPI, Name: name, Version: version}
	s.Packages = append(s.Packages, todeps.Package{Release: release, Source: s.source(dir), Where: dir})
}

func plainWord(word string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_+!"
	return word != "" && len(word) <= 128 && strings.Trim(strings.ToLower(word), allowed) == ""
}

// readMetadata reads only the headers, and does not wait on a pipe that has the file's name.
func readMetadata(file string) (name, version string) {
	f, err := os.OpenFile(file, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return "", ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", ""
	}
	lines := bufio.NewScanner(io.LimitReader(f, 64<<10))
	for (name == "" || version == "") && lines.Scan() {
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		if line == "" {
			break
		}
		switch key, value, _ := strings.Cut(line, ":"); strings.ToLower(key) {
		case "name":
			name = strings.TrimSpace(value)
		case "version":
			version = strings.TrimSpace(value)
		}
	}
	return name, version
}
