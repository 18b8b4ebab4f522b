package gitdir

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"strings"
	"testing"
)

// An index may differ in a file's times and still stage the same, but not in the file's object.
func FuzzIndexIsWhatItStages(f *testing.F) {
	const header = "DIRC\x00\x00\x00\x02\x00\x00\x00\x01"
	f.Add([]byte(header + strings.Repeat("\x00", 61) + "\x01a\x00" + strings.Repeat("\x00", sha1.Size)))
	f.Fuzz(func(t *testing.T, index []byte) {
		digest := staged(index, sha1.Size)
		if digest == nil || binary.BigEndian.Uint32(index[8:]) == 0 {
			return
		}
		changedAt := func(at int) []byte {
			changed := bytes.Clone(index)
			changed[len(header)+at]++
			return staged(changed, sha1.Size)
		}
		const modified, object = 8, 40
		if !bytes.Equal(changedAt(modified), digest) || bytes.Equal(changedAt(object), digest) {
			t.Errorf("%q is misread", index)
		}
	})
}
