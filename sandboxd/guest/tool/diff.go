package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/patch"
	"hermesd/privsep/proto"
	"hermesd/sandboxd/internal/baseline"
)

// maxDiff is the size past which a file's lines are not shown.
const maxDiff = 1 << 20

type listed struct {
	Path     string   `json:"path"`
	Change   string   `json:"change"`
	Type     string   `json:"type"`
	Conflict conflict `json:"conflict,omitempty"`
}

func (c change) list() listed {
	l, state := listed{Path: c.path, Change: "modified", Type: "file", Conflict: c.conflict}, c.new
	if !c.new.Exists() {
		l.Change = "deleted"
		state = c.old
	} else if !c.old.Exists() {
		l.Change = "added"
	}
	switch state.Type() {
	case unix.S_IFDIR:
		l.Type = "directory"
	case unix.S_IFLNK:
		l.Type = "symlink"
	}
	return l
}

func showChanges(w io.Writer, asJSON bool) error {
	changes, err := findChanges()
	if err != nil {
		return err
	}
	if asJSON {
		all := []listed{}
		for _, c := range changes {
			all = append(all, c.list())
		}
		line, err := display.EncodeJSON(all)
		if err == nil {
			_, err = w.Write(line)
		}
		return err
	}
	for _, c := range changes {
		l := c.list()
		fmt.Fprintln(w, l.Change, l.Type, proto.Printable(l.Path))
		if c.conflict != "" {
			fmt.Fprintln(w, "conflict: outside the try,", c.conflict)
		}
		if c.reportOnly {
			continue
		}
		if c.old.Exists() && c.new.Exists() && c.old.Perm() != c.new.Perm() {
			fmt.Fprintf(w, "mode %04o, was %04o\n", c.new.Perm(), c.old.Perm())
		}
		if err := showLines(w, c); err != nil {
			return err
		}
	}
	return nil
}

// showLines prints a unified diff. What was tried cannot hide a line behind an escape.
func showLines(w io.Writer, c change) error {
	var texts [2][]byte
	for i, side := range []struct {
		path  string
		state baseline.State
	}{{c.path, c.old}, {c.upper, c.new}} {
		r, err := open(side.path, side.state)
		if errors.Is(err, fs.ErrPermission) {
			fmt.Fprintln(w, "(unreadable)")
			continue // the other side is still shown
		}
		if err != nil {
			return err
		}
		texts[i], err = io.ReadAll(io.LimitReader(r, maxDiff+1))
		r.Close()
		if err != nil {
			return err
		}
		if len(texts[i]) > maxDiff || bytes.IndexByte(texts[i], 0) >= 0 {
			fmt.Fprintln(w, "(binary, or over 1 MB)")
			return nil
		}
	}
	patch.Print(w, patch.Make(c.path, texts[0], texts[1]))
	return nil
}
