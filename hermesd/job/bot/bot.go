package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/job/bot/chat"
	"hermesd/privsep"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

// A bot is one account on one platform. It is the chat.Host of its adapter.
type bot struct {
	owner      *privsep.Chan
	platform   tobot.Platform
	credential func(name string) string
	transport  http.RoundTripper
	socketDir  string

	started atomic.Bool
	setup   tobot.StartBot
	adapter chat.Adapter
	routes  map[string]*route // by profile
	// usable ends with the first fatal error, after which the platform is left alone.
	usable context.Context
	giveUp context.CancelCauseFunc
	pacer  pacer
	sent   chat.Recent[int] // how many parts of each reply the platform has

	livePace  livePace
	presses   atomic.Int32 // that are being answered
	greeted   sync.Once
	leftovers []postedNote // of the job before this one

	saving sync.Mutex // keeps saves in order
	mu     sync.Mutex // guards what follows, and every route's queue
	state  state
	dirty  bool // a save is due
	status toworker.BotStatus
	notes  []*note

	people   map[string]*route // by user; see people.go
	keySaved chan struct{}     // closed once routes may run
}

func (b *bot) start(m tobot.StartBot) (_ proto.OK, err error) {
	defer m.Listener.Close()
	if b.started.Swap(true) {
		return proto.OK{}, errors.New("the bot has been started already")
	}
	b.setup = m
	config := chat.Config{Get: b.variable, HTTP: &http.Client{
		Transport: b.transport,
		// A redirect could carry a token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if socket := b.variable(b.platform.Socket); socket != "" {
		config.Socket = path.Join(b.socketDir, path.Base(socket))
	}
	if m.Listener != nil {
		if config.Listener, err = net.FileListener(m.Listener); err != nil {
			return proto.OK{}, err
		}
	}
	b.adapter = adapters[b.platform.Name](config)
	b.usable, b.giveUp = context.WithCancelCause(b.owner.Context())
	b.routes = map[string]*route{m.Owner: newRoute(b, m.Owner)}
	for _, r := range m.Routes {
		if r.Platform == b.platform.Name {
			b.routes[r.Profile] = newRoute(b, r.Profile)
		}
	}
	if err := b.restore(m.State); err != nil {
		return proto.OK{}, err
	}
	go func() {
		b.run()
		if config.Listener != nil {
			config.Listener.Close()
		}
	}()
	return proto.OK{}, nil
}

// variable returns one of the platform's credentials or settings.
func (b *bot) variable(name string) string {
	if slices.Contains(b.platform.Credentials, name) {
		return strings.TrimSpace(b.credential(name))
	}
	for _, setting := range b.setup.Settings {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// run keeps the bot connected until that is of no use.
func (b *bot) run() {
	// The key must be on disk before anything that it has signed.
	backoff := privsep.Backoff{Most: time.Second}
	for b.save() != nil {
		if chat.Sleep(b.usable, backoff.Next()) != nil {
			return
		}
	}
	close(b.keySaved)
	for _, r := range b.routes {
		go r.run(b.owner.Context())
	}
	for _, name := range b.platform.Credentials {
		if b.variable(name) == "" {
			b.giveUp(fmt.Errorf("%s is not set", name))
		}
	}
	for b.usable.Err() == nil {
		err := b.attempt()
		if err == nil {
			err = b.adapter.Listen(b.usable, b)
		}
		failure := b.classify(err)
		if err != nil && b.usable.Err() == nil {
			b.report(tobot.BotRetrying, failure.Text)
		}
		_ = chat.Sleep(b.usable, max(failure.Wait, 200*time.Millisecond))
	}
	b.report(tobot.BotFatal, b.describe(context.Cause(b.usable)))
}

// attempt waits out the back-off, which the owner keeps so that a crash does not reset it.
func (b *bot) attempt() error {
	if b.platform.ListenPort != "" {
		return nil // it logs in nowhere
	}
	var m toworker.BotAttempt
	if slices.Contains(b.platform.Credentials, b.platform.Account) {
		m.Account = digest(b.variable(b.platform.Account), "account")
	}
	backoff, err := privsep.Call(b.owner, m)
	if err != nil {
		return &chat.Error{Text: err.Error(), Wait: 2 * time.Second}
	}
	b.mu.Lock()
	explained := b.status.State == tobot.BotRetrying // by a failure, which says more
	b.mu.Unlock()
	if backoff.Wait > 0 && !explained {
		const format = "after many logins in a short time, the next waits %v, until %s UTC"
		until := time.Now().Add(backoff.Wait).UTC().Format(time.TimeOnly)
		b.report(tobot.BotRetrying, fmt.Sprintf(format, backoff.Wait, until))
	}
	return chat.Sleep(b.usable, backoff.Wait)
}

// classify says what kind of failure err is, in words that are safe to show, and stops the bot if it is fatal.
func (b *bot) classify(err error) (failure chat.Error) {
	if err == nil {
		return failure
	}
	if e, ok := errors.AsType[*chat.Error](err); ok {
		failure = *e
	}
	failure.Text = b.describe(err)
	if failure.Fatal {
		b.giveUp(err)
	}
	return failure
}

// describe is the only way in which an error leaves the job. A server may quote what it was sent.
func (b *bot) describe(err error) string {
	text := strings.ReplaceAll(err.Error(), "\n", "; ") // a refusal by the proxy has several lines
	for _, name := range b.platform.Credentials {
		if value := b.variable(name); value != "" {
			mask := "$" + name
			forms := strings.NewReplacer(value, mask, url.QueryEscape(value), mask, url.PathEscape(value), mask)
			text = forms.Replace(text)
		}
	}
	return display.Cut(proto.Printable(text), 400)
}

func (b *bot) Connected() {
	b.report(tobot.BotConnected, "")
	b.greeted.Do(func() { go b.greet() })
}

func (b *bot) report(state, reason string) {
	now := toworker.BotStatus{State: state, Reason: reason}
	b.mu.Lock()
	changed := b.status != now
	b.status = now
	b.mu.Unlock()
	if changed {
		_ = privsep.Send(b.owner, now) // the job ends if its owner is gone
	}
}
