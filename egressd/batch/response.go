package batch

import "net/http"

// A Response is a ResponseWriter whose body can be made a stream, in which what has arrived together
// is flushed together.
type Response struct {
	http.ResponseWriter
	stream *Writer // nil unless the body is one
}

// Stream makes the body a stream. The handler must call End before it returns.
func (r *Response) Stream() {
	r.stream = &Writer{To: flushing{r.ResponseWriter}}
}

// End sends what is held.
func (r *Response) End() {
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
	r.End()
	return r.ResponseWriter.Header()
}

func (r *Response) Write(p []byte) (int, error) {
	if r.stream != nil {
		return r.stream.Write(p)
	}
	return r.ResponseWriter.Write(p)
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

type flushing struct{ http.ResponseWriter }

func (w flushing) Write(p []byte) (n int, err error) {
	if len(p) > 0 {
		n, err = w.ResponseWriter.Write(p)
	}
	if err == nil {
		err = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return n, err
}
