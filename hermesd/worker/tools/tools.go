// Package tools holds a profile's tools and serves them to agents and to hermesctl. It has those for
// the terminal, files, projects and the web; other features add theirs to the [Registry]. Each call is
// recorded, and its result redacted and capped. It runs in the worker, as the profile's uid.
package tools

import (
	"context"
	"io"
	"slices"
	"sync"

	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/tools/project"
	"hermesd/hermesd/worker/wait"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/toworker"
)

// A Host is all that the package needs of the rest of the worker.
type Host interface {
	Profile() string
	Policy() toworker.ConfigureWorker
	Audit(o gate.Origin, e toaudit.Event, refusal error) error
	Approve(ctx context.Context, o gate.Origin, script string) error
	ForgetGrants(session string)
	Start(context.Context, gate.ExecRequest) (*gate.Command, toinit.Streams, error)
	Run(ctx context.Context, r gate.ExecRequest, input []byte, limit int) (gate.Output, error)
	RunsRemotely() bool
	OpenSandbox(toinit.Where, privacy.Home) (*gate.Sandbox, error)
	Redact(text string) string
	Redacting(out io.Writer) io.WriteCloser
	Redacts() bool
	WithoutSecrets(text string) string
	MaskCommand(parts ...string) ([]string, error)
}

// Servers are the plugins and MCP servers, which add their tools to the registry once they run.
type Servers interface {
	// NeedAllTools comes before the list is given to anybody.
	NeedAllTools(context.Context)
	// NeedToolsFor is NeedAllTools for as long as an agent's session lasts.
	NeedToolsFor(session context.Context)
	// NeedTool finds a tool, once the servers that could have it have started.
	NeedTool(ctx context.Context, name string, child bool) (Tool, error)
}

// A Toolbox is what the tools of all sessions share.
type Toolbox struct {
	host     Host
	dir      string
	registry *Registry
	servers  Servers

	editing   wait.Token // taken from reading a file to replacing it, so that no edit undoes another
	beginning wait.Token // taken while a session that is to be kept gets its sandbox

	mu       sync.Mutex
	kept     map[string]*Session // those of hermesctl, by id
	projects *project.Store
}

// NewToolbox adds this package's tools to registry. It keeps projects.db in dir.
func NewToolbox(host Host, dir string, registry *Registry, servers Servers) *Toolbox {
	tb := &Toolbox{host: host, dir: dir, registry: registry, servers: servers, kept: map[string]*Session{}}
	registry.Provide(slices.Concat(tb.terminalTools(), tb.fileTools(), tb.projectTools(), []Tool{tb.fetchTool()})...)
	return tb
}

// A Client answers one connection from hermesctl.
type Client struct {
	*gate.Client
	toolbox *Toolbox
}

// NewClient takes a connection.
func (tb *Toolbox) NewClient(c *gate.Client) *Client { return &Client{Client: c, toolbox: tb} }
