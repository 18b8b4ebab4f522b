// Package bots is a profile's part in chat platforms. It keeps the jobs of the profile's own bots
// running (bot.go), judges and stores what any bot delivers (link.go), has an agent answer each
// message (queue.go), and sends the replies (outbox.go). It runs in the worker, as the profile's uid.
package bots

import (
	"context"
	"io"
	"sync"

	"hermesd/hermesd/worker/agent"
	"hermesd/hermesd/worker/bots/mailbox"
	"hermesd/hermesd/worker/bots/pairing"
	"hermesd/hermesd/worker/drain"
	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/ratelog"
	"hermesd/hermesd/worker/tools"
	"hermesd/privsep"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocheckpoint"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosecretd"
)

// A Host is all that the package needs of the rest of the worker.
type Host interface {
	liveHost
	Profile() string
	Hold() (release func(), err error)
	Turns() *drain.Turns
	GoingDown() error
	Control() *privsep.Chan
	Record(toaudit.Event) error
	AnswerPrompt(o gate.Origin, id, choice string) error
	ForgetGrants(session string)
	Start(context.Context, gate.ExecRequest) (*gate.Command, toinit.Streams, error)
	Run(ctx context.Context, r gate.ExecRequest, input []byte, limit int) (gate.Output, error)
	StartJob(tosecretd.StartJob) (*gate.Job, error)
	Redact(text string) string
	Redacting(out io.Writer) io.WriteCloser
	Audit(o gate.Origin, e toaudit.Event, refusal error) error
	ToolCaller(context.Context, gate.Origin) tools.Caller
	Brief(text string) string
	DescribeSpending(person string, ownProfile bool) (string, error)
	Converse(context.Context, agent.Turn) (agent.Result, error)
	EndConversation(key string, reset bool) error
	UndoConversation(o gate.Origin, key string, keepChanged bool) (tocheckpoint.Restored, error)
}

// A Gateway holds the bots that the profile owns, and those that deliver to it. It opens nothing
// until there is one.
type Gateway struct {
	host     Host
	dir      string
	refusals *ratelog.Log
	slots    chatSlots

	mu    sync.Mutex
	bots  []*bot
	links map[string]*link // by name

	opening sync.Mutex
	box     *mailbox.Box
	codes   *pairing.Store
}

// New returns a gateway that keeps its databases in dir.
func New(host Host, dir string) *Gateway {
	return &Gateway{host: host, dir: dir, refusals: ratelog.New(host.Record), links: map[string]*link{}}
}
