package main

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/mounts"
	"hermesd/privsep/proto/toparent"
)

// What control may learn of the host's files.

// maxFile caps a file that the parent copies.
const maxFile = 4 << 20

// openRegular opens a regular file for reading. It looks before it opens: a FIFO would keep it waiting,
// a directory would give a child somewhere to climb from, and to open a device can be to start it.
func openRegular(name string) (*os.File, error) {
	found, err := os.OpenFile(name, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	if info, err := found.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	same := fmt.Sprint("/proc/self/fd/", privsep.Fd(found)) // whatever has become of name
	fd, err := unix.Open(same, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// readCertificates lets control name any host file, so it passes on certificates alone.
func readCertificates(m toparent.ReadCertificates) (certs []byte, err error) {
	f, err := openRegular(m.Path)
	if err != nil {
		return nil, err
	}
	data, err := privsep.ReadAll(f, maxFile/4)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certs = append(certs, pem.EncodeToMemory(block)...)
		}
	}
	return certs, nil
}

func lookupGroup(m toparent.LookupGroup) (int, error) {
	group, err := user.LookupGroup(m.Name)
	if err != nil {
		return 0, fmt.Errorf("no group %q in /etc/group; for a group from a directory service, give its number", m.Name)
	}
	return strconv.Atoi(group.Gid)
}

// credentialFile reads a file that the administrator put in a profile's directory.
func (d *daemon) credentialFile(m toparent.ReadCredentialFile) ([]byte, error) {
	top, _, _ := strings.Cut(m.Path, "/")
	if _, ours := profileDirs[top]; ours && top != "files" {
		return nil, fmt.Errorf("%s is in a directory that hermesd keeps", m.Path)
	}
	dir, err := d.state.dir(m.Profile)
	if err != nil {
		return nil, err
	}
	if err := toparent.CheckCredentialFile(m.Path); err != nil {
		return nil, err
	}
	return readBeneath(filepath.Join(d.state.path, dir), m.Path)
}

// systemdCredential reads what LoadCredential= gave the service.
func systemdCredential(m toparent.ReadCredential) ([]byte, error) {
	dir := os.Getenv("CREDENTIALS_DIRECTORY")
	if dir == "" {
		return nil, errors.New("systemd gave hermesd no credentials; add LoadCredential= to its unit")
	}
	return readBeneath(dir, m.Name)
}

func readBeneath(dir, name string) ([]byte, error) {
	f, st, err := mounts.OpenBeneath(dir, name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink > 1 {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file with one name", f.Name())
	}
	return privsep.ReadAll(f, toparent.MaxCredentialFile)
}

// stamp sums up what differs once a file is replaced or written. It is 0 for no file.
func stamp(info fs.FileInfo) uint64 {
	if info == nil {
		return 0
	}
	st := info.Sys().(*syscall.Stat_t)
	sum := sha256.Sum256(fmt.Append(nil, st.Dev, st.Ino, st.Uid, st.Gid, st.Size, st.Ctim))
	return binary.BigEndian.Uint64(sum[:])
}

func stampFiles(m toparent.StampFiles) ([]uint64, error) {
	stamps := make([]uint64, len(m.Paths))
	for i, path := range m.Paths {
		info, _ := os.Stat(path)
		stamps[i] = stamp(info)
	}
	return stamps, nil
}
