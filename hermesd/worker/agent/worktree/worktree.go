// Package worktree gives a subagent a git worktree of its own. It runs in the worker, as the profile's uid.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermesd/hermesd/worker/tools"
)

// git runs in the sandbox and nowhere else, since a repository can make it run anything. Nobody
// has approved these commands, so they leave its hooks alone.
const (
	quietGit = `git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }
`
	addWorktreeScript = quietGit + `set -e; cd "$1"; git version >/dev/null
base=$(git rev-parse -q --verify HEAD 2>/dev/null) || exit 0
top=$(git rev-parse --show-toplevel); cd "$top"; x=$(git rev-parse --git-path info/exclude)
grep -qsx /.worktrees/ "$x" || { mkdir -p "${x%/*}"; printf '\n/.worktrees/\n' >>"$x"; }
git worktree add -q -b "$3" ".worktrees/$2" "$base" >&2; printf '%s %s' "$base" "$PWD"`

	// Any file counts as a change, ignored ones too, and so does any doubt.
	removeWorktreeScript = quietGit + `set -e; cd "$1"
changes=$(git -C "$2" status --porcelain --ignored -unormal); ` +
		`head=$(git -C "$2" rev-parse HEAD); tip=$(git rev-parse "refs/heads/$3")
[ -z "$changes" ] && [ "$head" = "$4" ] && [ "$tip" = "$4" ] || exit 0
git worktree remove "$2" >&2; git branch -qD "$3" >&2; rmdir .worktrees 2>/dev/null || :; echo removed`

	gitTimeout = 5 * time.Minute
)

// ErrNoRepository is from Add.
var ErrNoRepository = errors.New("the directory is not in a git repository that has a commit")

// A Tree is a subagent's own copy of a repository.
type Tree struct {
	Dir string

	repository, branch, base string
}

// Add branches from the commit that the caller's directory is at.
func Add(ctx context.Context, c tools.Caller, id string) (*Tree, error) {
	name := "subagent-" + id
	t := &Tree{branch: "hermes-subagent/" + id}
	e := tools.NewScript("worktree", addWorktreeScript, c.Dir, name, t.branch)
	e.Timeout = gitTimeout
	out, err := c.Do(ctx, e)
	if err != nil {
		return nil, fmt.Errorf("cannot make a worktree: %w", err)
	}
	var made bool
	if t.base, t.repository, made = strings.Cut(string(out), " "); !made {
		return nil, ErrNoRepository
	}
	t.Dir = t.repository + "/.worktrees/" + name
	return t, nil
}

// Finish removes the worktree and its branch if they are as they began, and says what became of them.
func (t *Tree) Finish(ctx context.Context, c tools.Caller) string {
	e := tools.NewScript("worktree", removeWorktreeScript, t.repository, t.Dir, t.branch, t.base)
	e.Timeout = gitTimeout
	out, err := c.Do(ctx, e)
	switch {
	case err != nil:
		return fmt.Sprintf("its worktree %s, on branch %s, is left as it is: %v", t.Dir, t.branch, err)
	case len(out) == 0:
		return fmt.Sprintf("its changes are in %s, on branch %s, for you to review and merge", t.Dir, t.branch)
	}
	return "its worktree was unchanged, and is removed"
}
