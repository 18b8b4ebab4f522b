package sandbox

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/pod"
	"hermesd/ctl/cli/spool"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep"
	"hermesd/privsep/lib/tarcopy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toinit"
)

// inSandbox splits :path or profile:path. A colon after a slash is part of a host's path.
func inSandbox(operand string) (profile, path string, ok bool) {
	profile, path, ok = strings.Cut(operand, ":")
	return strings.ToLower(profile), cmp.Or(path, "."), ok && !strings.Contains(profile, "/")
}

func cp(c *cli.Client, args cli.Args) error {
	source, destination := args.At(0), args.At(1)
	from, fromPath, out := inSandbox(source)
	to, toPath, in := inSandbox(destination)
	if in == out {
		return proto.Invalid.Errorf("exactly one path must be in the sandbox: write it as :path, or profile:path")
	}
	if out && destination != spool.Stream {
		if err := pod.CheckLasting(destination, "cp "+source+" - > FILE"); err != nil {
			return err
		}
	}
	req := toinit.Exec{Where: toinit.Where{Task: args.Value("--task"), Lasting: true}}
	var transfer func(toinit.Streams) error
	switch {
	case source == spool.Stream:
		input, err := readInput(toPath)
		if err != nil {
			return err
		}
		req.Argv = toolArgv(c, "unpack", toPath, ".")
		transfer = func(s toinit.Streams) error { return sendInput(s.Stdin, input) }
	case in:
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		req.Argv = toolArgv(c, "unpack", toPath, source)
		transfer = func(s toinit.Streams) error {
			return sendFiles(steps.Writer(s.Stdin, "copying", steps.SizeOf(info)), source)
		}
	default:
		req.Argv = toolArgv(c, "pack", fromPath)
		transfer = func(s toinit.Streams) error { return receiveFiles(s.Stdout, destination, fromPath) }
	}
	if in {
		c.Profile = cmp.Or(to, c.Profile)
	} else {
		c.Profile = cmp.Or(from, c.Profile)
	}
	if destination == spool.Stream {
		cli.PrintsBytes()
	}
	return runTool(c, req, func(s toinit.Streams) func(*toclient.Exit) error {
		steps.Begin("copying")
		widen(s.Stdin)
		widen(s.Stdout)
		done := make(chan error, 1)
		go func() {
			done <- transfer(s)
			s.Stdin.Close()
			s.Stdout.Close()
		}()
		return func(exit *toclient.Exit) error { return noteInterruption(exit, lastOf(c, <-done)) }
	})
}

// lastOf reports all but the last of the errors that a copy has joined, a line each, and returns the last.
func lastOf(c *cli.Client, err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	all := joined.Unwrap()
	for _, each := range all[:len(all)-1] {
		cli.Fail(fmt.Errorf("%s: %w", c.Profile, each))
	}
	return all[len(all)-1]
}

// widen lets the writer of a pipe get a whole buffer ahead of its reader. If that fails, the copy is only slower.
func widen(pipe *os.File) {
	_, _ = unix.FcntlInt(uintptr(privsep.Fd(pipe)), unix.F_SETPIPE_SZ, 2*tarcopy.BufferSize)
}

// noteInterruption adds a note if a signal ended the sandbox's side of a copy. It returns the error of
// our side, unless that only says that the archive was cut short by this.
func noteInterruption(exit *toclient.Exit, err error) error {
	sig := unix.Signal(exit.Status - 128)
	if sig != unix.SIGHUP && sig != unix.SIGINT && sig != unix.SIGTERM {
		return err
	}
	exit.Notes = append(exit.Notes, proto.Error{Text: "the copy was interrupted; no unfinished file was left"})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

func sendFiles(archive io.Writer, source string) error {
	buffered := bufio.NewWriterSize(archive, tarcopy.BufferSize)
	err := tarcopy.Pack(buffered, source, func(path string) {
		cli.Complain(proto.Error{Text: path + " is not a file, and is left out"})
	})
	if err = cmp.Or(err, buffered.Flush()); errors.Is(err, unix.EPIPE) {
		return nil // the other side has all that it wants, or has said why not
	}
	return err
}

func receiveFiles(archive *os.File, destination, source string) error {
	var err error
	if destination == spool.Stream {
		err = receiveToOutput(archive, source)
	} else {
		buffered := bufio.NewReaderSize(steps.Reader(archive, "copying", 0), tarcopy.BufferSize)
		err = tarcopy.Unpack(buffered, destination, source)
	}
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, archive, 1<<20) // the end of the archive
	return nil
}
