package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// layersDir holds the writable side of every overlay.
const (
	layersDir   = "/state/layers"
	imageLayers = layersDir + "/images"
)

// overlays counts the users of each mounted overlay. The kernel allows an upper directory
// one mount at a time, so sandboxes that write to the same one share it.
type overlays struct {
	mu    sync.Mutex
	users map[string]int // by mount point

	homes sync.Mutex // held while sandboxd changes a home's files; take it before mu
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func mountPoint(dir string) string { return "/overlays/" + digest(dir) }

// acquire returns where lower is mounted with its changes in dir, and holds it for s. lower may be
// several directories with colons between them, the topmost first.
func (o *overlays) acquire(s *sandbox, lower, dir string) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := mountPoint(dir)
	if o.users[at] == 0 {
		if err := mountOverlay(lower, dir, at); err != nil {
			return "", err
		}
	}
	o.users[at]++
	s.overlays = append(s.overlays, at)
	return at, nil
}

// makeUpper makes the writable side of an overlay in dir, unless it is there.
func makeUpper(lower, dir string) error {
	top, err := os.Stat(lower)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir+"/work", 0o755); err != nil {
		return err
	}
	upper := dir + "/upper"
	err = os.Mkdir(upper, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The overlay's top directory takes its owner and mode from the upper side.
	if err := os.Chown(upper, userID, userID); err != nil {
		return err
	}
	return os.Chmod(upper, top.Mode().Perm())
}

func mountOverlay(lower, dir, at string) error {
	lowest := lower[strings.LastIndex(lower, ":")+1:]
	if err := makeUpper(lowest, dir); err != nil {
		return err
	}
	if err := os.MkdirAll(at, 0o755); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work,userxattr,index=off,xino=off", lower, dir)
	if strings.HasPrefix(dir, scratchDir) {
		options += ",volatile" // or unmounting would sync the whole disk
	}
	if err := unix.Mount("overlay", at, "overlay", plain, options); err != nil {
		return fmt.Errorf(
			"cannot mount an overlay (the state directory's file system must allow one, with user xattrs): %w", err)
	}
	return nil
}

// mountTmpfs mounts a place's tmpfs where sandboxd can fill it, and holds it for s as an overlay is held.
func (o *overlays) mountTmpfs(s *sandbox, p place) (string, error) {
	at := mountPoint(s.scratch() + p.Target)
	if err := os.MkdirAll(at, 0o755); err != nil {
		return "", err
	}
	options := fmt.Sprintf("%s,uid=%d,gid=%[2]d", p.options, userID)
	if err := unix.Mount("tmpfs", at, "tmpfs", plain, options); err != nil {
		return "", fmt.Errorf("mount %s: %w", p.Target, err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.users[at]++
	s.overlays = append(s.overlays, at)
	return at, nil
}

// dropCache has an overlay, if it is mounted, look its names up afresh. It does not notice by itself when
// the directories below it change.
func (o *overlays) dropCache(dir string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := mountPoint(dir)
	if o.users[at] == 0 {
		return nil
	}
	return os.NewSyscallError("remount", unix.Mount("", at, "", unix.MS_REMOUNT|plain, ""))
}

func (o *overlays) release(at string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.users[at]--
	if o.users[at] > 0 {
		return
	}
	delete(o.users, at)
	// Whoever lets go of an overlay last waits for its whole disk to be synced. Nobody must wait for that.
	if last, err := os.Open(at); err == nil {
		defer func() { go last.Close() }()
	}
	if err := unix.Unmount(at, unix.MNT_DETACH); err != nil {
		log.Printf("unmount %s: %v", at, err)
		return
	}
	if err := os.Remove(at); err != nil {
		log.Printf("unmount %s: %v", at, err)
	}
}

// mounted reports whether the overlay that has its changes in dir is mounted.
func (o *overlays) mounted(dir string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.users[mountPoint(dir)] > 0
}

// awaitUnmount reports whether that overlay is unmounted, after waiting a while for it.
func (o *overlays) awaitUnmount(dir string, timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	for o.mounted(dir) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(2 * time.Millisecond)
	}
	return true
}
