package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"hermesd/privsep"
	"hermesd/privsep/lib/pipes"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosecretd"
)

// A Job is a program that secretd has started for the worker, in a sandbox of its own.
type Job struct {
	toinit.Streams
	life  *privsep.Chan
	Ended chan struct{}
	Exit  *toinit.Exited // set before Ended closes, if the program ended by itself
}

func (g *Gate) startJob(m tosecretd.StartJob) (*Job, error) {
	if err := g.followMounts(m.Name); err != nil {
		return nil, err
	}
	started, err := privsep.Call(g.proc.Peer("secretd"), m)
	if err != nil {
		return nil, err
	}
	j := &Job{Streams: started.Streams, life: privsep.NewChan(started.Life, "the job", ""), Ended: make(chan struct{})}
	name := m.Name
	go func() {
		defer close(j.Ended)
		_ = j.life.Serve(privsep.Table{
			privsep.Note(func(_ *privsep.Chan, m toinit.Exited) { j.Exit = &m }),
			privsep.Note(func(_ *privsep.Chan, m toinit.LimitMet) { g.limits.Record(name, m) }),
		})
	}()
	return j, nil
}

// Close ends the job and all that it started.
func (j *Job) Close() {
	j.life.Close()
	j.Streams.Close()
}

// ErrJobEnded says that a job did not end by itself.
var ErrJobEnded = errors.New("it was ended, as its configuration or a credential changed")

// Wait returns the job's exit status.
func (j *Job) Wait(ctx context.Context) (int, error) {
	select {
	case <-j.Ended:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	if j.Exit == nil {
		return 0, ErrJobEnded
	}
	return j.Exit.Status, nil
}

// An Output is all that a program printed, and how it ended.
type Output struct {
	Stdout, Stderr []byte
	Status         int
	Notes          []proto.Error // of a command, as in toclient.Exit
}

// RunJob runs a job to its end, with input on its standard input. Each of its two streams
// may hold limit bytes.
func (g *Gate) RunJob(ctx context.Context, m tosecretd.StartJob, input []byte, limit int) (Output, error) {
	j, err := g.StartJob(m)
	if err != nil {
		return Output{}, err
	}
	defer j.Close()
	defer context.AfterFunc(ctx, j.Close)()
	out, err := exchange(j.Streams, input, limit)
	if err == nil {
		out.Status, err = j.Wait(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return out, err
}

func exchange(streams toinit.Streams, input []byte, limit int) (out Output, err error) {
	out.Stdout, out.Stderr, err = pipes.Exchange(streams, input, limit)
	return out, err
}

// StartJob starts one of the jobs that control has declared. The caller must Close it.
func (g *Gate) StartJob(m tosecretd.StartJob) (*Job, error) {
	if strings.HasPrefix(m.Name, toremote.BackendJob("")) { // its channel would start commands
		return nil, fmt.Errorf("%s is a backend's job", m.Name)
	}
	return g.startJob(m)
}
