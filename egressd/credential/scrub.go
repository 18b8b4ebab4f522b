package credential

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"hermesd/privsep/proto/tosecretd"
)

// maxWhole is the size up to which a body of known length is read whole, so that it can
// have both real placeholders and a true Content-Length.
const maxWhole = 128 << 10

// Scrub replaces values with placeholders in a response's headers, and in its body and
// trailers as they are read. If it fails, the response must not be passed on.
func Scrub(resp *http.Response, credentials []tosecretd.Credential) error {
	x := &exchange{}
	head := false
	if r := resp.Request; r != nil {
		if left, ok := r.Context().Value(exchangeKey{}).(*exchange); ok {
			x = left
		}
		head = r.Method == http.MethodHead
	}
	all := x.forms
	if all == nil || x.basic != nil {
		all = formsOf(credentials, x.basic...)
	}
	if all == nil {
		return nil
	}
	resp.Status = all.text(resp.Status)
	all.header(resp.Header)
	all.header(resp.Trailer)
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return scrubUpgrade(resp, all)
	}
	bodiless := head || resp.StatusCode == http.StatusNoContent || resp.StatusCode == http.StatusNotModified
	if bodiless || resp.Body == nil || resp.ContentLength == 0 {
		return nil
	}
	return scrubBody(resp, all, x)
}

// scrubBody replaces the body with one that is scrubbed in the way that its framing allows.
func scrubBody(resp *http.Response, all *forms, x *exchange) error {
	intact, err := decode(resp, all)
	if err != nil {
		return err
	}
	if intact {
		return x.cutRange(resp)
	}
	body := &stream{forms: all, from: resp.Body, Closer: resp.Body, ended: func() { all.header(resp.Trailer) }}
	resp.Body = body
	switch kind := strings.ToLower(resp.Header.Get("Content-Type")); {
	case resp.StatusCode == http.StatusPartialContent:
		body.forms = all.sameLength()
		return x.asked.narrow(resp)
	case strings.HasPrefix(kind, "application/grpc") && !strings.Contains(kind, "-text"):
		body.inFrames(grpcFrame)
	case resp.ContentLength < 0:
	case strings.HasPrefix(kind, "text/event-stream"):
		setLength(resp, -1)
	case resp.ContentLength > maxWhole:
		body.forms = all.sameLength()
	default:
		text := make([]byte, resp.ContentLength)
		if _, err := io.ReadFull(body.from, text); err != nil {
			return err
		}
		text, _ = all.replace(make([]byte, 0, len(text)), text, true)
		body.ready = text // the stream goes on to the end of the body, where the trailers are
		setLength(resp, int64(len(text)))
	}
	return nil
}

// header scrubs values, and drops a field whose name holds a secret in another case.
func (all *forms) header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = all.text(values[i])
		}
		for _, f := range slices.Backward(all.list) {
			if len(name) < len(f.secret) {
				break
			}
			if len(f.secret) < minEncoded {
				continue
			}
			if bytes.Contains(bytes.ToLower([]byte(name)), bytes.ToLower(f.secret)) {
				delete(header, name)
			}
		}
	}
}

func setLength(resp *http.Response, length int64) {
	resp.ContentLength = length
	if length < 0 {
		resp.Header.Del("Content-Length")
	} else {
		resp.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// An upgraded is a connection whose reads are scrubbed.
type upgraded struct {
	*stream
	io.Writer
}

// CloseWrite passes on a half-close.
func (u upgraded) CloseWrite() error {
	if conn, ok := u.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

func scrubUpgrade(resp *http.Response, all *forms) error {
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		return errors.New("the server switched protocols unasked")
	}
	s := &stream{forms: all.sameLength(), from: conn, Closer: conn, ended: func() {}}
	if extension := resp.Header.Get("Sec-Websocket-Extensions"); extension != "" {
		return unreadable(extension)
	}
	if strings.EqualFold(resp.Header.Get("Upgrade"), "websocket") {
		s.inFrames(websocketFrame)
	} else {
		s.whole = func() bool { return true } // to hold a byte back could stall a protocol that we cannot read
	}
	resp.Body = upgraded{s, conn}
	return nil
}
