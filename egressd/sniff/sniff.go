// Package sniff tells from the first bytes of a connection what it speaks, and which host it names.
//
// It runs in egressd, under that program's uid.
package sniff

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"hermesd/privsep/lib/lazy"
)

// MaxHeader is the most that is read of a header or a TLS hello.
const MaxHeader = 64 << 10

// ErrLongHeader is returned for a header of more than MaxHeader.
var ErrLongHeader = fmt.Errorf("the request's header is longer than the limit of %d KB", MaxHeader>>10)

// requestStart matches whatever a lenient server could take for the start of a request.
var requestStart = lazy.Regexp(`^\s*[\w-]+\s+(/|\*|\w+://)|(?i:HTTP/)`)

// IsWebClient reports whether a client's first bytes, which r has read ahead, are TLS or may be HTTP.
func IsWebClient(r *bufio.Reader) bool {
	return r.Buffered() > 0 && (IsTLS(r) || requestStart().Match(Buffered(r)))
}

var requestLine = lazy.Regexp(`^[A-Z]+ \S+ HTTP/1\.[01]\r\n`)

// IsRequestLine reports whether what r has read ahead begins as a request of HTTP/1 should.
func IsRequestLine(r *bufio.Reader) bool { return requestLine().Match(Buffered(r)) }

// IsWebServer reports whether a server's first bytes are HTTP/1, TLS, or the settings of HTTP/2.
func IsWebServer(answer []byte) bool {
	const settingsFrame = 4
	return bytes.HasPrefix(answer, []byte("HTTP/")) ||
		IsTLS(bufio.NewReader(bytes.NewReader(answer))) ||
		len(answer) > 3 && answer[0] == 0 && answer[3] == settingsFrame
}

// Buffered returns what r has read ahead, and leaves it there.
func Buffered(r *bufio.Reader) []byte {
	ahead, _ := r.Peek(r.Buffered())
	return ahead
}

// ReadHead reads a request up to the end of its header.
func ReadHead(r *bufio.Reader) (string, error) {
	var head strings.Builder
	for !strings.HasSuffix(head.String(), "\n\r\n") && !strings.HasSuffix(head.String(), "\n\n") {
		part, err := r.ReadSlice('\n')
		head.Write(part)
		if head.Len() > MaxHeader {
			return "", ErrLongHeader
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", fmt.Errorf("the request ends early: %w", err)
		}
	}
	return head.String(), nil
}

// Names reads the start of a stream, which must have begun, and returns the hosts that
// it names if it is TLS or HTTP. It leaves nothing in r: all is in seen.
func Names(r *bufio.Reader) (seen []byte, field string, names []string, err error) {
	line, _, _ := bytes.Cut(Buffered(r), []byte("\n"))
	switch {
	case bytes.Contains(line, []byte(" HTTP/1.")):
		var head string
		head, err = ReadHead(r)
		seen = []byte(head)
		field = "Host header"
		for line := range strings.Lines(head) {
			if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(key), "Host") {
				names = append(names, strings.TrimSpace(value))
			}
		}
	case IsTLS(r):
		var name string
		seen, name, err = readHello(r)
		if name != "" {
			field = "SNI"
			names = []string{name}
		}
	}
	rest := make([]byte, r.Buffered())
	_, _ = r.Read(rest)
	return append(seen, rest...), field, names, err
}

// IsTLS reports whether a stream begins with a TLS record of any type.
func IsTLS(r *bufio.Reader) bool {
	const firstType, lastType, majorVersion = 20, 23, 3
	if b, err := r.Peek(1); err != nil || b[0] < firstType || b[0] > lastType {
		return false
	}
	b, err := r.Peek(2)
	return err != nil || b[1] == majorVersion // or a pause after one byte would dodge the check
}

// readHello reads a ClientHello with crypto/tls, however it is split into records.
func readHello(r io.Reader) (seen []byte, serverName string, err error) {
	var copied bytes.Buffer
	enough := errors.New("the hello has been read")
	err = tls.Server(readOnlyConn{r: io.TeeReader(io.LimitReader(r, MaxHeader), &copied)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			serverName = hello.ServerName
			return nil, enough
		},
	}).Handshake()
	if !errors.Is(err, enough) {
		return nil, "", fmt.Errorf("the client's TLS hello cannot be read: %w", err)
	}
	return copied.Bytes(), serverName, nil
}

// A readOnlyConn is a connection that is only read.
type readOnlyConn struct {
	net.Conn
	r io.Reader
}

func (m readOnlyConn) Read(p []byte) (int, error) { return m.r.Read(p) }
func (readOnlyConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
