package pool

import (
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// A use is what a sandbox is wanted for.
type use int

const (
	ForOwn     use = iota // agents, and hermesd's work on the profile's own files
	ForBackend            // commands, which go where terminal.backend says
	ForPacking            // reading what is synced to remote sandboxes
)

// A Request is what a caller asks of a sandbox.
type Request struct {
	toinit.Where
	Use use
	// Beside is one that the caller holds. It serves itself, or on a backend gets a twin that lasts as long.
	Beside *Sandbox
	Needs  string       // what no remote backend can do
	Home   privacy.Home // in place of the shared one; such a sandbox is not kept for later commands

	buildNow bool // the spare was outdated
}

// A slot is the place of a sandbox that is kept.
type slot struct {
	task   string // "" is the usual one
	use    use
	beside *Sandbox
}

// A Spec is all that a sandbox is built from.
type Spec struct {
	Shape   tosandboxd.Shape
	Machine toremote.Machine // zero for one of the profile's own
}

// IsRemote reports whether the sandbox is on another host.
func (spec Spec) IsRemote() bool {
	return spec.Machine.Backend != "" && spec.Machine.Backend != toremote.BackendSIF
}

// resolve returns what a request gets and, if that sandbox is kept, where.
func resolve(policy toworker.ConfigureWorker, want Request) (spec Spec, at slot, kept bool) {
	spec, at, kept = resolveWithSharedHome(policy, want)
	if want.Home == "" && want.Beside != nil {
		want.Home = want.Beside.Shape.Home
	}
	if want.Home == "" || spec.Shape.Scratch || spec.IsRemote() {
		return spec, at, kept
	}
	spec.Shape.Home = want.Home
	return spec, at, at.beside != nil
}

func resolveWithSharedHome(policy toworker.ConfigureWorker, want Request) (spec Spec, at slot, kept bool) {
	backend := policy.Backend
	if want.Use == ForPacking { // with a home of its own, no command can change what it finds
		kept = Spec{Machine: backend.Machine}.IsRemote()
		return Spec{Shape: tosandboxd.Shape{Scratch: true}}, slot{use: ForPacking}, kept
	}
	if want.Use == ForOwn || backend.Backend == "" {
		spec.Shape, at.task, kept = choose(policy, want.Where)
		return spec, at, kept
	}
	policy.Image = backend.Image
	policy.Tasks = backend.Tasks
	spec.Machine.Backend = backend.Backend
	spec.Shape, at.task, kept = choose(policy, want.Where)
	at.use = ForBackend
	at.beside = want.Beside
	if spec.IsRemote() {
		spec.Machine = backend.Machine
		spec.Machine.Image = spec.Shape.Image
		spec.Machine.Scratch = spec.Shape.Scratch
	}
	return spec, at, kept || want.Beside != nil
}

// refusal says why a backend cannot give what was asked. Nothing then runs anywhere else.
func (want Request) refusal(policy toremote.BackendPolicy, spec Spec) error {
	backend := spec.Machine.Backend
	if want.Try != "" {
		want.Needs = "try"
	}
	switch {
	case backend == "":
		return nil
	case policy.Lacks != "":
		return proto.Invalid.Hinted("see hermesd-backends(7)",
			"the %s backend is not set up: %s", backend, policy.Lacks)
	case backend == toremote.BackendSIF && spec.Shape.Image == "" && (want.Try == "" || want.Try == toinit.TryRun):
		return proto.Invalid.Errorf("the singularity backend is not set up: it lacks an image; " +
			"set terminal.singularity_image to a SIF file")
	case spec.IsRemote() && want.Needs != "":
		return proto.Invalid.Errorf("the %s backend does not support %s", backend, want.Needs)
	case backend == toremote.BackendSSH && spec.Machine.Image != "":
		return proto.Invalid.Errorf("the ssh backend has no images, and terminal.tasks.%s.image names one", want.Task)
	}
	return nil
}
