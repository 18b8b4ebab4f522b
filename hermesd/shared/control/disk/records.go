package disk

import (
	"sync"

	"hermesd/privsep/proto/toaudit"
)

// unwritten has the records of stops that a full disk has so far refused, by profile.
type unwritten struct {
	mu     sync.Mutex
	events map[string][]toaudit.Event
}

func (u *unwritten) add(name string, events ...toaudit.Event) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.events[name] = append(u.events[name], events...)
}

func (u *unwritten) forget(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.events, name)
}

// writeRecords reports whether none is left.
func (g *Guard) writeRecords() bool {
	u := &g.unwritten
	u.mu.Lock()
	defer u.mu.Unlock()
	for name, events := range u.events {
		for len(events) > 0 && g.profiles.Record(name, events[0]) == nil {
			events = events[1:]
		}
		u.events[name] = events
		if len(events) == 0 {
			delete(u.events, name)
		}
	}
	return len(u.events) == 0
}
