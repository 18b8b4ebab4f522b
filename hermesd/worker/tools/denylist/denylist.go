// Package denylist says which files the file tools refuse. It keeps credentials out of a model's
// context, and start-up files out of its reach, by mistake. It is no boundary: a command can
// open whatever its sandbox holds.
//
// It runs in the worker, as the profile's uid.
package denylist

import (
	"path"
	"slices"
	"strings"

	"hermesd/privsep/proto"
)

// An Access is what is to be done with a file.
type Access string

// What may not be read may not be written either: that would replace it unseen.
const (
	Read  Access = "read"
	Write Access = "write"
)

// A place is where a rule's names are looked for.
type place int

const (
	anywhere place = iota // as the last part of a path, so that a virtualenv named .env is no match
	root
	home
	hermes // a home of Hermes Agent's, or one of its profiles
)

// A rule denies names and all below them. A name is a pattern of path.Match.
type rule struct {
	denies Access
	in     place
	names  string
	what   string
}

const agentCredentials = "a store of the agent's credentials"

var rules = []rule{
	{Read, anywhere, ".env .env.* .envrc", "an environment file, where credentials are kept"},
	{Read, hermes, "auth.json auth.lock .anthropic_oauth.json auth", agentCredentials},
	{Read, hermes, "webhook_subscriptions.json cache/bws_cache.json .op.env", agentCredentials},
	{Read, hermes, "mcp-tokens", "a store of MCP servers' tokens"},
	{Read, hermes, "skills/.hub", "the skill hub's cache, which holds text that nobody has reviewed"},
	{Read, home, ".local/share/opencode/auth.json .local/share/opencode/mcp-auth.json", agentCredentials},
	{Read, home, ".ssh .gnupg", "where private keys are kept"},
	{Read, home, ".aws .azure .kube .docker .config/gcloud .config/gh", "where a service's credentials are kept"},
	{Read, home, ".netrc .pgpass .npmrc .pypirc .git-credentials", "a file of passwords"},
	{Read, home, ".profile .bashrc .bash_profile .bash_login", "a shell's start-up file"},
	{Read, home, ".zshrc .zshenv .zprofile .zlogin .config/fish", "a shell's start-up file"},
	{Read, root, "etc/shadow etc/shadow- etc/gshadow etc/gshadow-", "the system's passwords"},
	{Read, root, "proc/*/environ proc/*/task/*/environ", "a process's environment"},
	{Write, root, "etc/passwd etc/group etc/sudoers etc/sudoers.d etc/systemd", "a part of the system's configuration"},
	{Write, hermes, "config.yaml state.db* sessions pairing platforms/pairing", "a part of the agent's own state"},
}

// examples end the names of environment files that are meant to be shared.
var examples = []string{".example", ".sample", ".template", ".dist"}

// Check returns why a file is refused, or nil. Both paths are absolute, and only one whose
// links have been resolved gives a verdict that can be relied on.
func Check(access Access, file, homeDir string) error {
	parts := split(file)
	for _, r := range rules {
		if r.denies == Write && access == Read {
			continue
		}
		for _, rest := range r.in.below(parts, split(homeDir)) {
			for name := range strings.FieldsSeq(r.names) {
				if begins(rest, name) {
					const format = "the file tools do not %s %s: it is on the deny list, as %s"
					return proto.Denied.Errorf(format, access, file, r.what)
				}
			}
		}
	}
	return nil
}

// split ignores case, as some mounted filesystems do.
func split(file string) []string {
	return strings.FieldsFunc(strings.ToLower(path.Clean(file)), func(r rune) bool { return r == '/' })
}

// below returns what is left of a path after each directory that p stands for.
func (p place) below(parts, homeDir []string) (rests [][]string) {
	for i := range parts {
		before := parts[:i]
		rest := parts[i:]
		var is bool
		switch p {
		case anywhere:
			is = len(rest) == 1 && !slices.Contains(examples, path.Ext(rest[0]))
		case root:
			is = i == 0
		case home:
			is = slices.Equal(before, homeDir) || i == 1 && before[0] == "root" || i == 2 && before[0] == "home"
		case hermes:
			is = i > 0 && parts[i-1] == ".hermes" || i > 2 && parts[i-3] == ".hermes" && parts[i-2] == "profiles"
		}
		if is {
			rests = append(rests, rest)
		}
	}
	return rests
}

// begins reports whether parts lead to pattern, or through it.
func begins(parts []string, pattern string) bool {
	n := strings.Count(pattern, "/") + 1
	matches, _ := path.Match(pattern, strings.Join(parts[:min(n, len(parts))], "/"))
	return matches
}
