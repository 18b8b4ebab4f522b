// Package store is secretd's core. It knows the values in force and the sources that fetch them, runs
// jobs, and masks secrets. A feature takes part by [Store.Subscribe].
// It runs in secretd, under that program's uid.
package store

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/lib/credkind/token"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/placeholder"
	"hermesd/privsep/proto/tosecretd"
)

// A Store answers for the credentials in force.
type Store struct {
	Proc *child.Proc

	salt        []byte // from which placeholders are derived
	certificate []byte // of the profile's CA, as PEM
	features    []Hooks
	jobs        chan struct{} // holds a token for each job that runs

	config   atomic.Pointer[Config]
	listed   atomic.Pointer[time.Time]
	services services

	masking sync.Mutex // held while mask is rebuilt
	mask    atomic.Pointer[mask]
}

// A Config is one configuration. It is replaced, never changed.
type Config struct {
	Bindings []tosecretd.Binding
	Sources  []*Source
	Servers  []*Source // the logins of MCP servers
	Jobs     []tosecretd.Job

	stored      map[string]Value  // the profile's .env, with the grants over it
	withheld    map[string]string // refusals, by the names that only the server-wide .env has
	passthrough []string
	guarded     map[string]bool // the names that never pass as plain settings
	answers     answers
}

// Stored returns what a name stands for if no source supplies it.
func (cfg *Config) Stored(name string) Value { return cfg.stored[name] }

// Guards reports whether a name is bound, granted, or needed by a source or a job.
func (cfg *Config) Guards(name string) bool { return cfg.guarded[name] }

// Binding returns the binding of a name, which is empty if it has none.
func (cfg *Config) Binding(name string) tosecretd.Binding {
	if at := slices.IndexFunc(cfg.Bindings, func(b tosecretd.Binding) bool { return b.Name == name }); at >= 0 {
		return cfg.Bindings[at]
	}
	return tosecretd.Binding{}
}

// exposes reports whether commands are given the real value of name.
func (cfg *Config) exposes(name string) bool {
	return slices.ContainsFunc(cfg.Bindings, func(b tosecretd.Binding) bool { return b.Name == name && b.Expose })
}

// New returns a store that has no credentials yet.
func New(proc *child.Proc, salt, certificate []byte) *Store {
	s := &Store{Proc: proc, salt: salt, certificate: certificate, jobs: make(chan struct{}, MaxJobs)}
	s.config.Store(&Config{})
	s.listed.Store(&time.Time{})
	s.services.running = map[*privsep.Chan]service{}
	s.RebuildMask()
	return s
}

// Config returns the configuration in force.
func (s *Store) Config() *Config { return s.config.Load() }

// Configure puts a configuration in force, and returns the CA's certificate.
func (s *Store) Configure(m tosecretd.ConfigureSecrets) ([]byte, error) {
	data, err := privsep.ReadAll(m.Env, dotenv.MaxSize)
	if err != nil {
		return nil, err
	}
	env, err := dotenv.Parse(data)
	if err != nil {
		return nil, err
	}
	next := newConfig(env.Values(), m)
	for _, spec := range m.Sources {
		next.Sources = append(next.Sources, s.source(spec, next))
	}
	for _, spec := range m.Servers {
		next.Servers = append(next.Servers, s.source(spec, next))
	}
	for _, feature := range s.features {
		if feature.Prepare != nil {
			feature.Prepare(next)
		}
	}
	old := s.config.Swap(next)
	for _, feature := range s.features {
		if feature.Configured != nil {
			err = errors.Join(err, feature.Configured(old, next))
		}
	}
	s.RebuildMask()
	s.endChanged(next)
	return s.certificate, err
}

func newConfig(own map[string]string, m tosecretd.ConfigureSecrets) *Config {
	cfg := &Config{
		stored:      map[string]Value{},
		withheld:    map[string]string{},
		guarded:     map[string]bool{},
		Bindings:    m.Bindings,
		passthrough: m.Passthrough,
		Jobs:        m.Jobs,
	}
	for name, text := range own {
		cfg.stored[name] = Value{Text: text}
	}
	for _, g := range m.Grants {
		v := Value{Text: string(g.Value), Granted: true}
		if g.Refusal != "" {
			v = Value{Refusal: errors.New(g.Refusal), Granted: true}
		}
		cfg.stored[g.Name] = v
		cfg.guarded[g.Name] = true
	}
	for _, g := range m.Withheld {
		cfg.withheld[g.Name] = g.Refusal
	}
	for _, b := range m.Bindings {
		if len(b.Hosts) > 0 {
			cfg.guarded[b.Name] = true
		}
	}
	for _, spec := range slices.Concat(m.Sources, m.Servers) {
		switch spec.Kind {
		case tosecretd.Command, tosecretd.OAuth, tosecretd.FromPlugin, tosecretd.FromGitHubApp:
			cfg.guarded[spec.Name] = true
		}
		for _, in := range spec.Inputs {
			cfg.guarded[in.Name] = true
		}
	}
	for _, job := range m.Jobs {
		for _, in := range job.Inputs {
			cfg.guarded[in.Name] = true
		}
	}
	return cfg
}

// source returns a source for next. One that has not changed keeps what it has cached.
func (s *Store) source(spec tosecretd.Source, next *Config) *Source {
	src := &Source{Source: spec, Store: s}
	for _, in := range spec.Inputs {
		v := next.stored[in.Name].Usable(in.Name)
		if v.Text == "" && v.Refusal == nil && !in.Optional {
			unset := in.Name + " is not set; store it with hermesctl secret set"
			v.Refusal = errors.New(cmp.Or(next.withheld[in.Name], unset))
		}
		src.Values = append(src.Values, v.Text)
		if !in.Optional || v.Text != "" {
			src.InputErr = cmp.Or(src.InputErr, v.Refusal)
		}
	}
	for _, old := range slices.Concat(s.config.Load().Sources, s.config.Load().Servers) {
		if src.InputErr == nil && reflect.DeepEqual(old.Source, spec) && slices.Equal(old.Values, src.Values) {
			return old
		}
	}
	return src
}

// RebuildMask makes the mask cover every secret that is known now, and no plain setting.
func (s *Store) RebuildMask() {
	s.masking.Lock()
	defer s.masking.Unlock()
	cfg := s.config.Load()
	var secrets []Secret
	for _, feature := range s.features {
		if feature.Secrets != nil {
			secrets = append(secrets, feature.Secrets()...)
		}
	}
	for name, v := range cfg.stored {
		if cfg.guarded[name] || cfg.exposes(name) || dotenv.Sensitive(name, v.Text) {
			secrets = append(secrets, Secret{Name: name, Value: v.Text})
		}
	}
	for _, src := range cfg.Sources {
		for name, text := range src.latest().Values {
			if cfg.guarded[name] || src.Name != "" || dotenv.Sensitive(name, text) {
				secrets = append(secrets, Secret{Name: name, Value: text})
			}
		}
	}
	s.mask.Store(newMask(secrets))
}

// Credential returns a value with its placeholder, as egressd is told of it.
func (s *Store) Credential(b tosecretd.Binding, v Value) tosecretd.Credential {
	c := tosecretd.Credential{
		Name:        b.Name,
		Value:       v.Text,
		Placeholder: placeholder.New(s.salt, b.Name, v.Text),
		Slots:       b.Slots,
	}
	if v.Refusal != nil {
		c.Refusal = v.Refusal.Error()
	}
	if err := token.CheckSendable(b, v.Text); err != nil { // control never saw one that a source supplies
		c.Value = ""
		c.Refusal = err.Error()
	}
	return c
}

// Credentials answers for one request. A credential that cannot be had comes with the
// reason, which refuses only a request that tries to use it.
func (s *Store) Credentials(m tosecretd.Credentials) (granted tosecretd.Granted, err error) {
	cfg := s.config.Load()
	n := ForRequest()
	if m.Job == "" {
		tokens := s.tokensAt(cfg, m, n)
		granted.Pack = tokens.pack
		granted.Credentials = slices.Clip(tokens.others) // features append to it
	}
	for _, feature := range s.features {
		switch {
		case m.Job == "" && feature.Grant != nil:
			feature.Grant(Request{m, cfg, n}, &granted)
		case m.Job != "" && feature.GrantJob != nil:
			feature.GrantJob(Request{m, cfg, n}, &granted)
		}
	}
	if m.Job == "" { // a job's paths are not logged
		granted.Path = s.mask.Load().Replace(m.Path)
	}
	return granted, nil
}
