// Package unfilled finds the placeholders that a request takes to their own host unreplaced, and says
// which setting would fill each. It holds no body back. It runs in egressd, under that program's uid.
package unfilled

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"hermesd/egressd/credential"
	"hermesd/egressd/sieve"
	"hermesd/privsep/lib/lazy"
	"hermesd/privsep/lib/placeholder"
	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// lookBehind is how much of a body is kept to name the field of a placeholder, which may be as long as a JWT.
const lookBehind = 4 << 10

// A Finding is a placeholder that was not replaced.
type Finding struct {
	Credential tosecretd.Credential
	Place      string // such as "the header X-Key"
	// Key, below credentials.NAME, is the setting for such a place. Value is empty if none would fill this one.
	Key, Value string
}

// A Watch follows one request.
type Watch struct {
	Pack        tokenpack.Pack
	Credentials []tosecretd.Credential // that are not packed
	// Authenticated is set if the request has a login, of its own or from egressd. A placeholder in its body
	// is then taken for a quotation, unless it is a whole field and the server refuses the login.
	Authenticated bool
	Report        func(Finding) // is called before the placeholder leaves, or before the refusal comes back

	mu       sync.Mutex
	doubtful []Finding
}

var (
	// plainName is what may be shown of a request, and put in a command.
	plainName = lazy.Regexp(`^[\w.-]{1,64}$`)
	plainPath = lazy.Regexp(`^/[\w./~:@=-]{0,200}$`)
	// fieldAtEnd is what stands before a value in JSON, in a form, and in a form of parts.
	fieldAtEnd = lazy.Regexp(`[{,]\s*"([\w.-]{1,64})"\s*:\s*"$|(?:^|&)([\w.-]{1,64})=$|` +
		`; name="?([\w.-]{1,64})"?\r\n(?:.+\r\n)*\r\n$`)
)

// Begin searches the head of a request that is about to leave, and its body as that is read.
// Path is the request's path with secrets masked.
func (w *Watch) Begin(r *http.Request, path string) {
	same := func(a, b tosecretd.Credential) bool { return a.Placeholder == b.Placeholder } // in other slots
	sought := slices.CompactFunc(slices.Clone(w.Credentials), same)
	met := w.Pack.AppendNamed(credential.InHeader(w.Pack, r.Header), []byte(r.URL.RawQuery+" "+r.URL.Path))
	sought = slices.DeleteFunc(append(sought, met...), func(c tosecretd.Credential) bool {
		f, found := inHead(r, path, c)
		if found {
			f.Credential = c
			w.Report(f)
		}
		return found
	})
	if r.Body == nil || r.Body == http.NoBody {
		return
	}
	b := &body{ReadCloser: r.Body, watch: w, sought: sought, met: met}
	if len(sought) > 0 {
		needles := make([][]byte, len(sought))
		for i, c := range sought {
			needles[i] = []byte(placeholder.Stem(c.Placeholder))
		}
		b.stems = sieve.New(needles)
	}
	r.Body = b
}

// Answered takes the status of the response.
func (w *Watch) Answered(status int) {
	if status != http.StatusUnauthorized && status != http.StatusForbidden {
		return
	}
	w.mu.Lock()
	doubtful := w.doubtful
	w.doubtful = nil
	w.mu.Unlock()
	for _, f := range doubtful {
		w.Report(f)
	}
}

func inHead(r *http.Request, path string, c tosecretd.Credential) (Finding, bool) {
	stem := placeholder.Stem(c.Placeholder)
	for name, values := range r.Header {
		if name == "Referer" { // which only quotes an earlier request
			continue
		}
		for _, text := range values {
			if strings.Contains(text, stem) || strings.Contains(credential.BasicLogin(text), stem) {
				return inHeader(name, text, stem), true
			}
		}
	}
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if strings.Contains(pair, stem) {
			name, escaped, _ := strings.Cut(pair, "=")
			text, _ := url.PathUnescape(escaped)
			f := named("query parameter", "query", name)
			if before, after, _ := placeholder.Cut(text, c.Placeholder); before+after != "" {
				f = Finding{Place: "a part of " + f.Place, Key: f.Key}
			}
			return f, true
		}
	}
	if !strings.Contains(r.URL.Path, stem) {
		return Finding{}, false
	}
	f := Finding{Place: "the path", Key: "path"}
	path, _ = url.PathUnescape(path)
	before, after, found := placeholder.Cut(path, c.Placeholder)
	if found && plainPath().MatchString(before) && (after == "" || after[0] == '/') {
		f.Value = before
	}
	return f, true
}

func inHeader(name, text, stem string) Finding {
	f := named("header", "header", name)
	if name == "Cookie" {
		before, _, _ := strings.Cut(text, stem)
		cookie, _, _ := strings.Cut(before[strings.LastIndexByte(before, ';')+1:], "=")
		f.Place = named("cookie", "", strings.TrimSpace(cookie)).Place
	}
	return f
}

// named returns the finding for a place of some sort, which key names.
func named(sort, key, name string) Finding {
	if !plainName().MatchString(name) {
		return Finding{Place: "a " + sort, Key: key}
	}
	return Finding{Place: fmt.Sprintf("the %s %s", sort, name), Key: key, Value: name}
}

// A body is searched as it is read.
type body struct {
	io.ReadCloser
	watch  *Watch
	sought []tosecretd.Credential // those not yet found
	stems  *sieve.Sieve           // of those that were sought at first; nil if none was
	met    []tosecretd.Credential // the packed ones that have been sought
	recent []byte
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n == 0 || len(b.sought) == 0 && b.watch.Pack.IsEmpty() {
		return n, err
	}
	old := min(len(b.recent), lookBehind)
	b.recent = append(append(b.recent[:0], b.recent[len(b.recent)-old:]...), p[:n]...)
	known := len(b.met)
	b.met = b.watch.Pack.AppendNamed(b.met, b.recent[max(0, old-placeholder.StemSize):])
	b.sought = append(b.sought, b.met[known:]...)
	if len(b.met) == known && (b.stems == nil || !b.stems.Contains(b.recent[max(0, old-b.stems.Longest()):])) {
		return n, err
	}
	left := b.sought[:0]
	for _, c := range b.sought {
		stem := []byte(placeholder.Stem(c.Placeholder))
		from := max(0, old-len(stem))
		if at := bytes.Index(b.recent[from:], stem); at >= 0 {
			end := from + at + len(stem)
			b.watch.inBody(string(b.recent[max(0, end-lookBehind):end]), c)
		} else {
			left = append(left, c)
		}
	}
	b.sought = left
	return n, err
}

// inBody takes the part of a body that ends in c's placeholder.
func (w *Watch) inBody(text string, c tosecretd.Credential) {
	f := Finding{Place: "the body", Key: "body"}
	before, _, _ := placeholder.Cut(text, c.Placeholder)
	if match := fieldAtEnd().FindStringSubmatch(before); match != nil {
		f = named("body's field", "body", strings.Join(match[1:], ""))
	}
	f.Credential = c
	if !w.Authenticated {
		w.Report(f)
	} else if f.Value != "" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.doubtful = append(w.doubtful, f)
	}
}
