package rewrite

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// sealedWAL makes a log of 8-byte pages, whose salts and checksums are right. Each 16 bytes are a frame's
// page number, its commit mark and its page.
func sealedWAL(frames []byte) []byte {
	wal := make([]byte, 24)
	binary.BigEndian.PutUint32(wal, walMagic)
	binary.BigEndian.PutUint32(wal[8:], 8)
	sum := checksum{order: binary.LittleEndian}
	seal := func() { wal = binary.BigEndian.AppendUint64(wal, uint64(sum.first)<<32|uint64(sum.second)) }
	sum.add(wal)
	seal()
	for ; len(frames) >= 16; frames = frames[16:] {
		sum.add(frames[:16])
		wal = append(append(wal, frames[:8]...), make([]byte, 8)...)
		seal()
		wal = append(wal, frames[8:16]...)
	}
	return wal
}

// A log that is cut short gives whole commits, which are the first of the whole log's.
func FuzzTornWALGivesWholeCommits(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x01page one\x00\x00\x00\x02\x00\x00\x00\x02page two"), uint16(70))
	f.Fuzz(func(t *testing.T, frames []byte, cut uint16) {
		wal := sealedWAL(frames)
		whole, _ := readWAL(bytes.NewReader(wal))
		rest := bytes.NewReader(wal[:min(int(cut), len(wal))])
		torn, err := readWAL(rest)
		n := len(torn.frames)
		if err != nil || n > len(whole.frames) || !slices.Equal(torn.frames, whole.frames[:n]) {
			t.Fatalf("the log has %v, and its start %v, %v", whole, torn, err)
		}
		if n > 0 && binary.BigEndian.Uint32(frames[16*n-12:]) == 0 {
			t.Errorf("frame %d is no commit", n)
		}
		if torn.pages < 1<<10 && torn.apply(rest, make([]byte, torn.pages*torn.pageSize)) != nil {
			t.Errorf("%v cannot be applied", torn)
		}
	})
}
