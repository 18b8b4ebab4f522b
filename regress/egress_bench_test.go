package regress

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// egressSquid starts squid with more configuration, and returns its address.
func egressSquid(d *daemon, config string) string {
	d.t.Helper()
	address := egressFreeAddress(d)
	writeFile(d.t, d.dir+"/squid.conf", "http_port "+address+"\n"+config+`
http_access allow all
cache deny all
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
visible_hostname squid.test
dns_nameservers 127.0.0.1
`)
	cmd := exec.Command("/usr/sbin/squid", "-N", "-n", "regress"+strconv.Itoa(os.Getpid()), "-f", d.dir+"/squid.conf")
	check(d.t, cmd.Start())
	d.t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		segments, _ := filepath.Glob(fmt.Sprintf("/dev/shm/regress%d-*", os.Getpid()))
		for _, segment := range segments {
			_ = os.Remove(segment)
		}
	})
	egressAwaitListener(d, "squid", address)
	return address
}

func egressFreeAddress(d *daemon) string {
	d.t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(d.t, err)
	defer free.Close()
	return free.Addr().String()
}

func egressAwaitListener(d *daemon, name, address string) {
	d.t.Helper()
	eventually(d.t, name+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// ironConfig has iron-proxy do for api.test what egressd does. Its defaults would listen on every address.
const ironConfig = `
dns: {enabled: false, upstream_resolver: "%s"}
proxy: {http_listen: "127.0.0.1:0", https_listen: "127.0.0.1:0", tunnel_listen: "%s"}
metrics: {listen: "127.0.0.1:0"}
tls: {ca_cert: "%s", ca_key: "%s"}
transforms:
  - name: allowlist
    config: {domains: [api.test]}
  - name: secrets
    config:
      secrets:
        - source: {type: env, var: TOKEN}
          replace: {proxy_value: stand-in, match_headers: [Authorization]}
          rules: [{host: api.test}]
`

// egressIron starts an iron-proxy program that logs to a file, and returns its address.
func egressIron(d *daemon, program string) string {
	d.t.Helper()
	n := d.internet()
	key, err := x509.MarshalECPrivateKey(n.key)
	check(d.t, err)
	writeFile(d.t, d.dir+"/iron.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})))
	address := egressFreeAddress(d)
	writeFile(d.t, d.dir+"/iron.yaml", fmt.Sprintf(ironConfig, n.dns, address, n.caFile, d.dir+"/iron.key"))
	logFile, err := os.Create(d.dir + "/iron.log")
	check(d.t, err)
	defer logFile.Close()
	cmd := exec.Command(program, "-config", d.dir+"/iron.yaml")
	cmd.Env = []string{"TOKEN=" + egressToken, "SSL_CERT_FILE=" + n.caFile}
	cmd.Stdout = logFile
	cmd.Stderr = logFile
	check(d.t, cmd.Start())
	d.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	egressAwaitListener(d, "iron-proxy", address)
	return address
}

// egressCompare runs a client of egress_client_test.go by turns in the sandbox and outside it,
// and returns the median of each.
func egressCompare(p profile, inside, outside string, env ...string) (ours, peer float64) {
	p.t.Helper()
	egressInstallClient(p)
	self, err := os.Executable()
	check(p.t, err)
	const rounds = 7
	var in, out []float64
	for range rounds {
		cmd := exec.Command("sh", "-c", `exec "$0" `+outside, self)
		cmd.Env = append(env, "EGRESS_CLIENT=1")
		in, out = append(in, decode[float64](p.sh(egressClient+inside))), append(out, decode[float64](run(p.t, cmd)))
	}
	return median(in), median(out)
}

// BenchmarkEgressTunnel downloads 2 GB through CONNECT. Squid keeps no log; the audit log is on.
func BenchmarkEgressTunnel(b *testing.B) {
	d := startDaemon(b)
	addr := egressServe(d.internet(), "bulk.test", 443, func(conn *net.TCPConn) {
		for block, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = conn.Write(block)
		}
	})
	p := d.profile("p", "egress.allow", "[bulk.test]", "egress.tunnel", "[bulk.test]",
		"terminal.container_cpu", "2")
	ours, squid := egressCompare(p, "drain bulk.test:443 2048", fmt.Sprintf("drain %s:443 2048", addr),
		"HTTPS_PROXY=http://"+egressSquid(d, ""))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "GB/s")
	b.ReportMetric(squid, "squid-GB/s")
	b.ReportMetric(ours/squid, "x-squid")
}

// BenchmarkEgressNewTunnels opens tunnels to an address, so that neither proxy looks a name up.
func BenchmarkEgressNewTunnels(b *testing.B) {
	d := startDaemon(b)
	addr := egressServe(d.internet(), "brief.test", 443, func(conn *net.TCPConn) { _, _ = conn.Write([]byte{0}) })
	p := d.profile("p", "egress.allow", addr.String(), "egress.tunnel", addr.String(),
		"terminal.container_cpu", "2")
	client := fmt.Sprintf("tunnels %s:443 2000", addr)
	ours, squid := egressCompare(p, client, client, "HTTPS_PROXY=http://"+egressSquid(d, ""))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "tunnels/s")
	b.ReportMetric(squid, "squid-tunnels/s")
	b.ReportMetric(ours/squid, "x-squid")
}

// BenchmarkEgressRead times what is read by default, and the same in a tunnel: a download of 512 MB,
// and a request on a kept connection.
func BenchmarkEgressRead(b *testing.B) {
	d := startDaemon(b)
	block := make([]byte, 1<<20)
	d.internet().site("api.test", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			w.Header().Set("Content-Length", strconv.Itoa(512*len(block)))
			for range 512 {
				_, _ = w.Write(block)
			}
		}
	})
	p := d.profile("p", "egress.allow", "[api.test]", "terminal.container_cpu", "2")
	egressInstallClient(p)
	b.ReportMetric(0, "ns/op")
	for name, tunnel := range map[string]string{"read": "[]", "tunnel": "[api.test]"} {
		p.set("egress.tunnel", tunnel)
		for _, version := range []string{"1.1", "2"} {
			download := `curl -fsS -o /dev/null -w '%{speed_download}' https://api.test/large --http` + version
			b.ReportMetric(decode[float64](p.sh(download))/1e6, name+"-http"+version+"-MB/s")
		}
		b.ReportMetric(decode[float64](p.sh(egressClient+"latency https://api.test/ 2000")), name+"-µs/request")
	}
}

// A way is how a client of egressWork reaches the server. Its time returns the microseconds for each request.
type way struct {
	name string
	time func(w work, version string) float64
}

func wayInside(name string, p profile) way {
	egressInstallClient(p.set("terminal.container_cpu", "2"))
	return way{name, func(w work, version string) float64 {
		return decode[float64](p.sh("WORK=" + w.name + " " + egressClient + "work https://api.test " + version))
	}}
}

func wayOutside(name string, d *daemon, site string, env ...string) way {
	self, err := os.Executable()
	check(d.t, err)
	return way{name, func(w work, version string) float64 {
		cmd := exec.Command(self, "work", site, version)
		cmd.Env = append([]string{"EGRESS_CLIENT=1", "WORK=" + w.name, "SSL_CERT_FILE=" + d.internet().caFile}, env...)
		return decode[float64](run(d.t, cmd))
	}}
}

// compareWays times each work by turns, and reports the first way's time as a ratio to each other's.
func compareWays(b *testing.B, name, version string, ways ...way) {
	const rounds = 5
	for _, w := range works {
		b.Run(name+"/"+w.name, func(b *testing.B) {
			var ours []float64
			ratios := map[string][]float64{}
			for round := range rounds {
				ours = append(ours, ways[0].time(w, version))
				for _, peer := range ways[1:] {
					ratios[peer.name] = append(ratios[peer.name], ours[round]/peer.time(w, version))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ours), "µs/request")
			for peer, ratio := range ratios {
				b.ReportMetric(median(ratio), "x-"+peer)
			}
		})
	}
}

// BenchmarkEgressCredentialed times requests that have a call to secretd, an audit record and a scrubbed
// response. Their peers are a direct connection, and the iron-proxy program that IRON_PROXY names, if any.
// That speaks only HTTP/1.1. Each proxy has its client on loopback, and the server across a veth pair.
func BenchmarkEgressCredentialed(b *testing.B) {
	d := startDaemon(b)
	api := d.internet().site("api.test", workServer())
	ours := wayInside("one-secret", egressBound(d, "api.test"))
	direct := wayOutside("direct", d, "https://"+api.addr.String(), "TOKEN="+egressToken)
	ways := []way{ours, direct}
	if program := os.Getenv("IRON_PROXY"); program != "" {
		proxy := "HTTPS_PROXY=http://" + egressIron(d, program)
		ways = append(ways, wayOutside("iron-proxy", d, "https://api.test", "TOKEN=stand-in", proxy))
	}
	compareWays(b, "http1", "1", ways...)
	compareWays(b, "http2", "2", ours, direct)
}

// BenchmarkEgressManySecrets times the same requests at a host that has 200 secrets, against one that has one.
func BenchmarkEgressManySecrets(b *testing.B) {
	d := startDaemon(b)
	d.internet().site("api.test", workServer())
	many := d.profile("many", "egress.allow", "[api.test]")
	many.secret("TOKEN", egressToken, "api.test")
	for i := range 199 {
		name := fmt.Sprint("TOKEN_", i)
		many.secret(name, fmt.Sprintf("%.20x", sha256.Sum256([]byte(name))), "api.test")
	}
	compareWays(b, "http1", "1", wayInside("many", many), wayInside("one-secret", egressBound(d, "api.test")))
}
