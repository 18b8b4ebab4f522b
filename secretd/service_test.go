package main

import (
	"testing"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/msg"
)

// init tells of a command's end from another goroutine than the one that answers for its start.
func TestJobThatEndsBeforeItsStartIsAnswered(t *testing.T) {
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		t.Fatal(err)
	}
	owner := privsep.NewChan(theirs, "secretd", "")
	go func() {
		_ = owner.Serve(privsep.Table{privsep.On(func(m msg.Run) (msg.Streams, error) {
			err := privsep.Send(owner, msg.Exited{Command: m.Command, Status: 3})
			time.Sleep(100 * time.Millisecond) // for secretd to hang up, if it would
			return msg.Streams{}, err
		})})
	}()

	s := newStore(nil, nil, &keyring{})
	started, err := s.launch(service{}, s.state.Load(), msg.Sandbox{Init: ours}, msg.StartJob{})
	if err != nil {
		t.Fatal(err)
	}
	var end msg.Exited
	life := privsep.NewChan(started.Life, "the job", "")
	if err := life.Serve(privsep.Table{privsep.Note(func(_ *privsep.Chan, m msg.Exited) { end = m })}); err != nil || end.Status != 3 {
		t.Errorf("the worker heard %+v, %v; want status 3", end, err)
	}
	<-owner.Context().Done() // which ends the sandbox
}
