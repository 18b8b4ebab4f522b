// Package repository reads the ways in which people name a directory in a git repository.
// It runs under control's uid, on what an administrator typed.
package repository

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"hermesd/privsep/lib/hostname"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/lib/lazy"
	"hermesd/privsep/proto"
)

// A Place is a directory in a repository, spelt in one way.
type Place struct {
	Scheme    string
	Host      hostpattern.Pattern // with its port
	Repo      string              // the path of its URL, with no slash at either end
	Ref, Path string              // empty for the default branch, and for the top
}

const github = "github.com"

var (
	ports = map[string]uint16{"https": 443, "http": 80, "git": 9418}
	// plain leaves a server nothing to decode, and git nothing to take for an option or a refspec.
	plain = lazy.Regexp(`^[\w~.][\w~./@+-]*$`)
)

// Parse reads owner/repo[/path] on GitHub, a page's address there, or a URL in which a
// directory may follow .git/ or //. Each may end in #ref. A ref or dir that is given wins.
func Parse(name, ref, dir string) (p Place, err error) {
	name = strings.TrimSpace(name)
	first, _, _ := strings.Cut(name, "/")
	switch {
	case strings.Contains(name, "://"):
	case strings.Contains(first, "@"):
		name = "ssh://" + first[:strings.IndexAny(first+":", ":")]
	case strings.Contains(first, "."): // no owner on GitHub has a dot
		name = "https://" + name
	default:
		name = "https://" + github + "/" + name
	}
	u, err := url.Parse(strings.TrimPrefix(name, "git+"))
	switch { // no message quotes the URL, which may hold a password
	case err != nil:
		return p, proto.Invalid.Errorf("the source is not a file, a directory, a git URL or owner/repo/path")
	case ports[u.Scheme] == 0 || u.User != nil:
		return p, proto.Invalid.Hinted("clone it yourself, and install the directory",
			"a repository is fetched over https, http or git, and with no user name or password")
	}
	p.Scheme = u.Scheme
	if p.Host.Host, p.Host.Port, err = hostname.Split(u.Host, ports[u.Scheme]); err != nil {
		return p, err
	}
	if err := p.split(strings.Trim(u.Path, "/")); err != nil {
		return p, err
	}
	p.Ref = cmp.Or(ref, u.Fragment, p.Ref)
	p.Path = strings.Trim(strings.TrimPrefix(cmp.Or(dir, p.Path), "./"), "/")
	if p.Path == "." {
		p.Path = ""
	}
	switch {
	case !plain().MatchString(p.Repo) || !fs.ValidPath(p.Repo):
		err = proto.Invalid.Errorf("%.80q is not the path of a repository", p.Repo)
	case p.Ref != "" && !plain().MatchString(p.Ref):
		err = proto.Invalid.Errorf("%.80q is not a branch, a tag or a commit", p.Ref)
	case p.Path != "" && !fs.ValidPath(p.Path):
		err = proto.Invalid.Errorf("%.80q is not a directory in a repository", p.Path)
	}
	return p, err
}

// split divides a URL's path between the repository and what is in it.
func (p *Place) split(whole string) error {
	if p.Host.Host == "www."+github {
		p.Host.Host = github
	}
	if p.Host.Host != github {
		p.Repo, p.Path, _ = strings.Cut(whole, "//")
		if repo, rest, ok := strings.Cut(p.Repo, ".git/"); ok {
			p.Repo = repo + ".git"
			p.Path = path.Join(rest, p.Path)
		}
		return nil
	}
	parts := strings.Split(whole, "/")
	if len(parts) < 2 {
		return proto.Invalid.Errorf("%.80q is not owner/repo or owner/repo/path", whole)
	}
	p.Repo = parts[0] + "/" + strings.TrimSuffix(parts[1], ".git")
	parts = parts[2:]
	if len(parts) >= 2 && (parts[0] == "tree" || parts[0] == "blob") {
		if parts[0] == "blob" && len(parts) > 2 { // a file stands for its directory
			parts = parts[:len(parts)-1]
		}
		p.Ref = parts[1]
		parts = parts[2:]
	}
	p.Path = strings.Join(parts, "/")
	return nil
}

// URL is what git is given.
func (p Place) URL() string {
	return p.Scheme + "://" + strings.TrimSuffix(p.Host.String(), fmt.Sprint(":", ports[p.Scheme])) + "/" + p.Repo
}

// String is a name that Parse reads back.
func (p Place) String() string {
	dir := (&url.URL{Path: p.Path}).EscapedPath()
	return strings.TrimSuffix(strings.TrimSuffix(p.URL()+"//"+dir, "//")+"#"+p.Ref, "#")
}

// Among reports whether p is in one of some repositories on GitHub, at a ref that only its
// owner can set. GitHub also serves anyone's pull request and any fork's commit under that name.
func (p Place) Among(repos ...string) bool {
	commit := len(p.Ref) >= 40 && strings.Trim(strings.ToLower(p.Ref), "0123456789abcdef") == ""
	onGitHub := p.Scheme == "https" && p.Host == hostpattern.Pattern{Host: github, Port: 443}
	return onGitHub && !commit && !strings.Contains(p.Ref, "/") &&

		slices.ContainsFunc(repos, func(repo string) bool { return strings.EqualFold(repo, p.Repo) })
}
