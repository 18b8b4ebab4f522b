package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"

	"hermesd/egressd/batch"
	"hermesd/egressd/credential"
	"hermesd/egressd/fill"
	"hermesd/egressd/meter"
	"hermesd/egressd/outcome"
	"hermesd/egressd/policy"
	"hermesd/egressd/refusal"
	"hermesd/egressd/upload"
	"hermesd/privsep"
	"hermesd/privsep/lib/hostname"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosecretd"
)

// maxReadRecords is how many requests that only read are recorded on one connection, where it is
// read only by default. An install makes thousands.
const maxReadRecords = 16

// An exchange is one request that egressd can read, and its response.
type exchange struct {
	c        *client
	route    *route
	ctx      context.Context
	secure   bool     // it leaves over TLS
	host     string   // the Host header
	path     string   // as it was sent
	verbs    []string // its method, and any that would override it
	upgrade  string   // the protocol that it asks for
	reads    bool     // it is one that preset:web allows
	approved bool     // by an administrator, though it does more
	upload   *upload.Body
	rejected bool // its answer takes no body
	event    toaudit.Event
	in       *http.Request // as the client sent it
	call     *meter.Call   // nil unless it is a call to a model
	traffic  outcome.Traffic

	certificate *tosecretd.Identity // that its connection may show; guarded by c.mu
}

// forward serves one request.
func (c *client) forward(w http.ResponseWriter, req *http.Request) {
	c.endProbation(nil)
	defer c.box.requests.Add(-1)
	if c.box.requests.Add(1) > maxRequests {
		v := policy.Deny("", "the profile has %d requests in flight, which is the limit", maxRequests)
		r := c.box.refuse(toaudit.Event{}, v)
		r.Status = http.StatusServiceUnavailable
		r.Write(w)
		return
	}
	if c.forwardInside(w, req) {
		return
	}
	x, refused := c.begin(req)
	if refused != nil {
		refused.Write(w)
		return
	}
	defer x.end()
	defer x.reportOutcome()
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	out := &batch.Response{ResponseWriter: w, Conn: &c.w}
	proxy := &httputil.ReverseProxy{
		Rewrite:      x.rewrite,
		Transport:    x,
		ErrorHandler: x.failed,
		BufferPool:   out,
		ErrorLog:     discardLog,
	}
	proxy.ModifyResponse = func(resp *http.Response) error {
		w.Header()["Content-Type"] = nil // or one would be guessed
		x.call.Watch(resp)
		x.watch(resp)
		x.traffic.CountResponse(resp)
		x.rejected = resp.StatusCode >= http.StatusMultipleChoices
		proxy.FlushInterval = out.Pace(req, resp)
		return nil
	}
	out.Serve(proxy, req)
	if x.rejected {
		x.upload.DelayReset(x.ctx, w)
	}
}

// begin finds a request its route, and puts it where a reload will see it.
func (c *client) begin(req *http.Request) (x *exchange, refused *refusal.Refusal) {
	x = &exchange{
		c:       c,
		ctx:     req.Context(),
		secure:  req.TLS != nil,
		host:    req.Host,
		path:    policy.SentPath(req.URL),
		verbs:   policy.Methods(req.Method, req.Header),
		upgrade: upgradeOf(req.Header),
		upload:  upload.Of(req),
		in:      req,
	}
	x.reads = policy.OnlyReads(x.verbs, req.URL.RawQuery, req.ContentLength != 0 || x.upgrade != "")
	t := c.target
	var err error
	switch usual, web := policy.WebPorts[req.URL.Scheme]; {
	case req.Method == http.MethodConnect:
		err = errors.New("CONNECT is taken only as the first request to the proxy")
	case req.Method == "PRI":
		err = errors.New("HTTP/2 is read only inside TLS")
	case req.URL.Opaque != "" || t.Host == "" && !web:
		err = errors.New("this is a proxy: ask it for a whole http or https URL")
	case t.Host == "":
		x.secure = usual == 443
		t.Host, t.Port, err = hostname.Split(req.URL.Host, usual)
	}
	if err != nil {
		return nil, c.box.refuseUnreadable(toaudit.Event{Host: t.Host, Port: t.Port}, err)
	}
	// net/http watches for a hang-up itself, and ends the request's context.
	if x.route, refused = c.routeTo(x.ctx, t, func() func() { return func() {} }); refused != nil {
		return nil, refused
	}
	x.event = x.route.event()
	x.event.Request = c.box.outcomes.NewRequest()
	x.event.Method = fmt.Sprintf("%.20s", req.Method)
	c.box.notes.NoteServed(t, x.route.caller.Command)
	if refused = x.askToWrite(); refused != nil {
		return nil, refused
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil { // so its link may be another client's by now
		return nil, refusal.Of(http.StatusServiceUnavailable, errClientGone)
	}
	if c.exchanges == nil {
		c.exchanges = map[*exchange]bool{}
	}
	c.exchanges[x] = true
	return x, nil
}

// askToWrite holds a request that does more than preset:web allows, if an administrator is to be asked.
func (x *exchange) askToWrite() (refused *refusal.Refusal) {
	if x.reads || !x.route.policy.ReadOnly(x.route.Target) {
		return nil
	}
	question := x.c.box.newRoute(x.route.Target, false)
	question.verdict = question.policy.Write(question.Target)
	if question.verdict.Verdict == proto.Ask {
		x.approved, refused = x.c.box.ask(x.ctx, question)
	}
	return refused
}

func (x *exchange) end() {
	x.call.End()
	x.route.noteEnd(x.traffic.Outcome().Status != 0)
	x.c.mu.Lock()
	delete(x.c.exchanges, x)
	replaced := x.c.route != x.route
	x.c.mu.Unlock()
	if replaced {
		x.route.release()
	}
	x.c.retireIfDone()
}

// reportOutcome follows a request. The bytes of one that has no record count as its connection's.
func (x *exchange) reportOutcome() {
	o := x.traffic.Outcome()
	if o.Request == 0 && o.Status != 0 {
		o.Request = x.c.traffic.Request
		o.Status = 0
	}
	if o.Request != 0 {
		x.c.box.outcomes.Report(o)
	}
}

// judge decides on the request, whose route is allowed.
func (x *exchange) judge(p *policy.Policy) (v toegressd.Verdict) {
	if x.host != "" { // HTTP/1.0 needs none
		if v = policy.Agrees(x.route.Target, "Host header", x.host); v.Verdict != proto.Allow {
			return v
		}
	}
	p = x.route.under(p)
	if x.approved {
		p = p.Approving(x.route.Target)
	}
	if v = p.Judge(x.route.Target, x.reads, x.path, x.verbs); v.Verdict == proto.Ask {
		v.Verdict = proto.Deny // the policy has changed since the time to ask
	}
	return v
}

// RoundTrip sends a request, if it is allowed.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	b := x.c.box
	interim := x.withInterim(req)
	if x.upgrade != "" && !strings.EqualFold(x.upgrade, "websocket") { // after it, requests could pass unread
		const text = "%s is intercepted, and an upgrade to %.40q cannot be read"
		if x.judge(b.policy(b.config.Load())).Verdict == proto.Allow {
			return nil, b.refuseUnreadable(x.event, fmt.Errorf(text, x.route.Target, x.upgrade))
		}
		req.Header.Del("Upgrade") // should a reload allow it after all
	}
	covered, remark := x.coveredByConnection()
	if covered && !x.mayBeCall(req) && x.judge(b.policy(b.config.Load())).Verdict == proto.Allow {
		return x.route.send(req.WithContext(interim), x.path)
	}
	req = req.WithContext(x.ctx)
	filling, refused := x.authorize(req, remark)
	if refused != nil {
		return nil, refused
	}
	if !filling.Scrubs() { // or 1xx responses would pass unscrubbed
		req = req.WithContext(interim)
	}
	resp, err := x.send(req, filling)
	if err != nil || !filling.Scrubs() {
		return resp, err
	}
	if err := filling.Scrub(resp); err != nil {
		resp.Body.Close()
		return nil, b.fail(x.event, fmt.Errorf("the response of %s is withheld: %w", x.route.Target, err))
	}
	return resp, nil
}

// send takes a request through the steps that may change it or send it again. Signing is the last.
func (x *exchange) send(req *http.Request, filling *fill.Request) (*http.Response, error) {
	routed := func(req *http.Request) (*http.Response, error) { return x.route.send(req, x.path) }
	signed := func(req *http.Request) (*http.Response, error) { return filling.Send(req, routed) }
	counted := func(req *http.Request) (*http.Response, error) { return x.call.Send(req, filling.Sealed(req), signed) }
	return credential.Send(req, counted)
}

// coveredByConnection reports whether the records of the request's connection stand for its own.
// If it is the last to have its own, remark says so.
func (x *exchange) coveredByConnection() (covered bool, remark string) {
	r := x.route
	switch {
	case r.handling != policy.Read || !x.secure || !r.policy.Named(r.Target):
		return false, ""
	case x.c.target != r.Target: // it came to the proxy without CONNECT, so its connection has no record
		return false, ""
	case !r.recorded.Load(): // a reload has made the route anew
		return false, ""
	case x.c.box.job != "": // whose paths are not recorded
		return true, ""
	case !x.reads:
		return false, ""
	}
	count := r.reads.Add(1)
	if count == maxReadRecords {
		remark = "; later reads on this connection have no record"
	}
	return count > maxReadRecords, remark
}

// authorize judges a request, gives it its credentials, counts it and records it, in that order.
func (x *exchange) authorize(req *http.Request, remark string) (*fill.Request, *refusal.Refusal) {
	b := x.c.box
	granted, err := x.askSecretd()
	p := b.policy(b.config.Load())
	filling := &fill.Request{
		Granted: granted, Secretd: b.Peer("secretd"), Policy: p, Target: x.route.Target, In: x.in, Sent: x.path,
		Unfilled: b.reportUnfilled(x.event),
	}
	v := x.judge(p)
	if v.Verdict == proto.Allow && err == nil {
		x.event.Credentials, err = filling.Fill(req)
	}
	if v.Verdict == proto.Allow && err == nil {
		err = x.identify()
	}
	if v.Verdict == proto.Allow && err != nil {
		v = policy.Deny(proto.ErrorFrom(err).Hint, "%v", err)
	} else if len(x.event.Credentials) > 0 && !x.secure {
		v = policy.Deny("use https", "%s is sent only over TLS, and this request to %s is plain HTTP",
			x.event.Credentials[0], x.route.Target)
	}
	if v.Verdict != proto.Allow {
		return nil, b.refuse(x.event, v)
	}
	if refused := x.charge(req); refused != nil {
		return nil, refused
	}
	v.Reason += remark
	if refused := b.admit(x.event, v); refused != nil {
		return nil, refused
	}
	x.route.recorded.Store(true)
	x.traffic.Request = x.event.Request
	return filling, nil
}

// askSecretd returns the credentials of the request's host, and gives its record the path with those masked.
func (x *exchange) askSecretd() (granted tosecretd.Granted, err error) {
	b := x.c.box
	r := x.route
	if b.job == "" || r.policy.Bound != nil { // a job has at most a login here, and its paths are not logged
		ask := tosecretd.Credentials{Host: r.Host, Port: r.Port, Path: x.path, Job: b.job}
		granted, err = privsep.Call(b.Peer("secretd"), ask)
		x.event.Path = fmt.Sprintf("%.1024s", granted.Path)
	}
	if !x.secure && r.addrs == nil && r.policy.Proxy.User != "" {
		granted.Credentials = append(granted.Credentials, r.proxy().Login())
	}
	return granted, err
}

// failed answers a request that got no response.
func (x *exchange) failed(w http.ResponseWriter, req *http.Request, err error) {
	if req.ProtoMajor == 1 && req.ContentLength != 0 { // in full duplex, net/http cannot go on past an unread body
		w.Header().Set("Connection", "close")
	}
	x.rejected = true
	refused, ok := errors.AsType[*refusal.Refusal](err)
	if !ok && x.ctx.Err() != nil {
		panic(http.ErrAbortHandler) // the client has gone
	}
	if !ok {
		refused = x.c.box.fail(x.event, x.route.explain(err))
	}
	refused.Write(w)
}
