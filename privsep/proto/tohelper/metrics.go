package tohelper

import (
	"os"

	"hermesd/privsep/proto"
)

// ServeMetrics, from control, has the metrics helper answer HTTP on a listening socket for as long as it lives.
type ServeMetrics struct {
	proto.Returns[proto.OK]
	Listener *os.File `json:"-"`
}
