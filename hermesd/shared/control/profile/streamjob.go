package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosecretd"
)

// PipeTimeout leaves a job time to fetch from a slow host.
const PipeTimeout = 5 * time.Minute

// StreamJob runs one of a profile's jobs to its end, between in, which may be nil, and out. It closes both.
// The worker has no part in it: that parses what a tenant sends, and other profiles may run what the job prints.
func (s *Set) StreamJob(profile string, job tosecretd.StartJob, in, out *os.File, timeout time.Duration) error {
	defer in.Close()
	defer out.Close()
	secretd, done, err := s.Child(profile, "secretd")
	if err != nil {
		return err
	}
	defer done()
	started, err := privsep.Call(secretd, job)
	if err != nil {
		return err
	}
	streams := started.Streams
	life := privsep.NewChan(started.Life, "the job", "")
	ended := make(chan jobEnd, 1)
	go func() { ended <- awaitJob(life) }()

	tooLong := proto.Timeout.Errorf("it did not finish within %v", timeout)
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, tooLong)
	defer cancel()
	context.AfterFunc(ctx, func() {
		life.Close()
		streams.Close()
		out.Close()
	})
	go func() {
		_ = relay(streams.Stdin, in) // it need not read all
		streams.Stdin.Close()
	}()
	said := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(streams.Stderr, 1000))
		_ = relay(io.Discard, streams.Stderr)
		said <- strings.Join(strings.Fields(string(text)), " ")
	}()
	if err := relay(out, streams.Stdout); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	end := <-ended
	if end.exit == nil {
		return cmp.Or(context.Cause(ctx), errors.New("it was ended, as the profile stopped or its settings changed"))
	}
	if end.exit.Status == 0 {
		return nil
	}
	why := cmp.Or(<-said, fmt.Sprint("it ended with status ", end.exit.Status))
	if end.limit != "" {
		why += fmt.Sprintf(" (it met the profile's limit on %.20s)", end.limit)
		e := toaudit.Event{Kind: toaudit.LimitKind, Verdict: proto.Deny, Job: job.Name, Key: string(end.limit)}
		_ = s.Record(profile, e) // the kernel has refused either way
	}
	return errors.New(why)
}

// A jobEnd is what secretd has told of a job.
type jobEnd struct {
	exit  *toinit.Exited // nil unless it ended by itself
	limit toaudit.Limit  // the last that it met
}

func awaitJob(life *privsep.Chan) (end jobEnd) {
	_ = life.Serve(privsep.Table{ // however it ends, the job has
		privsep.Note(func(_ *privsep.Chan, m toinit.Exited) { end.exit = &m }),
		privsep.Note(func(_ *privsep.Chan, m toinit.LimitMet) { end.limit = m.Limit }),
	})
	return end
}

// relay copies with read and write alone, as control's filter demands.
func relay(to io.Writer, from io.Reader) error {
	_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	return err
}
