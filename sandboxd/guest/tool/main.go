// Tool does hermesctl's work on a profile's files. It runs in a sandbox as any command
// does, so a path or a symlink can lead it nowhere that a command could not go.
//
//	tool pack SOURCE
//	tool unpack DESTINATION NAME
//	tool write NAME SIZE
//	tool diff [-j]
//	tool keep [--force]
//	tool packages quick|full DIRECTORY...
//	tool self-test HIDDEN PIDS
//	tool environment
//	tool fill MEGABYTES
//	tool git-credential get|store|erase
//	tool launch LAUNCHER ARGUMENT...
//
// It runs in a sandbox, under the uid of its commands.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"hermesd/privsep/lib/atomicfile"
	"hermesd/privsep/lib/environ"
	"hermesd/privsep/lib/gitlogin"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/lib/pythonenv"
	"hermesd/privsep/lib/tarcopy"
	"hermesd/privsep/proto"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("hermesctl: ")
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	args := append(os.Args[1:], "", "", "")
	var err error
	switch args[0] {
	case "pack":
		leftOut := func(path string) { log.Print(proto.Printable(path), " is not a file, and is left out") }
		err = tarcopy.Pack(out, args[1], leftOut)
	case "unpack":
		atomicfile.AbandonOnSignal()
		err = tarcopy.Unpack(os.Stdin, args[1], args[2])
	case "write":
		log.SetPrefix("") // an agent reads it
		atomicfile.AbandonOnSignal()
		err = writeFile(args[1], args[2])
	case "diff":
		err = showChanges(out, args[1] == "-j")
	case "keep":
		atomicfile.AbandonOnSignal()
		err = keepChanges(args[1] == "--force")
	case "packages":
		err = json.NewEncoder(out).Encode(pythonenv.List(args[1], args[2:]))
	case "self-test":
		err = selfTest(out, args[1], args[2])
	case "environment":
		_, err = out.WriteString(strings.Join(os.Environ(), "\n"))
	case "fill":
		err = fill(args[1])
	case "git-credential":
		if args[1] == "get" {
			err = gitlogin.Answer(out, os.Stdin, os.Getenv(environ.GitLogins))
		}
	case "launch":
		log.SetPrefix("hermesd: ")
		err = launch(args[1], os.Args[min(3, len(os.Args)):])
	default:
		err = errors.New("this program is run by hermesctl(8), not by hand")
	}
	if err := cmp.Or(err, out.Flush()); err != nil {
		fail(err)
	}
}

// fail reports an error, or each of several that were joined, and exits.
func fail(err error) {
	failures := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		failures = joined.Unwrap()
	}
	for _, failure := range failures {
		e := proto.ErrorFrom(failure)
		log.Print(proto.Printable(e.Text))
		if e.Hint != "" {
			fmt.Fprintln(os.Stderr, "hint:", proto.Printable(e.Hint))
		}
		if note := hint.Note(e.Text, e.Hint); note != "" {
			fmt.Fprintln(os.Stderr, "note:", proto.Printable(note))
		}
	}
	os.Exit(1)
}
