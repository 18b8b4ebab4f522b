package service

import (
	"io"
	"log"
	"strings"
	"sync"
	"time"

	"hermesd/privsep/proto/toparent"
)

const (
	keptLines  = 512
	maxLineLen = 1024 // so that all of them fit in a frame, however they are escaped
)

// recentLog holds the latest lines of the log, since the journal, syslog or a terminal cannot be read back.
type recentLog struct {
	mu    sync.Mutex
	lines []toparent.LogLine
	count int64
}

var recent recentLog

// LogTo sends the log to w, and keeps its latest lines for [ReadLog].
func LogTo(w io.Writer) { log.SetOutput(io.MultiWriter(&recent, w)) }

func (r *recentLog) Write(line []byte) (int, error) {
	text := string(line[:min(len(line), maxLineLen)])
	text = strings.TrimSpace(strings.TrimPrefix(text, log.Prefix()))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	r.lines = append(r.lines, toparent.LogLine{Number: r.count, Time: time.Now().UTC(), Text: text})
	r.lines = r.lines[max(len(r.lines)-keptLines, 0):]
	return len(line), nil
}

// ReadLog returns those of the latest lines that follow m.After.
func ReadLog(m toparent.ReadLog) (lines []toparent.LogLine, _ error) {
	recent.mu.Lock()
	defer recent.mu.Unlock()
	for _, line := range recent.lines {
		if line.Number > m.After {
			lines = append(lines, line)
		}
	}
	return lines, nil
}
