package work

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toworker"
)

// A Client answers one connection from hermesctl.
type Client struct {
	*gate.Client
	registry  *Registry
	admission admission
	watching  atomic.Pointer[watch]
}

// NewClient takes a connection.
func (r *Registry) NewClient(c *gate.Client) *Client {
	policy := r.host.Policy()
	return &Client{Client: c, registry: r, admission: admission{
		tenant: c.Tenant, group: policy.Group,
		admin: c.Admitted() && *c.UID != 0, adminGroup: policy.AdminGroup,
	}}
}

// An admission is how a client came in. Its work lasts no longer than its connection could have.
type admission struct {
	tenant, admin     bool
	group, adminGroup int
}

// shutOut says why a policy would have dismissed the client, or "".
func (a admission) shutOut(policy toworker.ConfigureWorker) string {
	switch {
	case a.tenant && a.group != policy.Group:
		return "access.group has changed"
	case a.admin && a.adminGroup != policy.AdminGroup:
		return "daemon.admin_group has changed"
	}
	return ""
}

// Own makes an item the client's lasting work, before it starts. The client watches it, unless it is detached.
func (c *Client) Own(it *Item, detached bool) (toworker.Watching, error) {
	if err := c.claim(it, detached); err != nil {
		return toworker.Watching{}, err
	}
	if detached {
		return toworker.Watching{WorkInfo: it.Info()}, it.detach()
	}
	return c.watch(it), nil
}

func (c *Client) claim(it *Item, detached bool) error {
	it.mu.Lock()
	it.owner = &c.admission
	it.detached = detached
	it.mu.Unlock()
	// These are checked afterwards, so that nothing that comes meanwhile can miss the item.
	if why := c.admission.shutOut(c.registry.host.Policy()); why != "" {
		return proto.Denied.Errorf("%s", why)
	}
	if detached && len(c.registry.selected(func(it *Item) bool { return it.detached && it.runs() })) > maxDetached {
		const format = "%d detached commands and turns have yet to end, which is the limit"
		return proto.Limit.Hinted(c.hint("attach"), format, maxDetached)
	}
	return nil
}

// detach has the item's result kept. It fails if that cannot be.
func (it *Item) detach() error {
	it.mu.Lock()
	it.left = true
	it.mu.Unlock()
	if err := it.save(); err != nil {
		return fmt.Errorf("it cannot be detached, since its result could not be kept: %w", err)
	}
	return nil
}

func (c *Client) hint(command string) string {
	return "hermesctl -p " + c.registry.host.Profile() + " " + command
}

// ListWork lists the work of every scope, as a person at hermesctl sees every session.
func (c *Client) ListWork(m toworker.ListWork) ([]toworker.WorkInfo, error) {
	list := c.registry.running()
	if m.Running {
		return list, nil
	}
	kept, err := c.registry.store.list()
	// Work that runs is stored too, as lost. Some may have begun or ended meanwhile.
	list = append(c.registry.running(), slices.Concat(list, kept)...)
	return firstOfEachID(list, func(info toworker.WorkInfo) int { return info.ID }), err
}

func firstOfEachID[T any](list []T, id func(T) int) []T {
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	return slices.CompactFunc(list, func(a, b T) bool { return id(a) == id(b) })
}

// ListCommands adds to the gate's list the turns, and the commands that have yet to start.
func (c *Client) ListCommands(m toworker.ListCommands) ([]toworker.CommandInfo, error) {
	list, err := c.Client.ListCommands(m)
	for _, info := range c.registry.running() {
		listed := toworker.CommandInfo{
			ID: info.ID, State: info.State, Began: info.Began, UID: info.UID, By: info.By, Argv: []string{info.Title},
		}
		if info.Kind == toworker.WorkTurn {
			listed.Argv = []string{"turn:", info.Title}
		}
		list = append(list, listed)
	}
	return firstOfEachID(list, func(listed toworker.CommandInfo) int { return listed.ID }), err
}

// KillCommands ends those too. It returns once the results are stored.
func (c *Client) KillCommands(m toworker.KillCommands) (proto.OK, error) {
	items := c.registry.selected(func(it *Item) bool { return it.runs() && (m.All || slices.Contains(m.IDs, it.id)) })
	why := gate.KilledBecause(fmt.Sprintf("uid %d ran hermesctl kill", *c.UID))
	cancel := func() {
		for _, it := range items {
			it.cancel(why)
		}
	}
	if m.All {
		cancel() // first, so that a turn does not take the end of its agent for a crash
	}
	ours, theirs := c.divide(m.IDs, items)
	if m.All || len(theirs) > 0 {
		if _, err := c.Client.KillCommands(toworker.KillCommands{IDs: theirs, All: m.All}); err != nil {
			return proto.OK{}, err
		}
	}
	if len(ours) > 0 {
		// Killing takes power away, so it does not wait on a working log.
		_ = c.registry.host.Audit(c.Origin, toaudit.Event{Kind: "kill", Argv: ours}, nil)
	}
	cancel()
	await(c.Context(), items)
	return proto.OK{}, nil
}

// divide tells the ids of the items that have no process from the others, which are for the gate to end or refuse.
func (c *Client) divide(ids []int, items []*Item) (ours []string, theirs []int) {
	commands, _ := c.Client.ListCommands(toworker.ListCommands{}) // it has no failure
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		isItem := slices.ContainsFunc(items, func(it *Item) bool { return it.id == id })
		hasProcess := slices.ContainsFunc(commands, func(listed toworker.CommandInfo) bool { return listed.ID == id })
		if isItem && !hasProcess {
			ours = append(ours, strconv.Itoa(id))
		} else {
			theirs = append(theirs, id)
		}
	}
	return ours, theirs
}
