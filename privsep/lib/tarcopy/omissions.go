package tarcopy

import (
	"errors"
	"fmt"
	"io/fs"

	"hermesd/privsep/proto"
)

// maxNamed is how many omissions are named. The sender of a stream chooses how many there are.
const maxNamed = 100

// omissions holds the errors past which a copy has gone on, as cp -R does.
type omissions struct {
	named []error
	more  int
}

func (o *omissions) add(err error) {
	if len(o.named) < maxNamed {
		o.named = append(o.named, err)
	} else {
		o.more++
	}
}

// join returns them all, and then last, which may be nil.
func (o *omissions) join(last error) error {
	var unnamed error
	if o.more > 0 {
		unnamed = fmt.Errorf("%d more were not copied", o.more)
	}
	return errors.Join(append(o.named, unnamed, last)...)
}

// isRefusal reports whether err is about one entry's destination, and says nothing of the next entry's.
func isRefusal(err error) bool {
	code := proto.CodeOf(err)
	return code == proto.Exists || code == proto.Denied || errors.Is(err, fs.ErrPermission)
}

// stopped marks an error that has ended a copy.
func stopped(err error) error { return fmt.Errorf("%w; the copy stopped there", err) }
