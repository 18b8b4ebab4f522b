// Package budget counts each turn's calls to a model, and holds them to the number that the worker has set.
// It runs in egressd, under that program's uid.
//
// The worker's messages go to a [Book]. A call is paid for from its sandbox's [Account].
package budget

import (
	"fmt"
	"slices"
	"sync"

	"hermesd/egressd/spend"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
)

// A Budget counts one sandbox's calls to the model.
type Budget struct {
	mu       sync.Mutex
	calls    int
	turn     *turn // nil if its calls are not limited
	subagent bool
	spent    toegressd.Spent
}

// A turn is what an agent shares with its subagents. Its lock is taken after a budget's.
type turn struct {
	name     string
	calls    int
	spending spend.Turn

	mu       sync.Mutex
	made     int
	warnings []string
	warned   []string // the subjects of its conversation's latest warnings
}

// maxWarned is more than the caps that there can be.
const maxWarned = 16

func (b *Budget) currentTurn() *turn {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.turn
}

func (t *turn) exhausted() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.made >= t.calls
}

func (t *turn) refusal() *proto.Error {
	const format = "the budget is spent: a turn and its subagents may call the model %d times (agent.max_turns)"
	return &proto.Error{Text: fmt.Sprintf(format, t.calls), Code: proto.Limit}
}

func (b *Budget) take(upgrade bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.turn; t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if upgrade || b.spent.Calls >= b.calls || t.made >= t.calls {
			return false
		}
		t.made++
	}
	b.spent.Calls++
	return true
}

// Refund gives back a call that was not sent.
func (b *Budget) Refund() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent.Calls == 0 { // another turn has begun meanwhile
		return
	}
	b.spent.Calls--
	if t := b.turn; t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.made--
	}
}

// Answered notes the status of the latest call.
func (b *Budget) Answered(status int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Status = status
}

// Spending is nil outside a turn.
func (b *Budget) Spending() *spend.Turn {
	if t := b.currentTurn(); t != nil {
		return &t.spending
	}
	return nil
}

// Refused notes why a cap has refused a call.
func (b *Budget) Refused(why proto.Error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Refusal = &why
}

// Admitted follows a call that the caps allow. So an earlier refusal has not ended the turn, and is only told of.
func (b *Budget) Admitted() {
	b.mu.Lock()
	earlier := b.spent.Refusal
	b.spent.Refusal = nil
	b.mu.Unlock()
	if earlier != nil {
		b.Warn(spend.Warning{Text: "a call to a model was refused: " + earlier.Text, Subject: earlier.Text})
	}
}

// Warn keeps a warning for the end of the turn, unless the conversation has had it.
func (b *Budget) Warn(w spend.Warning) {
	t := b.currentTurn()
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.warned, w.Subject) && len(t.warnings) < maxWarned {
		t.warned = append(t.warned, w.Subject)
		t.warnings = append(t.warnings, w.Text)
	}
}
