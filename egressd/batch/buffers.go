package batch

import "sync"

const (
	// maxLent caps the buffers of [Size] that clients which stop reading can tie up. Past it, writes are not joined.
	maxLent = 64
	// copySize is the most that is read of a response at once, unless it is bulk.
	copySize = 32 << 10
)

var (
	buffers     = sync.Pool{New: func() any { return new([Size]byte) }}
	lent        = make(chan struct{}, maxLent) // holds one for each of those that is in use
	copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}
)

// borrow returns nil if too many buffers are lent.
func borrow() *[Size]byte {
	select {
	case lent <- struct{}{}:
		return buffers.Get().(*[Size]byte)
	default:
		return nil
	}
}

func giveBack(buffer *[Size]byte) {
	buffers.Put(buffer)
	<-lent
}

// Buffers lends a ReverseProxy what it copies a body with.
type Buffers struct {
	bulk bool // few and large reads are wanted
}

// Get lends a buffer.
func (b Buffers) Get() []byte {
	if b.bulk {
		if buffer := borrow(); buffer != nil {
			return buffer[:]
		}
	}
	return copyBuffers.Get().(*[copySize]byte)[:]
}

// Put takes it back.
func (Buffers) Put(buffer []byte) {
	if len(buffer) == Size {
		giveBack((*[Size]byte)(buffer))
	} else {
		copyBuffers.Put((*[copySize]byte)(buffer))
	}
}
