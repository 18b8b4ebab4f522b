package batch

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestBytesKeepTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got, want bytes.Buffer
	w := &Writer{To: &got}
	for i := range 500 {
		switch random.IntN(20) {
		case 0:
			w.End()
		case 1, 2, 3:
			w.Begin()
		}
		part := bytes.Repeat([]byte{byte(i)}, random.IntN(2<<random.IntN(18)))
		want.Write(part)
		if n, err := w.Write(part); n != len(part) || err != nil {
			t.Fatalf("wrote %d of %d: %v", n, len(part), err)
		}
	}
	w.End()
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("the %d bytes differ from the %d that were written", got.Len(), want.Len())
	}
}

func TestFailureOfABatchEndsTheWriter(t *testing.T) {
	reader, pipe := io.Pipe()
	_ = reader.Close()
	w := &Writer{To: pipe}
	w.Begin()
	defer w.End()
	_, _ = w.Write(make([]byte, Size))
	if _, err := w.Write([]byte{0}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestStalledReadersTieUpFewBuffers(t *testing.T) {
	reader, stalled := io.Pipe()
	for range maxLent {
		w := &Writer{To: stalled}
		w.Begin()
		defer w.End()
		_, _ = w.Write([]byte{0})
	}
	defer func() { _ = reader.Close() }()
	var got bytes.Buffer
	w := &Writer{To: &got, wake: make(chan struct{}, 1)} // nothing would send a batch
	_, _ = w.Write([]byte("now"))
	if got.String() != "now" {
		t.Errorf("more than %d buffers are lent", maxLent)
	}
}

func TestStreamWaitsForNothing(t *testing.T) {
	seen := make(chan struct{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		out := &Response{ResponseWriter: w}
		defer out.endStream()
		out.Pace(req, &http.Response{ContentLength: -1})
		out.WriteHeader(http.StatusOK)
		for range seen {
			_, _ = io.WriteString(out, "event\n")
		}
		out.Header().Set(http.TrailerPrefix+"Last", "yes")
	}))
	defer site.Close()
	resp, err := http.Get(site.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	r := bufio.NewReader(resp.Body)
	for range 3 {
		seen <- struct{}{}
		if line, err := r.ReadString('\n'); line != "event\n" {
			t.Errorf("got %q, %v", line, err)
		}
	}
	close(seen)
	if rest, err := io.ReadAll(r); len(rest) > 0 || err != nil || resp.Trailer.Get("Last") != "yes" {
		t.Errorf("it ends in %q, %v, %v", rest, err, resp.Trailer)
	}
}
