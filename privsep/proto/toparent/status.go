package toparent

import (
	"cmp"
	"time"

	"hermesd/privsep/proto"
)

// Usage is what a running profile's commands take. A negative figure is unknown.
type Usage struct {
	Memory int64   `json:"memory_bytes"`
	CPU    float64 `json:"cpu_seconds"`
	Tasks  int64   `json:"tasks"`
}

// Measure, from a worker, asks what its profile's commands take.
type Measure struct{ proto.Returns[Usage] }

// Status asks for the state of the daemon and its profiles.
type Status struct {
	proto.Returns[Daemon]
	Usage bool // what each running profile takes, too

	// Sessions asks when each profile's sessions were last written, too. Unless it is set, it is not sent:
	// hermesctl version must reach an older daemon, which refuses a field that it does not know.
	Sessions bool `json:",omitzero"`
}

// Daemon is the state of the daemon.
type Daemon struct {
	Version  string    `json:"version"`
	PID      int       `json:"pid"`
	Started  time.Time `json:"started"`
	Root     string    `json:"root"`
	Managed  string    `json:"managed"`
	Cgroup   int       `json:"cgroup"`
	Landlock int       `json:"landlock"`
	Error    string    `json:"error,omitempty"` // why the managed or root file is not in force
	Drain    *Drain    `json:"drain,omitempty"` // which control fills in
	Room     int       `json:"room"`            // for how many more profiles the pool has uids
	Profiles []Profile `json:"profiles"`

	Metrics *MetricsListener `json:"metrics,omitempty"` // which control fills in, unless it is off

	Unapplied []string `json:"unapplied,omitempty"` // control's too: why each watched file is not in force
}

// A MetricsListener is the state of the listener at daemon.metrics_listen.
type MetricsListener struct {
	Address string `json:"address"`
	Error   string `json:"error,omitempty"` // why it does not serve, and the cure
}

func (l MetricsListener) String() string {
	return cmp.Or(l.Error, "metrics are served at http://"+l.Address+"/metrics")
}

// A Drain is the state of a daemon that takes no new turns.
type Drain struct {
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"` // when the turns that still run are ended
	Turns    int       `json:"turns"`    // that still run
	Stopping bool      `json:"stopping"` // the daemon stops afterwards
}

// Profile is the state of one profile.
type Profile struct {
	Name     string `json:"name"`
	State    string `json:"state"` // running, stopped, failed or missing
	UID      int    `json:"uid"`   // the first of its block
	Usage    *Usage `json:"usage,omitempty"`
	Restarts int    `json:"restarts"`
	Error    string `json:"error,omitempty"`

	SessionsWritten time.Time `json:"sessions_written,omitzero"` // zero if it has none
}

// The states of a profile.
const (
	Running = "running"
	Stopped = "stopped"
	Failed  = "failed"
	Missing = "missing" // its directory is away
)

// ListProcesses asks for the process table.
type ListProcesses struct{ proto.Returns[[]Process] }

// A Process is one of hermesd's processes and its confinement.
type Process struct {
	PID          int      `json:"pid"`
	UID          int      `json:"uid"`
	Profile      string   `json:"profile"`
	Role         string   `json:"role"`
	Namespaces   []string `json:"namespaces"`   // those that are not the parent's
	Capabilities bool     `json:"capabilities"` // it has some, in its own user namespace
	NoNewPrivs   bool     `json:"no_new_privs"`
	Seccomp      bool     `json:"seccomp"`
	Landlock     int      `json:"landlock"`
}
