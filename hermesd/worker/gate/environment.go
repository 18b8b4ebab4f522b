package gate

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"hermesd/hermesd/worker/gate/internal/pool"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/lib/environ"
	"hermesd/privsep/lib/gitlogin"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/lib/trustenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
	"hermesd/privsep/proto/tosecretd"
)

// checkVariables refuses a command's own variables, before anybody is asked to approve them.
func (o ExecRequest) checkVariables() error {
	if len(o.Variables) == 0 {
		return nil
	}
	if program := string(o.Argv[0]); strings.HasPrefix(program, "-") || strings.Contains(program, "=") {
		// It would be judged and recorded as a further argument of env's.
		return proto.Invalid.Errorf(
			"-e is refused if the command has = or begins with -; give each variable its own -e")
	}
	if err := environ.CheckAll(o.Variables); err != nil {
		return fmt.Errorf("-e is refused: %w", err)
	}
	return nil
}

// environment returns all of a command's variables. Those from secretd are in stored.
func (g *Gate) environment(box *pool.Sandbox, o ExecRequest, stored []string) ([]string, error) {
	policy := g.Policy()
	for _, variable := range o.Variables {
		name := environ.Name(variable)
		_, given := environ.Get(stored, name)
		if given && slices.ContainsFunc(policy.Bound, func(b tosecretd.Binding) bool { return b.Name == name }) {
			return nil, proto.Denied.Errorf(
				"-e is refused: %s is a credential, and this would replace its placeholder; "+
					"to change it, use hermesctl secret set", name)
		}
	}
	if box.Remote != nil {
		stored = g.withoutPlaceholders(stored)
		o.Offered = nil
	}
	if o.Terminal != nil {
		stored = append(stored, "TERM="+o.Terminal.Type)
	}
	// None of these can replace the proxy or the CA bundle, and the settings and -e have been checked.
	env := environ.Add(box.Env, slices.Concat(o.Env, stored, o.Offered, box.Defaults))
	env = environ.Set(env, settingsFor(box, o, policy.Env))
	env = environ.Set(env, withPathExpanded(o.Variables, env))
	if box.Remote != nil {
		return env, nil
	}
	env = environ.Add(env, environ.Processors(policy.Containers.Limits.CPU, runtime.NumCPU()))
	env = environ.Add(env, postgresTrust(policy.Bound, env))
	if slices.ContainsFunc(policy.Bound, func(b tosecretd.Binding) bool { return b.Kind == tosecretd.AWS }) {
		env = trustenv.ForAWSClients(env)
	}
	if logins := gitlogin.List(policy.Bound, stored); logins != "" {
		env = environ.Set(env, []string{environ.GitLogins + "=" + logins})
	}
	if box.Shape.Image != "" {
		path, _ := environ.Get(env, "PATH")
		env = environ.Set(env, []string{environ.LoginPath + "=" + path})
	}
	return env, nil
}

// settingsFor returns terminal.env, less what hermesd itself gives this command, and with PATH expanded.
func settingsFor(box *pool.Sandbox, o ExecRequest, settings []string) (env []string) {
	for _, variable := range settings {
		if _, own := environ.Get(o.Env, environ.Name(variable)); !own {
			env = append(env, variable)
		}
	}
	return withPathExpanded(env, box.Env)
}

// withPathExpanded returns variables with PATH expanded, in which $PATH is that of below.
func withPathExpanded(variables, below []string) (env []string) {
	for _, variable := range variables {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			usual, _ := environ.Get(below, "PATH")
			variable = "PATH=" + expandPath(path, usual, proto.HomeDir, func(text string) string { return text })
		}
		env = append(env, variable)
	}
	return env
}

// expandPath replaces $PATH, and the $HOME or ~ that begins a directory. All other text goes through quote.
func expandPath(path, usual, home string, quote func(string) string) string {
	dirs := strings.Split(path, ":")
	for i, dir := range dirs {
		switch rest, inHome := environ.CutHome(dir); {
		case environ.IsPathReference(dir):
			dirs[i] = usual
		case inHome:
			dirs[i] = home + quote(rest)
		default:
			dirs[i] = quote(dir)
		}
	}
	return strings.Join(dirs, ":")
}

// withOwnPath has a command set the PATH and HOME that were chosen for it, on a backend. Those are the
// backend's own until the last moment, since the scripts that start the command need them.
func withOwnPath(argv [][]byte, o ExecRequest, settings []string) [][]byte {
	var exports []string
	if home, ok := environ.Get(environ.Set(settings, o.Variables), "HOME"); ok {
		exports = append(exports, "HOME="+shellword.Quote(home))
	}
	if path, setBy := o.chosenPath(settings); setBy != "" {
		exports = append(exports, "PATH="+expandPath(path, `"$PATH"`, `"$HOME"`, shellword.Quote))
	}
	if exports == nil {
		return argv
	}
	script := "export " + strings.Join(exports, " ") + `; exec "$@"`
	return append(toinit.Argv("/bin/sh", "-c", script, "hermesd"), argv...)
}

// chosenPath returns the PATH that terminal.env and -e make together, unexpanded, and the last of them to set it.
func (o ExecRequest) chosenPath(settings []string) (path, setBy string) {
	path = "$PATH"
	if set, ok := environ.Get(settings, "PATH"); ok {
		path = set
		setBy = "terminal.env.PATH"
	}
	if own, ok := environ.Get(environ.Set(nil, o.Variables), "PATH"); ok {
		return environ.StackPath(own, path), "-e"
	}
	return path, setBy
}

// explainNotFound adds the likely cause to the error for a command that was not found.
func (o ExecRequest) explainNotFound(err error, settings []string) error {
	flat := proto.ErrorFrom(err)
	if flat.Status != proto.StatusNotFound || flat.Hint != "" {
		return err
	}
	program := string(o.Argv[0])
	name, _, assigns := strings.Cut(program, "=")
	switch _, setBy := o.chosenPath(settings); {
	case assigns && dotenv.CheckName(name) == nil:
		flat.Hint = "to set a variable, write -e " + name + "=VALUE before the command"
	case setBy != "" && !strings.Contains(program, "/"):
		flat.Hint = "PATH is set by " + setBy + "; in it, $PATH in single quotes keeps the usual directories"
	case strings.HasPrefix(program, "/") && !strings.HasPrefix(program, "/usr/"):
		flat.Hint = "if the program is on the host, add its directory to terminal.mounts"
	default:
		return err
	}
	return &flat
}
