// Package advisory warns of compromised packages in a profile. It runs as whoever runs hermesctl.
package advisory

import (
	"fmt"
	"os"
	"slices"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// Warn has the worker take a quick look, for a person who starts a chat or a shell.
// It waits a moment, so that a warning usually comes before the prompt, and says nothing of a failure.
func Warn(c *cli.Client) {
	if c.JSON {
		return
	}
	s, err := c.Attach()
	if err != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.Close()
		compromises, _ := cli.Call(s, toworker.CheckAdvisories{})
		found := slices.DeleteFunc(compromises.Found, func(f toworker.Compromise) bool { return f.Acked })
		if len(found) == 0 {
			return
		}
		text := fmt.Sprintf("warning: %s: %s", c.Profile, found[0])
		if len(found) > 1 {
			text += fmt.Sprintf(", and %d more", len(found)-1)
		}
		// The terminal may be raw by now.
		const cure = "hermesctl doctor says what to do"
		fmt.Fprintf(os.Stderr, "hermesctl: %s\r\nhint: %s\r\n", proto.Printable(text), cure)
		if note := cli.Note(cure); note != "" {
			fmt.Fprintf(os.Stderr, "note: %s\r\n", note)
		}
	}()
	select {
	case <-done:
	case <-time.After(200 * time.Millisecond):
	}
}
