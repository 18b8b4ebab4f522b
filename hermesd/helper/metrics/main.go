// Metrics answers Prometheus on daemon.metrics_listen. It parses strangers' HTTP, so it runs under a uid of the
// pool that it has alone, with no file, no credential and no way to make a connection. It has the listening
// socket, and a channel on which it can ask control for the figures. It lives until control hangs up.
package main

import (
	"log"
	"net"

	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
)

// maxText caps the figures. Those of a profile take a few kilobytes.
const maxText = 64 << 20

type listener struct{ proc *child.Proc }

func (l listener) serve(m tohelper.ServeMetrics) (proto.OK, error) {
	defer m.Listener.Close()
	socket, err := net.FileListener(m.Listener)
	if err != nil {
		return proto.OK{}, err
	}
	go func() { log.Fatal(newServer(l.figures).Serve(socket)) }()
	return proto.OK{}, nil
}

func (l listener) figures() ([]byte, error) {
	text, err := privsep.Call(l.proc.Peer("control"), tocontrol.ReadMetrics{})
	if err != nil {
		return nil, err
	}
	return privsep.ReadAll(text.File, maxText)
}

func main() {
	proc := child.Begin("metrics")
	proc.OneShot = true
	proc.Unveil()
	proc.Pledge()
	proc.Serve(privsep.Peers{"control": {privsep.On(listener{proc}.serve)}})
}
