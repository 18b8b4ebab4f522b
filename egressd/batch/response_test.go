package batch

import (
	"bytes"
	"context"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync"
	"testing"
	"testing/iotest"
)

type joiningListener struct{ net.Listener }

func (l joiningListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return NewConn(conn), err
}

// A download is a server's answer to each request. At /cut it breaks off, and at /stream it has no length.
type download []byte

func (d download) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, ProtoMajor: 2, ContentLength: int64(len(d))}
	var body io.Reader = bytes.NewReader(d)
	switch req.URL.Path {
	case "/cut":
		body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
	case "/stream":
		resp.ContentLength = -1
	}
	resp.Body = io.NopCloser(body)
	return resp, nil
}

func TestDownloadsArriveWholeAndLeaveNoBuffer(t *testing.T) {
	type connKey struct{}
	want := make(download, 5*Size+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	for _, http2 := range []bool{false, true} {
		var handlers, clients sync.WaitGroup
		site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			defer handlers.Done()
			out := &Response{ResponseWriter: w, Conn: &req.Context().Value(connKey{}).(*Conn).w}
			proxy := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: want, BufferPool: out}
			proxy.ErrorLog = log.New(io.Discard, "", 0)
			proxy.ModifyResponse = func(resp *http.Response) error {
				proxy.FlushInterval = out.Pace(req, resp)
				return nil
			}
			out.Serve(proxy, req)
		}))
		site.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, below(conn))
		}
		site.Listener = joiningListener{site.Listener}
		site.EnableHTTP2 = http2
		site.StartTLS()
		for range 4 {
			for _, path := range []string{"/", "/stream", "/cut"} {
				handlers.Add(1)
				clients.Go(func() {
					got, err := fetch(site.Client(), site.URL+path)
					if broken := err != nil; broken != (path == "/cut") || !broken && !bytes.Equal(got, want) {
						t.Errorf("HTTP/2 %v, %s: %d bytes of %d, %v", http2, path, len(got), len(want), err)
					}
				})
			}
		}
		clients.Wait()
		handlers.Wait()
		site.Close()
		if len(lent) > 0 {
			t.Errorf("HTTP/2 %v: %d buffers are still lent", http2, len(lent))
		}
	}
}

func fetch(client *http.Client, url string) ([]byte, error) {
	resp, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
