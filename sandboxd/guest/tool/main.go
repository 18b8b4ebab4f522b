// Tool does hermesctl's work on a profile's files. It runs in a sandbox as any command
// does, so a path or a symlink can lead it nowhere that a command could not go.
//
//	tool pack SOURCE [-j]
//	tool unpack DESTINATION NAME [-j]
//	tool write NAME SIZE
//	tool diff [-j]
//	tool keep [--force] [-j]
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
	"hermesd/privsep/lib/failure"
	"hermesd/privsep/lib/gitlogin"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/lib/pythonenv"
	"hermesd/privsep/lib/tarcopy"
	"hermesd/privsep/proto"
)

// jsonOptionAt says which argument of a verb may be -j. An earlier one may be a file of that name.
var jsonOptionAt = map[string]int{"pack": 2, "unpack": 3, "diff": 1, "keep": 2}

func main() {
	log.SetFlags(0)
	log.SetPrefix("hermesctl: ")
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	args := append(os.Args[1:], "", "", "")
	at := jsonOptionAt[args[0]]
	asJSON := at > 0 && args[at] == "-j"
	var err error
	switch args[0] {
	case "pack":
		leftOut := func(path string) { complain(proto.Error{Text: path + " is not a file, and is left out"}, asJSON) }
		err = tarcopy.Pack(out, args[1], leftOut)
	case "unpack":
		atomicfile.AbandonOnSignal()
		err = tarcopy.Unpack(bufio.NewReaderSize(os.Stdin, tarcopy.BufferSize), args[1], args[2])
	case "write":
		log.SetPrefix("") // an agent reads it
		atomicfile.AbandonOnSignal()
		err = writeFile(args[1], args[2])
	case "diff":
		err = showChanges(out, asJSON)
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
		fail(err, asJSON)
	}
}

// fail reports an error, or each of several that were joined, and exits.
func fail(err error, asJSON bool) {
	failures := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		failures = joined.Unwrap()
	}
	for _, each := range failures {
		complain(failure.Of(each), asJSON)
	}
	os.Exit(1)
}

func complain(e proto.Error, asJSON bool) {
	if asJSON {
		_ = json.NewEncoder(os.Stderr).Encode(e)
		return
	}
	log.Print(proto.Printable(e.Text))
	fmt.Fprint(os.Stderr, hint.Lines(e.Hint, hint.Note(e.Text, e.Hint)))
}
