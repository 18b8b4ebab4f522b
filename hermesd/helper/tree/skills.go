package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/bundle"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toscan"
)

// These keep a reply within one message.
const (
	maxSkills      = 1000
	maxSkillFiles  = 500
	maxDescription = 1024
)

// findSkills lists the directories that have a manifest. Hermes Agent groups its own in
// categories, so they may lie at any depth.
func (t *tree) findSkills() (found []tohelper.Skill, err error) {
	found = []tohelper.Skill{}
	all := os.DirFS(path.Join(t.dir, "skills"))
	err = fs.WalkDir(all, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." || !entry.IsDir() {
			return err
		}
		if err != nil || entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		if _, err := fs.Lstat(all, path.Join(name, toscan.SkillManifest)); err != nil {
			return nil
		}
		if len(found) == maxSkills {
			return fmt.Errorf("the profile has more skills than the limit of %d", maxSkills)
		}
		found = append(found, tohelper.Skill{Name: name})
		return fs.SkipDir
	})
	return found, err
}

func (t *tree) listSkills(m tohelper.ListSkills) ([]tohelper.Skill, error) {
	found, err := t.findSkills()
	for i, s := range found {
		// One that cannot be read is still listed, so that it can be removed.
		if head, err := t.readSkillFile(s.Name, toscan.SkillManifest, 0); err == nil {
			found[i].Description = description(head.Data)
		}
		if s.Name == top(s.Name) || slices.Contains(m.Recorded, s.Name) { // only those can have been installed
			if files, err := bundle.ReadDir(path.Join(t.dir, "skills", s.Name), toscan.MaxSkill); err == nil {
				found[i].Digest = files.Digest()
			}
		}
	}
	return found, err
}

// description reads one key of the front matter by its indentation, since no YAML parser
// should run with the capabilities of this process.
func description(manifest []byte) string {
	if decoded, err := dotenv.Decode(manifest); err == nil {
		manifest = decoded
	}
	front, ok := strings.CutPrefix(strings.TrimSpace(string(manifest)), "---")
	front, _, _ = strings.Cut(front, "\n---")
	_, rest, found := strings.Cut(front, "\ndescription:")
	if !ok || !found {
		return ""
	}
	var words []string
	for i, line := range strings.Split(rest, "\n") {
		if i > 0 && line != "" && !strings.Contains(" \t\r", line[:1]) {
			break
		}
		if i > 0 || strings.Trim(line, " \r>|+-") != "" {
			words = append(words, strings.Fields(line)...)
		}
	}
	text := strings.Join(words, " ")
	if n := len(text); n > 1 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		text = strings.NewReplacer(`\"`, `"`, `''`, `'`).Replace(text[1 : n-1])
	}
	return display.Cut(text, maxDescription)
}

func (t *tree) readSkill(m tohelper.ReadSkill) (text tohelper.SkillText, err error) {
	have, err := t.findSkills()
	if err != nil {
		return text, err
	}
	s, err := tocontrol.FindSkill(have, m.Name)
	if err != nil {
		return text, err
	}
	if text, err = t.readSkillFile(s.Name, m.File, m.Offset); err != nil {
		return text, fmt.Errorf("%s: %.300w", s.Name, err)
	}
	skill := os.DirFS(path.Join(t.dir, "skills", s.Name))
	err = fs.WalkDir(skill, ".", func(name string, entry fs.DirEntry, err error) error {
		if len(text.Files) == maxSkillFiles {
			return fs.SkipAll
		}
		if err == nil && !entry.IsDir() {
			text.Files = append(text.Files, name)
		}
		return err
	})
	return text, err
}

// readSkillFile follows no link out of the skill.
func (t *tree) readSkillFile(skill, file string, offset int64) (text tohelper.SkillText, err error) {
	root, err := os.OpenRoot(path.Join(t.dir, "skills", skill))
	if err != nil {
		return text, err
	}
	defer root.Close()
	f, err := root.OpenFile(file, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return text, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return text, fmt.Errorf("%s is not a file", file)
	}
	text.Size = info.Size()
	text.Data, err = io.ReadAll(io.NewSectionReader(f, offset, tohelper.MaxSkillText))
	return text, err
}
