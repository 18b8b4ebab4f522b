package tosecretd

import (
	"os"
	"time"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
)

// FromPlugin is the kind of a source that a plugin provides.
const FromPlugin SourceKind = "a plugin"

// A Binding says where a credential may go.
type Binding struct {
	Name  string
	Kind  Kind // control has filled it in
	Hosts []hostpattern.Pattern
	Slots
	PostgresLogin
	Expose  bool // the value itself enters the sandbox, and Hosts is empty
	BuiltIn bool // the name is well known, and no file mentions it

	SSH      SSHBinding `json:",omitzero"`
	Exchange Exchange   `json:",omitzero"`
	AWS      AWSBinding `json:",omitzero"`
}

// Slots are the parts of a request that take a credential.
type Slots struct {
	Header string   `json:",omitempty"` // the one header; empty for the usual ones
	Query  string   `json:",omitempty"` // a parameter
	Paths  []string `json:",omitempty"` // what a path has before the credential
	Body   string   `json:",omitempty"` // a field of a form or of a JSON object
}

// IsUsual reports whether no slot is named, so that the usual headers take the credential.
func (s Slots) IsUsual() bool {
	return s.Header == "" && s.Query == "" && s.Paths == nil && s.Body == ""
}

// A Source is a job that fetches values.
type Source struct {
	Kind     SourceKind
	Name     string // of the value that it prints; empty for Bitwarden, which lists them
	Job      string
	Argv     []string
	Env      []string
	Inputs   []Input
	TTL      time.Duration
	Override bool // it wins over the profile's .env

	OAuth OAuthClient `json:",omitzero"`
	// Only an MCP server's has these.
	Hosts    []hostpattern.Pattern `json:",omitempty"` // where its token goes
	Required bool                  `json:",omitempty"` // it is not started without a login
}

// A SourceKind is a source as messages name it, after "from".
type SourceKind string

// The kinds of source.
const (
	Bitwarden   SourceKind = "Bitwarden"
	OnePassword SourceKind = "1Password"
	Command     SourceKind = "a command"
	OAuth       SourceKind = "OAuth"
)

// An Input is a value that a job needs, and the variable in which it gets it.
type Input struct {
	Name, As string
	Optional bool `json:",omitempty"` // a worker's job starts without it
}

// A Grant is a value from the server-wide .env or from systemd, or the reason why there is none.
// It stands in place of the profile's own.
type Grant struct {
	Name    string
	Value   []byte
	Refusal string
}

// ConfigureSecrets, from control, gives secretd the profile's .env and its bindings.
// The reply is the profile's CA certificate, as PEM.
type ConfigureSecrets struct {
	proto.Returns[[]byte]
	Env         *os.File `json:"-"`
	Grants      []Grant
	Withheld    []Grant // names that only the root has, with no value
	Bindings    []Binding
	Sources     []Source // of two that have a name, the first wins
	Passthrough []string
	Jobs        []Job
	Servers     []Source // of the MCP servers that can be logged in to, each named as its job is
}

// AskSources, from control, asks which names the sources supply, and which sources fail.
type AskSources struct {
	proto.Returns[[]Secret]
	Refresh bool // forget what is cached
}

// SaveTokens, from control, comes before a stop. It returns once each OAuth token that is being
// renewed is on disk. No more are renewed until the next ConfigureSecrets.
type SaveTokens struct{ proto.Returns[proto.OK] }

// Environment, from a worker, asks for the variables of a command that is about to run.
type Environment struct {
	proto.Returns[CommandEnv]
	Texts []string // what will be logged about the command
}

// CommandEnv is a command's share of the profile's .env.
type CommandEnv struct {
	Env   []string      // placeholders, exposed values and plain settings
	Texts []string      // with stored values masked
	Notes []proto.Error // why it lacks a variable, to be shown if it fails
}

// Credentials, from egressd, asks for what is bound to a host, for one request.
type Credentials struct {
	proto.Returns[Granted]
	Host string
	Port uint16
	Path string // will be logged
	Job  string `json:",omitempty"` // that makes it, if no command does
}

// Granted is the credentials that are bound to a host.
type Granted struct {
	Pack        []byte       `json:"-"` // the plain tokens, as package tokenpack has them
	Credentials []Credential // the others
	AWS         []AWSKey     `json:",omitempty"`
	Path        string       // with stored values masked

	TokenEndpoints []TokenEndpoint `json:",omitempty"` // those at the host
}

// Tail has Pack travel as it is, since JSON would take longer over it than all the rest of a request.
func (g Granted) Tail() []byte { return g.Pack }

// SetTail is the receiver's side of Tail.
func (g *Granted) SetTail(tail []byte) { g.Pack = tail }

// A Credential is a real value, and the placeholder that a sandbox holds for it.
type Credential struct {
	Name, Placeholder, Value string
	Refusal                  string `json:",omitempty"` // why a request may not use it
	Slots
}

// SignLeaf, from egressd, asks for a server certificate, as DER, for a host that it intercepts.
type SignLeaf struct {
	proto.Returns[[]byte]
	Host      string
	PublicKey []byte // PKIX
}

// MaxSecret caps the length of one value.
const MaxSecret = 64 << 10

// MaxEncodedSecret is past that limit in any encoding.
const MaxEncodedSecret = 8 * MaxSecret

// A Secret is all that can be told of a credential.
type Secret struct {
	Name  string   `json:"name"` // empty for a source that failed before it named any
	Kind  Kind     `json:"kind"`
	Hosts []string `json:"hosts"`
	// Sandbox is what a command finds in the variable: placeholder, value or nothing.
	Sandbox string `json:"sandbox"`
	From    string `json:"from"`
	Error   string `json:"error,omitempty"`
	// Warnings say what keeps a value that is there from being used.
	Warnings []string `json:"warnings,omitempty"`
	// TenantMay, in a tenant's list, is how they may supply it: set or login.
	TenantMay string `json:"you_may,omitempty"`
}
