package tools

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tomcp"
	"hermesd/privsep/proto/toworker"
)

// MaxResult caps what one call returns.
const MaxResult = 256 << 10

// A User describes the session that tools are served to.
type User struct {
	Agent  Agent    // nil for a person at hermesctl
	Dir    string   // where it starts; empty for the workspace
	Depth  int      // 0, or for a subagent one more than its parent's
	Env    []string // more variables for its commands
	Absent []string // names of variables that they may not have
	Omit   []string // tools that are not listed, since the agent has their like
}

// An Agent is what the tools know of the agent that calls them.
type Agent interface {
	// Current returns the turn that is being taken: a context that ends with it, and the origin of
	// what is asked for in it. Between turns it returns an error, and an origin to record that under.
	Current() (context.Context, gate.Origin, error)
	// Working keeps the agent from counting as hung until done is called.
	Working() (done func())
	// Moved is told of each new working directory.
	Moved(dir string)
	// Refused is told of each call that approval has refused. Neither argument is redacted.
	Refused(arguments json.RawMessage, why error)
}

// A Session is what one session's tools keep from call to call.
type Session struct {
	toolbox *Toolbox
	user    User
	box     *gate.Sandbox   // the agent's, if there is one
	ctx     context.Context // calls and background processes end with it
	end     context.CancelFunc
	// payer is the agent's budget, if there is one.
	payer toegressd.Payer
	// oneCall is set if it ends with its one call.
	oneCall  bool
	bashless atomic.Bool // its sandbox has no bash

	mu        sync.Mutex
	cwd       string
	processes []*process // oldest first
	started   int        // how many there have been
}

// A Caller is who calls a tool. Nothing in it is taken from a message.
type Caller struct {
	gate.Origin
	Dir     string // the session's working directory when the call began
	Depth   int
	session *Session
	// records are written while the result is redacted, and before it is given.
	records *sync.WaitGroup
	// picture is for a tool to fill in, if its result is one.
	picture *tomcp.Picture
}

// Child reports whether the caller is a subagent.
func (c Caller) Child() bool { return c.Depth > 0 }

func (tb *Toolbox) newSession(ctx context.Context, user User) *Session {
	s := &Session{toolbox: tb, user: user, cwd: cmp.Or(user.Dir, proto.WorkspaceDir)}
	s.ctx, s.end = context.WithCancel(ctx)
	return s
}

// Close ends the session's calls and background processes.
func (s *Session) Close() { s.end() }

// chdir changes the session's working directory.
func (s *Session) chdir(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cwd = dir
	if s.user.Agent != nil {
		s.user.Agent.Moved(dir)
	}
}

// Getenv returns a variable that the worker has set for the caller's session. It never reads the sandbox.
func (c Caller) Getenv(name string) string {
	for _, variable := range c.session.user.Env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// call records a call, makes it, and returns what the caller may see of the result.
func (s *Session) call(ctx context.Context, o gate.Origin, name string, arguments json.RawMessage) tomcp.ToolResult {
	o.ToolCall = "call_" + strings.ToLower(rand.Text()[:10])
	s.mu.Lock()
	c := Caller{Origin: o, Dir: s.cwd, Depth: s.user.Depth, session: s, records: new(sync.WaitGroup)}
	s.mu.Unlock()
	c.picture = new(tomcp.Picture)
	defer c.records.Wait()
	t, err := s.toolbox.servers.NeedTool(ctx, name, c.Child())
	if err != nil {
		err = errors.New(s.toolbox.host.Redact(err.Error())) // the log gets it too
	} else if len(arguments) > toworker.MaxToolArguments {
		err = fmt.Errorf("the arguments are longer than the limit of %d MB", toworker.MaxToolArguments>>20)
	}
	var text string
	if err = s.toolbox.host.Audit(o, toaudit.Event{Kind: "tool", Key: t.Name}, err); err == nil {
		text, err = t.Call(ctx, c, arguments)
	}
	if err != nil {
		why := aim(s.toolbox.host.Profile(), err)
		text = explainToTool(why)
		if why.Status == proto.StatusRefused && s.user.Agent != nil && ctx.Err() == nil {
			s.user.Agent.Refused(arguments, err)
		}
	}
	// Twice the limit is redacted, so that the cut leaves no part of a secret.
	if text = s.toolbox.host.Redact(text[:min(len(text), 2*MaxResult)]); len(text) > MaxResult {
		text = fmt.Sprintf("%s\n[the result is cut at the limit of %d KB]", text[:MaxResult], MaxResult>>10)
	}
	return tomcp.ToolResult{Text: strings.ToValidUTF8(text, "\uFFFD"), Picture: *c.picture, Failed: err != nil}
}

// aim names the profile in the commands that a failure suggests. The text of a plain error is left as it is,
// since it may be a command's output or a server's reply.
func aim(profile string, err error) proto.Error {
	why := proto.ErrorFrom(err)
	why.Hint = hint.Aim(profile, why.Hint)
	if _, ours := errors.AsType[*proto.Error](err); ours {
		why.Text = hint.Aim(profile, why.Text)
	}
	return why
}

// MaxDir caps the name of a session's working directory.
const MaxDir = 4096
