package store

import (
	"slices"
	"sync"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// maxHosts caps the hosts whose answers are remembered, since a wildcard covers any number.
const maxHosts = 32

// hostTokens is the tokens that are bound to one host, and the answer that their values make. It is never changed.
type hostTokens struct {
	bindings []*tosecretd.Binding
	values   []Value // of each binding
	pack     []byte
	others   []tosecretd.Credential // that cannot be packed
}

// answers remembers each host's latest answer, for as long as one configuration is in force.
type answers struct {
	mu     sync.Mutex
	byHost map[hostpattern.Pattern]*hostTokens
}

func (a *answers) get(host hostpattern.Pattern) *hostTokens {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byHost[host]
}

func (a *answers) put(host hostpattern.Pattern, tokens *hostTokens) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byHost == nil || len(a.byHost) >= maxHosts {
		a.byHost = map[hostpattern.Pattern]*hostTokens{}
	}
	a.byHost[host] = tokens
}

// tokensAt returns the tokens that are bound to a request's host. Every source is consulted for every request.
// Only the encoding is reused, and only if no value has changed.
func (s *Store) tokensAt(cfg *Config, m tosecretd.Credentials, n Query) *hostTokens {
	host := hostpattern.Pattern{Host: m.Host, Port: m.Port}
	last := cfg.answers.get(host)
	if last != nil && len(cfg.Sources) == 0 { // a stored value changes only with the configuration
		return last
	}
	now := &hostTokens{}
	if last != nil {
		now.bindings = last.bindings
	} else {
		now.bindings = cfg.tokenBindings(m.Host, m.Port)
	}
	if len(now.bindings) == 0 {
		return now
	}
	now.values = make([]Value, len(now.bindings))
	for i, b := range now.bindings {
		now.values[i] = cfg.LookUp(*b, n)
	}
	if last != nil && slices.EqualFunc(last.values, now.values, Value.equal) {
		return last
	}
	var tokens []tosecretd.Credential
	for i, v := range now.values {
		if v.Exists() {
			tokens = append(tokens, s.Credential(*now.bindings[i], v))
		}
	}
	now.pack, now.others = tokenpack.New(tokens)
	cfg.answers.put(host, now)
	return now
}

func (cfg *Config) tokenBindings(host string, port uint16) (bindings []*tosecretd.Binding) {
	for i := range cfg.Bindings {
		b := &cfg.Bindings[i]
		if _, bound := hostpattern.Match(b.Hosts, host, port); bound && b.Kind == tosecretd.Token {
			bindings = append(bindings, b)
		}
	}
	return bindings
}

func (v Value) equal(other Value) bool {
	if v.Refusal == nil || other.Refusal == nil {
		return v.Text == other.Text && v.Refusal == nil && other.Refusal == nil
	}
	return v.Text == other.Text && v.Refusal.Error() == other.Refusal.Error()
}
