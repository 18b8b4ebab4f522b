// Package handover keeps, for a moment, what one client has finished with, for the next that could have made
// the same. Nothing is shared: whoever takes an item has it alone.
//
// It runs in egressd, under that program's uid.
package handover

import (
	"slices"
	"sync"
	"time"
)

// maxItems caps what one shelf holds.
const maxItems = 16

// An Item is what a shelf keeps.
type Item interface{ Close() }

// A Shelf holds items by a key. It closes those that nobody takes.
type Shelf[K comparable, T Item] struct {
	mu      sync.Mutex
	entries []*entry[K, T] // the oldest first
}

type entry[K comparable, T Item] struct {
	key   K
	item  T
	timer *time.Timer
}

// Put leaves an item until a time.
func (s *Shelf[K, T]) Put(key K, item T, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.entries) == maxItems {
		go s.remove(0).Close()
	}
	e := &entry[K, T]{key: key, item: item}
	e.timer = time.AfterFunc(time.Until(until), func() {
		if item, found := s.takeLast(func(other *entry[K, T]) bool { return other == e }); found {
			item.Close()
		}
	})
	s.entries = append(s.entries, e)
}

// Take returns the newest item that has the key.
func (s *Shelf[K, T]) Take(key K) (item T, found bool) {
	return s.takeLast(func(e *entry[K, T]) bool { return e.key == key })
}

// Clear closes every item.
func (s *Shelf[K, T]) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.entries) > 0 {
		go s.remove(0).Close()
	}
}

func (s *Shelf[K, T]) takeLast(wanted func(*entry[K, T]) bool) (item T, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range slices.Backward(s.entries) {
		if wanted(e) {
			return s.remove(i), true
		}
	}
	return item, false
}

// remove takes an entry off the shelf. The caller holds s.mu.
func (s *Shelf[K, T]) remove(i int) T {
	e := s.entries[i]
	e.timer.Stop()
	s.entries = slices.Delete(s.entries, i, i+1)
	return e.item
}
