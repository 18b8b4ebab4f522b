package main

import "time"

// spareLife is how soon a command must follow another for a sandbox to be built ahead, and
// how long that one waits.
const spareLife = time.Second

// A spare is built ahead while commands that each need a new sandbox follow one another.
// Nothing has run in it. It is guarded by sandboxes.mu.
type spare struct {
	box   *sandbox
	asked time.Time // when the last such command came
}

// takeSpare returns the spare if it fits plan, and otherwise nil. The caller holds ss.mu.
func (ss *sandboxes) takeSpare(plan blueprint) (s *sandbox) {
	if box := ss.spare.box; box != nil && box.blueprint == plan && !box.ended() {
		s, ss.spare.box = box, nil
	}
	ss.spare.drop()
	if time.Since(ss.spare.asked) < spareLife && ss.room() > 1 { // for the caller's, and this one
		ss.buildSpare(plan)
	}
	ss.spare.asked = time.Now()
	return s
}

func (ss *sandboxes) buildSpare(plan blueprint) {
	next := newSandbox(plan)
	go next.build(ss.proc)
	ss.spare.box = next
	time.AfterFunc(spareLife, func() {
		ss.mu.Lock()
		defer ss.mu.Unlock()
		if ss.spare.box == next {
			ss.spare.drop()
		}
	})
}

func (sp *spare) drop() {
	if s := sp.box; s != nil {
		go func() {
			<-s.built
			s.end()
		}()
	}
	sp.box = nil
}
