package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"hermesd/privsep"
	"hermesd/privsep/lib/redact"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// Redact masks the secrets in a tool's output or an agent's reply. If it cannot, the text is withheld.
func (g *Gate) Redact(text string) string { return orWithheld(MaskWhole(text, g.Redacting)) }

// WithoutSecrets masks the profile's stored values even where redaction is switched off: an
// MCP server has real credentials, and no sandbox may.
func (g *Gate) WithoutSecrets(text string) string {
	return orWithheld(MaskWhole(text, func(out io.Writer) io.WriteCloser { return redact.NewWriter(out, g.maskStep) }))
}

// MaskWhole passes a whole text through a filter such as Redacting.
func MaskWhole(text string, filter func(io.Writer) io.WriteCloser) (string, error) {
	var masked strings.Builder
	masked.Grow(len(text))
	out := filter(&masked)
	_, err := io.WriteString(out, text)
	closeErr := out.Close()
	return masked.String(), cmp.Or(err, closeErr)
}

func orWithheld(masked string, err error) string {
	if err != nil {
		return fmt.Sprintf("[withheld, as it cannot be redacted: %v]", err)
	}
	return masked
}

// Redacting is Redact for a stream. It writes to out only within its own Write and Close, and holds
// back the end of an unfinished line until then. Close leaves out open.
func (g *Gate) Redacting(out io.Writer) io.WriteCloser {
	if g.guard.unredacted.Load() {
		return masking{Writer: out}
	}
	// Stored values go first: a pattern would leave the two ends of one.
	patterns := redact.NewWriter(out, new(redact.Patterns).Step)
	stored := redact.NewWriter(patterns, g.maskStep)
	return masking{stored, []io.Closer{stored, patterns}}
}

type masking struct {
	io.Writer
	stages []io.Closer
}

func (m masking) Close() error {
	for _, stage := range m.stages {
		if err := stage.Close(); err != nil {
			return err
		}
	}
	return nil
}

// maskStep is a redact.Step that secretd takes, since the values stay there.
func (g *Gate) maskStep(out, text []byte, more bool) ([]byte, int, error) {
	masked, err := privsep.Call(g.proc.Peer("secretd"), tosecretd.Mask{Text: text, More: more})
	if err == nil && (masked.Used < 0 || masked.Used > len(text)) {
		err = errors.New("secretd lost its place in a text")
	}
	return append(out, masked.Text...), masked.Used, err
}

// MaskCommand masks the parts of a command for a prompt or the log, whatever security.redact_secrets says.
func (g *Gate) MaskCommand(parts ...string) (masked []string, err error) {
	texts, err := privsep.Call(g.proc.Peer("secretd"), tosecretd.MaskTexts{Texts: toinit.Argv(parts...)})
	if err == nil && len(texts) != len(parts) {
		err = errors.New("secretd lost an argument")
	}
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		masked = append(masked, string(text))
	}
	return redact.Arguments(masked), nil
}

// OpenMask serves hermesctl redact. The text goes straight to secretd and back.
func (c *Client) OpenMask(toworker.OpenMask) (proto.File, error) {
	release, err := c.gate.guard.admitStream()
	if err != nil {
		return proto.File{}, err
	}
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		release()
		return proto.File{}, err
	}
	go func() {
		defer release()
		var end toclient.Exit
		// The stream outlives a client that has passed its end on, and is counted until it ends.
		stream := tosecretd.MaskStream{Socket: ours}
		if _, err := privsep.CallContext(c.gate.Context(), c.gate.proc.Peer("secretd"), stream); err != nil {
			end = toclient.Exit{Status: proto.StatusFailed, Notes: []proto.Error{proto.ErrorFrom(err)}}
		}
		_ = privsep.Send(c.Chan, end)
	}()
	return proto.File{File: theirs}, nil
}

// maxStreams caps the filters that run at once, each of which is a call that secretd has not answered.
const maxStreams = 128

func (g *guard) admitStream() (release func(), err error) {
	release = func() { g.streams.Add(-1) }
	if g.streams.Add(1) > maxStreams {
		release()
		return nil, proto.Limit.Errorf("%d streams are being redacted already, which is the limit", maxStreams)
	}
	return release, nil
}

// Brief makes a job's words fit for a log.
func (g *Gate) Brief(text string) string { return fmt.Sprintf("%.300s", g.Redact(text)) }

// Redacts reports whether Redact masks anything.
func (g *Gate) Redacts() bool { return !g.guard.unredacted.Load() }
