package tools

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hermesd/hermesd/worker/tools/denylist"
	"hermesd/privsep/lib/lazy"
)

const (
	usualResults = 50
	maxResults   = 1000
	maxFound     = 4 << 20 // bytes, before the deny list is applied
)

// Neither script follows a link below the directory that it has pinned, so each result's
// path is resolved already. Both end each name with a NUL.
const (
	grepScript = pinning + `export LC_ALL=C; g='grep -sHnIZP --no-group-separator'
grep -P -e "$2" </dev/null; [ $? -lt 2 ] || exit
if [ -d "$1" ]; then enter "$1"; ` +
		`$g -r --include="$3" --exclude-dir=.git --exclude-dir=node_modules -C "$4" -e "$2" . | head -c "$5"
else open "$1"; $g --label=. -C "$4" -e "$2" <&3 | head -c "$5"; fi`
	findScript = pinning + `[ -d "$1" ] || fail "$1 is not a directory"; enter "$1"; find . -prune >/dev/null || exit
find . \( -name .git -o -name node_modules \) -prune -o ` +
		`-type f \( -name "$2" -o -path "./$2" \) -print0 2>/dev/null | head -c "$3"`
)

type searchArguments struct {
	Pattern string `json:"pattern" help:"A Perl regular expression; for the target files, a glob such as *.py."`
	Target  string `json:"target,omitempty" enum:"content,files" help:"The default is content."`
	Path    string `json:"path,omitempty" help:"A directory or a file. The default is the session's directory."`
	Glob    string `json:"file_glob,omitempty" help:"Search the contents only of files whose name matches."`
	Context uint8  `json:"context,omitempty" help:"Lines to show around each match."`
	Limit   uint32 `json:"limit,omitempty" help:"How many lines of results. The default is 50."`
	Offset  uint32 `json:"offset,omitempty" help:"How many to skip."`
}

// A hit is what was found in one file.
type hit struct {
	path           string
	numbers, lines []string // a number ends in : for a match, and in - for context
}

func (tb *Toolbox) searchFiles(ctx context.Context, c Caller, a searchArguments) (string, error) {
	root, err := c.resolve(ctx, denylist.Read, cmp.Or(a.Path, "."))
	if err != nil {
		return "", err
	}
	most := strconv.Itoa(maxFound)
	glob := cmp.Or(strings.TrimPrefix(a.Glob, "**/"), "*")
	e := NewScript("search", grepScript, root.path, a.Pattern, glob, fmt.Sprint(a.Context), most)
	if a.Target == "files" {
		e = NewScript("search", findScript, root.path, strings.ReplaceAll(a.Pattern, "**/", "*"), most)
	}
	e.limit = maxFound
	out, err := c.Do(ctx, e)
	if err != nil {
		return "", err
	}
	// Nothing says that a file was left out: that would tell whether its contents match.
	denied := func(h hit) bool { return root.check(denylist.Read, h.path) != nil }
	hits := slices.DeleteFunc(parseHits(string(out), a.Target != "files"), denied)
	slices.SortStableFunc(hits, func(a, b hit) int { return strings.Compare(a.path, b.path) })
	text := c.showHits(ctx, hits, root.path, int(a.Offset), min(cmp.Or(int(a.Limit), usualResults), maxResults))
	if len(out) == maxFound {
		text += fmt.Sprintf("\n[the search stopped after %d MB of results; narrow it]", maxFound>>20)
	}
	return text, nil
}

// parseHits reads the output of either script. It drops a last result that was cut short.
func parseHits(out string, withLines bool) (hits []hit) {
	for {
		var name, line string
		var whole bool
		if name, out, whole = strings.Cut(out, "\x00"); whole && withLines {
			line, out, whole = strings.Cut(out, "\n")
		}
		if !whole {
			return hits
		}
		if len(hits) == 0 || hits[len(hits)-1].path != name {
			hits = append(hits, hit{path: name})
		}
		h := &hits[len(hits)-1]
		text := strings.IndexAny(line, ":-") + 1
		h.numbers = append(h.numbers, line[:text])
		h.lines = append(h.lines, strings.TrimSuffix(line[text:], "\r"))
	}
}

// encoded matches a line that may be of a private key's body: a long run of base64, or a short last one.
var encoded = lazy.Regexp(`[A-Za-z0-9+/]{40,}|^\W*([A-Za-z0-9+/=]{4})+(\\n)?\W*$`)

// redactHit masks a file's lines together, and before anything is put in front of them. Only the rest of
// the file tells a key's body from other base64, so such a line is taken from what read_file would show.
func (c Caller) redactHit(ctx context.Context, h hit, root string) []string {
	tb := c.session.toolbox
	lines := strings.SplitN(tb.host.Redact(strings.Join(h.lines, "\n")), "\n", len(h.lines))
	whole := sync.OnceValue(func() []string {
		file, err := c.load(ctx, target{path: path.Join(root, h.path)})
		if err != nil {
			return nil
		}
		return strings.Split(tb.host.Redact(file.Text()), "\n")
	})
	for i, line := range lines {
		if !tb.host.Redacts() || !encoded().MatchString(line) {
			continue
		}
		if n, _ := strconv.Atoi(strings.TrimRight(h.numbers[i], ":-")); n > 0 && n <= len(whole()) {
			lines[i] = whole()[n-1]
		} else {
			lines[i] = encoded().ReplaceAllLiteralString(line, "***")
		}
	}
	return lines
}

func (c Caller) showHits(ctx context.Context, hits []hit, root string, skip, limit int) string {
	var page strings.Builder
	n := 0
	for _, h := range hits {
		if n+len(h.lines) <= skip {
			n += len(h.lines)
			continue
		}
		h.lines = h.lines[:min(len(h.lines), skip+limit+1-n)] // the mask of a line depends on none after it
		for i, line := range c.redactHit(ctx, h, root) {
			n++
			if n > skip+limit || page.Len() > MaxPage {
				return fmt.Sprintf("%s[there are more; go on with offset %d]", &page, n-1)
			}
			if n > skip && h.numbers[i] == "" {
				fmt.Fprintln(&page, path.Join(root, h.path))
			} else if n > skip {
				fmt.Fprintf(&page, "%s:%s%s\n", path.Join(root, h.path), h.numbers[i], shortenLine(line))
			}
		}
	}
	return cmp.Or(page.String(), "[nothing was found]")
}
