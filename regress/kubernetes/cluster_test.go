package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds every command and every wait.
const patience = 6 * time.Minute

// The cluster's addresses are public ones, as some real clusters' are, so that being private protects nothing.
// They exist only in its namespaces. Node N is 11.0.0.1N, and its pods are in 11.1.N.0/24.
const (
	apiServer  = "11.0.0.1:6443"
	apiService = "11.2.0.1:443"
	nameServer = "11.2.0.10:53"
	mockHost   = "12.0.0.1"
)

const network = `
	ip link add cluster type bridge
	ip address add 11.0.0.1/24 dev cluster
	for address in 11.2.0.1 11.2.0.10 12.0.0.1; do ip address add $address/32 dev lo; done
	ip link set cluster up
	echo 1 >/proc/sys/net/ipv4/ip_forward`

// clusterValues are what every release here needs.
const clusterValues = `
image: {repository: localhost/hermesd, pullPolicy: Never}
network: {clusterRanges: [11.0.0.0/24, 11.1.0.0/16, 11.2.0.0/24]}
caCertificates: %q
`

// A volume is on no node, as a network disk is not.
const volume = `---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk-%[1]d}
spec:
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  hostPath: {path: %[2]s/disks/%[1]d, type: DirectoryOrCreate}
`

// prepare furnishes the new namespaces with their mounts, their network and the programs.
func prepare() error {
	*image = absolute(*image)
	if err := os.Chdir(scratch); err != nil {
		return err
	}
	programs := scratch + "/programs"
	path := fmt.Sprintf("%[1]s/conda/bin:%[1]s/debian/usr/bin:%[1]s/debian/usr/sbin:/usr/sbin:/usr/bin", programs)
	var exports string
	for name, value := range map[string]string{
		"PATH":       path,
		"KUBECONFIG": scratch + "/kubeconfig",
		"HOME":       scratch,
		"NO_PROXY":   "*",
		"no_proxy":   "*",
	} {
		exports += fmt.Sprintf("export %s='%s'\n", name, value)
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	_, err := output("sh", "-euc", `"$1/regress/kubernetes/testdata/confine"
		mkdir logs programs
		mount --bind "$2" programs
		cp -R "$1/regress/kubernetes/testdata" scripts
		printf %s "$3" >environment`+network, "sh", source, fetched, exports)
	return err
}

// cluster starts the cluster at its first call.
var cluster = sync.OnceValue(func() error {
	if err := startCluster(); err != nil {
		return fmt.Errorf("%w\n%s", err, logTails())
	}
	return nil
})

// stopped gets the end of each process that should have lasted.
var stopped = make(chan error, 3)

func startCluster() error {
	ca, err := startMocks()
	if err != nil {
		return err
	}
	var volumes string
	for n := range 12 {
		volumes += fmt.Sprintf(volume, n, scratch)
	}
	err = errors.Join(
		os.WriteFile("cluster.yaml", fmt.Appendf(nil, clusterValues, ca), 0o600),
		os.WriteFile("volumes.yaml", []byte(volumes), 0o600),
		background("control-plane", exec.Command("scripts/control-plane")))
	if err != nil {
		return err
	}
	nodes := make(chan error)
	go func() { nodes <- startNode(1) }()
	go func() { nodes <- startNode(2) }()
	if err := errors.Join(<-nodes, <-nodes); err != nil {
		return err
	}
	if _, err := output("kubectl", "create", "-f", "volumes.yaml"); err != nil {
		return err
	}
	// A node loses its taints once it is ready.
	return poll(func() error {
		out, err := output("kubectl", "get", "nodes",
			"-o", "jsonpath={range .items[*]}{.metadata.name}{.spec.taints} {end}")
		return errors.Join(err, differs(out, "node-1 node-2"))
	})
}

func startNode(number int) error {
	name := fmt.Sprint("node-", number)
	cgroups, err := makeCgroups("-" + name)
	if err := errors.Join(err, os.Mkdir(name, 0o755)); err != nil {
		return err
	}
	argv := append(inCgroups(cgroups), scratch+"/scripts/node", strconv.Itoa(number), *image)
	node := exec.Command(argv[0], argv[1:]...)
	node.SysProcAttr = newNamespaces()
	node.SysProcAttr.Pdeathsig = 0 // it ends with this process's namespace
	if err := background(name, node); err != nil {
		return err
	}
	_, err = output("sh", "-euc", `ip link add node-$1 type veth peer name eth0 netns $2
		ip link set node-$1 master cluster up
		ip route add 11.1.$1.0/24 via 11.0.0.1$1`, "sh", strconv.Itoa(number), strconv.Itoa(node.Process.Pid))
	if err != nil {
		return err
	}
	err = poll(func() error {
		return errors.Join(unix.Access(name+"/prepared", unix.F_OK), unix.Access("control-plane.ready", unix.F_OK))
	})
	if err != nil {
		return fmt.Errorf("%s or the control plane is not ready: %w", name, err)
	}
	if err := inspectNode(node.Process.Pid); err != nil {
		return err
	}
	return os.WriteFile(name+"/approved", nil, 0o600)
}

// background starts a process that lasts as long as the cluster.
func background(name string, cmd *exec.Cmd) error {
	file, err := os.Create("logs/" + name)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd.Stdout = file
	cmd.Stderr = file
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { stopped <- fmt.Errorf("%s has ended: %w", name, cmd.Wait()) }()
	return nil
}

// poll waits until try succeeds, and otherwise returns its last failure.
func poll(try func() error) error {
	deadline := time.After(patience)
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case end := <-stopped:
			stopped <- end
			return end
		case <-deadline:
			return fmt.Errorf("after %v: %w", patience, err)
		case <-time.After(time.Second):
		}
	}
}

func differs(got, want string) error {
	if got != want {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}

// output runs a command, and returns its standard output, trimmed. An error has all that it printed.
func output(argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s%s", argv, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// run is output for a command that must succeed.
func run(t testing.TB, argv ...string) string {
	t.Helper()
	out, err := output(argv...)
	check(t, err)
	return out
}

// refused runs a command that must fail, and say why in those words.
func refused(t testing.TB, words string, argv ...string) {
	t.Helper()
	out, err := output(argv...)
	if err == nil {
		t.Errorf("%q succeeded: %s", argv, out)
	} else if _, said, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(said, words) {
		t.Errorf("it did not say %q: %v", words, err)
	}
}

func logTails() string {
	logs, _ := filepath.Glob("logs/*")
	out, _ := output(append([]string{"sh", "-c", `tail -n 12 "$@" | cut -c -300`, "sh"}, logs...)...)
	return out
}

// useCluster starts the cluster, and has it described if the test fails.
func useCluster(t testing.TB) {
	t.Helper()
	check(t, cluster())
	t.Cleanup(func() {
		if files := escaped(); len(files) > 0 {
			t.Errorf("processes have left the cluster's cgroups: %q", files)
		}
		if !t.Failed() {
			return
		}
		out, _ := output("sh", "-c", `exec 2>&1
			kubectl get -A pods,pvc -o wide
			kubectl events -A | tail -n 40
			kubectl logs -l app.kubernetes.io/name=hermesd --all-containers --prefix --ignore-errors --tail 40`)
		t.Logf("%s\n%s", out, logTails())
	})
}
