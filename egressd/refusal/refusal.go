// Package refusal words what a sandbox's client is told in place of what it asked for, and remembers
// that for the command's user. It runs in egressd, under that program's uid.
package refusal

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

// A Refusal is a cause and its cure.
type Refusal struct {
	Status            int // in HTTP
	Reason, Fix, Hint string
	Unfilled          bool   // nothing was refused, but a placeholder left unreplaced
	Spending          bool   // it is a cap's, or a warning of one
	Subject           string // if set, it replaces an earlier note with the same

	Limit toaudit.Limit // the one that was met, if any
}

// Of returns the refusal that has an error's text and hint.
func Of(status int, err error) *Refusal {
	flat := proto.ErrorFrom(err)
	return &Refusal{Status: status, Reason: proto.Printable(flat.Text), Hint: flat.Hint}
}

func (r *Refusal) Error() string { return r.Reason }

func (r *Refusal) body() string {
	text := "hermesd: " + r.Reason + "\n"
	if r.Fix != "" {
		text += "fix: " + r.Fix + "\n"
	}
	if r.Hint != "" {
		text += "hint: " + r.Hint + "\n"
	}
	if note := hint.Note(r.Reason, r.Fix, r.Hint); note != "" {
		text += "note: " + note + "\n"
	}
	return text
}

// Write answers a request.
func (r *Refusal) Write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	body := r.body()
	if r.Spending {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Should-Retry", "false")
		w.Header().Set("Retry-After-Ms", "1") // opencode retries five times if a figure has 500 or 429 in it
		body = r.modelError()
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, body)
}

// WriteRaw answers a CONNECT. Most clients show the status line of that answer, and drop its body.
func (r *Refusal) WriteRaw(w io.Writer) {
	const answer = "HTTP/1.1 %d %s\r\n" +
		"Content-Type: text/plain; charset=utf-8\r\n" +
		"Content-Length: %d\r\n" +
		"Connection: close\r\n" +
		"\r\n%s"
	body := r.body()
	fmt.Fprintf(w, answer, r.Status, r.Reason, len(body), body)
}

// ForLog includes the hint, since nobody is shown what a job or a daemon was told.
func (r *Refusal) ForLog() string { return strings.TrimSuffix(r.Reason+"; "+r.Hint, "; ") }

// modelError is a refusal in a form that the libraries of OpenAI, Anthropic and Google all read.
func (r *Refusal) modelError() string {
	type detail struct {
		Type    string `json:"type"`
		Code    int    `json:"code"`
		Message string `json:"message"`
		Hint    string `json:"hint,omitempty"`
		Note    string `json:"note,omitempty"`
	}
	var body strings.Builder
	out := json.NewEncoder(&body)
	out.SetEscapeHTML(false)
	_ = out.Encode(struct { // strings always encode
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", detail{"billing_error", r.Status, "hermesd: " + r.Reason, r.Hint, hint.Note(r.Reason, r.Hint)}})
	return body.String()
}
