package store

import (
	"bytes"
	"cmp"
	"fmt"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// Files are the bytes of the two files that a profile has, and the server too.
type Files struct {
	Config, Env []byte

	ConfigErr, EnvErr error  // why one could not be read
	journal           []byte // of a change to both that was cut short; Env is as that change leaves it
}

// ReadFiles returns what it can read of both files, and the first error.
func (s *Store) ReadFiles(profile string) (f Files, err error) {
	f.Config, f.ConfigErr = s.Read(profile, proto.Config)
	f.Env, f.EnvErr = s.Read(profile, proto.Env)
	if err := cmp.Or(f.ConfigErr, f.EnvErr); err != nil {
		return f, err
	}
	data, err := s.Read(profile, proto.Journal)
	if err != nil || len(data) == 0 {
		return f, err
	}
	if err := f.complete(data); err != nil {
		f.EnvErr = fmt.Errorf("%s: %w", s.Path(profile, proto.Journal), err)
		return f, f.EnvErr
	}
	if toparent.IsDraft(profile) { // it came in an archive, and must not undo what a restore leaves out
		f.journal = nil
		return f, s.endJournal(profile, f)
	}
	return f, nil
}

// CommitFiles writes both files of a profile that is being staged.
func (s *Store) CommitFiles(staged string, f Files) error {
	if err := s.Commit(staged, proto.Config, f.Config); err != nil {
		return err
	}
	return s.Commit(staged, proto.Env, f.Env)
}

// Equal reports whether both files are the same.
func (f Files) Equal(other Files) bool {
	return bytes.Equal(f.Config, other.Config) && bytes.Equal(f.Env, other.Env)
}

// HasEnv reports whether .env could be read, and parses.
func (f Files) HasEnv() bool {
	_, err := dotenv.Parse(f.Env)
	return f.EnvErr == nil && err == nil
}

// EnvValues returns no values for a file that does not parse.
func EnvValues(data []byte) map[string]string {
	env, err := dotenv.Parse(data)
	if err != nil {
		return nil
	}
	return env.Values()
}

// EditKey replaces f.Config with what edit makes of it, unless the managed file holds the key.
func (f *Files) EditKey(managed *layered.Layer, key string, edit func([]byte) ([]byte, error)) error {
	if held, ok := managed.Holds(key); ok {
		return proto.Denied.Errorf("%s is managed: it is set in %s, and can be changed only there", held, managed.File)
	}
	data, err := edit(f.Config)
	if err == nil {
		f.Config = data
		return nil
	}
	if _, syntax := config.Digests(f.Config); syntax != nil {
		return proto.Hinted("mend that line; until then, profile stop takes a profile out of service",
			"nothing is changed: %v", err)
	}
	return err
}

// Set gives a key of config.yaml a value, unless the managed file holds the key.
func (f *Files) Set(managed *layered.Layer, key, value string) error {
	return f.EditKey(managed, key, func(data []byte) ([]byte, error) { return config.Set(data, key, value) })
}

// EditEnv replaces f.Env with what edit makes of it.
func (f *Files) EditEnv(edit func(*dotenv.File) error) error {
	env, err := dotenv.Parse(f.Env)
	if err == nil {
		err = edit(env)
	}
	if err == nil {
		f.Env, err = env.Bytes()
	}
	return err
}
