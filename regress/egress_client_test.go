package regress

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"
)

// egressClient begins a script that runs this test program, in a sandbox, as a Go client.
const egressClient = "EGRESS_CLIENT=1 timeout 90 ./client "

// egressFrame is one gRPC message.
const egressFrame = "\x00\x00\x00\x00\x04ping"

func egressInstallClient(p profile) {
	p.t.Helper()
	p.pipe(readFile(p.t, "/proc/self/exe"), "exec", "--", "sh", "-c", "cat >client && chmod +x client").ok()
}

func init() {
	if os.Getenv("EGRESS_CLIENT") == "" {
		return
	}
	clients := map[string]func(target string, n int) error{
		"duplex": egressDuplex, "drain": egressDrain, "tunnels": egressTunnels, "latency": egressLatency,
		"work": egressWork,
	}
	n, _ := strconv.Atoi(os.Args[3])
	if err := clients[os.Args[1]](os.Args[2], n); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func egressTransport(version int) *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, Protocols: &http.Protocols{}, TLSClientConfig: &tls.Config{}}
	t.Protocols.SetHTTP1(version == 1)
	t.Protocols.SetHTTP2(version == 2)
	return t
}

// egressDuplex makes a call in gRPC's manner: each message waits for the answer to the last.
func egressDuplex(target string, version int) error {
	body, send := io.Pipe()
	req, _ := http.NewRequest("POST", target, body)
	req.Header = http.Header{
		"Content-Type":  {"application/grpc"},
		"Te":            {"trailers"},
		"Authorization": {"Bearer " + os.Getenv("TOKEN")},
	}
	req.Trailer = http.Header{"Sum": {"3"}}
	resp, err := egressTransport(version).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	for range 3 {
		_, _ = io.WriteString(send, egressFrame)
		if _, err := io.ReadFull(resp.Body, make([]byte, len(egressFrame))); err != nil {
			return err
		}
	}
	_ = send.Close()
	_, err = io.ReadAll(resp.Body)
	fmt.Println(resp.Proto, resp.Trailer.Get("Grpc-Status"))
	return err
}

// egressConnect asks HTTPS_PROXY for a tunnel.
func egressConnect(target string) (net.Conn, error) {
	proxy, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", proxy.Host)
	if err == nil {
		_, err = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	}
	return conn, err
}

// egressTunnels opens tunnels, eight at a time, reads the server's greeting in each, and
// prints how many that made a second.
func egressTunnels(target string, count int) error {
	var wg sync.WaitGroup
	var failures [8]error
	began := time.Now()
	for i := range failures {
		wg.Go(func() {
			for n := i; n < count && failures[i] == nil; n += len(failures) {
				var conn net.Conn
				if conn, failures[i] = egressConnect(target); failures[i] == nil {
					_, failures[i] = bufio.NewReader(conn).ReadString(0)
					conn.Close()
				}
			}
		})
	}
	wg.Wait()
	fmt.Println(float64(count) / time.Since(began).Seconds())
	return cmp.Or(failures[:]...)
}

// egressDrain reads megabytes through a tunnel, and prints the GB/s.
func egressDrain(target string, megabytes int) error {
	conn, err := egressConnect(target)
	if err != nil {
		return err
	}
	r, began := bufio.NewReaderSize(conn, 1<<20), time.Now()
	_, err = r.Discard(megabytes << 20)
	fmt.Println(float64(megabytes<<20) / 1e9 / time.Since(began).Seconds())
	return err
}

// egressLatency makes requests on one HTTP/1.1 connection, and prints the median microseconds.
func egressLatency(target string, count int) error {
	t := egressTransport(1)
	t.TLSClientConfig.ServerName = "api.test"
	var times []time.Duration
	for range count {
		req, _ := http.NewRequest("GET", target, nil)
		req.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
		began := time.Now()
		resp, err := t.RoundTrip(req)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, resp.Body)
		if err = cmp.Or(err, resp.Body.Close()); err != nil || resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %w", resp.Status, err)
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	fmt.Println(times[count/2].Seconds() * 1e6)
	return nil
}
