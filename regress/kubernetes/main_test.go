// Package kubernetes tests the Helm chart on a real cluster of two nodes, made of what ./fetch leaves in
// obj/kubernetes. The cluster has namespaces and cgroups of its own, and no route out. make test-hosts runs it.
//
// The test program runs three times, each the child of the one before:
//
//	caller     what go test starts; it checks that the machine is afterwards as it was
//	janitor    in a session of its own, so that it cleans up even if the caller is killed
//	cluster    the first process of the namespaces; it runs the tests, and all else ends with it
//
// To use the cluster by hand, until you interrupt it:
//
//	make test-kubernetes TESTFLAGS='-v -timeout 0 -keep'
package kubernetes

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
)

var (
	keep  = flag.Bool("keep", false, "run no test: start the cluster, print how to enter it, and wait")
	image = flag.String("image", builtImage(), "the `archive` that make image wrote")
)

const (
	roleVariable    = "KUBERNETES_TEST_ROLE"
	scratchVariable = "KUBERNETES_TEST_DIR"
)

var (
	source  = absolute("../..")
	fetched = source + "/obj/kubernetes"
	chart   = source + "/rc/chart"
	scratch = os.Getenv(scratchVariable)
)

func TestMain(m *testing.M) {
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("kubernetes: ")
	var err error
	switch os.Getenv(roleVariable) {
	case "":
		err = runCaller()
	case "janitor":
		err = runJanitor()
	default:
		err = runCluster(m)
	}
	if _, ok := errors.AsType[*exec.ExitError](err); ok && os.Getenv(roleVariable) != "cluster" {
		os.Exit(1) // the child has said why
	} else if err != nil {
		log.Fatal(err)
	}
}

func absolute(path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		log.Fatal(err)
	}
	return path
}

func version() string {
	return regexp.MustCompile(`(?m)^VERSION += (.*)`).FindStringSubmatch(contents(source + "/Makefile"))[1]
}

func builtImage() string {
	return fmt.Sprintf("%s/obj/hermesd-%s-%s.oci.tar", source, version(), runtime.GOARCH)
}

// again returns this program in another role, behind the words of a wrapper.
func again(role string, wrapper ...string) *exec.Cmd {
	argv := append(wrapper, os.Args...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, scratchVariable+"="+scratch)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}

func runCaller() error {
	_, noPrograms := os.Stat(fetched + "/debian")
	_, noImage := os.Stat(*image)
	if noPrograms != nil || noImage != nil || os.Geteuid() != 0 {
		return errors.New("these tests need root, the image, and the programs that make fetches: " +
			"run sudo make test-kubernetes")
	}
	before := machineSettings()
	var err error
	// On a real disk, which /tmp may not be.
	if scratch, err = os.MkdirTemp("/var/tmp", "kubernetes"); err != nil {
		return err
	}
	janitor := again("janitor")
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Run()
		lifeline.Close()
	}
	if err := cleanUp(); err != nil { // in case it was the janitor that was killed
		return err
	}
	if after := machineSettings(); !maps.Equal(before, after) {
		return fmt.Errorf("the machine's settings have changed from %q to %q", before, after)
	}
	return err
}

func runJanitor() (err error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer func() {
		if left := cleanUp(); left != nil {
			err = left
		}
	}()
	cgroups, err := makeCgroups("")
	if err != nil {
		return err
	}
	cluster := again("cluster", inCgroups(cgroups)...)
	cluster.SysProcAttr = newNamespaces()
	runtime.LockOSThread() // the signal at the parent's death follows the thread
	if err := cluster.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the caller has ended
		_ = cluster.Process.Kill()
		thaw()
	}()
	enter := fmt.Sprintf(enterScript, cluster.Process.Pid, scratch)
	return errors.Join(os.WriteFile(scratch+"/enter", []byte(enter), 0o700), cluster.Wait())
}

const enterScript = `#!/bin/sh
[ $# -gt 0 ] || set -- bash --norc
exec nsenter --target %d --mount --net --pid --uts --ipc --wdns="$PWD" sh -c '. %s/environment; exec "$@"' sh "$@"
`

func runCluster(m *testing.M) error {
	defer thaw()
	if err := prepare(); err != nil {
		return err
	}
	if *keep {
		return keepCluster()
	}
	if m.Run() != 0 {
		return errors.New("a test has failed")
	}
	return nil
}

func keepCluster() error {
	if err := cluster(); err != nil {
		return err
	}
	fmt.Printf(`The cluster is up. For a shell in it with kubectl and helm, or to run one command there:

	%[1]s/enter [command ...]

The chart is %[2]s.
Add "-f %[1]s/cluster.yaml" to helm install: it has the image, the cluster's ranges and the mock hosts' CA.
The image is on the nodes already, and there is no registry.
Every name below example.com is a mock host. It answers with the SHA-256 of the Authorization header.
Interrupt this program to remove the cluster.
`, scratch, chart)
	return <-stopped
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
