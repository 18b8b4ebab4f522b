package apply

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// An input is the file and the directory of secrets, as one look found them.
type input struct {
	manifest []byte
	secrets  []byte // a list of tocontrol.SecretFile in JSON, or nil with no directory
}

func (in input) equal(other input) bool {
	return bytes.Equal(in.manifest, other.manifest) && bytes.Equal(in.secrets, other.secrets)
}

func readInput(m tocontrol.Apply) (in input, err error) {
	const pastLimit = tocontrol.MaxManifest + 1 // control names the limit
	if m.Name == "-" {
		in.manifest, err = io.ReadAll(io.LimitReader(os.Stdin, pastLimit))
	} else {
		in.manifest, err = readUpTo(m.Name, pastLimit)
	}
	if err != nil || m.SecretsDir == "" {
		return in, err
	}
	files, err := readSecrets(m.SecretsDir)
	if err != nil {
		return in, err
	}
	in.secrets, err = json.Marshal(files)
	return in, err
}

func readUpTo(name string, limit int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// readSecrets reads each dir/PROFILE/NAME. What cannot be read is an error, or its secret would be taken away.
func readSecrets(dir string) (files []tocontrol.SecretFile, err error) {
	profiles, err := list(dir, fs.ModeDir)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, profile := range profiles {
		names, err := list(filepath.Join(dir, profile), 0)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := readUpTo(filepath.Join(dir, profile, name), 8*tosecretd.MaxSecret) // as secret set does
			if err != nil {
				return nil, err
			}
			size += len(data)
			if size > tocontrol.MaxSecretFiles/2 { // JSON makes them longer
				return nil, fmt.Errorf("%s holds more than the limit of %d MB", dir, tocontrol.MaxSecretFiles>>21)
			}
			files = append(files, tocontrol.SecretFile{Profile: profile, Name: name, Data: data})
		}
	}
	return files, nil
}

// list returns the names in a directory, all of which must be of one type once links are followed.
// It skips hidden ones, such as the kubelet's ..data.
func list(dir string, want fs.FileMode) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "lost+found" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.Mode().Type() != want {
			return nil, fmt.Errorf("%s is out of place: a directory of secrets has a directory for each profile, "+
				"and in that a file for each secret", path)
		}
		names = append(names, entry.Name())
	}
	return names, nil
}
