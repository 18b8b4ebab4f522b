package credential

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// maxWhole is the size up to which a body of known length is read whole, so that it can
// have both real placeholders and a true Content-Length.
const maxWhole = 128 << 10

// Scrub replaces values with placeholders in a response's headers, and in its body and
// trailers as they are read. If it fails, the response must not be passed on.
func Scrub(resp *http.Response, pack tokenpack.Pack, credentials []tosecretd.Credential) error {
	x := &exchange{}
	head := false
	if r := resp.Request; r != nil {
		if left, ok := r.Context().Value(exchangeKey{}).(*exchange); ok {
			x = left
		}
		head = r.Method == http.MethodHead
	}
	all := secretsOf(pack, credentials, x.basic)
	if all == nil {
		return nil
	}
	resp.Status = all.text(resp.Status)
	all.header(resp.Header)
	all.header(resp.Trailer)
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return scrubUpgrade(resp, all.spelled())
	}
	bodiless := head || resp.StatusCode == http.StatusNoContent || resp.StatusCode == http.StatusNotModified
	if bodiless || resp.Body == nil || resp.ContentLength == 0 {
		return nil
	}
	return scrubBody(resp, all, x)
}

// scrubBody replaces the body with one that is scrubbed in the way that its framing allows.
func scrubBody(resp *http.Response, all *secrets, x *exchange) error {
	intact, err := decode(resp, all)
	if err != nil {
		return err
	}
	if intact {
		return x.cutRange(resp)
	}
	body := &stream{from: resp.Body, Closer: resp.Body, ended: func() { all.header(resp.Trailer) }}
	resp.Body = body
	switch kind := strings.ToLower(resp.Header.Get("Content-Type")); {
	case resp.StatusCode == http.StatusPartialContent:
		body.forms = all.spelled().sameLength()
		return x.asked.narrow(resp)
	case strings.HasPrefix(kind, "application/grpc") && !strings.Contains(kind, "-text"):
		body.forms = all.spelled()
		body.inFrames(grpcFrame)
	case resp.ContentLength < 0 || strings.HasPrefix(kind, "text/event-stream"):
		body.forms = all.spelled()
		setLength(resp, -1)
	case resp.ContentLength > maxWhole:
		body.forms = all.spelled().sameLength()
	default:
		text := make([]byte, resp.ContentLength)
		if _, err := io.ReadFull(body.from, text); err != nil {
			return err
		}
		text = all.whole(text)
		resp.Body = readCloser{io.MultiReader(bytes.NewReader(text), ending{body.from, body.ended}), body.Closer}
		setLength(resp, int64(len(text)))
	}
	return nil
}

// An ending follows a body that has been read to its stated length, and goes on to where its trailers are.
type ending struct {
	from  io.Reader
	ended func()
}

func (e ending) Read(p []byte) (int, error) {
	n, err := e.from.Read(p)
	if n > 0 {
		return 0, errors.New("the body is longer than its Content-Length")
	}
	if errors.Is(err, io.EOF) {
		e.ended()
	}
	return 0, err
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
