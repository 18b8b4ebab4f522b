package store

import (
	"sync"

	"hermesd/privsep/lib/placeholder"
)

// maxPlaceholders caps how many are remembered, since tokens that hosts issue have names of their own.
const maxPlaceholders = 1024

// placeholders remembers the latest placeholder of each name. Deriving one costs more than the rest of an answer.
type placeholders struct {
	salt []byte

	mu     sync.Mutex
	byName map[string]derived
}

type derived struct{ value, placeholder string }

func (p *placeholders) of(name, value string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.byName[name]; ok && known.value == value {
		return known.placeholder
	}
	if p.byName == nil || len(p.byName) >= maxPlaceholders {
		p.byName = map[string]derived{}
	}
	p.byName[name] = derived{value, placeholder.New(p.salt, name, value)}
	return p.byName[name].placeholder
}

// forget drops the values, which a new configuration may no longer have.
func (p *placeholders) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byName = nil
}
