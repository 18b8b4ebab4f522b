// Package oneproc has hermesctl begin on one processor. For each further one Go starts threads and fills a
// cache of memory, which is a tenth of the processor time of a short exec. It runs as whoever runs hermesctl.
//
// It imports only the runtime, so that it is initialised before the packages that allocate.
package oneproc

import "runtime"

var usual = runtime.GOMAXPROCS(1)

// End gives the program its usual processors.
func End() { runtime.GOMAXPROCS(usual) }
