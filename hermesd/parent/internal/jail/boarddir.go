package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/tochild"
)

// ShowBoards gives board the state directory's kanban/, and the directory of the file that
// HERMES_KANBAN_DB names. SQLite keeps its log beside a database, so the file would not do.
func (j *Config) ShowBoards(stateDir string) error {
	kanban := stateDir + "/kanban"
	j.Mounts = append(j.Mounts, Mount{From: kanban, To: tochild.BoardState, Writable: true, Owned: true})
	file := strings.TrimSpace(os.Getenv(tochild.PinnedBoard))
	if file == "" || filepath.Clean(file) == kanban+"/boards/default/kanban.db" {
		return nil
	}
	dir, name := filepath.Split(file)
	dir = filepath.Clean(dir)
	var err error
	switch {
	case !filepath.IsAbs(file) || filepath.Ext(name) != ".db":
		err = errors.New("it must be an absolute path that ends in .db")
	case dir != kanban && strings.HasPrefix(dir+"/", stateDir+"/"):
		err = fmt.Errorf("in the state directory, it can only be a file in %s", kanban)
	case filepath.Dir(dir) == "/":
		err = fmt.Errorf("its directory would be given to board, which %s cannot be", dir)
	default:
		err = giveDir(dir, j.UID)
	}
	if err != nil {
		return fmt.Errorf("%s=%s: %w", tochild.PinnedBoard, file, err)
	}
	j.Mounts = append(j.Mounts, Mount{From: dir, To: tochild.BoardPinned, Writable: true, Owned: true})
	j.Env = append(j.Env, tochild.PinnedBoard+"="+name)
	return nil
}

// giveDir gives uid a directory that holds nothing of anyone else's, making it if need be.
func giveDir(path string, uid int) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	above, err := unix.Openat2(unix.AT_FDCWD, filepath.Dir(path), &how)
	if err != nil {
		return fmt.Errorf("%s must exist, and no symbolic link may lead to it: %w", filepath.Dir(path), err)
	}
	defer unix.Close(above)
	if err := unix.Mkdirat(above, filepath.Base(path), 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("mkdir %s: %w", path, err)
	}
	fd, err := unix.Openat(above, filepath.Base(path), unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%s must be a directory, and no symbolic link: %w", path, err)
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if int(st.Uid) == uid {
		return nil
	}
	_, err = dir.Readdirnames(1)
	empty := errors.Is(err, io.EOF)
	if !empty || st.Uid != 0 || st.Mode&0o022 != 0 {
		return fmt.Errorf("%s would be given to board, so it must be new, or empty and root's alone", path)
	}
	return dir.Chown(uid, uid)
}
