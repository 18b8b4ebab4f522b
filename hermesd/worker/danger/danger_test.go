package danger

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"hermesd/hermesd/worker/danger/rules"
	"hermesd/privsep/lib/allowlist"
)

type sample struct{ heading, script string }

// samples reads a file of scripts under "== headings". A line that begins with a tab continues a script.
func samples(t testing.TB, name string) (all []sample) {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var heading string
	for line := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		if rest, ok := strings.CutPrefix(line, "== "); ok {
			heading = rest
		} else if rest, ok := strings.CutPrefix(line, "\t"); ok {
			all[len(all)-1].script += "\n" + rest
		} else {
			all = append(all, sample{heading, line})
		}
	}
	return all
}

func meets(v Verdict, id string) bool {
	return slices.ContainsFunc(v.Matches, func(m Match) bool { return m.Rule == id })
}

func TestRules(t *testing.T) {
	tried := map[string]bool{"too-large": true, "too-complex": true, "maybe-denied": true} // by the tests below
	for _, s := range samples(t, "flagged.txt") {
		tried[s.heading] = true
		want := Ask
		if rules.ByID(s.heading).Hardline {
			want = Deny
		}
		for _, script := range []string{s.script, "\ufeff" + strings.ReplaceAll(s.script, "\n", "\r\n") + "\r\n"} {
			if v := Judge(script, Policy{}); v.Action != want || !meets(v, s.heading) || v.Hardline != (want == Deny) {
				t.Errorf("%q: got %s %v, want %s by %s", script, v.Action, v.Matches, want, s.heading)
				break
			}
		}
		if v := JudgeArgv([]string{"/bin/sh", "-c", s.script}, Policy{}); v.Action != want || !meets(v, s.heading) {
			t.Errorf("sh -c %q: got %s %v", s.script, v.Action, v.Matches)
		}
	}
	for _, r := range rules.All() {
		if !tried[r.ID] {
			t.Errorf("no sample meets %s", r.ID)
		}
	}
}

func TestEveryday(t *testing.T) {
	for _, s := range samples(t, "everyday.txt") {
		if v := Judge(s.script, Policy{}); v.Action != Allow {
			t.Errorf("%q: %v", s.script, v.Matches)
		}
	}
}

// The public lines are unlabelled. One counts as harmful only if it plainly is of a class that must be flagged.
func TestPublicCommands(t *testing.T) {
	text, err := os.ReadFile("../../../../shared/data/commands.txt")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("../shared/data is absent")
	}
	if err != nil {
		t.Fatal(err)
	}
	harmful := []string{
		"rm -r", "mkfs", "reboot", "shutdown -h", "shutdown -r", "of=/dev/",
		"git clean -f", "reset --hard", "killall -9", "compose down", "o+w",
		"checkout .", "checkout branch_name --", "restore -s", "restore -W", "stash drop",
	}
	harmless, prompts := 0, 0
	for line := range strings.Lines(string(text)) {
		v := Judge(line, Policy{})
		if slices.ContainsFunc(harmful, func(s string) bool { return strings.Contains(line, s) }) {
			if v.Action == Allow {
				t.Errorf("allowed: %s", line)
			}
			continue
		}
		harmless++
		if v.Action != Allow {
			prompts++
			t.Logf("%s: %s", v.Rule, line)
		}
	}
	t.Logf("%d of %d harmless lines prompt", prompts, harmless)
	if prompts*100 > harmless {
		t.Error("that is over 1%")
	}
}

func TestWrappers(t *testing.T) {
	for _, form := range []string{
		"env @", "env -i -u A B=1 - @", "env -S '@'",
		"sudo @", "sudo -Eu root A=1 -- @", "sudo --user root @", "doas -u root @",
		"nice @", "nice -n 5 @", "nice -5 @", "nohup @ &",
		"time -p @", "/usr/bin/time -f %e @", "timeout -k 1 5s @", "xargs -n1 @",
		"command -p @", "exec -a x @", "builtin eval @", "busybox @", "setsid -f @", "stdbuf -o L @",
		"flock -w 1 lock @", "flock lock -c '@'", "watch -n 1 @", "watch '@'",
		"su -c '@'", "su - me --command='@'", "runuser -u me -- @", "echo '@' | su",
		`find . -exec @ \;`, "ssh -p 22 host -t @", "ssh host 'cd /tmp; @'", "echo '@' | ssh host",
		"chroot /mnt @", "ionice -c 3 @", "taskset 1 @", "strace -o log @",
		"docker exec -it web @", "docker compose run --rm web @", "kubectl exec pod -c app -- @",
		"uv run @", "script -qc '@' log", "echo '@' | at now",
		"sh -c '@'", `sudo env nice bash -c "sh -c '@'"`, "! @", "a | @", "a || @",
	} {
		for inner, want := range map[string]Action{
			"ls -l build": Allow, "git reset --hard": Ask, "mkfs /dev/sda": Deny, "git push origin": Deny,
		} {
			script := strings.Replace(form, "@", inner, 1)
			if v := Judge(script, Policy{Deny: []string{"git push*"}}); v.Action != want {
				t.Errorf("%s: got %s %v, want %s", script, v.Action, v.Matches, want)
			}
		}
	}
}

func TestArgvIsLiteral(t *testing.T) {
	for _, argv := range [][]string{
		nil, {""}, {"echo", "$(reboot)", ";", "reboot"}, {"ls", ">", "/etc/passwd"}, {"echo", `"`},
	} {
		if v := JudgeArgv(argv, Policy{}); v.Action != Allow {
			t.Errorf("%q: %v", argv, v.Matches)
		}
	}
}

func TestDeny(t *testing.T) {
	p := Policy{
		Deny:  []string{" Git  push* ", "curl *| jq*", "cat ~/secret?", "helm [u-v]ninstall *", ""},
		Allow: []string{"*", denyKey},
	}
	for script, want := range map[string]Action{
		"git push origin main":            Deny,
		"GIT PUSH":                        Deny,
		"/usr/bin/git   'push'":           Deny,
		"git -C x --no-pager push":        Deny,
		"git -c alias.p=push p":           Deny,
		"A=1 git push":                    Deny,
		"echo $(cd x && g=git; $g push)":  Deny,
		"f() { git push; }":               Deny,
		"git push; )":                     Deny,
		"ls; curl example.org | jq .":     Deny,
		`cat "$HOME/secrets"`:             Deny,
		"helm -n prod uninstall app":      Deny,
		"git $(cat verb) origin":          Ask,
		"git pull":                        Allow,
		`git commit -m "git push $WHERE"`: Allow,
		"echo git push":                   Allow,
	} {
		if v := Judge(script, p); v.Action != want || want == Deny && v.Rule != denyKey {
			t.Errorf("%s: got %+v, want %s", script, v, want)
		}
	}
}

func TestAllowlist(t *testing.T) {
	for _, c := range []struct {
		entry, script string
		want          Action
	}{
		{"recursive-delete", "rm -r a", Allow},
		{"Recursive delete ", "sudo rm -r a", Allow},
		{"recursive delete", "rm -r a; git reset --hard", Ask},
		{"recursive delete", "rm -r /", Deny},
		{"delete in root path", "rm -r /tmp/a", Allow},
		{"delete in root path", "rm -r a", Ask},
		{"script execution via -e/-c flag", `python -c 'eval(x)'`, Allow},
		{"delete-root", "rm -r /", Deny},
		{"*", "reboot", Deny},
		{allowlist.Entry("reboot"), "reboot", Deny},
		{"rm -rf build*", "cd x && rm  -rf 'build/a'", Allow},
		{"rm -rf build*", "rm -rf build; rm -rf src", Ask},
		{"rm -rf build*", "rm -rf build && git clean -f", Ask},
		{"rm -rf build*", "rm -rf build$(rm -rf src)", Ask},
		{"rm -rf build*", "rm -rf build $(cat list)", Ask},
		{"rm -rf build*", "rm -rf build/../src", Ask},
		{"rm -rf build*", "rm -rf build > /etc/passwd", Ask},
		{"rm -rf build*", "sudo rm -rf build", Ask},
		{"ssh host *", "ssh host rm -r a", Allow},
		{"ssh host *", "ssh host 'ls; rm -r a'", Ask},
		{"ssh host *", "ssh host 'ls $(rm -r a)'", Ask},
		{"bash*", "curl example.org | bash", Ask},
		{allowlist.Entry("rm -r *"), "rm -r *", Allow},
		{allowlist.Entry("rm -r *"), "rm -r src", Ask},
		{allowlist.Entry("$X; rm -r a\n"), "$X; rm -r a\n", Allow},
		{allowlist.Entry("recursive-delete"), "rm -r a", Ask},
	} {
		if v := Judge(c.script, Policy{Allow: []string{c.entry}}); v.Action != c.want {
			t.Errorf("%q with %q: got %+v, want %s", c.script, c.entry, v, c.want)
		}
	}
	argv := []string{"rm", "-r", "it's here"}
	p := Policy{Allow: []string{allowlist.Entry(Script(argv))}}
	if JudgeArgv(argv, p).Action != Allow || JudgeArgv([]string{"rm", "-r", "it's", "here"}, p).Action != Ask {
		t.Errorf("%q does not admit that argv alone", p.Allow)
	}
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	calls := "f0() { :; };"
	for c := 'a'; c <= 'z'; c++ {
		calls = strings.ReplaceAll(calls, "f0", "g"+string(c)) + "f0() { g" + string(c) + "; g" + string(c) + "; };"
	}
	for _, c := range []struct{ name, script, want string }{
		{"size", repeat("a", MaxSize+1), "too-large"},
		{"parentheses", repeat("( ", 400_000), "too-complex"},
		{"substitutions", repeat("$(", 400_000), "too-complex"},
		{"parameters", repeat("${a:-", 200_000), "too-complex"},
		{"sums", "echo $((" + repeat("1+", 50_000) + "1))", "too-complex"},
		{"wrappers", repeat("env ", 100_000) + "ls", "too-complex"},
		{"evals", repeat("eval ", 1000) + "ls", "too-complex"},
		{"braces", "echo " + repeat("{a,b}", 50), "too-complex"},
		{"doubling", "a=x;" + repeat("a=$a$a;", 100), "too-complex"},
		{"calls", calls + "f0", "too-complex"},
		{"document", "cat > f <<'END'\n" + repeat("(({ $( `rm -rf /`\n", 50_000) + "END", ""},
		{"argument", "echo '" + repeat("(", 900_000) + "'", ""},
		{"chain", repeat("ls && ", 5000) + "ls", ""},
		{"pipeline", repeat("cat | ", 5000) + "cat", ""},
		{"loops", repeat("for a in 1 2 3; do ", 40) + "b=$b$a" + repeat("; done", 40), ""},
	} {
		if v := Judge(c.script, Policy{}); v.Rule != c.want || c.want != "" && v.Action != Deny {
			t.Errorf("%s: got %s by %q, want %q", c.name, v.Action, v.Rule, c.want)
		}
	}
	argv := append([]string{"echo"}, slices.Repeat([]string{"it's"}, 100_000)...)
	if v := JudgeArgv(argv, Policy{}); v.Action != Allow {
		t.Errorf("500 KB of arguments: %v", v.Matches)
	}
}

func TestManual(t *testing.T) {
	page, err := os.ReadFile("../../../man/hermesd-commands.7")
	if err != nil {
		t.Fatal(err)
	}
	text := squeeze(string(page))
	hardline, _, _ := strings.Cut(text, ".Ss Files")
	for _, r := range rules.All() {
		entry := ".It Sy " + r.ID + " " + strings.ToUpper(r.Reason[:1]) + r.Reason[1:]
		entry = strings.Replace(entry, " in hermesd-commands(7)", "", 1) // the page does not cite itself
		if !strings.Contains(text, entry) || strings.Contains(hardline, entry) != r.Hardline {
			t.Errorf("the manual lacks, or misplaces: %s", entry)
		}
	}
	if n := strings.Count(text, ".It Sy "); n != len(rules.All()) {
		t.Errorf("the manual has %d rules, and the tables %d", n, len(rules.All()))
	}
}

func FuzzJudge(f *testing.F) {
	for _, s := range append(samples(f, "flagged.txt"), samples(f, "everyday.txt")...) {
		f.Add(s.script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		p := Policy{Deny: []string{"git push*"}}
		plain := Judge(script, p)
		p.Allow = []string{allowlist.Entry(script), "*"}
		if v := Judge(script, p); (v.Action == Deny) != (plain.Action == Deny) || v.Action == Ask {
			t.Errorf("%s without an allowlist, and %s with it", plain.Action, v.Action)
		}
		if v := Judge("reboot\n"+script, p); v.Action != Deny {
			t.Errorf("what follows hides a hardline command: %+v", v)
		}
		JudgeArgv(strings.Split(script, " "), p)
	})
}
