package auditscan

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
)

const (
	blockSize = 256 << 10
	maxAhead  = 6 // blocks, each in a goroutine
)

// A block is a piece of a file, whose whole lines have been skimmed.
type block struct {
	loading    sync.WaitGroup
	data       []byte
	head, tail []byte // up to its first newline, and after its last
	lines      []skimmed
	answered   []int64 // of all the lines
	skimmer    Record
	err        error
}

type skimmed struct {
	Record
	regular bool
}

// Each calls use for the whole lines of a section, in order, until it returns false. If Skim takes the
// line, r is its record, and otherwise nil. Both are good only during the call. Other CPUs read ahead meanwhile.
func Each(section *io.SectionReader, use func(line []byte, r *Record) bool) error {
	count := int((section.Size() + blockSize - 1) / blockSize)
	ring := make([]block, min(count, 2*runtime.GOMAXPROCS(0), maxAhead))
	begin := func(n int) {
		if n < count {
			b := &ring[n%len(ring)]
			b.loading.Go(func() { b.load(section, int64(n)*blockSize) })
		}
	}
	for n := range ring {
		begin(n)
	}
	var partial []byte
	for n := range count {
		b := &ring[n%len(ring)]
		b.loading.Wait()
		if b.err != nil && !errors.Is(b.err, io.EOF) {
			return b.err
		}
		if partial = append(partial, b.head...); b.head != nil {
			if !b.each(partial, use) {
				return nil
			}
			partial = partial[:0]
		}
		if b.err != nil { // the file has been cut short
			return nil
		}
		partial = append(partial, b.tail...)
		begin(n + len(ring))
	}
	return nil
}

func (b *block) load(section *io.SectionReader, offset int64) {
	size := int(min(blockSize, section.Size()-offset))
	b.data = slices.Grow(b.data[:0], size)[:size]
	size, b.err = section.ReadAt(b.data, offset)
	b.head = nil
	b.tail = nil
	b.lines = b.lines[:0]
	b.answered = b.answered[:0]
	for line := range bytes.Lines(b.data[:size]) {
		switch {
		case line[len(line)-1] != '\n':
			b.tail = line
		case b.head == nil:
			b.head = line
		default:
			b.add(line)
		}
	}
}

func (b *block) add(line []byte) {
	regular := b.skimmer.Skim(line)
	b.lines = append(b.lines, skimmed{b.skimmer, regular})
	added := &b.lines[len(b.lines)-1]
	added.Line = line
	b.answered = append(b.answered, added.Answered...)
	added.Answered = b.answered[len(b.answered)-len(added.Answered):]
}

// each begins with the line that the block's head has completed.
func (b *block) each(first []byte, use func(line []byte, r *Record) bool) bool {
	b.add(first)
	last := len(b.lines) - 1
	more := b.lines[last].give(use)
	for i := 0; i < last && more; i++ {
		more = b.lines[i].give(use)
	}
	return more
}

func (s *skimmed) give(use func(line []byte, r *Record) bool) bool {
	if !s.regular {
		return use(s.Line, nil)
	}
	return use(s.Line, &s.Record)
}
