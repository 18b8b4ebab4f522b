package credential

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hermesd/egressd/held"
	"hermesd/privsep/lib/lazy"
	"hermesd/privsep/proto/tosecretd"
)

// MaxBody is how far into a body a credential's field is looked for. The rest is passed on as it comes.
const MaxBody = 1 << 20

// keepsBodies has the hosts that store what they are sent, and share a well-known credential with an API.
var keepsBodies = []string{"files.slack.com", "hooks.slack.com"}

// formStart is how a form begins. A server that goes by the look of a body takes any other for JSON or XML,
// in which the field would be a part of some text.
var formStart = lazy.Regexp(`^&*[\w%][\w%.+*~\[\]-]*[=&]`)

// A finder returns where in the start of a body c's field has c's placeholder as its whole value,
// and the real value as that place needs it written. Whole is set if the body has no more.
type finder func(body []byte, whole bool, c tosecretd.Credential) (from, to int, value string)

// finderFor returns nil unless a request's body is a form or JSON, and is not compressed.
func finderFor(r *http.Request) finder {
	types := r.Header["Content-Type"]
	if len(types) != 1 || r.Header.Get("Content-Encoding") != "" || slices.Contains(keepsBodies, r.URL.Hostname()) {
		return nil
	}
	switch kind, parameters, _ := mime.ParseMediaType(types[0]); {
	case kind == "application/x-www-form-urlencoded":
		return findInForm
	case kind == "application/json", strings.HasSuffix(kind, "+json"):
		return findInJSON
	case kind == "multipart/form-data":
		return func(body []byte, _ bool, c tosecretd.Credential) (int, int, string) {
			return findInParts(body, parameters["boundary"], c)
		}
	}
	return nil
}

// injectBody leaves every other byte of the body as it is.
func injectBody(r *http.Request, c tosecretd.Credential) (used bool, err error) {
	if c.Body == "" {
		return false, nil
	}
	find := finderFor(r)
	if find == nil {
		return false, nil
	}
	start, whole, err := held.Peek(r, MaxBody)
	if err != nil {
		return false, err
	}
	from, to, value := find(start, whole, c)
	if to > 0 {
		held.Replace(r, from, to, value)
	}
	return to > 0, nil
}

func findInForm(body []byte, whole bool, c tosecretd.Credential) (from, to int, value string) {
	if !formStart().Match(body) {
		return 0, 0, ""
	}
	for pair := range bytes.SplitSeq(body, []byte("&")) {
		escaped, text, _ := bytes.Cut(pair, []byte("="))
		to = from + len(pair)
		name, _ := url.QueryUnescape(string(escaped))
		if name == c.Body && (whole || to < len(body)) && isPlaceholder(string(text), c) {
			return to - len(text), to, url.QueryEscape(c.Value)
		}
		from = to + 1
	}
	return 0, 0, ""
}

// findInJSON looks only at the members of the outermost object. Deeper ones are the request's content.
func findInJSON(body []byte, _ bool, c tosecretd.Credential) (from, to int, value string) {
	d := json.NewDecoder(bytes.NewReader(body))
	if first, _ := d.Token(); first != json.Delim('{') {
		return 0, 0, ""
	}
	for d.More() {
		name, err := d.Token()
		var member json.RawMessage
		if err != nil || d.Decode(&member) != nil {
			break
		}
		var text string
		if name == c.Body && json.Unmarshal(member, &text) == nil && isWhole(text, c) {
			quoted, _ := json.Marshal(c.Value)
			to = int(d.InputOffset())
			return to - len(member), to, string(quoted)
		}
	}
	return 0, 0, ""
}

// findInParts passes over files, whatever their fields are named.
func findInParts(body []byte, boundary string, c tosecretd.Credential) (from, to int, value string) {
	delimiter := []byte("\r\n--" + boundary)
	if boundary == "" || !bytes.HasPrefix(body, delimiter[2:]) || strings.Contains(c.Value, "--"+boundary) {
		return 0, 0, ""
	}
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for piece := range bytes.SplitSeq(body, delimiter) {
		part, err := parts.NextRawPart()
		if err != nil {
			break
		}
		text, err := io.ReadAll(part)
		if err != nil || !bytes.HasSuffix(piece, text) { // the reader and the split differ on where it ends
			break
		}
		to = from + len(piece)
		isFile := strings.Contains(strings.ToLower(part.Header.Get("Content-Disposition")), "filename")
		if part.FormName() == c.Body && !isFile && isWhole(string(text), c) {
			return to - len(text), to, c.Value
		}
		from = to + len(delimiter)
	}
	return 0, 0, ""
}
