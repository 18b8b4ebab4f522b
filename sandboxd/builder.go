package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"sync"

	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/lib/dirtree"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/checkpointer"
	"hermesd/sandboxd/internal/network"
	"hermesd/sandboxd/internal/toolchain"
	"hermesd/sandboxd/internal/truststore"
)

// maxJobs is how many jobs can run that have no seat.
const maxJobs = proto.JobSlots - proto.Seats

// A builder holds the sandboxes that exist.
type builder struct {
	proc *child.Proc

	building   sync.RWMutex // write-locked while the configuration changes
	prepared   func() error // waits until the root that the sandboxes share is complete
	config     *tosandboxd.ConfigureSandbox
	changes    int // counts those of the configuration, and of the host's files
	provisions *provisions
	overlays   overlays

	checkpoints checkpointer.Starter

	mu        sync.Mutex
	lastID    int
	sandboxes map[int]*sandbox
}

func (b *builder) configure(m tosandboxd.ConfigureSandbox) (proto.OK, error) {
	b.building.Lock()
	defer b.building.Unlock()
	b.changes++
	if err := b.prepared(); err != nil {
		return proto.OK{}, err
	}
	if b.config != nil && !slices.Equal(b.config.Certificates, m.Certificates) {
		if err := truststore.Install(m.Certificates); err != nil {
			return proto.OK{}, err
		}
	}
	if err := b.installSSH(m.SSH); err != nil {
		return proto.OK{}, err
	}
	if err := writeCredentialFiles(m.Grants); err != nil {
		return proto.OK{}, err
	}
	next, err := provision(m, b.provisions)
	if err != nil {
		return proto.OK{}, err
	}
	if b.config == nil { // no sandbox is running, so this can go on while the first is built
		b.prepared = inBackground(func() error { return completeRootfs(b.proc.Profile, m.Certificates) })
	} else if b.config.Tmp.MB != m.Tmp.MB {
		for _, s := range b.live() {
			s.resizeTmp(m.Tmp.MB)
		}
	}
	b.config = &m
	b.provisions = next
	b.checkpoints.Cover(next.covered())
	for _, s := range b.live() {
		granted := next.mountsOf(s.job)
		if anyWritable(granted) {
			s.latch.write.Close()
		}
		_, revoked := tosandboxd.Revoked(s.grants, granted)
		if revoked || s.job != "" && tosandboxd.Replaced(s.grants, granted) { // a job is started again
			s.kill()
		} else if err := b.connect(s); err != nil {
			log.Printf("sandbox %d: %v", s.id, err)
		} else {
			b.offerSSHAgent(s)
		}
	}
	return proto.OK{}, nil
}

// inBackground begins work, and returns a function that waits for its outcome.
func inBackground(work func() error) (wait func() error) {
	wait = sync.OnceValue(work)
	go func() { _ = wait() }()
	return wait
}

func (b *builder) live() []*sandbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.sandboxes))
}

func (b *builder) openSandbox(m tosandboxd.OpenSandbox) (tosandboxd.Sandbox, error) {
	b.checkpoints.Settle()
	return b.open(&sandbox{shape: m.Shape})
}

// endSandbox is for a sandbox whose init no longer answers.
func (b *builder) endSandbox(owner *privsep.Chan, m tosandboxd.EndSandbox) {
	b.building.Lock() // so that none is half built
	defer b.building.Unlock()
	for _, s := range b.live() {
		if s.id == m.ID && (s.job == "") == (owner.Role == "worker") {
			s.kill()
		}
	}
}

func (b *builder) resetImages(tosandboxd.ResetImages) (proto.OK, error) {
	b.building.Lock()
	defer b.building.Unlock()
	for _, s := range b.live() {
		if s.shape.Layer != "" {
			s.kill()
		}
	}
	return proto.OK{}, discard(imageLayers)
}

func (b *builder) describe(m tosandboxd.DescribeShape) ([]tosandboxd.Mount, error) {
	b.building.RLock()
	defer b.building.RUnlock()
	l, err := b.provisions.layOut(&sandbox{shape: m.Shape, tmpOnDisk: b.provisions.wantsTmpOnDisk(m.Shape)})
	return l.list(), err
}

func (b *builder) openJob(m tosandboxd.OpenJob) (tosandboxd.Sandbox, error) {
	if m.Name == "" {
		return tosandboxd.Sandbox{}, errors.New("a job needs a name")
	}
	return b.open(&sandbox{job: m.Name})
}

func (b *builder) open(s *sandbox) (tosandboxd.Sandbox, error) {
	b.building.RLock()
	defer b.building.RUnlock()
	if b.config == nil {
		return tosandboxd.Sandbox{}, errors.New("the profile has no policy yet")
	}
	if _, ok := b.reach(s); !ok {
		return tosandboxd.Sandbox{}, fmt.Errorf("the profile has no job %q", s.job)
	}
	if err := b.add(s); err != nil {
		return tosandboxd.Sandbox{}, err
	}
	l, channel, err := b.build(s)
	if err != nil {
		b.remove(s)
		return tosandboxd.Sandbox{}, cmp.Or(b.prepared(), err) // a root that is full fails both
	}
	b.offerSSHAgent(s)
	go func() {
		s.wait()
		b.remove(s)
	}()
	opened := tosandboxd.Sandbox{ID: s.id, Init: channel, Env: l.environment(), Grants: l.grants}
	opened.Defaults = toolchain.InstallDefaults(l.image != nil)
	return opened, nil
}

// build lays a sandbox out and starts it, and returns the channel to its init.
func (b *builder) build(s *sandbox) (*layout, *os.File, error) {
	if s.job == "" && b.provisions.wantsTmpOnDisk(s.shape) {
		s.makeDiskTmp()
	}
	l, err := b.provisions.layOut(s)
	if err != nil {
		return nil, nil, err
	}
	s.grants = l.grants
	if l.needsCompleteRootfs() {
		if err := b.prepared(); err != nil {
			return nil, nil, err
		}
	}
	if err := l.prepare(s, &b.overlays); err != nil {
		return nil, nil, err
	}
	channel, err := s.start(l, func() error { return cmp.Or(b.connect(s), b.prepared()) })
	return l, channel, err
}

// add gives a sandbox its number and, if it is a job, uids that no other job has.
func (b *builder) add(s *sandbox) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.job != "" {
		slot, err := b.slotFor(s.job)
		if err != nil {
			return err
		}
		s.slot = slot
	}
	b.lastID++
	s.id = b.lastID
	s.changes = b.changes
	s.profile = b.proc.Profile
	s.ended = make(chan struct{})
	b.sandboxes[s.id] = s
	return nil
}

// slotFor returns the slot that is reserved for a job, or else the first that is free. The caller holds b.mu.
func (b *builder) slotFor(job string) (slot int, err error) {
	for _, j := range b.config.Jobs {
		if j.Name == job && j.Seat != 0 {
			return j.Seat.Slot(), nil
		}
	}
	taken := map[int]bool{}
	for _, other := range b.sandboxes {
		if other.job != "" {
			taken[other.slot] = true
		}
	}
	for taken[slot] {
		slot++
	}
	if slot >= maxJobs {
		return 0, proto.Limit.Errorf("the profile has %d jobs, which is the limit", maxJobs)
	}
	return slot, nil
}

func (b *builder) remove(s *sandbox) {
	defer close(s.ended)
	s.latch.read.Close()
	s.latch.write.Close()
	for _, name := range s.overlays {
		b.overlays.release(name)
	}
	if err := dirtree.RemoveTree(s.scratch()); err != nil {
		log.Printf("sandbox %d: %v", s.id, err)
	}
	b.mu.Lock()
	delete(b.sandboxes, s.id)
	b.mu.Unlock()
	_ = privsep.Send(b.proc.Peer("egressd"), toegressd.SandboxClosed{Sandbox: s.id})
}

func (b *builder) reach(s *sandbox) (tosandboxd.Reach, bool) {
	for _, job := range b.config.Jobs {
		if job.Name == s.job {
			return job.Reach, true
		}
	}
	if s.job != "" {
		return tosandboxd.Reach{}, false
	}
	return b.config.Reach, true
}

// connect hands egressd the listeners that a sandbox should have and has not.
func (b *builder) connect(s *sandbox) error {
	reach, _ := b.reach(s)
	listeners, err := s.network.Listen(reach)
	if err != nil {
		return err
	}
	const portsPerMessage = 32 // one carries only so many descriptors
	ports := listeners.Ports
	for len(ports) > 0 || listeners.Proxy != nil || listeners.Withdrawn != nil {
		n := min(len(ports), portsPerMessage)
		listeners.Sandbox = s.id
		listeners.Job = s.job
		listeners.Ports = ports[:n]
		ports = ports[n:]
		if _, err := privsep.Call(b.proc.Peer("egressd"), listeners); err != nil {
			return err
		}
		listeners = toegressd.Listeners{} // all but the ports goes with the first
	}
	return nil
}

// dialInside is for a client that asked the proxy for a server in its own sandbox.
func (b *builder) dialInside(m tosandboxd.DialInside) (proto.File, error) {
	b.mu.Lock()
	s := b.sandboxes[m.Sandbox]
	b.mu.Unlock()
	if s == nil {
		return proto.File{}, network.ErrEnded
	}
	return s.network.Dial(m.To)
}
