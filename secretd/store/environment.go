package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hermesd/privsep/lib/credkind"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tosecretd"
)

// Environment gives a command its placeholders, exposed values and plain settings. What
// cannot be had is left out with a note, since the command may have no use for it.
func (s *Store) Environment(m tosecretd.Environment) (tosecretd.CommandEnv, error) {
	env := commandEnv{store: s, cfg: s.config.Load(), asked: time.Now(), given: map[string]bool{}}
	settings := env.cfg.settings()
	for _, list := range [][]tosecretd.Binding{env.cfg.Bindings, settings} { // start the sources side by side
		for _, b := range list {
			if usable(b) {
				env.cfg.LookUp(b, Query{asked: env.asked, current: b.Expose})
			}
		}
	}
	for _, b := range env.cfg.Bindings {
		if usable(b) {
			env.addCredential(b)
		}
	}
	for _, b := range settings {
		env.addSetting(b)
	}
	if env.exposed != nil {
		e := toaudit.Event{Kind: "secret", Verdict: proto.Allow, Reason: "exposed to a command"}
		e.Credentials = env.exposed
		if err := s.Proc.Record(e); err != nil {
			return tosecretd.CommandEnv{}, err
		}
	}
	env.Notes = append(env.Notes, env.cfg.explainAbsent(m.Texts, env.given)...)
	mask := s.mask.Load()
	for _, text := range m.Texts {
		env.Texts = append(env.Texts, mask.Replace(text))
	}
	return env.CommandEnv, nil
}

// usable reports whether b gives a command a placeholder or a value.
func usable(b tosecretd.Binding) bool { return len(b.Hosts) > 0 || b.Expose }

// settings returns the names of terminal.env_passthrough that may pass as they are. Like a
// built-in name, a setting may be absent with no refusal.
func (cfg *Config) settings() (settings []tosecretd.Binding) {
	for _, name := range cfg.passthrough {
		if !cfg.guarded[name] {
			settings = append(settings, tosecretd.Binding{Name: name, Expose: true, BuiltIn: true})
		}
	}
	return settings
}

// A commandEnv is one command's environment while it is being put together.
type commandEnv struct {
	tosecretd.CommandEnv
	store   *Store
	cfg     *Config
	asked   time.Time
	given   map[string]bool
	exposed []string // the secrets whose real values are given, for the record
	hidden  []Secret // those for which a placeholder is
}

func (env *commandEnv) set(name, text string) {
	env.Env = append(env.Env, name+"="+text)
	env.given[name] = true
}

func (env *commandEnv) addCredential(b tosecretd.Binding) {
	v := env.cfg.LookUp(b, Query{asked: env.asked, timeout: commandWait, current: b.Expose})
	switch {
	case !v.Exists():
	case !b.Expose:
		for _, variable := range credkind.Of(b, v.Text).Variables(b, v.Text, env.store.Credential(b, v).Placeholder) {
			name, text, _ := strings.Cut(variable, "=")
			env.set(name, text)
		}
		env.hidden = append(env.hidden, Secret{Name: b.Name, Value: v.Text})
	case v.Refusal != nil:
		env.Notes = append(env.Notes, proto.ErrorFrom(v.Refusal))
		e := toaudit.Event{Kind: "secret", Verdict: proto.Deny, Reason: v.Refusal.Error()}
		e.Credentials = []string{b.Name}
		_ = env.store.Proc.Record(e) // it is refused either way
	default:
		env.set(b.Name, v.Text)
		env.exposed = append(env.exposed, b.Name)
	}
}

// addSetting comes after every addCredential, so that hidden is complete.
func (env *commandEnv) addSetting(b tosecretd.Binding) {
	if env.given[b.Name] {
		return
	}
	v := env.cfg.LookUp(b, Query{asked: env.asked, timeout: commandWait, current: true})
	if _, stored := env.cfg.stored[b.Name]; !stored && !v.Exists() {
		return
	}
	if err := errors.Join(v.Refusal, env.cfg.checkPlain(b.Name, v.Text, env.hidden)); err != nil {
		env.Notes = append(env.Notes, proto.ErrorFrom(err))
		return
	}
	env.set(b.Name, v.Text)
	if v.source != nil || dotenv.Sensitive(b.Name, v.Text) {
		env.exposed = append(env.exposed, b.Name)
	}
}

// checkPlain refuses a setting that would carry a credential in, as COPY=${TOKEN} does.
func (cfg *Config) checkPlain(name, text string, hidden []Secret) error {
	for _, src := range cfg.Sources {
		for i, in := range src.Inputs {
			hidden = append(slices.Clip(hidden), Secret{Name: in.Name, Value: src.Values[i]})
		}
	}
	for _, job := range cfg.Jobs {
		for _, in := range job.Inputs {
			if value := cfg.stored[in.Name].Text; !cfg.exposes(in.Name) && dotenv.Sensitive(in.Name, value) {
				hidden = append(slices.Clip(hidden), Secret{Name: in.Name, Value: value})
			}
		}
	}
	for _, h := range hidden {
		if h.Value != "" && text == h.Value || len(h.Value) >= minMasked && strings.Contains(text, h.Value) {
			return fmt.Errorf("%s is in terminal.env_passthrough, but is left out because it holds the value of %s",
				name, h.Name)
		}
	}
	return nil
}

// explainAbsent accounts for variables that a command may have expected: those that only
// the server-wide .env has, and those that a failed source did not get to name.
func (cfg *Config) explainAbsent(texts []string, given map[string]bool) (notes []proto.Error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.withheld)) {
		mentions := func(text string) bool { return strings.Contains(text, name) }
		if !given[name] && (slices.Contains(cfg.passthrough, name) || slices.ContainsFunc(texts, mentions)) {
			notes = append(notes, proto.Error{Text: cfg.withheld[name]})
		}
	}
	for _, src := range cfg.Sources {
		if err := src.latest().Err; err != nil && src.Name == "" {
			notes = append(notes, src.failure(err))
		}
	}
	return notes
}
