package pool

import (
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto/tosandboxd"
)

// spareLife is how soon a request must follow another for a sandbox to be built ahead at once, and
// how long that one waits, unless it is a standing one.
const spareLife = time.Second

// A spare is a sandbox that is built ahead, and in which nothing has run. One is built while requests
// that each need a new sandbox follow one another. A profile that uses --fresh also has a standing one,
// which waits until the policy changes or its room is needed. It is guarded by Pool.mu.
type spare struct {
	box   *Sandbox
	asked time.Time // when the last such request came
}

// deservesStanding reports whether a request is for a command with --fresh, and for a sandbox that can wait.
// An overlay on the home, or a backend's image, would fall behind its source.
func (want Request) deservesStanding(spec Spec) bool {
	return want.Fresh && want.Try == "" && want.Use == ForBackend && spec.Machine.Backend == "" && spec.Shape.Home == ""
}

// takeSpare returns the spare if it fits spec, and otherwise nil. The caller holds p.mu.
func (p *Pool) takeSpare(want Request, spec Spec) (s *Sandbox) {
	if box := p.spare.box; box != nil && box.Spec == spec && !box.ended() {
		s = box
		p.spare.box = nil
	}
	if p.room() <= 1 { // for the caller's, and a spare
		p.spare.drop()
	} else if time.Since(p.spare.asked) < spareLife {
		p.buildSpare(want, spec)
	}
	p.spare.asked = time.Now()
	return s
}

// succeed follows the end of a sandbox with a standing spare, if its request deserves one. The caller holds p.mu.
func (p *Pool) succeed(s *Sandbox) {
	if s.standsFor == nil || s.failure != nil || p.room() <= 1 {
		return
	}
	spec, _, _ := resolve(p.policy, *s.standsFor)
	if box := p.spare.box; box != nil && box.standsFor != nil && box.Spec == spec && !box.ended() {
		return
	}
	if s.standsFor.deservesStanding(spec) {
		p.buildSpare(*s.standsFor, spec)
	}
}

// buildSpare replaces the spare. The caller holds p.mu.
func (p *Pool) buildSpare(want Request, spec Spec) {
	p.spare.drop()
	next := newSandbox(spec, p.limits)
	go next.build(p.proc)
	p.spare.box = next
	if want.deservesStanding(spec) {
		next.standsFor = &Request{Where: want.Where, Use: want.Use}
		next.unclaimed.Store(true)
		return
	}
	time.AfterFunc(spareLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.spare.box == next {
			p.spare.drop()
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

// outdated reports whether a spare that has been built is no longer what a new sandbox would be.
func (s *Sandbox) outdated() bool {
	if s.ended() {
		return true
	}
	current, _ := privsep.Call(s.sandboxd, tosandboxd.ClaimSandbox{ID: s.ID})
	return !current
}
