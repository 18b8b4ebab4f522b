package apply

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/proto/tocontrol"
)

// lookInterval is how often the input is read. A change counts once two looks agree, so that neither a
// file that is being written nor a directory that is being swapped is applied.
const lookInterval = time.Second

// A watcher applies its input whenever that, or the daemon, is new.
type watcher struct {
	client  *cli.Client
	request tocontrol.Apply
	ready   string // the file that says an apply has succeeded; empty for none

	seen, tried *input // at the last look, and at the last try; nil for none
	failed      bool   // the last try did, and its cause may pass
	retry       privsep.Backoff
	complaint   string // the last that was printed, which is not printed again
}

// watch returns on SIGTERM or SIGINT. An apply that has begun is control's to finish.
func watch(c *cli.Client, m tocontrol.Apply, ready string) error {
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT)
	defer stop()
	if err := os.Remove(ready); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	cli.PrintsRecords()
	w := &watcher{client: c, request: m, ready: ready}
	w.retry = privsep.Backoff{Least: lookInterval, Healthy: privsep.UntilReset}
	go func() {
		w.look()
		for range time.Tick(lookInterval) {
			w.look()
		}
	}()
	<-ctx.Done()
	return nil
}

func (w *watcher) look() {
	in, err := readInput(w.request)
	if err != nil {
		w.seen, w.tried = nil, nil
		w.complain(err)
		return
	}
	steady := w.seen != nil && w.seen.equal(in)
	w.seen = &in
	if control := w.client.Control; control != nil && control.Gone() {
		w.client.Control = nil
		w.tried = nil // its successor may have another state directory, or other shared files
	}
	if err := w.client.Connect(); err != nil {
		w.complain(err)
		return
	}
	if w.tried == nil || !w.tried.equal(in) {
		w.retry.Reset()
	} else if !w.failed || w.retry.Left() > 0 {
		return
	}
	if steady {
		w.failed = !w.try(in)
		w.retry.Next()
	}
}

// try applies the input, and reports whether all went well.
func (w *watcher) try(in input) bool {
	again := w.tried != nil && w.tried.equal(in)
	w.tried = &in
	applied, err := send(w.client, w.request, in)
	if err != nil {
		w.complain(err)
		return false
	}
	complaint := strings.Join(complaints(applied), "\n")
	if !again || applied.Changed || complaint != w.complaint {
		_ = show(w.client, applied, cli.Report) // a log that cannot be written must not keep a change out of force
	}
	w.complaint = complaint
	if !succeeded(applied) {
		return false
	}
	if w.ready != "" {
		if err := os.WriteFile(w.ready, nil, 0o644); err != nil {
			cli.Report(err)
			return false
		}
	}
	return true
}

func (w *watcher) complain(err error) {
	if err.Error() != w.complaint {
		cli.Report(err)
	}
	w.complaint = err.Error()
}
