package apply

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"hermesd/privsep/proto"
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

// readSecrets reads each dir/PROFILE/NAME, and each dir/PROFILE.NAME, which a Kubernetes Secret can hold.
// What cannot be read is an error, or its secret would be taken away.
func readSecrets(dir string) (files []tocontrol.SecretFile, err error) {
	paths, err := list(dir, 1)
	if err != nil {
		return nil, err
	}
	size := 0
	seen := map[[2]string]bool{}
	for _, path := range paths {
		profile, name, ok := strings.Cut(path, "/")
		if !ok {
			profile, name, ok = strings.Cut(path, ".")
		}
		if !ok {
			return nil, outOfPlace(filepath.Join(dir, path))
		}
		if seen[[2]string{profile, name}] {
			return nil, proto.Invalid.Errorf("%s has both %s/%s and %[2]s.%[3]s: remove one", dir, profile, name)
		}
		seen[[2]string{profile, name}] = true
		data, err := readUpTo(filepath.Join(dir, path), tosecretd.MaxEncodedSecret)
		if err != nil {
			return nil, err
		}
		size += len(data)
		if size > tocontrol.MaxSecretFiles/2 { // JSON makes them longer
			return nil, proto.Limit.Errorf("%s holds more than the limit of %d MB", dir, tocontrol.MaxSecretFiles>>21)
		}
		files = append(files, tocontrol.SecretFile{Profile: profile, Name: name, Data: data})
	}
	return files, nil
}

func outOfPlace(path string) error {
	return proto.Invalid.Errorf("%s is out of place: a secret is a file named PROFILE/NAME or PROFILE.NAME", path)
}

// list returns the paths of the regular files in dir, and up to depth directories below it, with links followed.
// It skips hidden names, such as the kubelet's ..data.
func list(dir string, depth int) (paths []string, err error) {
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
		switch {
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			paths = append(paths, entry.Name())
			continue
		case !info.IsDir() || depth == 0:
			return nil, outOfPlace(path)
		}
		below, err := list(path, depth-1)
		if err != nil {
			return nil, err
		}
		for _, name := range below {
			paths = append(paths, entry.Name()+"/"+name)
		}
	}
	return paths, nil
}
