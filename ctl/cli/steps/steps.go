// Package steps shows how far long work has come, on one line of the terminal. It runs as whoever runs hermesctl.
//
// A command calls Begin, and then Say or Reader as it learns more. Package cli erases the line before it prints
// anything. Where standard error is no terminal, all of this does nothing.
package steps

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"hermesd/privsep/proto/tohelper"
)

// Reader returns a reader of r that shows how much has been read. A total of 0 is unknown.
func Reader(r io.Reader, step string, total int64) io.Reader {
	if !Shown() {
		return r
	}
	return io.TeeReader(r, Writer(io.Discard, step, total))
}

// Writer is Reader for what is written.
func Writer(w io.Writer, step string, total int64) io.Writer {
	if !Shown() {
		return w
	}
	return io.MultiWriter(w, &counter{step: step, total: total})
}

type counter struct {
	step  string
	total int64
	done  atomic.Int64
}

func (c *counter) Write(p []byte) (int, error) {
	Say(describe(c.step, c.done.Add(int64(len(p))), c.total))
	return len(p), nil
}

// Reporter returns a pipe on which the daemon can report its steps.
func Reporter() (*os.File, error) {
	reports, reporter, err := os.Pipe()
	if err == nil {
		go follow(reports)
	}
	return reporter, err
}

func follow(reports *os.File) {
	defer reports.Close()
	for dec := json.NewDecoder(reports); ; {
		var p tohelper.ImageProgress
		if dec.Decode(&p) != nil {
			return
		}
		Say(describe(p.Step, p.Done, p.Total))
	}
}

func describe(step string, done, total int64) string {
	switch {
	case total > 0:
		return fmt.Sprintf("%s: %d%% of %s", step, min(100*done/total, 100), Size(total))
	case done > 0:
		return step + ": " + Size(done)
	}
	return step
}

// SizeOf returns the total for reading a file, which only a regular one has.
func SizeOf(info os.FileInfo) int64 {
	if info == nil || !info.Mode().IsRegular() {
		return 0
	}
	return info.Size()
}

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d KB", (bytes+1023)>>10)
}
