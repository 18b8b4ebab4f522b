package baseline

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A review runs with a command's rights, and so could not read a tried file of mode 0200, or
// one that another user of an image owns. Such files are made readable while no try runs.
// Their true modes are stored first, for the review and for the next try.

// A mode is the true mode of a path, relative to the upper directory.
type mode struct {
	Path []byte      `json:"path"`
	Mode fs.FileMode `json:"mode"`
}

// TrueModes returns the modes that MakeReadable has changed, by path.
func TrueModes(dir string) (map[string]fs.FileMode, error) {
	modes, err := loadModes(dir)
	byPath := map[string]fs.FileMode{}
	for _, m := range modes {
		byPath[filepath.Join(dir, Upper, string(m.Path))] = m.Mode
	}
	return byPath, err
}

func loadModes(dir string) ([]mode, error) {
	modes, err := load[[]mode](dir, modesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return modes, err
}

// HasUnreadable reports whether there is a tried file that uid may not read.
func HasUnreadable(dir string, uid uint32) bool { return len(unreadable(dir, uid)) > 0 }

func unreadable(dir string, uid uint32) (modes []mode) {
	upper := filepath.Join(dir, Upper)
	_ = filepath.Walk(upper, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			return nil // the review will report an error
		}
		needed := readBits(info.Mode()) & 0o007
		if info.Sys().(*syscall.Stat_t).Uid == uid {
			needed <<= 6
		}
		if info.Mode()&needed != needed {
			name, _ := filepath.Rel(upper, path)
			modes = append(modes, mode{[]byte(name), info.Mode()})
		}
		return nil
	})
	return modes
}

func readBits(m fs.FileMode) fs.FileMode {
	if m.IsDir() {
		return 0o555
	}
	return 0o444
}

// MakeReadable lets uid read all that was tried. The overlay must not be mounted.
func MakeReadable(dir string, uid uint32) error {
	if err := RestoreModes(dir); err != nil {
		return err
	}
	modes := unreadable(dir, uid)
	if err := save(dir, modesFile, modes); err != nil {
		return err
	}
	for _, m := range modes {
		if err := os.Chmod(filepath.Join(dir, Upper, string(m.Path)), m.Mode|readBits(m.Mode)); err != nil {
			return err
		}
	}
	return nil
}

// RestoreModes undoes MakeReadable, before the overlay is mounted again.
func RestoreModes(dir string) error {
	modes, err := loadModes(dir)
	if err != nil || len(modes) == 0 {
		return err
	}
	upper, err := os.OpenRoot(filepath.Join(dir, Upper)) // the list may have come in an archive
	if err != nil {
		return err
	}
	defer upper.Close()
	for _, m := range modes {
		if err := upper.Chmod(string(m.Path), m.Mode); err != nil {
			return err
		}
	}
	return save(dir, modesFile, []mode{}) // synced, since a try may now put anything at those paths
}
