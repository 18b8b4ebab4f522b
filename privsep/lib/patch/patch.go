// Package patch makes and shows the unified diff of two texts.
//
// It runs under the uid of the program that links it, which is never the parent.
package patch

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"hermesd/privsep/proto"
)

// Make returns the diff of two versions of a file. It is empty if they are the same.
func Make(path string, old, now []byte) string {
	name := strings.TrimPrefix(proto.Printable(path), "/")
	_, patch, _ := bytes.Cut(diff.Diff("a/"+name, old, "b/"+name, now), []byte("\n")) // without its own heading
	return string(patch)
}

// Print lets no text hide a line behind an escape.
func Print(w io.Writer, patch string) {
	for line := range strings.Lines(patch) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i := range cells {
			cells[i] = proto.Printable(cells[i])
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
}
