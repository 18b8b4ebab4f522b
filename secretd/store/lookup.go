package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"hermesd/privsep/proto/tosecretd"
)

const (
	// commandWait is how long a source may delay a command, which may not need it at all.
	commandWait = 5 * time.Second
	// requestWait outlasts a job, and ends before the caller gives up.
	requestWait = JobTimeout + 3*time.Second
)

// A Value is what a name stands for. With a refusal it must not be used, and text is the
// last that was known, which is still to be kept out of responses.
type Value struct {
	Text    string
	Refusal error
	Granted bool    // control handed it over, and no source may replace it
	source  *Source // nil if it is stored
}

// Exists reports whether there is a value, or a reason why there is none.
func (v Value) Exists() bool { return v.Text != "" || v.Refusal != nil }

// Usable refuses a value that would be changed on its way.
func (v Value) Usable(name string) Value {
	if !utf8.ValidString(v.Text) || strings.Contains(v.Text, "\x00") {
		v.Refusal = fmt.Errorf("%s is not UTF-8 text; save it as UTF-8, or as base64 if it is binary", name)
	} else if len(v.Text) > tosecretd.MaxSecret {
		v.Text = ""
		v.Refusal = fmt.Errorf("%s is longer than the limit of %d KB", name, tosecretd.MaxSecret>>10)
	}
	return v
}

// A Query says how much a caller wants of the sources.
type Query struct {
	asked   time.Time
	timeout time.Duration
	current bool // the value itself is wanted, not just its name and prefix
}

// ForRequest is the query of a request that needs the values now.
func ForRequest() Query { return Query{asked: time.Now(), timeout: requestWait, current: true} }

// Cached is the query of a caller who takes what is known, and waits for no source.
func Cached() Query { return Query{asked: time.Now()} }

// LookUp finds the value of a binding. A source that fails refuses the names that it is
// known to supply, and those that the configuration asks for and nothing else has. Until
// it has listed its names, it also refuses each stored value that it might override.
func (cfg *Config) LookUp(b tosecretd.Binding, n Query) Value {
	stored := cfg.stored[b.Name]
	for _, src := range cfg.Sources {
		if stored.Granted || src.Name != "" && src.Name != b.Name || stored.Text != "" && !src.Override {
			continue
		}
		a := src.Answer(b.Name, n)
		text, known := a.Values[b.Name]
		if a.Err == nil && known {
			return Value{Text: text, source: src}.Usable(b.Name)
		}
		if a.Err == nil {
			continue
		}
		refusal := fmt.Errorf("%s cannot be had from %s: %w", b.Name, src.Kind, a.Err)
		if known || src.Name != "" || !b.BuiltIn && stored.Text == "" {
			return Value{Text: text, source: src, Refusal: refusal}
		}
		if a.Values == nil && stored.Text != "" {
			refusal = fmt.Errorf("%w; the stored value is not used, since override_existing is true", refusal)
			return Value{Text: stored.Text, source: src, Refusal: refusal}
		}
	}
	if refusal, ok := cfg.withheld[b.Name]; ok && !b.BuiltIn {
		return Value{Refusal: errors.New(refusal)}
	}
	return stored.Usable(b.Name)
}

// AskSources tells an administrator what the sources supply. One that failed is tried again.
func (s *Store) AskSources(m tosecretd.AskSources) (secrets []tosecretd.Secret, err error) {
	cfg := s.config.Load()
	if m.Refresh { // a run that began earlier may have read the old value
		var runs sync.WaitGroup
		for _, src := range slices.Concat(cfg.Sources, cfg.Servers) {
			runs.Go(src.awaitRun)
		}
		runs.Wait()
	}
	n := ForRequest()
	s.listed.Store(&n.asked)
	for _, src := range cfg.Sources {
		src.Retry(m.Refresh)
	}
	secrets = cfg.sourced(n)
	for _, feature := range s.features {
		if feature.List != nil {
			secrets = append(secrets, feature.List(cfg, m.Refresh)...)
		}
	}
	return secrets, nil
}

// Listed returns when an administrator last asked the sources.
func (s *Store) Listed() time.Time { return *s.listed.Load() }

// sourced lists what the sources supply, or hold back.
func (cfg *Config) sourced(n Query) (secrets []tosecretd.Secret) {
	names := map[string]bool{}
	for _, src := range cfg.Sources {
		a := src.Answer(src.Name, n)
		for name := range a.Values {
			names[name] = true
		}
		if src.Name != "" {
			names[src.Name] = true
		} else if a.Err != nil {
			secrets = append(secrets, tosecretd.Secret{From: string(src.Kind), Error: src.failure(a.Err).Text})
		}
	}
	for _, b := range cfg.Bindings { // a source that fails may hold these back
		if cfg.stored[b.Name].Text != "" && usable(b) {
			names[b.Name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if v := cfg.LookUp(tosecretd.Binding{Name: name}, n); v.source != nil {
			secret := tosecretd.Secret{Name: name, From: string(v.source.Kind)}
			if v.Refusal != nil {
				secret.Error = v.Refusal.Error() + adminDetail(v.Refusal)
			}
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
