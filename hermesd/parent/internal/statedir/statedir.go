// Package statedir checks that a directory may be the state directory. It runs as root.
package statedir

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// systemDirs are two or more levels deep, belong to the system, and may well be empty.
var systemDirs = strings.Fields(`/etc/opt /etc/skel /run/lock /run/user /dev/shm
	/usr/bin /usr/games /usr/include /usr/lib /usr/libexec /usr/local /usr/sbin /usr/share /usr/src
	/usr/local/bin /usr/local/etc /usr/local/games /usr/local/include /usr/local/lib /usr/local/libexec
	/usr/local/sbin /usr/local/share /usr/local/src
	/var/backups /var/cache /var/empty /var/lib /var/local /var/log /var/mail /var/opt /var/spool /var/tmp /var/www`)

// Check refuses an absolute path whose mode a daemon must not change, by any name,
// and under a test the state directory of a real installation.
func Check(path string) error {
	resolved, _ := filepath.EvalSymlinks(path)
	for _, name := range []string{path, cmp.Or(resolved, path)} {
		if strings.Count(name, "/") < 2 || slices.Contains(systemDirs, name) {
			return fmt.Errorf("%s is a system directory; "+
				"give hermesd its own directory, at least two levels deep, such as /var/lib/hermes", name)
		}
	}
	return refuseUnderTest(path)
}

// DirMode reads the mode of a state directory from an environment variable. It is 0700 if unset.
func DirMode(variable string) (uint32, error) {
	text := cmp.Or(strings.TrimSpace(os.Getenv(variable)), "700")
	bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	switch {
	case err != nil || bits&0o5700 != 0o700:
		return 0, fmt.Errorf("%s=%s is not an octal mode for a directory, such as 0700 or 0750", variable, text)
	case bits&0o022 != 0:
		return 0, fmt.Errorf("%s=%s would let others replace files that root trusts; use %04o",
			variable, text, bits&^0o022)
	}
	return uint32(bits), nil
}
