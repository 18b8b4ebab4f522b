package packfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"
)

func FuzzIndexReadsBackOrIsDamaged(f *testing.F) {
	f.Add(bytes.Repeat([]byte{7}, 2*memberSize), uint16(3))
	f.Fuzz(func(t *testing.T, body []byte, bit uint16) {
		index := binary.BigEndian.AppendUint32(bytes.Clone(body), crc32.ChecksumIEEE(body))
		members, err := DecodeIndex(index)
		if (err == nil) != (len(body)%memberSize == 0) || err == nil && !bytes.Equal(EncodeIndex(members), index) {
			t.Fatalf("%x is read as %v, %v", index, members, err)
		}
		index[int(bit/8)%len(index)] ^= 1 << (bit % 8)
		if _, err := DecodeIndex(index); err == nil {
			t.Errorf("a flipped bit goes unseen in %x", index)
		}
	})
}
