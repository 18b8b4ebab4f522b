// Package batch joins writes that follow one another, and delays none of them.
//
// A write is copied to a buffer, and a goroutine is woken to send that. egressd has one processor, so the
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

// TLSRecord is the most that TLS writes at once.
const TLSRecord = 16 << 10

// A Writer joins the writes between Begin and End. It passes any other straight on.
type Writer struct {
	To io.Writer

	mu     sync.Mutex    // held while To is written, so that a slow reader holds the writer back
	wake   chan struct{} // of the goroutine that sends; nil unless writes are being joined
	buffer *[Size]byte
	held   int
	err    error // of a batch; every later write fails with it
}

// Begin starts to join writes. End must follow.
func (w *Writer) Begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
		go w.sendAtEach(w.wake)
	}
}

// End sends what is held. Once it has returned, nothing is written to To unasked.
func (w *Writer) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wake != nil {
		close(w.wake)
		w.wake = nil
	}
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
	if w.wake == nil || len(p) > Size || w.buffer == nil && !w.startBatch() {
		return w.To.Write(p)
	}
	w.held += copy(w.buffer[w.held:], p)
	return len(p), nil
}

// startBatch reports false if there is no buffer to be had. The caller holds w.mu.
func (w *Writer) startBatch() bool {
	if w.buffer = borrow(); w.buffer == nil {
		return false
	}
	select {
	case w.wake <- struct{}{}:
	default: // it has yet to run for an earlier batch
	}
	return true
}

func (w *Writer) sendAtEach(wake <-chan struct{}) {
	for range wake {
		w.mu.Lock()
		w.send()
		w.mu.Unlock()
	}
}

// send writes what is held. The caller holds w.mu.
func (w *Writer) send() {
	if w.buffer == nil {
		return
	}
	_, w.err = w.To.Write(w.buffer[:w.held])
	giveBack(w.buffer)
	w.buffer = nil
	w.held = 0
}
