// Package batch joins writes that follow one another, and delays none of them.
//
// A write is copied to a buffer, and a goroutine is started to send that. egressd has one processor, so the
// goroutine runs as soon as the writer has to wait for more. With more processors, batches are only smaller.
//
// It runs in egressd, under that program's uid.
package batch

import (
	"io"
	"sync"
)

// Size is the most that a Writer holds. It holds a buffer only until that has been sent.
const Size = 128 << 10

var buffers = sync.Pool{New: func() any { return new([Size]byte) }}

// A Writer joins the writes between Begin and End. It passes any other straight on.
type Writer struct {
	To io.Writer

	mu      sync.Mutex // held while To is written, so that a slow reader holds the writer back
	joining bool
	buffer  *[Size]byte
	held    int
	err     error // of a batch; every later write fails with it
}

// Begin starts to join writes.
func (w *Writer) Begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.joining = true
}

// End sends what is held. Once it has returned, nothing is written to To unasked.
func (w *Writer) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.joining = false
	w.send()
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held+len(p) > Size {
		w.send()
	}
	if w.err != nil {
		return 0, w.err
	}
	if !w.joining || len(p) > Size {
		return w.To.Write(p)
	}
	if w.buffer == nil {
		w.buffer = buffers.Get().(*[Size]byte)
		go w.flush()
	}
	w.held += copy(w.buffer[w.held:], p)
	return len(p), nil
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.send()
}

// send writes what is held. The caller holds w.mu.
func (w *Writer) send() {
	if w.buffer == nil {
		return
	}
	_, w.err = w.To.Write(w.buffer[:w.held])
	buffers.Put(w.buffer)
	w.buffer = nil
	w.held = 0
}
