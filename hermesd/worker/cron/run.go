package cron

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"hermesd/hermesd/worker/agent"
	"hermesd/hermesd/worker/drain"
	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// maxRuns caps the jobs that run at once. The others wait their turn.
const maxRuns = 4

// keepOutcome is how long the end of a run waits for a disk that takes nothing.
const keepOutcome = 24 * time.Hour

// An activeRun is a run of a job that has not ended.
type activeRun struct {
	cancel context.CancelFunc
	ended  chan struct{}
}

// beginRun runs a job in the background, once note has stored the run and given its number.
// The caller is within withStore.
func (ct *Crontab) beginRun(j toworker.CronJob, note func() (int64, error)) (*activeRun, error) {
	release, err := ct.host.Hold()
	if err != nil {
		return nil, err
	}
	ctx, done, err := ct.host.Turns().Begin(context.Background())
	if err != nil {
		release()
		return nil, err
	}
	number, err := note()
	if err != nil {
		done()
		release()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	run := &activeRun{cancel, make(chan struct{})}
	ct.setRunning(j.ID, run)
	go func() {
		defer release()
		defer cancel()
		outcome := ct.runJob(ctx, j, number)
		end := func(store *Store) error { return store.End(number, outcome) }
		err := ct.withStore(func(store *Store) error {
			ct.setRunning(j.ID, nil)
			return end(store)
		})
		close(run.ended)
		done()
		if err != nil {
			log.Printf("cron: the end of a run of %s is not stored yet: %v", j.ID, err)
		}
		var retry privsep.Backoff
		for err != nil && time.Since(outcome.Ended) < keepOutcome {
			time.Sleep(retry.Next())
			err = ct.withStore(end)
		}
		ct.ResumeReports()
	}()
	return run, nil
}

func (ct *Crontab) runJob(ctx context.Context, j toworker.CronJob, number int64) (r toworker.CronRun) {
	select {
	case ct.slots <- struct{}{}:
		defer func() { <-ct.slots }()
	case <-ctx.Done(): // the job is removed, and its start is refused below
	}
	o := originOf(j)
	err := ct.host.AwaitAudit(ctx, o, toaudit.Event{Kind: "cron", Key: j.ID, Value: "start"})
	if limit := ct.host.Policy().Cron.Timeout; limit > 0 {
		var cancel context.CancelFunc
		tooLong := proto.Timeout.Errorf("it took longer than %v, which is cron.timeout", limit)
		ctx, cancel = context.WithTimeoutCause(ctx, limit, tooLong)
		defer cancel()
	}
	if err == nil && j.Command != "" {
		r.Output, err = ct.runCommand(ctx, o, j)
	} else if err == nil {
		var res agent.Result
		turn := agent.Turn{Origin: o, Prompt: j.Prompt, Source: "cron", Dir: j.Dir, Last: true}
		if o.Chat.Reachable {
			turn = ct.reporting(ctx, turn, j, number)
		}
		res, err = ct.host.Converse(ctx, turn)
		r.Output = res.Text
		for _, warning := range res.Warnings {
			r.Output += "\nhermesd: " + warning
		}
	}
	r.Ended = time.Now()
	down := ct.host.GoingDown()
	if drain.Caused(context.Cause(ctx)) {
		down = context.Cause(ctx)
	}
	switch {
	case err == nil:
		r.Status = "ok"
	case down != nil:
		r.Status = "interrupted"
		r.Error = down.Error()
	case proto.ErrorFrom(err).Status == proto.StatusRefused:
		r.Status = "denied"
		r.Error = ct.host.Redact(err.Error())
	default:
		r.Status = "error"
		r.Error = ct.host.Redact(err.Error())
	}
	return r
}

// runCommand returns the start of what a command printed, redacted.
func (ct *Crontab) runCommand(ctx context.Context, o gate.Origin, j toworker.CronJob) (string, error) {
	run := gate.ExecRequest{Origin: o, Exec: toinit.Exec{Argv: toinit.Argv("sh", "-c", j.Command), Dir: []byte(j.Dir)}}
	if !strings.HasPrefix(j.CreatedBy, byPerson) { // an agent's command gets what its prompt would
		run.Payer = toegressd.Payer{ID: -int(ct.budgets.Add(1)), Calls: ct.host.Policy().Agent.Calls}
	}
	cmd, streams, err := ct.host.Start(ctx, run)
	if err != nil {
		return "", err
	}
	streams.Stdin.Close()
	var printed [2]string
	var into [2]*io.PipeWriter
	var wg sync.WaitGroup
	for i := range into {
		var stream *io.PipeReader
		stream, into[i] = io.Pipe()
		wg.Go(func() { printed[i] = ct.redactedHead(stream) })
	}
	exit := cmd.Follow(streams, into[0], into[1])
	for _, end := range into {
		_ = end.Close() // which cannot fail
	}
	wg.Wait()
	for _, note := range slices.Backward(exit.Notes) {
		if exit.Status == 0 || note == toclient.OutputCut { // a failure has the others in its error
			printed[1] = "hermesd: " + ct.host.Redact(note.Text) + "\n" + printed[1]
		}
	}
	problems := display.Clip(printed[1], MaxText/2)
	text := display.Clip(printed[0], MaxText-len(problems)) + problems
	if exit.Status == 0 || ctx.Err() != nil {
		return text, context.Cause(ctx)
	}
	why := []string{fmt.Sprint("exit status ", exit.Status)}
	for _, note := range exit.Notes {
		why = append(why, note.Text)
	}
	return text, errors.New(strings.Join(why, "; "))
}

// redactedHead reads a stream to its end, and returns a little more of it than a run keeps.
// It is cut only after it is redacted, so that no half of a secret is left.
func (ct *Crontab) redactedHead(stream io.Reader) string {
	var head strings.Builder
	for out := ct.host.Redacting(&head); head.Len() <= MaxText; {
		if _, err := io.CopyN(out, stream, 4<<10); err != nil {
			out.Close()
			break
		}
	}
	_, _ = io.Copy(io.Discard, stream)
	return head.String()
}

// runOf returns nil for a job that is not running.
func (ct *Crontab) runOf(job string) *activeRun {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	return ct.running[job]
}

func (ct *Crontab) setRunning(job string, run *activeRun) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	if run == nil {
		delete(ct.running, job)
	} else {
		ct.running[job] = run
	}
}
