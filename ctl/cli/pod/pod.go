// Package pod has what hermesctl does otherwise in a pod of Kubernetes. It runs as whoever runs hermesctl.
package pod

import (
	"os"

	"hermesd/privsep/proto"
)

// Inside reports whether this is a pod of the Helm chart's, where only the state directory lasts.
func Inside() bool { return os.Getenv("HERMES_POD") != "" }

// CheckLasting refuses to write a file for the user in a pod. instead is a command that writes to standard output.
func CheckLasting(name, instead string) error {
	if !Inside() {
		return nil
	}
	return proto.Invalid.Hinted("send it to your own machine: "+instead,
		"%s would be written in the pod, and lost with it", name)
}
