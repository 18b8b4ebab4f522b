package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toworker"
)

// byPerson begins the CreatedBy of a job whose command no agent gave.
const byPerson = "uid "

// withStore calls use with the store, in its turn.
func (ct *Crontab) withStore(use func(*Store) error) error {
	ct.changing.Take()
	defer ct.changing.Release()
	store, err := ct.opened()
	if err != nil {
		return err
	}
	return use(store)
}

// opened opens the store on first use.
func (ct *Crontab) opened() (_ *Store, err error) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	if ct.store == nil {
		ct.store, err = ct.open()
	}
	return ct.store, err
}

func (ct *Crontab) file() string { return ct.dir + "/cron.db" }

// used reports whether the profile has ever had a job.
func (ct *Crontab) used() bool {
	_, err := os.Stat(ct.file())
	if errors.Is(err, os.ErrNotExist) {
		_, err = os.Stat(ct.importedFile())
	}
	return !errors.Is(err, os.ErrNotExist)
}

// Count returns how many jobs a scope sees.
func (ct *Crontab) Count(scope privacy.Scope) (count int, err error) {
	if !ct.used() {
		return 0, nil
	}
	err = ct.withStore(func(store *Store) error {
		jobs, err := store.List(scope)
		count = len(jobs)
		return err
	})
	return count, err
}

// RemindControl makes up for a wake-up time that was lost, as when control was away.
func (ct *Crontab) RemindControl() {
	if ct.used() {
		go func() {
			if err := ct.withStore(ct.leaveWakeup); err != nil {
				log.Printf("cron: %v", err)
			}
		}()
	}
}

func (ct *Crontab) leaveWakeup(store *Store) error {
	at, err := store.Wakeup()
	if err == nil {
		_, err = privsep.Call(ct.host.Control(), tocontrol.SetWakeup{At: at})
	}
	if errors.Is(err, privsep.ErrGone) {
		return nil // the next control configures this worker, which then reminds it
	}
	return err
}

// bookWakeup has control store a time before a job is. Were it left to leaveWakeup, a worker that
// ended while control was away would take the only knowledge of it along.
func (ct *Crontab) bookWakeup(store *Store, next time.Time) error {
	at, err := store.Wakeup()
	if at.IsZero() || next.Before(at) {
		at = next
	}
	if err == nil {
		_, err = privsep.Call(ct.host.Control(), tocontrol.SetWakeup{At: at})
	}
	return err
}

// CronDue starts the jobs whose time has come.
func (ct *Crontab) CronDue(toworker.CronDue) (proto.OK, error) {
	release, err := ct.host.Hold()
	if err != nil {
		return proto.OK{}, err
	}
	defer release()
	return proto.OK{}, ct.withStore(func(store *Store) error {
		jobs, err := store.List(privacy.ScopeAll)
		for _, j := range jobs {
			now := time.Now()
			if j.Next.IsZero() || j.Next.After(now) {
				continue
			}
			var failure error
			least := ct.host.Policy().Cron.MinInterval
			if ct.runOf(j.ID) != nil {
				failure = store.Put(Advanced(j, false, least, now))
			} else {
				// Stored first, so that a job that brings the profile down is not run again and again.
				launch := func() (int64, error) { return store.Launch(Advanced(j, true, least, now), now) }
				_, failure = ct.beginRun(j, launch)
			}
			err = cmp.Or(err, failure)
		}
		untold := ct.leaveWakeup(store)
		return cmp.Or(err, untold)
	})
}

// Cron does what a person asks, who sees every job.
func (c *Client) Cron(m toworker.Cron) ([]toworker.CronJob, error) {
	o := c.Origin
	o.Scope = privacy.ScopeAll
	return c.crontab.do(c.Context(), o, m)
}

// do does what a client or an agent asks of the jobs.
func (ct *Crontab) do(ctx context.Context, o gate.Origin, m toworker.Cron) (jobs []toworker.CronJob, err error) {
	if m.Action == "list" && !ct.used() {
		return []toworker.CronJob{}, nil
	}
	var run *activeRun
	err = ct.withStore(func(store *Store) (err error) {
		var j toworker.CronJob
		if m.Action == "list" {
			jobs, err = store.List(o.Scope)
			return err
		}
		if m.Action != "create" {
			j, err = store.Find(o.Scope, m.Job.ID)
		}
		if err == nil && m.Action != "show" {
			j, run, err = ct.change(store, o, j, m)
		}
		jobs = []toworker.CronJob{j}
		return err
	})
	if err != nil || run == nil || !m.Wait {
		return ct.present(jobs), err
	}
	select {
	case <-run.ended:
	case <-ctx.Done():
	}
	return ct.do(ctx, o, toworker.Cron{Action: "show", Job: jobs[0]})
}

// present redacts jobs, and abridges those of a list so that it fits a message.
func (ct *Crontab) present(jobs []toworker.CronJob) []toworker.CronJob {
	for i := range jobs {
		j := &jobs[i]
		j.Name = ct.host.Redact(j.Name)
		j.Prompt = ct.host.Redact(j.Prompt)
		j.Command = ct.host.Redact(j.Command)
		if len(jobs) > 1 {
			j.Prompt = display.Clip(j.Prompt, 500)
			j.Command = display.Clip(j.Command, 500)
		}
	}
	return jobs
}

// change records a change to j, and makes it.
func (ct *Crontab) change(
	store *Store, o gate.Origin, j toworker.CronJob, m toworker.Cron,
) (_ toworker.CronJob, run *activeRun, err error) {
	j, err = ct.judge(o, j, m)
	if err == nil && !j.Next.IsZero() && m.Action != "run" && m.Action != "remove" {
		err = ct.bookWakeup(store, j.Next)
	}
	if err == nil && m.Action == "create" {
		err = store.MakeRoom(ct.host.Policy().Cron.MaxJobs)
	}
	event := toaudit.Event{Kind: "cron", Key: j.ID, Value: fmt.Sprintf("%.16s", m.Action)}
	if err := ct.host.Audit(o, event, err); err != nil {
		return j, nil, err
	}
	switch m.Action {
	case "run":
		run, err = ct.beginRun(j, func() (int64, error) { return store.Begin(j.ID, time.Now()) })
		j.Running = true
		return j, run, err
	case "remove":
		if running := ct.runOf(j.ID); running != nil {
			running.cancel()
		}
		err = store.Remove(j.ID)
	default:
		err = store.Put(j)
	}
	untold := ct.leaveWakeup(store)
	return j, nil, cmp.Or(err, untold)
}

// judge returns a job as a request would leave it, or why the request is refused.
func (ct *Crontab) judge(o gate.Origin, j toworker.CronJob, m toworker.Cron) (toworker.CronJob, error) {
	policy := ct.host.Policy().Cron
	now := time.Now()
	// Work that no person began must not make more of itself.
	if o.Unattended != "" && o.Unattended != toworker.UnattendedQuery && m.Action != "pause" && m.Action != "remove" {
		return j, errors.New("a turn that nobody attends can list, pause and remove cron jobs, and no more")
	}
	switch m.Action {
	case "create", "update":
		m.Job.CreatedBy = o.By
		m.Job.Scope = o.Scope.Owner()
		if o.UID != nil && o.By == "" {
			m.Job.CreatedBy = fmt.Sprint(byPerson, *o.UID)
		}
		j, err := Draft(j, m.Job, policy, now)
		if err == nil {
			j, err = withDelivery(j, o, m)
		}
		if m.Job.Command != "" {
			j.CreatedBy = m.Job.CreatedBy
		}
		if err == nil && j.Name == "" { // redacted first, since half a secret would not be found
			j.Name = fmt.Sprintf("%.40s", strings.Join(strings.Fields(ct.host.Redact(j.Prompt+j.Command)), " "))
		}
		return j, err
	case "pause":
		if j.State == toworker.CronScheduled {
			j.State = toworker.CronPaused
			j.Next = time.Time{}
		}
	case "resume":
		return Resumed(j, now)
	case "run":
		if ct.runOf(j.ID) != nil {
			return j, proto.Conflict.Errorf("%s is running already", j.ID)
		}
		if o.By != "" && now.Sub(j.Last) < policy.MinInterval {
			return j, proto.Limit.Errorf(
				"%s ran less than %v ago, which is cron.min_interval", j.ID, policy.MinInterval)
		}
	case "remove":
	default:
		return j, fmt.Errorf("%.32q is nothing that can be done to a cron job", m.Action)
	}
	return j, nil
}
