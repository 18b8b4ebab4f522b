package homes

import (
	"crypto/sha256"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/homes/hermes"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// A tally counts the files of one item by what became of them.
type tally map[tohelper.Outcome]int

// copyAll fills the profile's tree.
func (m *migration) copyAll(agentConfig, agentEnv []byte) error {
	if err := m.placeForAgent("config.yaml", agentConfig); err != nil {
		return err
	}
	if err := m.placeForAgent(".env", agentEnv); err != nil {
		return err
	}
	names, err := m.home.list(".")
	for _, name := range names {
		to, why := hermes.Destination(name)
		switch {
		case m.companion(".", name, names):
		case why != "":
			m.note(tohelper.LeftOut, name, "%s", why)
		case to != "":
			count := tally{}
			if err := m.copy(name, to, names, count); err != nil {
				return err
			}
			m.sum(name, to, count)
		}
	}
	return err
}

// placeForAgent writes one of the agent's own files of settings, unless it is empty.
func (m *migration) placeForAgent(name string, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	to := hermes.AgentHome + "/" + name
	f, err := sealed(tohelper.Placed{Path: to, Time: time.Now()}, data)
	if err != nil {
		return err
	}
	count := tally{}
	if err := m.place("the agent's "+name, count, f); err != nil {
		return err
	}
	m.sum("the agent's "+name, to, count)
	return nil
}

func (m *migration) sum(what, to string, count tally) {
	if n := count[tohelper.Imported]; n == 1 {
		m.note(tohelper.Imported, what, "1 file, to %s", to)
	} else if n > 1 {
		m.note(tohelper.Imported, what, "%d files, to %s", n, to)
	} else if count[tohelper.Unchanged] > 0 {
		m.note(tohelper.Unchanged, what, "")
	}
}

var errHomeTooLarge = proto.Limit.Errorf("it holds more than the limit of %d GB", tohelper.RestoreLimit>>30)

// copy copies a path and all below it. A fault in one file is reported, and the rest go on.
func (m *migration) copy(from, to string, siblings []string, count tally) error {
	item, _, nested := strings.Cut(from, "/")
	s, names, err := m.home.open(from, !nested)
	switch {
	case err != nil:
	case s.Other:
		m.note(tohelper.LeftOut, from, "it is a socket, a FIFO or a device")
	case s.Link != "" && !linkHolds(from, s.Link, item):
		m.note(tohelper.LeftOut, from, "it is a link out of %s", item)
	case s.Link != "":
		err = m.place(from, count, tohelper.Placed{Path: to, Link: s.Link, Time: time.Now()})
	case s.File != nil:
		err = m.copyFile(from, to, s, siblings, count)
	case s.Names != nil && names == nil && !m.dryRun: // git knows no repository without its refs, even if empty
		_, err = helper.Await(m.tree, tohelper.PlaceDir{Path: to})
	}
	if errors.Is(err, privsep.ErrGone) || errors.Is(err, errHomeTooLarge) {
		return err
	}
	if err != nil {
		m.note(tohelper.Unread, from, "%v", err)
	}
	for _, name := range names {
		if hermes.CredentialFile(name) {
			m.note(tohelper.LeftOut, from+"/"+name, "its name says that it holds credentials")
		} else if strings.ToValidUTF8(name, "") != name {
			m.note(tohelper.Unread, from+"/"+strings.ToValidUTF8(name, "?"), "its name is not UTF-8")
		} else if !m.companion(from, name, names) {
			if err := m.copy(from+"/"+name, to+"/"+name, names, count); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkHolds reports whether a symbolic link below item means the same in a sandbox. The
// programs of a Python environment are links to /usr.
func linkHolds(link, target, item string) bool {
	if path.IsAbs(target) {
		return proto.Below(path.Clean(target), "/usr")
	}
	return proto.Below(path.Join(path.Dir(link), target), item)
}

// companion reports whether one of the names in dir belongs with a database, or with what may be one.
func (m *migration) companion(dir, name string, names []string) bool {
	database, ok := hermes.Companion(name, names)
	if !ok {
		return false
	}
	s, _, err := m.home.open(path.Join(dir, database), dir == ".")
	if err != nil {
		return true
	}
	defer s.File.Close()
	return isDatabase(s)
}

// copyFile copies a file with, if it is a database, its journals.
func (m *migration) copyFile(from, to string, s tocontrol.HomeEntry, siblings []string, count tally) error {
	var group []tohelper.Placed
	defer func() {
		for _, f := range group {
			f.Data.Close()
		}
	}()
	var held []string
	endings := []string{""}
	database := isDatabase(s)
	if database {
		endings = append(endings, hermes.Journals...)
	}
	for _, ending := range endings {
		var err error
		if _, found := slices.BinarySearch(siblings, path.Base(from)+ending); ending != "" && found {
			s, _, err = m.home.open(from+ending, false)
		} else if ending != "" {
			s = tocontrol.HomeEntry{}
		}
		group = append(group, tohelper.Placed{Path: to + ending, Data: s.File})
		if err != nil {
			return err
		}
		if s.File == nil {
			continue
		}
		found, err := m.clean(from+ending, &group[len(group)-1])
		if err != nil {
			return err
		}
		held = append(held, found...)
	}
	held = slices.Compact(slices.Sorted(slices.Values(held)))
	if database {
		return m.placeDatabase(from, count, group, held)
	}
	if held != nil {
		m.note(tohelper.LeftOut, from,
			"it holds %s, and cannot be masked; delete that from it, or replace the key, and import again",
			strings.Join(held, ", "))
		return nil
	}
	return m.place(from, count, group...)
}

func isDatabase(s tocontrol.HomeEntry) bool {
	head := make([]byte, 16)
	_, err := s.File.ReadAt(head, 0)
	return err == nil && string(head) == "SQLite format 3\x00"
}

// maxMasked caps a text file in which keys are masked, which is done in memory.
const maxMasked = 128 << 20

// clean searches a file for keys, and puts a masked copy in its place if it is text. Otherwise
// it names the keys that it holds.
func (m *migration) clean(from string, f *tohelper.Placed) (held []string, err error) {
	info, err := f.Data.Stat()
	if err != nil {
		return nil, err
	}
	m.size += info.Size()
	if m.size > tohelper.RestoreLimit {
		return nil, errHomeTooLarge
	}
	sum := sha256.New()
	held, binary, err := m.keys.Search(io.TeeReader(io.NewSectionReader(f.Data, 0, info.Size()), sum))
	f.Sum = sum.Sum(nil)
	f.Time = info.ModTime()
	f.Executable = info.Mode()&0o100 != 0
	if held == nil || binary || info.Size() > maxMasked {
		return held, err
	}
	text, err := privsep.ReadAll(f.Data, maxMasked)
	if err == nil {
		*f, err = sealed(*f, m.keys.Mask(text))
		m.note(tohelper.Noted, from, "masked %s in the copy", strings.Join(held, ", "))
	}
	return nil, err
}

func sealed(f tohelper.Placed, data []byte) (_ tohelper.Placed, err error) {
	sum := sha256.Sum256(data)
	f.Sum = sum[:]
	f.Data, err = privsep.Seal(data)
	return f, err
}

func (m *migration) place(from string, count tally, group ...tohelper.Placed) (err error) {
	outcome := tohelper.Imported
	sizes := placedSizes(group)
	if m.tree != nil {
		if outcome, err = helper.Await(m.tree, tohelper.Place{DryRun: m.dryRun, Files: group}); err != nil {
			return err
		}
	}
	group[0].Data.Close()
	if outcome == tohelper.Imported {
		m.written = append(m.written, sizes...)
	}
	count[outcome]++
	if outcome == tohelper.Kept {
		m.note(tohelper.Kept, from, "the profile has its own %s", group[0].Path)
	}
	return nil
}

// placedSizes returns the size of each file of a group. A link has none.
func placedSizes(group []tohelper.Placed) (sizes []int64) {
	for _, f := range group {
		if info, err := f.Data.Stat(); err == nil {
			sizes = append(sizes, info.Size())
		} else if f.Link != "" {
			sizes = append(sizes, 0)
		}
	}
	return sizes
}
