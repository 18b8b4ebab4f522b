package statedir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// productionRoot is where hermesd keeps its state unless it is told otherwise.
const productionRoot = "/var/lib/hermes"

// refuseUnderTest fails if this process is a test, or was started by one, and path is in the
// production root or holds it.
func refuseUnderTest(path string) error {
	path = canonical(path) + "/"
	root := canonical(productionRoot) + "/"
	if !strings.HasPrefix(path, root) && !strings.HasPrefix(root, path) {
		return nil
	}
	if test := runningTest(); test != "" {
		return fmt.Errorf("%s is the production state directory, and this runs under %s; "+
			"give the test a state directory of its own with -r or HERMES_HOME", productionRoot, test)
	}
	return nil
}

// canonical resolves the links in as much of a path as exists.
func canonical(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return resolved
	}
	return filepath.Join(canonical(filepath.Dir(path)), filepath.Base(path))
}

// runningTest names the test that is this process or one of its ancestors. The go command
// sets no variable to say so, and a test may give its children an empty environment anyway.
func runningTest() string {
	if os.Getenv("PYTEST_CURRENT_TEST")+os.Getenv("PYTEST_VERSION") != "" {
		return "pytest"
	}
	for pid := os.Getpid(); pid > 0; {
		dir := "/proc/" + strconv.Itoa(pid)
		line, _ := os.ReadFile(dir + "/cmdline")
		program, arguments, _ := strings.Cut(string(line), "\x00")
		if strings.HasSuffix(program, ".test") || strings.HasPrefix(arguments, "-test.") {
			return "go test (" + filepath.Base(program) + ")"
		}
		status, _ := os.ReadFile(dir + "/status")
		_, parent, _ := strings.Cut(string(status), "\nPPid:\t")
		parent, _, _ = strings.Cut(parent, "\n")
		pid, _ = strconv.Atoi(parent)
	}
	return ""
}
