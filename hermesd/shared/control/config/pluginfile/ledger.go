// Package pluginfile reads a plugin's manifest, and keeps the ledger of a profile's plugins and of what has been
// granted to each. It runs in control, under control's uid.
package pluginfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toscan"
)

// maxPlugins caps a ledger. There are as many of [proto.Seats] as there can be plugins and MCP servers.
const maxPlugins = 32

const ledgerVersion = 1

// A Ledger is a profile's plugins.json. A directory that it does not list is never run.
type Ledger struct {
	Version int      `json:"version"`
	Plugins []Plugin `json:"plugins"`
}

// A Plugin is one that is installed.
type Plugin struct {
	Manifest
	Source    string                   `json:"source"`
	Commit    string                   `json:"commit,omitempty"`
	Digest    string                   `json:"digest"` // empty while its files are being replaced
	Installed time.Time                `json:"installed"`
	Consent   *tocontrol.PluginConsent `json:"consent"`

	Held error `json:"-"` // why it does not run although it has consent
}

// ParseLedger reads a ledger. No data is an empty one.
func ParseLedger(data []byte) (l Ledger, err error) {
	if len(data) == 0 {
		return Ledger{Version: ledgerVersion}, nil
	}
	incomplete := func(p Plugin) bool { return proto.CheckName(p.Name) != nil || len(p.Command) == 0 }
	err = json.Unmarshal(data, &l)
	switch {
	case err == nil && l.Version != ledgerVersion:
		err = fmt.Errorf("its format is %d, not %d", l.Version, ledgerVersion)
	case len(l.Plugins) > maxPlugins:
		err = fmt.Errorf("it lists more than %d plugins", maxPlugins)
	case slices.ContainsFunc(l.Plugins, incomplete):
		err = errors.New("a plugin lacks its name or its command")
	}
	return l, err
}

// Find returns the plugin of that name, or nil.
func (l *Ledger) Find(name string) *Plugin {
	if at := slices.IndexFunc(l.Plugins, func(p Plugin) bool { return p.Name == name }); at >= 0 {
		return &l.Plugins[at]
	}
	return nil
}

// Put adds a plugin, or replaces the one of its name.
func (l *Ledger) Put(p Plugin) error {
	if old := l.Find(p.Name); old != nil {
		*old = p
		return nil
	}
	if len(l.Plugins) >= maxPlugins {
		return proto.Limit.Errorf("a profile may have at most %d plugins", maxPlugins)
	}
	l.Plugins = append(l.Plugins, p)
	slices.SortFunc(l.Plugins, func(a, b Plugin) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

// Consented reports whether consent was given to exactly what the plugin asks now.
func (p Plugin) Consented() bool { return p.Consent != nil && p.Consent.Hash == p.Hash() }

// PassesConsentTo reports whether next is p again, or a new version of it. A pipe does not say
// where its files come from, and consent that has lapsed does not come back with the old asks.
func (p Plugin) PassesConsentTo(next Plugin) bool {
	piped := p.Source == toscan.StandardInput || p.Source == "/dev/stdin" ||
		proto.Below(p.Source, "/dev/fd") || proto.Below(p.Source, "/proc")
	revives := !p.Consented() && p.Consent != nil && p.Consent.Hash == next.Hash()
	return !revives && (p.Digest == next.Digest || p.Source == next.Source && !piped)
}

// Has reports whether something is both declared and granted.
func (p Plugin) Has(ask string) bool {
	return p.Consented() && slices.Contains(p.Asks, ask) && slices.Contains(p.Consent.Granted, ask)
}

// Granted returns the values of one kind that the plugin has.
func (p Plugin) Granted(kind string) (values []string) {
	for _, ask := range p.Asks {
		if value, ok := strings.CutPrefix(ask, kind); ok && p.Has(ask) {
			values = append(values, value)
		}
	}
	return values
}

// Choose returns the asks that words name. A word may lack its kind, and a path all but its source.
func (p Plugin) Choose(words []string) ([]string, error) {
	chosen := []string{}
	for _, word := range words {
		found := p.asksNamed(word)
		if len(found) != 1 {
			asks := cmp.Or(strings.Join(p.Asks, ", "), "it asks for nothing")
			return nil, proto.Invalid.Errorf("%.80q is not one thing that %s asks for: %s", word, p.Name, asks)
		}
		chosen = append(chosen, found[0])
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// asksNamed returns the ask that is spelt as word, or else all that it may stand for.
func (p Plugin) asksNamed(word string) (found []string) {
	if slices.Contains(p.Asks, word) {
		return []string{word}
	}
	for _, ask := range p.Asks {
		kind, value, _ := strings.Cut(ask, ":")
		source, _, _ := strings.Cut(value, ":")
		isSource := kind == "path" && strings.TrimPrefix(word, "path:") == source
		if word != "" && (strings.EqualFold(word, ask) || strings.EqualFold(word, value) || isSource) {
			found = append(found, ask)
		}
	}
	return found
}
