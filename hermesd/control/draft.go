package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log"
	"slices"
	"strings"

	"hermesd/hermesd/control/config"
	"hermesd/privsep"
	"hermesd/privsep/msg"
)

func draftName() string { return "." + strings.ToLower(rand.Text()) }

// assemble makes a profile as one transaction. fill fills a draft, and says what it is to
// be called. Whatever a failure leaves is removed now, and after a crash by sweep.
func (c *control) assemble(fill func(draft string) (name string, err error)) (changed msg.Changed, err error) {
	draft, name := draftName(), ""
	if _, err = privsep.Call(c.proc.Parent, msg.Create{Profile: draft}); err == nil {
		_, err = privsep.Call(c.proc.Parent, msg.SetQuota{Profile: draft}) // its project may have a deleted profile's
	}
	if err == nil {
		name, err = fill(draft)
	}
	if err == nil {
		changed, err = c.publish(draft, name)
	}
	if err != nil {
		if err := c.discard(draft); err != nil {
			log.Print(err)
		}
	}
	return changed, err
}

// makeDefault makes the profile default if there is none, before any policy is in force.
func (c *control) makeDefault() error {
	daemon, err := privsep.Call(c.proc.Parent, msg.Status{})
	if err != nil || slices.ContainsFunc(daemon.Profiles, func(p msg.Profile) bool { return p.Name == "default" }) {
		return err
	}
	draft := draftName()
	if _, err := privsep.Call(c.proc.Parent, msg.Create{Profile: draft}); err != nil {
		return err
	}
	if err := cmp.Or(c.commit(draft, msg.Config, nil), c.commit(draft, msg.Env, nil)); err != nil {
		return err
	}
	_, err = privsep.Call(c.proc.Parent, msg.Rename{From: draft, To: "default"})
	return err
}

func (c *control) publish(draft, name string) (msg.Changed, error) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	warnings, err := c.yieldDraftBots(draft, name)
	if err != nil {
		return msg.Changed{}, err
	}
	if _, err := privsep.Call(c.proc.Parent, msg.Rename{From: draft, To: name}); err != nil {
		return msg.Changed{}, err
	}
	p := c.track(name)
	p.Lock()
	defer p.Unlock()
	report := config.Report{Warnings: warnings}
	if err := p.refresh(&report, false); err != nil {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s cannot start until this is mended: %v", name, err))
	}
	return msg.Changed{Warnings: report.Warnings}, nil
}

// discard removes a draft, if it is there.
func (c *control) discard(draft string) error {
	drafts, err := privsep.Call(c.proc.Parent, msg.ListDrafts{})
	if err != nil || !slices.Contains(drafts, draft) {
		return err
	}
	tree, err := c.startTree(draft)
	if err == nil {
		defer tree.Close()
		_, err = await(tree, msg.Clear{})
	}
	if err == nil {
		_, err = await(c.proc.Parent, msg.Discard{Draft: draft})
	}
	if err != nil {
		return fmt.Errorf("%s remains until hermesd next starts: %w", c.path(draft, ""), err)
	}
	return nil
}

// sweep removes, in the background, the drafts that a crash left. Call it before any client can make one.
func (c *control) sweep() error {
	drafts, err := privsep.Call(c.proc.Parent, msg.ListDrafts{})
	go func() {
		for _, draft := range drafts {
			if err := c.discard(draft); err != nil {
				log.Print(err)
			}
		}
	}()
	return err
}
