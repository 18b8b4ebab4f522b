package steps

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hermesd/privsep/proto"
)

// interval is the time between drawings, and before the first, so that quick work shows nothing.
const interval = 250 * time.Millisecond

// Quiet keeps progress from being shown. It is set before Begin.
var Quiet bool

// line is the one line of progress.
var line struct {
	sync.Mutex
	text  string
	ended chan struct{} // nil unless progress is being shown
	drawn bool
}

// Begin starts to show that work goes on, and for how long it has. Nothing may prompt until End.
func Begin(text string) {
	End()
	if Quiet || !term.IsTerminal(2) || os.Getenv("TERM") == "dumb" {
		return
	}
	line.Lock()
	defer line.Unlock()
	line.text = text
	line.ended = make(chan struct{})
	go redraw(line.ended)
}

// Shown reports whether progress is being shown, and so is worth the cost of finding out.
func Shown() bool {
	line.Lock()
	defer line.Unlock()
	return line.ended != nil
}

// Say replaces the text.
func Say(text string) {
	line.Lock()
	defer line.Unlock()
	line.text = text
}

// End erases the line for good.
func End() {
	line.Lock()
	defer line.Unlock()
	if line.ended != nil {
		close(line.ended)
		line.ended = nil
	}
	erase()
}

// Aside keeps the line out of the way while show prints whole lines.
func Aside(show func()) {
	line.Lock()
	defer line.Unlock()
	erase()
	show()
}

func erase() {
	if line.drawn && inForeground() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	line.drawn = false
}

func redraw(ended chan struct{}) {
	began := time.Now()
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for {
		select {
		case <-ended:
			return
		case <-ticks.C:
			draw(ended, time.Since(began))
		}
	}
}

func draw(ended chan struct{}, elapsed time.Duration) {
	line.Lock()
	defer line.Unlock()
	if line.ended != ended || !inForeground() {
		return
	}
	columns, _, _ := term.GetSize(2)
	if columns == 0 {
		columns = 80
	}
	clock := fmt.Sprintf(" (%v)", elapsed.Truncate(time.Second))
	// A line that wrapped could not be erased.
	fmt.Fprint(os.Stderr, "\r", fit(proto.Printable(line.text)+clock, columns-1), "\x1b[K")
	line.drawn = true
}

// inForeground is false for a job in the background, which must not draw over what is being typed.
func inForeground() bool {
	group, err := unix.IoctlGetUint32(2, unix.TIOCGPGRP) // which only a controlling terminal answers
	return err != nil || int(group) == unix.Getpgrp()
}

// fit keeps the end of text, where the counts are. Any character that is not ASCII may be two columns wide.
func fit(text string, columns int) string {
	runes := []rune(text)
	for at := len(runes) - 1; at >= 0; at-- {
		columns--
		if runes[at] > '~' {
			columns--
		}
		if columns < 0 {
			return string(runes[at+1:])
		}
	}
	return text
}
