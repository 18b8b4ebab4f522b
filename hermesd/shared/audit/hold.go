package main

import (
	"encoding/json"
	"slices"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// What a profile that is held for the disk may add to its log. It must be able to free space,
// and every command is recorded, so commands are slowed long before they are refused.
const (
	heldFreely = 256 << 10 // up to here its commands are not hindered
	heldLimit  = 4 << 20   // past this only root's are run
	heldPace   = time.Second
	heldRecord = 2 << 10 // the longest record, once they are slowed
	// heldQueue is the longest wait for a turn. The sender gives up after 30 seconds.
	heldQueue = 20 * time.Second
	// heldWait is longestWait for a held profile.
	heldWait = time.Hour
)

// A hold is what a held profile has spent.
type hold struct {
	profile string
	spent   int
	// When the next record may be written. Root has its own turns, which a tenant cannot take.
	nextTurn, nextRootTurn time.Time
}

// freesSpace reports whether a record is of something that a profile may need to make room.
func freesSpace(e toaudit.Event) bool {
	switch e.Kind {
	case "exec", "exit", "approval", "secret", "backend": // what it takes to run a command
		return true
	case "kill": // which closes the files that have no name
		return true
	case "try", "image": // which discard what sandboxes wrote
		return true
	case "agent":
		return e.Reason == toaudit.SessionDeleted
	case "cron":
		return e.Value == "remove" || e.Value == "pause"
	case "container":
		return e.Key == "stop" || e.Key == "rm"
	}
	return false
}

// admit returns how long a record must wait for its turn, or why it is refused.
func (h *hold) admit(e toaudit.Event, now time.Time) (time.Duration, error) {
	if !freesSpace(e) {
		return 0, new(toaudit.ShortOfDisk(h.profile))
	}
	const chainCost = 256 // the members that a record has besides its event
	text, _ := json.Marshal(e)
	size := len(text) + chainCost
	if h.spent+size <= heldFreely || e.Kind == "exit" { // an exit follows a command that had its turn
		h.spent += size
		return 0, nil
	}
	byRoot := e.UID != nil && *e.UID == 0
	turn := &h.nextTurn
	if byRoot {
		turn = &h.nextRootTurn
	}
	wait := max(turn.Sub(now), 0)
	switch {
	case size > heldRecord:
		return 0, h.refusal("it has used up its room for long commands")
	case h.spent > heldLimit && !byRoot:
		return 0, h.refusal("it has used up its room for commands, and only root can run more")
	case wait > heldQueue:
		return 0, h.refusal("it may run one command a second")
	}
	h.spent += size
	*turn = now.Add(wait + heldPace)
	return wait, nil
}

func (h *hold) refusal(more string) error {
	short := toaudit.ShortOfDisk(h.profile)
	return proto.Limit.Hinted(short.Hint, "%s; %s", short.Text, more)
}

// countHeld counts what a held profile gets no record of, in one tally for each kind. The caller holds j.mu.
func (j *journal) countHeld(from string, e toaudit.Event) {
	const reason = "while the profile was held, because the disk had less room than daemon.min_free"
	summary := toaudit.Event{Kind: e.Kind, Reason: reason}
	if !slices.Contains(toaudit.Kinds, e.Kind) { // a child chooses it, and the tallies must be few
		summary.Kind = "audit"
	}
	if e.Verdict != "" {
		summary.Verdict = proto.Deny
	}
	t := newTally(from, summary, heldWait)
	if known := j.tallies.byKey[t.key]; known != nil {
		j.repeat(known)
		return
	}
	j.remember(t)
	j.repeat(t)
}

func (l *logs) holdLogs(m toaudit.HoldLogs) (proto.OK, error) {
	l.mu.Lock()
	l.held = m.Profiles
	l.mu.Unlock()
	for _, j := range l.all() {
		j.mu.Lock()
		switch {
		case !slices.Contains(m.Profiles, j.profile):
			j.hold = nil
		case j.hold == nil:
			j.hold = &hold{profile: j.profile}
		}
		j.mu.Unlock()
	}
	return proto.OK{}, nil
}
