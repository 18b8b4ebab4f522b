package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep/lib/randomid"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// maxContainers caps those of one user, and maxHostDirs the directories that one request names.
const (
	maxContainers = 64
	maxHostDirs   = 8
)

// A container belongs to the user who made it, since its variables may be that user's secrets.
type container struct {
	toworker.Container
	uid           int
	where         toinit.Where
	dir           string
	env, hostDirs []string
	autoRemove    bool
	// attached made it without -d. If that client starts it, it stops when the client goes.
	attached *Client

	running context.Context
	halt    func() // nil unless it runs
}

// find takes a name or an id. The caller holds cs.mu.
func (cs *Containers) find(uid int, name string) (*container, error) {
	for _, k := range cs.all {
		if k.uid == uid && (k.ID == name || k.Name == name) {
			return k, nil
		}
	}
	return nil, &proto.Error{Text: fmt.Sprintf("No such container: %.140s", name), Code: proto.NotFound, Status: 1}
}

func (c *Client) containerPolicy() Policy {
	policy := c.containers.host.Policy()
	return Policy{ContainerPolicy: policy.Containers, Grants: policy.Grants, UID: *c.UID}
}

// checkOwnBackend refuses a profile whose commands run elsewhere, where the flags and paths would mean other things.
func (cs *Containers) checkOwnBackend() error {
	if backend := cs.host.Policy().Backend.Backend; backend != "" {
		return fmt.Errorf("hermes-docker needs the profile's terminal.backend to be sandbox, and it is %s", backend)
	}
	return nil
}

func (c *Client) CheckContainerImage(m toworker.CheckContainerImage) (proto.OK, error) {
	_, err := c.containerPolicy().TaskFor(m.Image, "")
	return proto.OK{}, err
}

// CreateContainer makes a container that does not run yet.
func (c *Client) CreateContainer(m toworker.CreateContainer) (toworker.Container, error) {
	cs := c.containers
	id := randomid.Hex(12)
	plan, unfit := Judge(m, c.containerPolicy())
	cs.changing.Take()
	defer cs.changing.Release()
	refused := cmp.Or(cs.checkOwnBackend(), unfit, cs.checkRoom(*c.UID, plan.Name))
	if err := c.recordContainer("create", id, refused); err != nil {
		return toworker.Container{}, err
	}
	k := &container{
		Container: toworker.Container{
			ID: id, Name: cmp.Or(plan.Name, id), Image: m.Image, Labels: plan.Labels,
			State: toworker.ContainerCreated, Created: time.Now(),
		},
		uid:      *c.UID,
		dir:      plan.Dir,
		env:      m.Env,
		hostDirs: m.HostDirs[:min(len(m.HostDirs), maxHostDirs)],
		// As a task it keeps its sandbox between commands, even if the profile is not persistent.
		where:      toinit.Where{Task: cmp.Or(plan.Task, id)},
		autoRemove: plan.AutoRemove,
	}
	if !plan.Detached {
		k.attached = c
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.all = append(cs.all, k)
	return k.Container, nil
}

// checkRoom says why a user cannot have another container of that name.
func (cs *Containers) checkRoom(uid int, name string) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if _, missing := cs.find(uid, name); missing == nil {
		return proto.Exists.Errorf("the container name %s is already in use", name)
	}
	if len(cs.of(uid)) >= maxContainers {
		const format = "you have %d containers, which is the limit; remove some with hermes-docker rm -f"
		return fmt.Errorf(format, maxContainers)
	}
	return nil
}

// recordContainer masks a refusal, which quotes a flag.
func (c *Client) recordContainer(verb, id string, refused error) error {
	host := c.containers.host
	if refused != nil {
		masked, err := host.MaskCommand(refused.Error())
		if err != nil {
			refused = err
		} else {
			refused = errors.New(masked[0])
		}
	}
	return host.Audit(c.Origin, toaudit.Event{Kind: "container", Key: verb, Value: id}, refused)
}

// of lists a user's containers, the newest first. The caller holds cs.mu.
func (cs *Containers) of(uid int) (list []toworker.Container) {
	for _, k := range slices.Backward(cs.all) {
		if k.uid == uid {
			list = append(list, k.Container)
		}
	}
	return list
}

func (c *Client) ListContainers(m toworker.ListContainers) ([]toworker.Container, error) {
	cs := c.containers
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if m.Container == "" {
		return cs.of(*c.UID), nil
	}
	k, err := cs.find(*c.UID, m.Container)
	if err != nil {
		return nil, err
	}
	return []toworker.Container{k.Container}, nil
}

// ChangeContainer starts, stops or removes a container.
func (c *Client) ChangeContainer(m toworker.ChangeContainer) (proto.OK, error) {
	k, err := c.changeState(m)
	if err != nil || m.Verb != "start" {
		return proto.OK{}, err
	}
	if err = c.provision(k); err != nil {
		_, _ = c.changeState(toworker.ChangeContainer{Container: k.ID, Verb: "stop"})
	}
	return proto.OK{}, err
}

func (c *Client) changeState(m toworker.ChangeContainer) (*container, error) {
	cs := c.containers
	cs.changing.Take()
	defer cs.changing.Release()
	cs.mu.Lock()
	k, err := cs.find(*c.UID, m.Container)
	running := err == nil && k.halt != nil
	cs.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"start", "stop", "rm"}, m.Verb):
		return nil, errors.New("no such change to a container")
	case m.Verb == "rm" && running && !m.Force:
		err = proto.Conflict.Errorf("cannot remove container %s: it is running; stop it first, or use -f", k.Name)
	}
	if err := c.recordContainer(m.Verb, k.ID, err); err != nil {
		return nil, err
	}
	if m.Verb == "start" {
		return k, c.start(k)
	}
	cs.stop(k, m.Verb == "rm")
	return k, nil
}

// stop ends a container's commands. The caller has the token.
func (cs *Containers) stop(k *container, remove bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if k.halt != nil {
		k.halt()
		k.halt = nil
		k.State = toworker.ContainerExited
		k.Finished = time.Now()
		remove = remove || k.autoRemove
	}
	if remove {
		cs.all = slices.DeleteFunc(cs.all, func(other *container) bool { return other == k })
	}
}

// start keeps the profile awake, or the container's temporary files would go between two calls.
// The caller has the token.
func (c *Client) start(k *container) error {
	cs := c.containers
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if k.halt != nil {
		return nil
	}
	release, err := cs.host.Hold()
	if err != nil {
		return err
	}
	running, cancel := context.WithCancelCause(context.Background())
	k.running = running
	k.State = toworker.ContainerRunning
	k.halt = func() {
		cancel(gate.KilledBecause("its container was stopped"))
		cs.host.DropTask(k.ID)
		release()
	}
	if k.attached == c {
		context.AfterFunc(c.Context(), func() {
			cs.changing.Take()
			defer cs.changing.Release()
			if running.Err() == nil {
				_ = c.recordContainer("stop", k.ID, nil) // stopping takes power away
				cs.stop(k, false)
			}
		})
	}
	return nil
}

// provision builds a container's sandbox and, as Docker does, makes its working directory.
func (c *Client) provision(k *container) error {
	dir := MapPaths(k.hostDirs, c.containers.host.Policy().Grants).Rewrite(cmp.Or(k.dir, proto.WorkspaceDir))
	if dir == proto.WorkspaceDir || dir == "/root" {
		box, err := c.containers.host.OpenSandbox(k.where, "")
		if err == nil {
			box.Release()
		}
		return err
	}
	mkdir := toinit.Exec{Argv: toinit.Argv("mkdir", "-p", dir), Where: k.where}
	request := gate.ExecRequest{Origin: c.Origin, SkipApproval: true, Exec: mkdir}
	out, err := c.containers.host.Run(c.Context(), request, nil, 64<<10)
	if err == nil && out.Status != 0 {
		err = fmt.Errorf("-w %s is refused: %s", k.dir, strings.TrimSpace(string(out.Stderr)))
	}
	return err
}

// ContainerExec runs a command in a container. Its paths are rewritten first, so that what is
// judged and recorded is what runs.
func (c *Client) ContainerExec(m toworker.ContainerExec) (toinit.Streams, error) {
	k, running, err := c.containers.enter(*c.UID, m.Container)
	if err = cmp.Or(err, c.containers.checkOwnBackend(), CheckEnv(m.Env)); err != nil {
		return toinit.Streams{}, c.containers.host.Audit(c.Origin, toaudit.Event{Kind: "exec"}, err)
	}
	hostDirs := slices.Concat(m.HostDirs[:min(len(m.HostDirs), maxHostDirs)], k.hostDirs)
	grants := c.containers.host.Policy().Grants
	paths := MapPaths(hostDirs, grants)
	o := gate.ExecRequest{Exec: m.Exec, Offered: Offer(k.env, m.Env)}
	o.Where = k.where
	o.Dir = []byte(paths.Rewrite(cmp.Or(string(o.Dir), k.dir)))
	for i, arg := range o.Argv {
		o.Argv[i] = []byte(Begin(paths.Rewrite(string(arg)), hostDirs, grants))
	}
	ctx, cancel := context.WithCancel(running)
	context.AfterFunc(c.Context(), cancel)
	return c.Begin(ctx, o)
}

// enter returns a container that runs, and a context that is done when it stops.
func (cs *Containers) enter(uid int, name string) (*container, context.Context, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	k, err := cs.find(uid, name)
	if err != nil {
		return nil, nil, err
	}
	if k.halt == nil {
		return nil, nil, &proto.Error{Text: fmt.Sprintf("container %s is not running", name), Status: 1}
	}
	return k, k.running, nil
}
