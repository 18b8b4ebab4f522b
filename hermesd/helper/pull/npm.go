package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"hermesd/privsep"
	"hermesd/privsep/lib/pipeconn"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/tonpm"
)

// An npmServer is all that the job which runs npm can reach. The job asks for packages by name,
// and learns neither where the registry is nor its credential.
type npmServer struct {
	tohelper.ServeNpm
	registry       *npmRegistry
	archiveRefused atomic.Bool

	mu    sync.Mutex
	state tohelper.ImageProgress
	told  time.Time
}

func (p puller) serveNpm(m tohelper.ServeNpm) (tohelper.ServedNpm, error) {
	defer privsep.CloseAll([]*os.File{m.FromJob, m.ToJob, m.Node, m.Archive, m.Progress})
	registry, err := p.newNpmRegistry(m)
	if err != nil {
		return tohelper.ServedNpm{}, err
	}
	s := &npmServer{ServeNpm: m, registry: registry}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+tonpm.NodePath, s.sendNode)
	routes.HandleFunc("PUT "+tonpm.ProgressPath, s.beginStep)
	routes.HandleFunc("PUT "+tonpm.ArchivePath, s.takeArchive)
	routes.HandleFunc("GET /", s.sendPackage)
	server := &http.Server{Handler: routes, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(pipeconn.New(m.FromJob, m.ToJob).Listener()) // until the job hangs up
	return tohelper.ServedNpm{ArchiveRefused: s.archiveRefused.Load()}, nil
}

func (s *npmServer) sendNode(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.Copy(w, s.Node) // the job notices a tar that is cut short
}

func (s *npmServer) takeArchive(w http.ResponseWriter, r *http.Request) {
	defer s.Archive.Close()
	if _, err := io.Copy(io.MultiWriter(s.Archive, s), r.Body); err != nil {
		s.archiveRefused.Store(errors.Is(err, syscall.EPIPE))
		fail(w, err)
	}
}

func (s *npmServer) sendPackage(w http.ResponseWriter, r *http.Request) {
	body, err := s.registry.get(r)
	if err != nil {
		fail(w, err)
		return
	}
	defer body.Close()
	if _, err := io.Copy(io.MultiWriter(w, s), body); err != nil {
		panic(http.ErrAbortHandler) // or it would pass for whole
	}
}

// A statusError is a failure with the status that npm is to see.
type statusError struct {
	status int
	text   string
}

func (e statusError) Error() string { return e.text }

func refuse(status int, format string, args ...any) error {
	return statusError{status, fmt.Sprintf(format, args...)}
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if e, ok := errors.AsType[statusError](err); ok {
		status = e.status
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(tonpm.Failure{Error: err.Error()})
}

func (s *npmServer) beginStep(_ http.ResponseWriter, r *http.Request) {
	step, _ := io.ReadAll(io.LimitReader(r.Body, 500))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tell()
	s.state = tohelper.ImageProgress{Step: string(step)}
	s.tell()
}

// Write counts bytes towards the present step.
func (s *npmServer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Done += int64(len(p))
	if time.Since(s.told) > 200*time.Millisecond {
		s.tell()
	}
	return len(p), nil
}

// tell reports the present step. The caller holds s.mu.
func (s *npmServer) tell() {
	if s.state.Step != "" {
		s.told = time.Now()
		_ = json.NewEncoder(s.Progress).Encode(s.state) // the work does not depend on being watched
	}
}
