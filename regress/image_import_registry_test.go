package regress

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// importRegistry serves the sample as team/sample:1, in an index with another platform's
// image. It returns its handler, its address on loopback, and the index's digest.
func importRegistry(t testing.TB) (handler http.Handler, host, digest string) {
	t.Helper()
	handler = registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	host = importServe(t, handler.ServeHTTP)
	ref, err := name.ParseReference(host + "/team/sample:1")
	check(t, err)
	index := importIndex(t, importImage(t, "mips", importTar(t, importFile("mips", ""))), importSample(t))
	check(t, remote.WriteIndex(ref, index))
	check(t, remote.WriteIndex(ref.Context().Tag("mips"), importIndex(t, importImage(t, "mips", importTar(t)))))
	hash, err := index.Digest()
	check(t, err)
	return handler, host, hash.String()
}

func importServe(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// importPull imports from a registry, with no settings of the caller's but env.
func (d *daemon) importPull(reference string, env ...string) result {
	d.t.Helper()
	cmd := d.command("-j", "image", "import", "pulled", reference)
	cmd.Env = append([]string{"HERMES_RUNDIR=" + d.rundir, "HOME=" + d.dir}, env...)
	return run(d.t, cmd)
}

func TestImageImportRegistry(t *testing.T) {
	d := startDaemon(t)
	handler, host, digest := importRegistry(t)
	d.importPull(host + "/team/sample:2").says("MANIFEST_UNKNOWN").failsWith("not_found")
	d.importPull(host + "/team/sample:mips").fails().says("linux/" + runtime.GOARCH)
	d.importPull(host + "/Not A Reference").fails().says("neither a file nor a reference")
	d.importPull("me:hunter2@" + host + "/team/sample:1").fails().says("--user").neverSays("hunter2")

	tampering := importServe(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/blobs/") {
			handler.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		fmt.Fprint(w, strings.Replace(answer.Body.String(), "/opt/bin", "/tmp/bin", 1))
	})
	d.importPull(tampering + "/team/sample:1").fails().says("sha256 checksum")
	d.requireNoImages()

	image := d.requireSample(d.importPull(host + "/team/sample:1"))
	if image.Source != host+"/team/sample:1@"+digest {
		t.Errorf("the source is %s", image.Source)
	}
	again := d.requireSample(d.importPull("docker://" + host + "/team/sample@" + digest))
	if again.Source != host+"/team/sample@"+digest {
		t.Errorf("the source is %s", again.Source)
	}
}

func TestImageImportPrivateRegistry(t *testing.T) {
	const host, reference = "registry.example.com", "registry.example.com/team/sample:1"
	const password, token = "pass:word 7f3a", "token-91c2"
	d := startDaemon(t)
	handler, _, _ := importRegistry(t)
	site := d.internet().site(host, func(w http.ResponseWriter, r *http.Request) {
		switch user, given, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && user == "alice" && given == password:
			fmt.Fprintf(w, `{"token": %q}`, token)
		case r.URL.Path == "/token":
			http.Error(w, "who is "+user+" with "+given, http.StatusUnauthorized)
		case r.Header.Get("Authorization") == "Bearer "+token:
			handler.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	login := func(password string) result {
		return profile{d, "default"}.pipe(password, "-j", "image", "import", "--user", "alice", "pulled", reference)
	}
	d.importPull(reference).says("401", "--user").failsWith("denied")
	login("wrong-4d1e\n").fails().says("who is alice").neverSays("wrong-4d1e")
	d.requireSample(login(password + "\r\n"))

	auth := func(pair string) string { return `{"auth": "` + base64.StdEncoding.EncodeToString([]byte(pair)) + `"}` }
	writeFile(t, d.dir+"/.docker/config.json", `{"auths": {"a.example.com": `+auth("bob:other")+`}}`)
	d.importPull(reference).fails().neverSays("bob")
	writeFile(t, d.dir+"/.docker/config.json",
		"\ufeff"+`{"auths": {"https://`+host+`/v2/": `+auth("alice:"+password)+"}}\r\n")
	d.requireSample(d.importPull(reference))
	writeFile(t, d.dir+"/helped/config.json", `{"credHelpers": {"`+host+`": "test"}}`)
	writeFile(t, d.dir+"/helped/docker-credential-test",
		"#!/bin/sh\nread host\n[ $host = "+host+` ] && echo '{"Username": "alice", "Secret": "`+password+`"}'`)
	check(t, os.Chmod(d.dir+"/helped/docker-credential-test", 0o755))
	d.requireSample(d.importPull(reference, "DOCKER_CONFIG="+d.dir+"/helped", "PATH="+d.dir+"/helped"))

	var tunnels atomic.Int32
	proxy := importServe(t, func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", site.addr.String()+":443")
		if err != nil {
			return
		}
		defer far.Close()
		if near, _, err := http.NewResponseController(w).Hijack(); err == nil && r.Host == host+":443" {
			defer near.Close()
			tunnels.Add(1)
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	})
	d.requireSample(d.importPull(reference, "HTTPS_PROXY="+proxy, "NO_PROXY=.example.com"))
	d.importPull(reference, "HTTPS_PROXY=http://me:"+password+"@[").fails().
		says("HTTPS_PROXY is not a URL").neverSays(password)
	if tunnels.Load() != 0 {
		t.Error("NO_PROXY was ignored")
	}
	if d.requireSample(d.importPull(reference, "HTTPS_PROXY=http://"+proxy)); tunnels.Load() == 0 {
		t.Error("HTTPS_PROXY was ignored")
	}

	before := tunnels.Load()
	d.ctl("config", "set", "--root", "egress.proxy", "http://"+proxy).ok()
	if d.requireSample(d.importPull(reference)); tunnels.Load() == before {
		t.Error("egress.proxy was ignored")
	}
	d.ctl("config", "unset", "--root", "egress.proxy").ok()

	// At a private address, a registry that fails TLS must not be asked again without it.
	private := d.internet().siteAt(newAddress(privateRange), "other.example.com", handler.ServeHTTP)
	if d.importPull(private.addr.String() + "/team/sample:1").fails().says("certificate"); len(private.received()) > 0 {
		t.Error("a registry was asked in plain HTTP")
	}
	d.ctl("config", "unset", "--root", "egress.ca_file").ok()
	d.importPull(reference).fails().says("unknown authority", "egress.ca_file")

	kept := d.log() + readFile(t, d.root+"/logs/audit.jsonl") + readFile(t, d.root+"/images/index.json")
	for _, secret := range []string{password, token, "wrong-4d1e"} {
		if strings.Contains(kept, secret) {
			t.Errorf("%q is in a log or in the index", secret)
		}
	}
}
