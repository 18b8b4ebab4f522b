package tocontrol

import "hermesd/privsep/proto"

// ReadMetrics, from an administrator or the metrics listener, asks for the figures of the daemon and all its
// profiles. They come in a sealed file, in Prometheus's text format. It starts no profile.
type ReadMetrics struct {
	proto.Returns[proto.File]
	JSON bool // in place of that format
}
