package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"hermesd/hermesd/worker/gate/internal/pool"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// endCommands ends the selected commands and all that they started, and returns how many there were.
// By then each end is on record, and each client has been told.
func (g *Gate) endCommands(ctx context.Context, holds pool.Selection, why Ending) int {
	running := g.commands.selected(holds)
	for _, cmd := range running {
		cmd.cancel(why)
	}
	count := len(running) + g.endLeftovers(holds, why)
	for _, cmd := range running {
		select {
		case <-cmd.done:
		case <-ctx.Done():
		}
	}
	// One of those may have ended of itself just in time, and left a process behind.
	g.endLeftovers(func(id int, _ *pool.Sandbox) bool {
		return slices.ContainsFunc(running, func(cmd *Command) bool { return cmd.ID == id })
	}, why)
	return count
}

// Drain comes before the profile is stopped.
func (g *Gate) Drain(control *privsep.Chan, m toworker.Drain) (proto.OK, error) {
	g.commands.refuseAll(m)
	g.endCommands(control.Context(), pool.EveryCommand, interruptedBecause(m.Reason))
	return proto.OK{}, nil
}

// Revoke ends the commands of the sandboxes that have a mount which is being taken away.
func (g *Gate) Revoke(control *privsep.Chan, m toworker.Revoke) (notices []string, err error) {
	doomed := map[*pool.Sandbox]bool{}
	var reason string
	for _, box := range g.pool.List() {
		if mount, revoked := tosandboxd.Revoked(box.Mounted(), m.Grants); revoked {
			doomed[box] = true
			reason = mount.Target + " was taken away or changed"
		}
	}
	if len(doomed) == 0 {
		return nil, nil
	}
	isDoomed := func(_ int, box *pool.Sandbox) bool { return doomed[box] }
	count := g.endCommands(control.Context(), isDoomed, interruptedBecause(reason))
	return []string{toworker.EndedNotice(reason+", so the profile's sandbox is replaced, with its /tmp", count)}, nil
}

func (c *Client) ListCommands(toworker.ListCommands) ([]toworker.CommandInfo, error) {
	list := append([]toworker.CommandInfo{}, c.gate.commands.running()...)
	for _, box := range c.gate.pool.List() {
		list = append(list, box.Leftovers()...)
	}
	// One that has just ended may be in both lists.
	slices.SortStableFunc(list, func(a, b toworker.CommandInfo) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(list, func(a, b toworker.CommandInfo) bool { return a.ID == b.ID }), nil
}

// KillCommands needs no process of the profile's, so it works when the profile is at its limits.
// A profile is one trust domain, and any of its commands could signal the others.
func (c *Client) KillCommands(m toworker.KillCommands) (proto.OK, error) {
	event := toaudit.Event{Kind: "kill", Argv: []string{"--all"}}
	holds := pool.EveryCommand
	if !m.All {
		list, _ := c.ListCommands(toworker.ListCommands{})
		event.Argv = nil
		for _, id := range m.IDs {
			if !slices.ContainsFunc(list, func(listed toworker.CommandInfo) bool { return listed.ID == id }) {
				hint := "hermesctl -p " + c.gate.proc.Profile + " commands"
				return proto.OK{}, proto.NotFound.Hinted(hint, "no command %d runs, and nothing was killed", id)
			}
			event.Argv = append(event.Argv, strconv.Itoa(id))
		}
		holds = func(id int, _ *pool.Sandbox) bool { return slices.Contains(m.IDs, id) }
	}
	event.Argv = abridge(event.Argv)
	_ = c.gate.Audit(c.Origin, event, nil) // killing takes power away, so it does not wait on a working log
	c.gate.endCommands(c.Context(), holds, KilledBecause(fmt.Sprintf("uid %d ran hermesctl kill", *c.UID)))
	return proto.OK{}, nil
}

func (g *Gate) endLeftovers(holds pool.Selection, why Ending) int {
	return g.pool.EndLeftovers(holds, why.text, g.commands.grace())
}
