package profile

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto/toparent"
)

// All profiles share the channel to the parent, which takes only so many calls at once.
func TestAProfileLooksAtItsSourcesOneCallAtATime(t *testing.T) {
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		t.Fatal(err)
	}
	parent := privsep.NewChan(ours, "parent", "")
	defer parent.Close()
	var calls atomic.Int32
	var overlapped atomic.Bool
	stamp := func(toparent.StampFiles) ([]uint64, error) {
		if calls.Add(1) > 1 {
			overlapped.Store(true)
		}
		defer calls.Add(-1)
		time.Sleep(time.Millisecond) // a slow file system
		return nil, nil
	}
	go func() { _ = parent.Serve(nil) }()
	go func() { _ = privsep.NewChan(theirs, "control", "").Serve(privsep.Table{privsep.On(stamp)}) }()

	p := &Profile{set: &Set{Store: store.Store{Proc: &child.Proc{Parent: parent}}}}
	p.mounted.Store(&mountedPolicy{})
	var wg sync.WaitGroup
	for range 32 {
		wg.Go(func() {
			if p.sourcesDiffer("") {
				t.Error("the parent did not answer")
			}
		})
	}
	wg.Wait()
	if overlapped.Load() {
		t.Error("the parent had several of the profile's calls at once")
	}
}
