// Package store reads and writes the files of the state directory, under control's uid. Control has no
// path there: it reads through descriptors from the parent, and writes by asking the parent to commit.
package store

import (
	"encoding/json"
	"fmt"
	"path"
	"time"

	"hermesd/hermesd/shared/control/config"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// A Store is the state directory. Wherever a method takes a profile, "" means the server-wide files.
type Store struct {
	Proc  *child.Proc
	Setup tochild.Setup // fixed before anything else is served
}

// Path is where a file is on the host, for messages.
func (s *Store) Path(profile string, file proto.Stored) string {
	switch {
	case file == proto.Managed:
		return s.Setup.Managed
	case profile == "":
		return path.Join(s.Setup.Root, string(file))
	}
	return path.Join(s.Setup.Root, "profiles", profile, string(file))
}

// Read returns a stored file. One that does not exist is empty.
func (s *Store) Read(profile string, file proto.Stored) ([]byte, error) {
	f, err := privsep.Call(s.Proc.Parent, toparent.Open{Profile: profile, File: file})
	if err != nil {
		return nil, err
	}
	data, err := privsep.ReadAll(f.File, config.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path(profile, file), err)
	}
	return data, nil
}

// A FormatError is for a file that is damaged, or of another version.
type FormatError struct {
	path    string
	version int
}

func (e FormatError) Error() string {
	return fmt.Sprintf("%s cannot be read as format %d", e.path, e.version)
}

// ReadJSON decodes a stored file that has a version. One that does not exist leaves into as it is.
func (s *Store) ReadJSON(profile string, file proto.Stored, version int, into any) error {
	data, err := s.Read(profile, file)
	if err != nil || len(data) == 0 {
		return err
	}
	var head struct{ Version int }
	if json.Unmarshal(data, &head) != nil || head.Version != version || json.Unmarshal(data, into) != nil {
		return FormatError{s.Path(profile, file), version}
	}
	return nil
}

// Commit replaces a stored file.
func (s *Store) Commit(profile string, file proto.Stored, data []byte) error {
	if len(data) > config.MaxSize {
		return proto.Limit.Errorf("%s would pass the limit of %d KB", s.Path(profile, file), config.MaxSize>>10)
	}
	sealed, err := privsep.Seal(data)
	if err == nil {
		_, err = privsep.Call(s.Proc.Parent, toparent.Commit{Profile: profile, File: file, Data: sealed})
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", s.Path(profile, file), err)
	}
	return nil
}

// Stat returns zeros for a file that cannot be had.
func (s *Store) Stat(profile string, file proto.Stored) (size int64, modified time.Time) {
	f, _ := privsep.Call(s.Proc.Parent, toparent.Open{Profile: profile, File: file})
	defer f.File.Close()
	info, err := f.File.Stat()
	if err != nil {
		return 0, time.Time{}
	}
	return info.Size(), info.ModTime()
}
