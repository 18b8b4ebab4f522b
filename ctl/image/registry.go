package image

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/tosecretd"
)

// dockerHub is Docker Hub's name in Docker's configuration.
const dockerHub = "https://index.docker.io/v1/"

// fromRegistry fills in a reference, and the caller's credentials and proxy for it.
func fromRegistry(m *tocontrol.ImportImage, reference string, args cli.Args) (err error) {
	user := args.Value("--user")
	_, digest, pinned := strings.Cut(reference, "@")
	switch {
	// These two are not quoted, and never reach the log.
	case pinned && (!strings.HasPrefix(digest, "sha256:") || strings.Contains(digest, "@")):
		return proto.Invalid.Errorf("in a reference, only sha256:DIGEST may follow @; " +
			"for a password, use --user and standard input")
	case strings.Contains(user, ":"):
		return proto.Invalid.Errorf("--user takes the name alone, and reads the password from standard input")
	case strings.Contains(reference, "://"):
		return proto.Invalid.Errorf(
			"%s is a URL; give a file, or a reference such as registry.example.com/team/image:tag",
			reference)
	case args.Has("--tag"):
		return proto.Invalid.Errorf(
			"there is no file %s, and --tag is for an archive; a reference ends in its own :tag",
			reference)
	case user != "":
		m.Access.User = user
		m.Access.Password, err = readRegistryPassword()
	default:
		m.Access, err = dockerLogin(registryOf(reference))
	}
	m.Source = reference
	m.Access.Proxy = cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"))
	m.Access.NoProxy = cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
	return err
}

func readRegistryPassword() (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, tosecretd.MaxSecret+1)) }
	if term.IsTerminal(0) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		read = func() ([]byte, error) { return term.ReadPassword(0) }
	}
	typed, err := read()
	password := strings.TrimRight(strings.TrimPrefix(string(typed), "\ufeff"), "\r\n")
	if err == nil && (password == "" || len(typed) > tosecretd.MaxSecret) {
		err = proto.Invalid.Errorf(
			"--user reads a password of up to %d KB from standard input", tosecretd.MaxSecret>>10)
	}
	return password, err
}

// registryOf returns the registry of a reference, by the rule that the pull helper goes by.
func registryOf(reference string) string {
	host, _, ok := strings.Cut(reference, "/")
	if !ok || host != "localhost" && !strings.ContainsAny(host, ".:") {
		return dockerHub
	}
	return registryKey(host)
}

// registryKey reduces the ways in which Docker's configuration names a registry to one.
func registryKey(name string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
	if host == "docker.io" || host == "index.docker.io" || host == "registry-1.docker.io" {
		return dockerHub
	}
	return host
}

// dockerLogin returns what docker login has stored for one registry, if anything.
func dockerLogin(registry string) (access tohelper.RegistryAccess, err error) {
	home, _ := os.UserHomeDir()
	name := filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), home+"/.docker"), "config.json")
	data, err := os.ReadFile(name)
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return access, nil
	}
	if err != nil {
		return access, err
	}
	var config struct {
		Auths       map[string]struct{ Auth, Username, Password, IdentityToken string }
		CredHelpers map[string]string
		CredsStore  string
	}
	if json.Unmarshal(data, &config) != nil { // its words may quote a password
		return access, fmt.Errorf("%s is not a Docker configuration in JSON and UTF-8", name)
	}
	if helper := cmp.Or(config.CredHelpers[registry], config.CredsStore); helper != "" {
		if access = askCredentialHelper(helper, registry); access != (tohelper.RegistryAccess{}) {
			return access, nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(config.Auths)) {
		if registryKey(key) != registry {
			continue
		}
		entry := config.Auths[key]
		access.User = entry.Username
		access.Password = entry.Password
		access.IdentityToken = entry.IdentityToken
		if entry.Auth != "" {
			pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(entry.Auth, "="))
			var ok bool
			// echo user:password | base64 encodes a line end too.
			access.User, access.Password, ok = strings.Cut(strings.TrimRight(string(pair), "\r\n"), ":")
			if err != nil || !ok {
				return access, fmt.Errorf("%s: the auth of %s is not user:password in base64", name, key)
			}
		}
		break
	}
	return access, nil
}

// askCredentialHelper runs one of Docker's helpers as the caller. A public image needs no
// answer from it, so a failure is only a warning.
func askCredentialHelper(helper, registry string) tohelper.RegistryAccess {
	cmd := exec.Command("docker-credential-"+filepath.Base(helper), "get")
	cmd.Stdin = strings.NewReader(registry)
	out, err := cmd.Output()
	var answer struct{ Username, Secret string }
	if err == nil && json.Unmarshal(out, &answer) != nil {
		err = errors.New("its answer is not JSON")
	}
	if err != nil && !bytes.Contains(out, []byte("credentials not found")) {
		cli.Complain(proto.Error{Text: fmt.Sprintf("warning: %s gave no credentials: %v", cmd.Args[0], err)})
	}
	if answer.Username == "<token>" {
		return tohelper.RegistryAccess{IdentityToken: answer.Secret}
	}
	return tohelper.RegistryAccess{User: answer.Username, Password: answer.Secret}
}
