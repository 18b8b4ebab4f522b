// Package clouds has mocks of the vendors of remote sandboxes. Each refuses what its vendor's
// contract does not allow, and really runs the commands that it is sent.
package clouds

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Token is the one credential that the mocks accept.
const Token = "cloud-token-51c7e0a9d3"

// A Sandbox is what a mock was asked to make.
type Sandbox struct {
	ID, Name, Image string
	Labelled        bool
	Network         bool
	Expiry          time.Duration
	Stopped         bool
}

// A Cloud is the account behind a mock.
type Cloud struct {
	// Command returns what runs argv in the sandbox with that id.
	Command func(id string, argv ...string) *exec.Cmd

	mu        sync.Mutex
	sandboxes []Sandbox
	faults    map[string]Fault
}

// A Fault is how the next request of one kind goes wrong.
type Fault string

// The faults. Lost is an answer that breaks off, after the request has had its effect.
const (
	Busy   Fault = "busy"
	Broken Fault = "broken"
	Lost   Fault = "lost"
	Slow   Fault = "slow"
)

// Fail makes the next create, exec or stop go wrong.
func (c *Cloud) Fail(kind string, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faults == nil {
		c.faults = map[string]Fault{}
	}
	c.faults[kind] = fault
}

func (c *Cloud) fault(kind string) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.faults, kind)
	return c.faults[kind]
}

// scriptFault is the fault for a line that begins a script, which reports its status with mark.
// The lines that carry the streams of an earlier one come at any time, and get none.
func (c *Cloud) scriptFault(line string) Fault {
	for word := range strings.FieldsSeq(line) {
		if script, _ := base64.StdEncoding.DecodeString(word); strings.Contains(string(script), "mark()") {
			return c.fault("exec")
		}
	}
	return ""
}

// Sandboxes lists all that were ever made.
func (c *Cloud) Sandboxes() []Sandbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sandboxes)
}

// Running counts those that have not stopped.
func (c *Cloud) Running() int {
	return len(slices.DeleteFunc(c.Sandboxes(), func(s Sandbox) bool { return s.Stopped }))
}

func (c *Cloud) add(s Sandbox) Sandbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.ID = fmt.Sprint("sb-", len(c.sandboxes), "-", s.Name)
	c.sandboxes = append(c.sandboxes, s)
	return s
}

// find looks up a running sandbox.
func (c *Cloud) find(idOrName string) (Sandbox, bool) {
	for _, s := range c.Sandboxes() {
		if !s.Stopped && (s.ID == idOrName || s.Name == idOrName) {
			return s, true
		}
	}
	return Sandbox{}, false
}

// Stop stops a sandbox, as its expiry would.
func (c *Cloud) Stop(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sandboxes[slices.IndexFunc(c.sandboxes, func(s Sandbox) bool { return s.ID == id })].Stopped = true
}

// start runs a command whether or not its caller stays, as the vendors do.
func start(cmd *exec.Cmd) (ended context.Context) {
	ended, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		_ = cmd.Run()
	}()
	return ended
}

// A reply answers one request of a REST mock.
type reply struct {
	http.ResponseWriter
	wrap func(message string) any // the vendor's form of error
}

func (w reply) send(status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (w reply) refuse(status int, message string) { w.send(status, w.wrap(message)) }

// read refuses a body with a field that the contract does not have.
func (w reply) read(r *http.Request, into any) bool {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if err != nil || r.Header.Get("Content-Type") != "application/json" {
		w.refuse(http.StatusBadRequest, fmt.Sprint("bad body: ", err))
		return false
	}
	return true
}

// failed answers with a fault, unless it is none, Lost or Slow.
func (w reply) failed(fault Fault) bool {
	switch fault {
	case Slow:
		time.Sleep(2500 * time.Millisecond)
	case Busy:
		w.Header().Set("Retry-After", "0")
		w.refuse(http.StatusTooManyRequests, "slow down")
	case Broken:
		w.refuse(http.StatusServiceUnavailable, "out of order")
	}
	return fault == Busy || fault == Broken
}

// authorised quotes a wrong token, as a careless server might.
func (w reply) authorised(r *http.Request) bool {
	got := r.Header.Get("Authorization")
	if got != "Bearer "+Token {
		w.refuse(http.StatusUnauthorized, "unknown "+got)
	}
	return got == "Bearer "+Token
}
