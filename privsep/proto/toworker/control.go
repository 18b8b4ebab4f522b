package toworker

import (
	"os"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/tosecretd"
)

// What control tells a worker.

// ConfigureWorker puts a policy in force. A worker takes no client before the first.
type ConfigureWorker struct {
	proto.Returns[proto.OK]
	Timeout     time.Duration // for a command; 0 is none
	IdleTimeout time.Duration // 0 is never
	StopGrace   time.Duration // between SIGTERM and SIGKILL
	Group       int           // whose members are tenants
	AdminGroup  int           // whose members are administrators
	Capped      bool          // the profile has a cap on spending
	Turns       TurnRule

	Persistent   bool // commands share a sandbox, and its files last
	RemoveOnly   bool // the disk is short, and the profile was growing
	MaxSandboxes int
	Image        string // an ID; empty for the host's /usr
	Tasks        []toremote.Task
	Grants       []tosandboxd.Mount
	WithMounts   []string            // the jobs that have host mounts; "" stands for the profile's own sandboxes
	Env          []string            // terminal.env
	Bound        []tosecretd.Binding // the credentials that have placeholders
	Containers   ContainerPolicy
	Guard        Guard
	Agent        AgentPolicy
	Tools        ToolPolicy
	Cron         CronPolicy
	Bots         []Bot
	Servers      []MCPServer
	Deps         DepsPolicy
	Checkpoints  tocheckpoint.Policy
	Backend      toremote.BackendPolicy
}

// Admit hands a worker the channel to an administrator.
type Admit struct {
	UID     int
	Channel *os.File `json:"-"`
}

// Retire makes a worker that is still idle take no more clients, and says whether it was.
type Retire struct{ proto.Returns[bool] }
