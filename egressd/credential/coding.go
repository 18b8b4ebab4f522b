package credential

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxWindow is the most history that a decoder keeps. It is brotli's own limit.
	maxWindow = 16 << 20
	// maxCodings is how many times over a body may be compressed.
	maxCodings = 2
)

// A decoder undoes one content coding. It starts no goroutine, and so needs no closing.
type decoder func(flate.Reader) (io.Reader, error)

var decoders = map[string]decoder{
	"gzip":    openGzip,
	"x-gzip":  openGzip,
	"deflate": openDeflate,
	"br":      func(r flate.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r flate.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	},
}

// notCodings are what servers put in Content-Encoding when they have compressed nothing.
var notCodings = []string{"", "identity", "none", "utf-8", "utf8", "binary", "7bit", "8bit", "chunked", "aws-chunked"}

// compressedFiles are the endings of files that are wanted as they are stored, whatever they hold.
var compressedFiles = []string{".gz", ".tgz", ".svgz", ".br", ".zst", ".tzst"}

func openGzip(r flate.Reader) (io.Reader, error) {
	z, err := gzip.NewReader(r)
	return padded{z}, err
}

// A padded is a gzip stream that may have other bytes after it, as archives often do.
type padded struct{ *gzip.Reader }

func (z padded) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if errors.Is(err, gzip.ErrHeader) {
		err = io.EOF
	}
	return n, err
}

// openDeflate takes the format with zlib's header or without, since servers send both.
func openDeflate(r flate.Reader) (io.Reader, error) {
	start := make([]byte, 2)
	if _, err := io.ReadFull(r, start); err != nil {
		return nil, err
	}
	whole := &resumed{start, r}
	const methodMask, deflateMethod, checkDivisor = 0x0f, 8, 31 // RFC 1950
	if start[0]&methodMask == deflateMethod && binary.BigEndian.Uint16(start)%checkDivisor == 0 {
		return zlib.NewReader(whole)
	}
	return flate.NewReader(whole), nil
}

// A resumed is a reader with the bytes that were taken from it put back. Unlike bufio, it reads none ahead.
type resumed struct {
	taken []byte
	rest  flate.Reader
}

func (r *resumed) Read(p []byte) (int, error) {
	if len(r.taken) == 0 {
		return r.rest.Read(p)
	}
	n := copy(p, r.taken)
	r.taken = r.taken[n:]
	return n, nil
}

func (r *resumed) ReadByte() (byte, error) {
	if len(r.taken) == 0 {
		return r.rest.ReadByte()
	}
	b := r.taken[0]
	r.taken = r.taken[1:]
	return b, nil
}

// codingsOf lists a response's codings, in the order in which they are undone.
func codingsOf(resp *http.Response) (codings []string, err error) {
	if grpc := resp.Header.Get("Grpc-Encoding"); grpc != "" && grpc != "identity" {
		return nil, unreadable(grpc)
	}
	all := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ","))
	for name := range strings.SplitSeq(all, ",") {
		name = strings.TrimSpace(name)
		if slices.Contains(notCodings, name) {
			continue
		}
		if decoders[name] == nil || len(codings) == maxCodings {
			return nil, unreadable(all)
		}
		codings = slices.Insert(codings, 0, name)
	}
	return codings, nil
}

func unreadable(encoding string) error {
	return fmt.Errorf("the response is encoded as %.40q, so it cannot be checked for credentials", encoding)
}

// decode deals with the compression of a server that ignored Accept-Encoding, or that labels its
// files so. Either it leaves the body intact, and checked as it is read, or it leaves one that is
// not compressed, for the caller to scrub.
func decode(resp *http.Response, all *secrets) (intact bool, err error) {
	codings, err := codingsOf(resp)
	if codings == nil {
		return false, err
	}
	if resp.StatusCode == http.StatusPartialContent {
		return false, unreadable("a range of " + codings[0])
	}
	var from io.Reader = resp.Body
	events := strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
	if len(codings) == 1 && !events {
		body := newChecked(resp, decoders[codings[0]], all)
		text, err := body.lookAhead(resp.ContentLength)
		from = io.MultiReader(bytes.NewReader(body.source.held), body.source.from)
		switch {
		case errors.Is(err, gzip.ErrHeader): // the label is wrong
			resp.Body = readCloser{from, resp.Body}
			return false, nil
		case errors.Is(err, ErrCompressedSecret):
		case err != nil:
			return false, fmt.Errorf("its body is not valid %s, or is cut short", codings[0])
		case !text || wantedCompressed(resp, codings[0], body.done):
			resp.Body = body
			return true, nil
		}
	}
	for _, name := range codings {
		compressed := bufio.NewReader(from)
		from = &lazyReader{open: func() (io.Reader, error) { return decoders[name](compressed) }}
	}
	resp.Body = readCloser{from, resp.Body}
	resp.Header.Del("Content-Encoding")
	setLength(resp, -1)
	return false, nil
}

// wantedCompressed reports whether a body of text is better left as it is. A stream of text is
// not, since it may yet repeat a secret. Nor is brotli or zstd, which few clients can undo.
func wantedCompressed(resp *http.Response, coding string, ended bool) bool {
	if resp.Request != nil && slices.Contains(compressedFiles, strings.ToLower(path.Ext(resp.Request.URL.Path))) {
		return true
	}
	return coding != "br" && coding != "zstd" && (ended || resp.ContentLength >= 0)
}

type readCloser struct {
	io.Reader
	io.Closer
}

// A lazyReader opens its reader at the first read, so that the headers do not wait for the body.
type lazyReader struct {
	open func() (io.Reader, error)
	r    io.Reader
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.r == nil {
		r, err := l.open()
		if err != nil {
			return 0, err
		}
		l.r = r
	}
	return l.r.Read(p)
}
