package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hermesd/hermesd/worker/agent/worktree"
	"hermesd/hermesd/worker/gate"
	"hermesd/hermesd/worker/tools"
	"hermesd/privsep/lib/randomid"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// dispatcherVariables make an agent the owner of a kanban task. A subagent has none of them,
// even if the profile passes them through.
var dispatcherVariables = []string{
	"HERMES_KANBAN_TASK", "HERMES_KANBAN_RUN_ID", "HERMES_KANBAN_CLAIM_LOCK",
	"HERMES_KANBAN_GOAL_MODE", "HERMES_KANBAN_GOAL_MAX_TURNS",
	"HERMES_KANBAN_BOARD", "HERMES_KANBAN_WORKSPACE",
}

// An assignment is what one subagent is to do.
type assignment struct {
	Goal    string `json:"goal" help:"What to do, and what to report."`
	Context string `json:"context,omitempty" help:"What it must know. It sees nothing of this conversation."`
}

type delegateArguments struct {
	Goal     string       `json:"goal,omitempty" help:"What one subagent is to do, and to report."`
	Context  string       `json:"context,omitempty" help:"What it must know. It sees nothing of this conversation."`
	Tasks    []assignment `json:"tasks,omitempty" help:"In place of goal, several that run at once."`
	Worktree bool         `json:"worktree,omitempty"`
}

// Help has what is too long for a tag.
func (delegateArguments) Help(name string) string {
	if name == "worktree" {
		return "Give each a git worktree and a branch of its own, from the current commit."
	}
	return ""
}

// A subagent is an assignment while it is carried out.
type subagent struct {
	assignment
	id, dir string
	tree    *worktree.Tree
	notes   []string
	result  Result
	err     error
}

func (as *Agents) delegateTool() tools.Tool {
	const help = "Have subagents work on tasks, and wait for their reports. Each starts afresh in this " +
		"session's directory, with a small budget, and can ask nobody anything."
	return tools.New("delegate_task", "delegation", help, as.delegate)
}

func (a delegateArguments) subagents() (children []*subagent, err error) {
	if a.Goal != "" || len(a.Tasks) == 0 {
		a.Tasks = slices.Insert(a.Tasks, 0, assignment{Goal: a.Goal})
	}
	for _, task := range a.Tasks {
		if strings.TrimSpace(task.Goal) == "" {
			return nil, errors.New("each subagent needs a goal")
		}
		task.Context = strings.TrimSpace(a.Context + "\n\n" + task.Context)
		children = append(children, &subagent{assignment: task, id: randomid.Hex(8)})
	}
	return children, nil
}

func (as *Agents) delegate(ctx context.Context, c tools.Caller, a delegateArguments) (string, error) {
	policy := as.host.Policy()
	if most := policy.Tools.MaxChildren; len(a.Tasks) > most {
		const format = "delegation.max_concurrent_children allows %d subagents at once, not %d"
		return "", c.Refuse(fmt.Errorf(format, most, len(a.Tasks)))
	}
	children, err := a.subagents()
	if err != nil {
		return "", err
	}
	if err := as.host.CheckBudget(c.Origin); err != nil {
		return "", c.Refuse(fmt.Errorf("no subagent was started: %w", err))
	}
	release, err := as.admitChildren(policy.Tools, c.Depth, len(children))
	if err != nil {
		return "", c.Refuse(err)
	}
	defer release()
	// git locks the repository, so worktrees are made and removed one at a time.
	var running sync.WaitGroup
	for _, child := range children {
		if child.err = child.chooseDir(ctx, c, policy, a.Worktree); child.err == nil {
			running.Go(func() { child.result, child.err = as.runChild(ctx, c, policy.Tools, child) })
		}
	}
	running.Wait()
	var reports []string
	for _, child := range children {
		if child.tree != nil {
			child.notes = append(child.notes, child.tree.Finish(context.WithoutCancel(ctx), c))
		}
		reports = append(reports, child.report(tools.MaxResult/2/len(children)))
	}
	text := strings.Join(reports, "\n\n")
	if !slices.ContainsFunc(children, func(child *subagent) bool { return child.err == nil }) {
		return "", errors.New(text)
	}
	return text, nil
}

// admitChildren makes room for n subagents. It never waits: their ancestors may hold all the room.
func (as *Agents) admitChildren(policy toworker.ToolPolicy, depth, n int) (release func(), err error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if depth >= policy.MaxDepth {
		return nil, fmt.Errorf("delegation.max_spawn_depth is %d, so this agent may not delegate", policy.MaxDepth)
	}
	if wanted := as.children + n; wanted > policy.MaxChildren {
		const format = "delegation.max_concurrent_children allows %d subagents at once, and the profile would have %d"
		return nil, fmt.Errorf(format, policy.MaxChildren, wanted)
	}
	as.children += n
	return func() {
		as.mu.Lock()
		defer as.mu.Unlock()
		as.children -= n
	}, nil
}

// chooseDir finds a subagent its directory. wanted says that the caller insists on a worktree.
func (s *subagent) chooseDir(ctx context.Context, c tools.Caller, policy toworker.ConfigureWorker, wanted bool) error {
	var err error
	switch {
	case !policy.Persistent && wanted:
		return errors.New("terminal.container_persistent is off, so a subagent shares no repository with its parent")
	case !policy.Persistent:
		return nil
	case !wanted && !policy.Tools.Worktrees:
		s.dir = c.Dir
		return nil
	}
	if s.tree, err = worktree.Add(ctx, c, s.id); err == nil {
		s.dir = s.tree.Dir
	} else if errors.Is(err, worktree.ErrNoRepository) && !wanted {
		s.dir = c.Dir
		s.notes = []string{"it had no worktree: " + err.Error()}
		err = nil
	}
	return err
}

func (as *Agents) runChild(
	ctx context.Context, c tools.Caller, policy toworker.ToolPolicy, s *subagent,
) (Result, error) {
	if limit := policy.ChildTimeout; limit > 0 {
		var cancel context.CancelFunc
		tooLong := fmt.Errorf("it was stopped after %v (delegation.child_timeout_seconds)", limit)
		ctx, cancel = context.WithTimeoutCause(ctx, limit, tooLong)
		defer cancel()
	}
	key := "subagent:" + s.id
	like := toworker.SessionInfo{Source: "subagent", Key: key, Scope: c.Scope.Owner(), Parent: c.Session, Dir: s.dir}
	if err := as.beginApart(like); err != nil {
		return Result{}, err
	}
	prompt := s.Goal
	if s.Context != "" {
		prompt += "\n\nContext:\n" + s.Context
	}
	// It gets nothing of its parent's but the directory and the scope: no variable, no approval, and nobody to ask.
	return as.Converse(ctx, Turn{
		Origin: gate.Origin{
			UID: c.UID, Tenant: c.Tenant, By: "session " + c.Session, Scope: like.Scope,
			Unattended: toworker.UnattendedSubagent, RootTurn: c.Attribution().RootTurn, Cron: c.Cron,
		},
		Prompt: prompt, Key: key, Source: "subagent", parent: c.Session, Dir: s.dir,
		Env: []string{"HERMES_DELEGATED_CHILD_CONTEXT=1"}, absent: dispatcherVariables,
		depth: c.Depth + 1, budget: policy.ChildCalls, Last: true,
	})
}

// beginApart begins a session whose directory only the terminal's sandbox has, such as one in
// /tmp. Its agent starts in the workspace, and its tools in the directory.
func (as *Agents) beginApart(like toworker.SessionInfo) error {
	dir := like.Dir
	shared := []tosandboxd.Mount{{Target: proto.WorkspaceDir}, {Target: proto.HomeDir}}
	shared = append(shared, as.host.Policy().Grants...)
	isShared := slices.ContainsFunc(shared, func(m tosandboxd.Mount) bool { return proto.Below(dir, m.Target) })
	if dir == "" || isShared && !as.host.RunsRemotely() {
		return nil
	}
	store, err := as.history()
	if err != nil {
		return err
	}
	like.Dir = proto.WorkspaceDir
	session, err := store.Begin(like)
	if err != nil || like.Scope.IsChat() && !as.host.RunsRemotely() { // a chat's terminal is not its parent's
		return err
	}
	return store.Chdir(session.ID, dir)
}

// report says what came of a subagent, in about room bytes. Its words are redacted already.
func (s *subagent) report(room int) string {
	text := "subagent " + s.id + " finished"
	if s.err != nil {
		text = "subagent " + s.id + " failed: " + s.err.Error()
	}
	if s.result.Session != "" {
		s.notes = append(s.notes, fmt.Sprintf("session %s; model calls: %d", s.result.Session, s.result.calls))
	}
	for _, note := range slices.Concat(s.notes, s.result.Notices) {
		text += "\n[" + note + "]"
	}
	said := cmp.Or(s.result.Final, s.result.Text)
	if len(said) > room {
		said = said[:room] + "\n[session_search has the rest]"
	}
	return strings.TrimSpace(text + "\n  " + tools.IndentLines(said))
}
