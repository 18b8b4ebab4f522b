package chat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/approval"
	"hermesd/privsep/lib/acp"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// An editor is an ACP client on our standard streams. Each of its sessions is a chat like any
// other, so none of its messages reaches the agent as it is, and none of the agent's reaches it.
type editor struct {
	c        *cli.Client
	conn     *acp.Conn
	requests sync.WaitGroup

	opening sync.Mutex
	mu      sync.Mutex
	chats   map[string]*editorChat
}

type editorChat struct {
	*conversation
	e      *editor
	mounts []tosandboxd.Mount
	begun  map[int]bool // the turn's tool calls that the editor knows of
	cancel func()       // of the turn that is being taken; guarded by e.mu
}

func serveEditor(c *cli.Client, _ cli.Args) error {
	cli.PrintsBytes()
	e := &editor{c: c, conn: acp.New(os.Stdout), chats: map[string]*editorChat{}}
	err := e.conn.Serve(os.Stdin, acp.Handlers{Note: e.note, Request: e.request})
	e.cancel(func(string) bool { return true })
	e.requests.Wait()
	if err != nil {
		return fmt.Errorf("the editor %w", err)
	}
	return nil
}

func (e *editor) cancel(which func(session string) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, h := range e.chats {
		if which(id) && h.cancel != nil {
			h.cancel()
		}
	}
}

func (e *editor) note(f acp.Frame) error {
	var m acp.Session
	if f.Method == "session/cancel" && json.Unmarshal(f.Params, &m) == nil {
		e.cancel(func(id string) bool { return id == m.SessionID })
	}
	return nil
}

func (e *editor) request(f acp.Frame) {
	switch f.Method {
	case "initialize":
		agent := acp.Initialized{ProtocolVersion: acp.Version}
		agent.AgentCapabilities.LoadSession = true
		agent.AgentCapabilities.PromptCapabilities.EmbeddedContext = true
		agent.AgentCapabilities.PromptCapabilities.Image = true
		acp.Reply(e.conn, f, agent)
	case "session/new", "session/load":
		answerEditor(e, f, func(m acp.Open) func() (acp.Session, error) {
			return func() (acp.Session, error) { return e.open(m, f.Method == "session/load") }
		})
	case "session/prompt":
		answerEditor(e, f, e.prompt)
	default:
		e.conn.Fail(f, acp.CodeNoMethod, "hermesctl has no such method")
	}
}

// answerEditor calls begin before the next message is read, and what it returns alongside.
func answerEditor[P, R any](e *editor, f acp.Frame, begin func(P) func() (R, error)) {
	var params P
	if err := json.Unmarshal(f.Params, &params); err != nil {
		e.conn.Fail(f, acp.CodeBadParams, err.Error())
		return
	}
	work := begin(params)
	e.requests.Go(func() {
		result, err := work()
		if err == nil {
			acp.Reply(e.conn, f, result)
			return
		}
		flat := cli.Aim(proto.ErrorFrom(err))
		if flat.Hint != "" {
			flat.Text += "; hint: " + flat.Hint
		}
		if note := cli.Note(flat.Text); note != "" {
			flat.Text += "; " + note
		}
		e.conn.Fail(f, acp.CodeInternal, flat.Text)
	})
}

func (e *editor) open(m acp.Open, load bool) (acp.Session, error) {
	e.opening.Lock()
	defer e.opening.Unlock()
	if load == (m.SessionID == "") {
		return acp.Session{}, errors.New("session/load takes a session's id, and session/new none")
	}
	if len(m.MCPServers) > 0 {
		cli.Complain(proto.Error{Text: "the editor's MCP servers are left out: the agent has only the profile's"})
	}
	mounts, err := cli.AskWorker(e.c, toworker.ListMounts{})
	if err != nil {
		return acp.Session{}, err
	}
	h := &editorChat{e: e, mounts: mounts}
	open := toworker.OpenChat{Session: m.SessionID, Dir: sandboxPath(mounts, m.Cwd), Editor: true, Attended: true}
	if h.conversation, err = openConversation(e.c, open, h); err != nil {
		return acp.Session{}, err
	}
	if load {
		h.info.ID = m.SessionID // which may be only a part
		err = h.replay()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if old := e.chats[h.info.ID]; old != nil {
		old.Close()
	}
	e.chats[h.info.ID] = h
	return acp.Session{SessionID: h.info.ID}, err
}

// sandboxPath returns where a sandbox has a path of the editor's, or "" if it has it nowhere.
func sandboxPath(mounts []tosandboxd.Mount, name string) string {
	name = path.Clean(name) + "/"
	for _, m := range mounts {
		if rest, ok := strings.CutPrefix(name, m.Source+"/"); ok && m.Kind == "host" {
			return path.Join(m.Target, rest)
		}
	}
	if strings.HasPrefix(name, proto.WorkspaceDir+"/") {
		return path.Clean(name)
	}
	return ""
}

func (h *editorChat) replay() error {
	all, err := transcript(h.e.c, h.info.ID)
	for _, m := range all.History {
		switch m.Role {
		case toworker.RoleUser:
			h.send(acp.Chunk(acp.UserChunk, m.Text))
		case toworker.RoleAgent:
			h.send(acp.Chunk(acp.MessageChunk, m.Text))
		}
	}
	return err
}

func (e *editor) prompt(m acp.Prompt) func() (acp.Stopped, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	h := e.chats[m.SessionID]
	if h == nil || h.cancel != nil {
		return func() (acp.Stopped, error) {
			return acp.Stopped{}, errors.New("that session is not open, or is taking a turn")
		}
	}
	cancelled := make(chan struct{})
	h.cancel = sync.OnceFunc(func() { close(cancelled) })
	h.begun = map[int]bool{}
	return func() (acp.Stopped, error) {
		h.sendPictures(m.Prompt)
		done, err := h.turn(h.flatten(m.Prompt), cancelled)
		e.mu.Lock()
		h.cancel = nil
		e.mu.Unlock()
		if done.Stop == acp.MaxCalls && done.Error != "" {
			h.update(toclient.ChatUpdate{Role: toworker.RoleNotice, Text: done.Error})
		} else if done.Error != "" {
			err = &proto.Error{Text: done.Error, Hint: done.Hint}
		}
		return acp.Stopped{StopReason: done.Stop}, err
	}
}

// flatten makes one text of a prompt and of the files that it names or holds.
func (h *editorChat) flatten(blocks []acp.Block) string {
	name := func(uri string) string {
		if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
			return cmp.Or(sandboxPath(h.mounts, u.Path), uri)
		}
		return uri
	}
	var b strings.Builder
	for _, block := range blocks {
		if block.Resource != nil {
			fmt.Fprintf(&b, "\n\n%s:\n%s\n\n", name(block.Resource.URI), block.Resource.Text)
		} else {
			b.WriteString(block.Text + name(block.URI))
		}
	}
	return b.String()
}

func (h *editorChat) send(u acp.Update) {
	acp.Notify(h.e.conn, "session/update", acp.Updated{SessionID: h.info.ID, Update: u})
}

func (h *editorChat) update(u toclient.ChatUpdate) {
	switch u.Role {
	case toworker.RoleAgent:
		h.send(acp.Chunk(acp.MessageChunk, u.Text))
	case toworker.RoleThought:
		h.send(acp.Chunk(acp.ThoughtChunk, u.Text))
	case toworker.RoleNotice:
		h.send(acp.Chunk(acp.MessageChunk, "\n\nhermesd: "+u.Text+"\n\n"))
	case toworker.RoleTool:
		id := fmt.Sprintf("%d.%d.%d", h.info.Messages, h.turns.Load(), u.Call)
		news := acp.Update{
			Type:     acp.ToolBegun,
			ToolCall: acp.ToolCall{ID: id, Title: u.Text, Kind: u.Kind, Status: u.Status},
		}
		if h.begun[u.Call] {
			news.Type = acp.ToolChanged
		}
		h.begun[u.Call] = true
		h.send(news)
	}
}

// decide puts one of hermesd's own questions. What no approval could allow never gets here.
func (h *editorChat) decide(q toegressd.Approval, settled <-chan struct{}) string {
	input, _ := json.Marshal(struct {
		Command string `json:"command"`
	}{q.Command})
	call := acp.ToolCall{
		ID:       "approval-" + q.ID,
		Kind:     "execute",
		Title:    proto.Printable(q.Reason + ": " + approval.CommandLine(q)),
		RawInput: input,
	}
	options := []acp.Option{
		{ID: toegressd.Once, Name: "Allow once", Kind: acp.AllowOnce},
		{ID: toegressd.Session, Name: "Allow for this session", Kind: acp.AllowAlways},
		{ID: proto.Deny, Name: "Deny", Kind: acp.RejectOnce},
	}
	request := acp.Permission{SessionID: h.info.ID, ToolCall: call, Options: options}
	answer := acp.Call(h.e.conn, "session/request_permission", request)
	defer h.send(acp.Update{Type: acp.ToolChanged, ToolCall: acp.ToolCall{ID: call.ID, Status: "completed"}})
	select {
	case f := <-answer:
		decided, _ := acp.Result[acp.Decided](f)
		choice := decided.Outcome.OptionID
		if decided.Outcome.Outcome == "selected" && (choice == toegressd.Once || choice == toegressd.Session) {
			return choice
		}
		return proto.Deny
	case <-settled:
		return ""
	}
}
