package disk

import (
	"encoding/json"
	"log"
	"maps"
	"slices"
	"sync"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/diskspace"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

// holds are the profiles that were stopped for growing. Until the disk has daemon.min_free they
// can only read and remove. Were one let write at each new start, it would wear that room away.
type holds struct {
	load       sync.Once
	publishing sync.Mutex // held while the list goes to its file and to audit; take it before mu

	mu      sync.Mutex
	names   map[string]bool
	unsaved bool
	told    *privsep.Chan // the audit that has the present list
}

// storedHolds is the format of [proto.DiskHolds].
type storedHolds struct {
	Version  int      `json:"version"`
	Profiles []string `json:"profiles"`
}

const holdsVersion = 1

// loadedHolds returns the holds, which it reads at their first use.
func (g *Guard) loadedHolds() *holds {
	h := &g.holds
	h.load.Do(func() {
		var stored storedHolds
		if err := g.profiles.ReadJSON("", proto.DiskHolds, holdsVersion, &stored); err != nil {
			log.Printf("%v; every profile is held until the disk has its floor", err)
			stored.Profiles = g.profiles.Names()
		}
		for _, name := range stored.Profiles {
			h.names[name] = true
		}
	})
	return h
}

// heldDirs lists the profiles that are held, and the directories of those that are in the trash.
func (g *Guard) heldDirs() []string {
	h := g.loadedHolds()
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.names))
}

// setHold holds a profile or releases it. Its sandboxes follow when it is next given a policy.
func (g *Guard) setHold(name string, held bool) {
	h := g.loadedHolds()
	h.mu.Lock()
	if h.names[name] != held {
		h.unsaved = true
		h.told = nil
	}
	if held {
		h.names[name] = true
	} else {
		delete(h.names, name)
	}
	h.mu.Unlock()
	if !g.PublishHolds() {
		g.rouse()
	}
}

// CopyHold holds a directory of profiles/ if another is held, and is called before that one is renamed to it.
// So a hold follows its profile through the trash, even if control ends meanwhile.
func (g *Guard) CopyHold(from, to string) {
	if slices.Contains(g.heldDirs(), from) {
		g.setHold(to, true)
	}
}

// DropHold releases a name that no directory has.
func (g *Guard) DropHold(dir string) { g.setHold(dir, false) }

// withoutTrash returns the names that are profiles'.
func withoutTrash(dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		_, trashed := toparent.ParseTrashDir(dir)
		return trashed
	})
}

// PublishHolds gives the list to audit and to its file, where they lack it. It reports whether
// both have it now. The disk may be full, or audit away, so the watch tries again.
func (g *Guard) PublishHolds() bool {
	h := g.loadedHolds()
	audit := g.profiles.Proc.Peer("audit")
	h.publishing.Lock()
	defer h.publishing.Unlock()
	h.mu.Lock()
	names := slices.Sorted(maps.Keys(h.names))
	save := h.unsaved
	tell := h.told != audit
	h.unsaved = false
	h.told = audit
	h.mu.Unlock()

	var saveErr, tellErr error
	if tell {
		_, tellErr = privsep.Call(audit, toaudit.HoldLogs{Profiles: withoutTrash(names)})
	}
	if save {
		saveErr = g.writeHolds(names)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if saveErr != nil {
		h.unsaved = true
	}
	if tellErr != nil {
		h.told = nil
	}
	return saveErr == nil && tellErr == nil
}

func (g *Guard) writeHolds(names []string) error {
	data, err := json.Marshal(storedHolds{holdsVersion, append([]string{}, names...)})
	if err != nil {
		return err
	}
	return g.profiles.Commit("", proto.DiskHolds, append(data, '\n'))
}

// releaseHolds gives the held profiles their usual policy again, if the disk has its floor.
// The stopped are released too, or the next shortage would be held against them.
func (g *Guard) releaseHolds(room diskspace.Room) {
	if room.Short() {
		return
	}
	for _, name := range g.heldDirs() {
		g.setHold(name, false)
		go g.profiles.Refresh(name) // the watch must not wait for a profile that is busy
	}
}

// explainHolds gives each held profile the reason, unless it has a fault to show.
func (g *Guard) explainHolds(profiles []toparent.Profile) {
	held := g.heldDirs()
	if len(held) == 0 {
		return
	}
	if room, err := g.Room(); err == nil && !room.Short() {
		return // the watch is about to release them
	}
	for i, p := range profiles {
		if p.Error == "" && slices.Contains(held, p.Name) {
			profiles[i].Error = tocontrol.HeldForDisk
		}
	}
}

// removeOnly reports whether the profile is held, and the disk is still short.
func (g *Guard) removeOnly(p *profile.Profile) bool {
	held := func() bool { return slices.Contains(g.heldDirs(), p.Name) }
	if !held() {
		return false
	}
	if room, err := g.Room(); err == nil {
		g.releaseHolds(room)
	}
	g.PublishHolds() // audit must know before the profile's first record
	return held()
}
