package backup

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/packfile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// A directory is a backup's, locked for as long as hermesctl lives. A run writes only files of its own
// number, and then replaces the manifest, so until then the earlier backup is whole.
type directory struct {
	root     *os.Root
	lock     *os.File
	manifest toparent.BackupManifest
}

// openDir opens a backup, or makes a directory that is new or empty into one.
func openDir(name, stateDir string) (d *directory, err error) {
	if isInside(name, stateDir) {
		return nil, proto.Invalid.Hinted("choose a directory elsewhere, best on another disk",
			"%s is inside the state directory, %s", name, stateDir)
	}
	if err := os.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	d = &directory{}
	if d.root, err = os.OpenRoot(name); err != nil {
		return nil, err
	}
	if d.lock, err = d.root.Open("."); err != nil {
		return nil, err
	}
	if err := unix.Flock(privsep.Fd(d.lock), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, proto.Conflict.Errorf(
			"%s is in use by another backup, or by a restore; try again when that has ended", name)
	}
	d.manifest, err = toparent.ReadBackupManifest(d.root)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		err = d.checkEmpty()
	}
	if err == nil {
		err = d.makePrivate()
	}
	if err == nil && isNew { // so that a first run that is cut short leaves what the next one knows
		err = d.writeManifest(toparent.BackupManifest{})
	}
	return d, err
}

// isInside reports whether name, which need not exist, is dir or below it, by whatever links or mounts.
func isInside(name, dir string) bool {
	want, err := os.Stat(dir)
	if err != nil {
		return proto.Below(name, dir)
	}
	resolved, err := filepath.EvalSymlinks(name)
	for err != nil && name != "/" {
		name = filepath.Dir(name)
		resolved, err = filepath.EvalSymlinks(name)
	}
	for ; resolved != "/" && resolved != ""; resolved = filepath.Dir(resolved) {
		if info, err := os.Stat(resolved); err == nil && os.SameFile(info, want) {
			return true
		}
	}
	return false
}

func (d *directory) checkEmpty() error {
	names, err := d.lock.Readdirnames(0)
	foreign := func(name string) bool { return name != "lost+found" && name != toparent.BackupManifestFile+".new" }
	if slices.ContainsFunc(names, foreign) {
		return proto.Exists.Hinted("choose a directory that is new or empty",
			"%s is not empty, and is no backup", d.root.Name())
	}
	return err
}

// makePrivate leaves the directory to the caller alone.
func (d *directory) makePrivate() error {
	var st unix.Stat_t
	if err := unix.Fstat(privsep.Fd(d.lock), &st); err != nil {
		return err
	}
	const hint = "choose a directory of your own, on a file system that keeps owners and modes"
	if int(st.Uid) != os.Geteuid() {
		return proto.Denied.Hinted(hint,
			"%s belongs to uid %d, who could read every secret in it", d.root.Name(), st.Uid)
	}
	if st.Mode&0o077 != 0 {
		_ = d.lock.Chmod(0o700) // what came of it is looked at next
	}
	if unix.Fstat(privsep.Fd(d.lock), &st) != nil || st.Mode&0o077 != 0 {
		return proto.Hinted(hint, "%s cannot be closed to other users", d.root.Name())
	}
	return nil
}

// checkSameServer keeps a new host, which has not been restored yet, from replacing the backup that it needs.
func (d *directory) checkSameServer(plan tocontrol.BackupPlan) error {
	if d.manifest.Run == 0 || d.manifest.Server == plan.Server {
		return nil
	}
	return proto.Exists.Hinted("hermesd-backup(7) shows how to restore it; --force replaces it",
		"%s is the backup of another server, and what it holds would be lost", d.root.Name())
}

func (d *directory) nextRun() uint32 { return d.manifest.Run + 1 }

// members reads the index that the manifest names for a part.
func (d *directory) members(part toparent.Part) ([]packfile.Member, error) {
	index, err := d.root.ReadFile(part.IndexFile(d.manifest.Parts[part]))
	if err != nil {
		return nil, err
	}
	return packfile.DecodeIndex(index)
}

// soundMembers leaves out those whose pack is gone or cut short, so that their files are sent again.
func (d *directory) soundMembers(part toparent.Part) []packfile.Member {
	members, _ := d.members(part)
	sizes := map[uint32]int64{}
	return slices.DeleteFunc(members, func(m packfile.Member) bool {
		if _, seen := sizes[m.Pack]; !seen {
			sizes[m.Pack] = 0
			if info, err := d.root.Stat(part.PackFile(m.Pack)); err == nil {
				sizes[m.Pack] = info.Size()
			}
		}
		return m.Offset+m.Length > sizes[m.Pack]
	})
}

// writePack returns once all of a pack is on the disk. Its name is, once the index's is.
func (d *directory) writePack(part toparent.Part, from io.Reader) (int64, error) {
	if err := d.root.MkdirAll(string(part), 0o700); err != nil {
		return 0, err
	}
	name := part.PackFile(d.nextRun())
	_ = d.root.Remove(name) // a killed run may have left it, and a copy of the directory may share it
	pack, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer pack.Close()
	size, err := io.Copy(pack, from)
	if err != nil || size == 0 {
		return size, err
	}
	return size, pack.Sync()
}

func (d *directory) writeIndex(part toparent.Part, members []packfile.Member) error {
	if err := privsep.WriteFile(d.root, part.IndexFile(d.nextRun()), packfile.EncodeIndex(members), 0o600); err != nil {
		return err
	}
	above, err := d.root.Open(path.Dir(string(part)))
	if err != nil {
		return err
	}
	defer above.Close()
	return above.Sync()
}

// commit makes a run's files the backup.
func (d *directory) commit(next toparent.BackupManifest, managed []byte) error {
	if err := privsep.WriteFile(d.root, toparent.BackupManagedFile, managed, 0o600); err != nil {
		return err
	}
	return d.writeManifest(next)
}

func (d *directory) writeManifest(m toparent.BackupManifest) error {
	m.Version = toparent.BackupVersion
	data, err := json.MarshalIndent(m, "", "\t")
	if err != nil {
		return err
	}
	if err := privsep.WriteFile(d.root, toparent.BackupManifestFile, append(data, '\n'), 0o600); err != nil {
		return err
	}
	d.manifest = m
	return nil
}
