// Package plugins keeps each profile's ledger of plugins and of what an administrator has consented to,
// and checks plugins and MCP servers. It runs under control's uid; each plugin runs as a job.
package plugins

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/pluginfile"
	"hermesd/hermesd/shared/control/extensions/quarantine"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/tomcp"
)

// A Registry is the plugins of every profile.
type Registry struct {
	profiles   *profile.Set
	quarantine *quarantine.Quarantine
}

// New subscribes the registry to the profiles.
func New(profiles *profile.Set, q *quarantine.Quarantine) *Registry {
	r := &Registry{profiles: profiles, quarantine: q}
	profiles.Subscribe(profile.Hooks{Compile: r.joinPlugins})
	return r
}

// A ledgerCache spares a profile with no plugins the reading of its ledger at each start.
type ledgerCache struct {
	mu   sync.Mutex     // held while the ledger is read or written
	none *config.Config // that of the base under which the ledger was found empty
}

// readLedger reads the ledger, unless it has been found empty since the last reload.
func (r *Registry) readLedger(p *profile.Profile, b profile.Base) (pluginfile.Ledger, error) {
	cache := profile.Local[ledgerCache](p)
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if b.Config != nil && cache.none == b.Config {
		return pluginfile.ParseLedger(nil)
	}
	data, err := r.profiles.Read(p.Name, proto.PluginLedger)
	if err != nil {
		return pluginfile.Ledger{}, err
	}
	ledger, err := pluginfile.ParseLedger(data)
	if err != nil {
		return pluginfile.Ledger{}, fmt.Errorf("%s: %w", r.profiles.Path(p.Name, proto.PluginLedger), err)
	}
	if len(ledger.Plugins) == 0 {
		cache.none = b.Config
	}
	return ledger, nil
}

// saveLedger stores the ledger and puts it in force. The caller has the profile locked.
func (r *Registry) saveLedger(p *profile.Profile, ledger pluginfile.Ledger) error {
	data, _ := json.MarshalIndent(ledger, "", "\t")
	cache := profile.Local[ledgerCache](p)
	cache.mu.Lock()
	cache.none = nil
	err := r.profiles.Commit(p.Name, proto.PluginLedger, append(data, '\n'))
	cache.mu.Unlock()
	if err != nil {
		return err
	}
	// A bad file leaves the running policy in force, but that has the grants of before.
	if p.Reconcile(&diag.Report{}) != nil && !p.Peer("worker").Gone() {
		return p.Stop("a change to the profile's plugins could not be put in force")
	}
	return nil
}

// joinPlugins completes a policy with the profile's plugins.
func (r *Registry) joinPlugins(b profile.Base, name string, pol *profile.Policy, report *diag.Report) {
	if p := r.profiles.Find(name); p != nil {
		ledger, err := r.readLedger(p, b)
		// The parent refuses each file of a missing profile alike, and that is one fault.
		if err != nil && !slices.Contains(report.Errors, err.Error()) {
			report.AddError(err)
		}
		pol.AddPlugins(ledger.Plugins, r.profiles.Host.Provisions)
	}
}

func noPlugin(profile, name string) error {
	return proto.NotFound.Hinted("hermesctl -p "+profile+" plugins list", "%s has no plugin %.70q", profile, name)
}

// List works while the profile's other files have faults.
func (r *Registry) List(m tocontrol.ListPlugins) ([]tocontrol.Plugin, error) {
	p := r.profiles.Find(m.Profile)
	b := r.profiles.Base()
	if p == nil {
		return nil, proto.NoProfile(m.Profile)
	}
	if _, err := r.readLedger(p, b); err != nil {
		return nil, err
	}
	list := r.profiles.ReadPolicy(b, m.Profile, &diag.Report{}).DescribePlugins()
	if m.Name == "" {
		return list, nil
	}
	list = slices.DeleteFunc(list, func(p tocontrol.Plugin) bool { return p.Name != m.Name })
	if len(list) == 0 {
		return nil, noPlugin(m.Profile, m.Name)
	}
	return list, nil
}

// changePlugin calls change with the profile locked, and describes the plugin afterwards.
func (r *Registry) changePlugin(owner, name string, change ledgerEdit) (tocontrol.Plugin, error) {
	if err := r.withPlugins(owner, change); err != nil {
		return tocontrol.Plugin{}, err
	}
	list, err := r.List(tocontrol.ListPlugins{Profile: owner, Name: name})
	if err != nil {
		return tocontrol.Plugin{}, err
	}
	return list[0], nil
}

func (r *Registry) withPlugins(name string, change ledgerEdit) error {
	p, err := r.profiles.Acquire(name)
	if err != nil {
		return err
	}
	defer p.Unlock()
	ledger, err := r.readLedger(p, profile.Base{})
	if err != nil {
		return err
	}
	return change(p, ledger)
}

// A ledgerEdit is called with the profile locked, and saves what it changes.
type ledgerEdit func(*profile.Profile, pluginfile.Ledger) error

// manifestNames are the files in which [pluginfile.ReadManifest] looks.
var manifestNames = []string{tocontrol.PluginManifest, "plugin.yml"}

// Install installs a plugin, or replaces one. It runs only once what it asks has consent.
func (r *Registry) Install(a profile.Admin, m tocontrol.InstallPlugin) (tocontrol.Plugin, error) {
	defer m.Origin.Data.Close()
	if a.Find(m.Profile) == nil {
		return tocontrol.Plugin{}, proto.NoProfile(m.Profile)
	}
	fetched, err := r.quarantine.Fetch(m.Profile, m.Origin, tomcp.MaxPlugin, manifestNames...)
	defer fetched.Files.Free()
	next := pluginfile.Plugin{
		Source:    fetched.Source,
		Commit:    fetched.Commit,
		Installed: time.Now().UTC().Truncate(time.Second),
	}
	if err == nil {
		if next.Manifest, err = pluginfile.ReadManifest(fetched.Files.Outline); err != nil {
			err = fmt.Errorf("%s: %w", fetched.Source, err)
		}
	}
	e := toaudit.Event{Kind: "plugin", Reason: "install", Path: fmt.Sprintf("%.1024s", fetched.Source)}
	if err != nil {
		return tocontrol.Plugin{}, a.Audit(m.Profile, e, err)
	}
	next.Digest = fetched.Files.Digest
	e.Key = next.Name
	e.Value = next.Digest
	return r.changePlugin(m.Profile, next.Name, func(p *profile.Profile, ledger pluginfile.Ledger) error {
		var refusal error
		old := ledger.Find(next.Name)
		switch {
		case old != nil && old.PassesConsentTo(next):
			next.Consent = old.Consent
		case old != nil && old.Source != next.Source && !m.Force:
			refusal = proto.Exists.Hinted("remove it first, or give --force; its consent is dropped",
				"there is a plugin %s already, from %s", old.Name, old.Source)
		case len(next.Asks) == 0:
			next.Consent = &tocontrol.PluginConsent{Hash: next.Hash(), Time: next.Installed, Granted: []string{}}
		}
		if refusal == nil {
			refusal = ledger.Put(next)
		}
		if err := a.Audit(p.Name, e, refusal); err != nil {
			return err
		}
		return r.placePlugin(p, ledger, next.Name, fetched.Files, old != nil)
	})
}

// placePlugin stops a plugin before its files are replaced, so that not even a crash leaves
// new files with grants that were not meant for them.
func (r *Registry) placePlugin(
	p *profile.Profile, ledger pluginfile.Ledger, name string, contents quarantine.Bundle, replacing bool,
) error {
	if replacing {
		entry := ledger.Find(name)
		digest := entry.Digest
		entry.Digest = ""
		if err := r.saveLedger(p, ledger); err != nil {
			return err
		}
		entry.Digest = digest
	}
	if err := r.quarantine.Install(p.Name, path.Join("plugins", name), contents); err != nil {
		return err
	}
	return r.saveLedger(p, ledger)
}

// Consent grants a plugin some of what it asks, or revokes that.
func (r *Registry) Consent(a profile.Admin, m tocontrol.ConsentToPlugin) (tocontrol.Plugin, error) {
	return r.changePlugin(m.Profile, m.Name, func(p *profile.Profile, ledger pluginfile.Ledger) error {
		plugin := ledger.Find(m.Name)
		if plugin == nil {
			return noPlugin(p.Name, m.Name)
		}
		e := toaudit.Event{Kind: "plugin", Reason: "revoke consent", Key: plugin.Name, Value: plugin.Hash()}
		granted, err := plugin.Choose(m.Grant)
		plugin.Consent = nil
		if !m.Revoke {
			if m.Hash != plugin.Hash() {
				err = proto.Conflict.Errorf(
					"what %s asks has the hash %s now; look at it again", plugin.Name, plugin.Hash())
			}
			e.Reason = "consent to " + cmp.Or(strings.Join(granted, ", "), "nothing")
			plugin.Consent = &tocontrol.PluginConsent{
				Hash:    m.Hash,
				Time:    time.Now().UTC().Truncate(time.Second),
				Granted: granted,
			}
		}
		if err := a.Audit(p.Name, e, err); err != nil {
			return err
		}
		return r.saveLedger(p, ledger)
	})
}

// Remove stops a plugin, and deletes it.
func (r *Registry) Remove(a profile.Admin, m tocontrol.RemovePlugin) (proto.OK, error) {
	return proto.OK{}, r.withPlugins(m.Profile, func(p *profile.Profile, ledger pluginfile.Ledger) error {
		gone := ledger.Find(m.Name)
		if gone == nil {
			if err := r.findUnlisted(p, m.Name); err != nil {
				return err
			}
			gone = &pluginfile.Plugin{Manifest: pluginfile.Manifest{Name: m.Name}}
		}
		e := toaudit.Event{Kind: "plugin", Reason: "remove", Key: gone.Name, Value: gone.Digest, Path: gone.Source}
		if err := a.Audit(p.Name, e, nil); err != nil {
			return err
		}
		ledger.Plugins = slices.DeleteFunc(ledger.Plugins, func(other pluginfile.Plugin) bool {
			return other.Name == m.Name
		})
		if err := r.saveLedger(p, ledger); err != nil {
			return err
		}
		return r.quarantine.Remove(p.Name, path.Join("plugins", m.Name))
	})
}

// findUnlisted returns nil if a plugin that the ledger lacks has files, as after a restore or a crash.
func (r *Registry) findUnlisted(p *profile.Profile, name string) error {
	if proto.CheckName(name) != nil {
		return noPlugin(p.Name, name)
	}
	// To put nothing in a place changes nothing only if nothing is there.
	nothing := []tohelper.Placed{{Path: path.Join("plugins", name)}}
	trial := tohelper.Place{DryRun: true, Files: nothing}
	outcome, err := helper.AskTree(r.profiles.Proc.Parent, p.Name, helper.Reading("plugins"), trial)
	if outcome == tohelper.Unchanged {
		return noPlugin(p.Name, name)
	}
	return err
}
