package regress

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	workEvents   = 3000
	workDownload = 128 << 20
)

// A work is one kind of request that BenchmarkEgressCredentialed times.
type work struct {
	name     string
	path     string
	upload   int  // bytes in each request
	fresh    bool // each request has a new connection
	clients  int
	requests int // of each client
}

var works = []work{
	{name: "small", path: "/", clients: 1, requests: 400},
	{name: "200KB", path: "/", upload: 200 << 10, clients: 1, requests: 100},
	{name: "connection", path: "/", fresh: true, clients: 1, requests: 50},
	{name: "events", path: "/events", clients: 1, requests: 5},
	{name: "download", path: "/download", clients: 1, requests: 1},
	{name: "16clients", path: "/", clients: 16, requests: 50},
}

// workText returns bytes that look like prose, since a search is quicker in zeros.
func workText(size int) []byte {
	const letters = "eeettaaoinshrdlcumwfgypbvk     ,.-_0123456789ETAOINSH"
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, size)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return text
}

// workServer answers every work, to a client that has the real token.
func workServer() http.HandlerFunc {
	block := workText(1 << 20)
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Header.Get("Authorization") != "Bearer "+egressToken:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			for i := range workEvents {
				fmt.Fprintf(w, "event: delta\ndata: {\"index\":%d,\"text\":\"%s\"}\n\n", i, block[i:i+40])
				_ = http.NewResponseController(w).Flush()
			}
		case r.URL.Path == "/download":
			w.Header().Set("Content-Length", strconv.Itoa(workDownload))
			for range workDownload / len(block) {
				_, _ = w.Write(block)
			}
		default:
			fmt.Fprintln(w, `{"ok":true}`)
		}
	}
}

// egressWork does the work that WORK names, in a version of HTTP, and prints the microseconds for each request.
// That is the median if there is one client, and otherwise the whole time divided among all requests.
func egressWork(site string, version int) error {
	w := works[slices.IndexFunc(works, func(w work) bool { return w.name == os.Getenv("WORK") })]
	body := workText(w.upload)
	times := make([][]float64, w.clients)
	failures := make([]error, w.clients)
	var connected, done sync.WaitGroup
	start := make(chan struct{})
	for i := range w.clients {
		connected.Add(1)
		done.Go(func() {
			t := egressTransport(version)
			t.TLSClientConfig.ServerName = "api.test"
			failures[i] = workRequest(t, site+"/", nil)
			connected.Done()
			<-start
			for n := 0; n < w.requests && failures[i] == nil; n++ {
				if w.fresh {
					t.CloseIdleConnections()
				}
				began := time.Now()
				failures[i] = workRequest(t, site+w.path, body)
				times[i] = append(times[i], time.Since(began).Seconds()*1e6)
			}
		})
	}
	connected.Wait()
	began := time.Now()
	close(start)
	done.Wait()
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	if w.clients == 1 {
		fmt.Println(median(times[0]))
	} else {
		fmt.Println(time.Since(began).Seconds() * 1e6 / float64(w.clients*w.requests))
	}
	return nil
}

func workRequest(t *http.Transport, target string, body []byte) error {
	method := http.MethodGet
	if len(body) > 0 {
		method = http.MethodPost
	}
	req, _ := http.NewRequest(method, target, bytes.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	resp, err := t.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", target, resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
