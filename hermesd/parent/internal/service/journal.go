package service

import (
	"log"
	"os"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
)

// roles are the labels under which the parent relays what its children say.
var roles = []string{"audit", "control", "board", "worker", "secretd", "egressd", "sandboxd"}

// A journalWriter sends each line of the log to the journal, with fields to select it by.
type journalWriter struct{ isProfile func(name string) bool }

func logToJournal(isProfile func(name string) bool) {
	if connected, _ := journal.StderrIsJournalStream(); connected {
		LogTo(journalWriter{isProfile})
		log.SetPrefix("")
	}
}

func (w journalWriter) Write(line []byte) (int, error) {
	text := strings.TrimSuffix(string(line), "\n")
	priority := journal.PriInfo
	for _, sign := range []string{"; restarting ", " broke the protocol", ": warning: "} {
		if strings.Contains(text, sign) {
			priority = journal.PriWarning
		}
	}
	if journal.Send(text, priority, fields(text, w.isProfile)) != nil {
		return os.Stderr.Write(line)
	}
	return len(line), nil
}

// fields reads the labels with which the parent begins a line: "PROFILE: ROLE: ", or either
// alone. A child's own words come after them, so it cannot pass for another.
func fields(line string, isProfile func(name string) bool) map[string]string {
	f := map[string]string{"SYSLOG_IDENTIFIER": "hermesd"}
	first, rest, _ := strings.Cut(line, ": ")
	second, _, _ := strings.Cut(rest, ": ")
	shared := first == "audit" || first == "control" || first == "board"
	switch {
	case isProfile(first) && slices.Contains(roles, second):
		f["HERMES_PROFILE"] = first
		f["HERMES_ROLE"] = second
	case shared:
		f["HERMES_ROLE"] = first
		if head, ok := strings.CutPrefix(second, "head of "); ok && first == "audit" {
			f["HERMES_AUDIT_HEAD"] = head
		}
	case isProfile(first):
		f["HERMES_PROFILE"] = first
	}
	return f
}
