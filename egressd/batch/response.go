package batch

import (
	"net/http"
	"time"
)

const (
	// flushDelay is the longest that part of a response of known length waits for more, in HTTP/2.
	// Any other response is flushed whenever its server has to be waited for.
	flushDelay = 5 * time.Millisecond
	// small is the size up to which a response is sent whole, which saves a timer.
	small = 1 << 10
)

// A Response is the ResponseWriter and the BufferPool of a ReverseProxy. What has arrived together
// is sent together.
type Response struct {
	http.ResponseWriter
	Buffers
	// Conn writes the client's connection, below any TLS. It joins the records of a large body.
	Conn *Writer

	stream *Writer // nil unless the body's length is unknown
	joined bool    // it has had Conn join writes
}

// Serve returns once all that h has written is sent, even if h panics.
func (r *Response) Serve(h http.Handler, req *http.Request) {
	defer func() {
		r.endStream()
		if r.joined {
			r.Conn.End()
		}
	}()
	h.ServeHTTP(r, req)
}

// Pace chooses how the body of resp is written to the client that sent req, and returns the FlushInterval for it.
func (r *Response) Pace(req *http.Request, resp *http.Response) time.Duration {
	r.bulk = resp.ProtoMajor == 2 && resp.ContentLength > Size // each read sends the server a window update
	switch {
	case resp.StatusCode == http.StatusSwitchingProtocols:
	case resp.ContentLength < 0:
		r.stream = &Writer{To: flushing{r}}
	case resp.ContentLength <= small:
	case req.ProtoMajor == 1:
		return -1 // at each write
	default:
		return flushDelay
	}
	return 0
}

func (r *Response) endStream() {
	if r.stream != nil {
		r.stream.End()
	}
}

// WriteHeader sends a stream's header without waiting for its body.
func (r *Response) WriteHeader(status int) {
	r.ResponseWriter.WriteHeader(status)
	if r.stream != nil {
		r.stream.Begin()
		_, _ = r.stream.Write(nil) // the next write meets any failure
	}
}

// Header ends the joining, since trailers must not be set while a batch is being written.
func (r *Response) Header() http.Header {
	r.endStream()
	return r.ResponseWriter.Header()
}

func (r *Response) Write(p []byte) (int, error) {
	if r.stream != nil {
		return r.stream.Write(p)
	}
	if len(p) > small {
		r.join()
	}
	return r.ResponseWriter.Write(p)
}

// join precedes each large write, since in HTTP/2 another response may have ended the joining.
func (r *Response) join() {
	r.joined = true
	r.Conn.Begin()
}

// FlushError has nothing to do for a stream, each of whose batches is flushed.
func (r *Response) FlushError() error {
	if r.stream != nil {
		return nil
	}
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Unwrap lets an upgrade take the connection.
func (r *Response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

type flushing struct{ response *Response }

func (w flushing) Write(p []byte) (n int, err error) {
	if len(p) > TLSRecord {
		w.response.join()
	}
	if len(p) > 0 {
		n, err = w.response.ResponseWriter.Write(p)
	}
	if err == nil {
		err = http.NewResponseController(w.response.ResponseWriter).Flush()
	}
	return n, err
}
