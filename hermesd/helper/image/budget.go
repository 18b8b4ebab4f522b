package main

import (
	"io"

	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
)

// An archive may grow to bombSlack, and beyond that to bombRatio times what was received.
// Real images grow about threefold.
const (
	bombSlack = 256 << 20
	bombRatio = 100
)

// A budget is what one tree has cost so far.
type budget struct {
	received *int64 // bytes of the source, as they came
	disk     diskspace.Guard
	// The two sizes differ: a sparse file is larger than its tar, and padding is in no file.
	tarBytes, fileBytes int64
	entries             int
}

func (b *budget) check() error {
	switch size := max(b.tarBytes, b.fileBytes); {
	case size > tohelper.MaxImageBytes:
		return errTooLarge
	case size > bombSlack+bombRatio**b.received:
		return proto.Limit.Errorf(
			"it unpacks to more than %d times its size, which is the limit for a decompression bomb",
			bombRatio)
	case b.entries > tohelper.MaxImageEntries:
		return proto.Limit.Errorf("it has more than the limit of %d entries", tohelper.MaxImageEntries)
	}
	return nil
}

var errTooLarge = proto.Limit.Errorf("it unpacks to more than the limit of %d GB", tohelper.MaxImageBytes>>30)

func (b *budget) addEntry() error {
	b.entries++
	if err := b.check(); err != nil {
		return err
	}
	return b.disk.Admit(0)
}

// A meter adds what is read to a count, and fails once its budget is spent.
type meter struct {
	io.Reader
	count  *int64
	budget *budget
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	*m.count += int64(n)
	if spent := m.budget.check(); spent != nil {
		return 0, spent
	}
	return n, err
}
