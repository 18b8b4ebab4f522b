package redact

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	body    = "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"
	keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
	begin   = "-----BEGIN RSA PRIVATE" + " KEY-----"
	finish  = "-----END RSA PRIVATE" + " KEY-----"
)

const discordHook = "https://ptb.discord.com/api/v10/webhooks/12345678901234567890/"

var masked = map[string]string{
	"postgres://app:s3cr3t/p@db.test/x":             "postgres://app:***@db.test/x",
	"api_key = abcdefghij\nA_TOKEN: abcdefgh":       "api_key = ***\nA_TOKEN: ***",
	"curl -sSu ann:hunter2 a.test?key=ab1":          "curl -sSu ann:*** a.test?key=***",
	"curl a.test \\\n  --user 'ann:two words'":      "curl a.test \\\n  --user 'ann:***'",
	"curl --proxy-user=ann:1234 -u " + body + ": a": "curl --proxy-user=ann:*** -u Ab3dEf...Xy4z: a",
	"/usr/bin/mysql -uroot -phunter2 db":            "/usr/bin/mysql -uroot -p*** db",
	"sshpass -p hunter2 ssh -p 22 a.test":           "sshpass -p *** ssh -p 22 a.test",
	"docker login -u ann -p hunter2":                "docker login -u ann -p ***",
	"redis-cli -a hunter2 ping":                     "redis-cli -a *** ping",
	"https://" + body + "@a.test:8443/r.git":        "https://Ab3dEf...Xy4z@a.test:8443/r.git",
	"Server=a;Pwd=hunter2;AccountKey=abc1==;":       "Server=a;Pwd=***;AccountKey=***;",
	"<password>hunter2</password>":                  "<password>***</password>",
	"map[Authorization:[Bearer abc123def]]":         "map[Authorization:[Bearer ***]]",
	"> Cookie: a=b; sid=hunter2\r\n":                "> Cookie: a=***\r\n",
	"password=correct.horse":                        "password=***",
	"key sk-" + body + ".":                          "key sk-Ab3...Xy4z.",
	"sk-abc123def456":                               "***",
	`"a\nghp_` + body + `"`:                         `"a\nghp_Ab...Xy4z"`,
	"\x1b[01;31mghp_" + body:                        "\x1b[01;31mghp_Ab...Xy4z",
	"next%3Dhf_" + body:                             "next%3Dhf_Ab3...Xy4z",
	"SG." + body + "." + body + ".":                 "SG.Ab3...Xy4z.",
	"AKIA" + "IOSFODNN7EXAMPLE":                     "AKIAIO...MPLE",
	"/bot123456789:" + body + "abc/getMe":           "/bot123456789:***/getMe",
	"https://a.test/?q=1&access_token=abc&page=2":   "https://a.test/?q=1&access_token=***&page=2",
	"GET /x?X-Amz-Signature=0f0f HTTP/1.1":          "GET /x?X-Amz-Signature=*** HTTP/1.1",
	"postgres://app:p@ss#1@db.test:5432/x":          "postgres://app:***@db.test:5432/x",
	"redis://:hunter2@db.test":                      "redis://:***@db.test",
	`{"password": "two \"x\" words", "n": 1}`:       `{"password": "***", "n": 1}`,
	`{\"token\":\"abcdef\"}`:                        `{\"token\":\"***\"}`,
	`{'apiKey':'` + body + `'}`:                     `{'apiKey':'Ab3dEf...Xy4z'}`,
	"export DB_PASSWORD=p&ss;word\r\n":              "export DB_PASSWORD=***\r\n",
	"MY_SERVICE_KEY=" + body:                        "MY_SERVICE_KEY=Ab3dEf...Xy4z",
	"db.password = hunter2":                         "db.password = ***",
	"  password: swordfish\n":                       "  password: ***\n",
	"client_secret=abc&grant_type=x":                "client_secret=***&grant_type=x",
	"login --token abcdef --verbose":                "login --token *** --verbose",
	"Authorization: Basic dXNlcjpwYXNz":             "Authorization: Basic ***",
	"-H 'authorization: Bearer " + body + "'":       "-H 'authorization: Bearer Ab3dEf...Xy4z'",
	"X-Api-Key: " + body:                            "X-Api-Key: Ab3dEf...Xy4z",
	"PASSWORD=pässwörd-pässwörd-pässwörd":           "PASSWORD=***",
	"TOKEN=" + strings.Repeat(body, 400) + " after": "TOKEN=*** after",

	"machine a.test login ann password hunter2\n":    "machine a.test login ann password ***\n",
	"machine a.test\r\n  password\t" + body + "\r\n": "machine a.test\r\n  password\tAb3dEf...Xy4z\r\n",

	"https://hooks.slack.com/services/T01/B02/" + body:   "https://hooks.slack.com/services/T01/B02/***",
	discordHook + body + "/github":                       discordHook + "***/github",
	"https://discord.com/api/webhooks/12/" + body + "?a": "https://discord.com/api/webhooks/12/***?a",

	begin + "\n" + keyLine + "\n" + keyLine + "\nAbc=\n" + finish + "\n" + body: begin + "\n***\n***\n***\n" +
		finish + "\n" + body,

	`"private_key": "` + begin + `\n` + keyLine + `\n` + finish + `"`: `"private_key": "` +
		begin + `\n***\n` + finish + `"`,

	"1\t" + begin + "\r\n2\t" + keyLine + "\r\nthe file ends": "1\t" + begin + "\r\n2\t***\r\nthe file ends",
}

var unchanged = []string{
	`STYLE_TOKEN="moku"`, "THEME_TOKEN=dark", "DESIGN_TOKEN: color.primary.500", "BRAND_TOKEN='ocean'",
	"SORT_KEY=createdAt",
	"CACHE_KEY=user-list-v2", "PROJECT_KEY=PROJ", "PARTITION_KEY=tenant_id", "style_token=moku",
	"STYLE_\x1b[31mTOKEN\x1b[m=moku",
	"/browse?key=PROJ-123", "?a=1&key=ABC-123456&b=2", "?key=name", "?key=user.name", "?code=US", "?code=404",
	"OLDPWD=/a", "PWD=work", "BYPASS=always", "PASS=12", "--- PASS: TestKeys (0.1s)", "first_pass=quick", "LED_PIN=13",
	"PASSWORD_FILE=secrets.txt", "re_compile_all_the_patterns_in_this_module", "MyVeryLongControllerName.render.call",
	`h = f"Authorization: Bearer {key}"`, "MAX_TOKENS=100", "token_count: 5",
	`{"token_count": "many", "next_token": "abc", "key": "name"}`,
	"TOKEN=$GITHUB_TOKEN", `API_KEY="${API_KEY}"`, "TOKEN=[GITHUB_TOKEN]",
	"token = get_token()", "self.passwd = passwd", `api_key=os.environ["KEY"]`,
	"connect(password=password, token=self.token)",
	"def f(token: str, password: Optional[str] = None):",
	"if token == other:",
	`input("Password: ")`, "unexpected token: identifier", "PWD=/workspace",
	"SSH_KEY=/home/a/.ssh/id_rsa", "TOKEN= rm x", "sort_key=name",
	"task-1234567890abcdef", "from huggingface_hub import hf_hub_download",
	"npm_config_registry=x", "sk-ecdsa-sha2-nistp256@openssh.com",
	"https://a.test:8443/a@b?page=2", "ssh://git@a.test:22/r.git",
	"https://u:${PASSWORD}@a.test", "the bearer of bad news", "auth: true",
	"commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "-----BEGIN CERTIFICATE-----\n" + keyLine, "\xff\x00 密码 é",
	"curl a.test; docker run -u 1000:1000 a", "curl a.test\nchown -u a:b",
	`curl -u "ann:$PASSWORD" -u ann a.test:80`, "mysql -p db", "find /var/lib/mysql -print",
	"usage: login <user> <password> [host]", "cookie = jar.get(name)", "password expired\n",
	"the password sha256 is old", "https://hooks.slack.com/services/",
	"https://discord.com/invite/a-server-with-a-long-name",
	begin + " begins a key. " + strings.Repeat("More words. ", 30) + keyLine,
}

func TestText(t *testing.T) {
	for text, want := range masked {
		if got := Text(text); got != want {
			t.Errorf("%.100q became %.100q, not %.100q", text, got, want)
		}
		if again := Text(want); again != want {
			t.Errorf("a second pass made %q of %q", again, want)
		}
	}
	for _, text := range unchanged {
		if got := Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestEveryPrefix(t *testing.T) {
	for _, group := range prefixes {
		for _, prefix := range group.texts {
			if got := Text("a " + prefix + body + " b"); got != "a "+(prefix + body)[:head]+"...Xy4z b" {
				t.Errorf("%s gives %q", prefix, got)
			}
		}
	}
}

func TestCommandHidesNoCommand(t *testing.T) {
	for _, script := range []string{
		`echo 'password="a'; second x; echo '"'`, `PASSWORD="a$(second x)"`,
		"A_TOKEN=a;second x", "A_TOKEN=a`second x`", `env "a_token=a" second x ""`,
		"echo '" + begin + "'\nsecond x\necho '" + finish + "'", "echo a://b:c;second x;d@e", "curl a?token=b&second x",
		`curl -u 'a:b'"'"; second x; echo "'"`, `curl -u "a:b$(second x)"`,
		"echo Cookie: a=b; second x", "echo '<password>a'; second x; echo '</password>'",
	} {
		if got := Command(script); !strings.Contains(got, "second x") {
			t.Errorf("%q became %q", script, got)
		}
	}
	argv := []string{"login", "--password", "hunter2", "--user", "ann", "A_TOKEN=abc"}
	if got := strings.Join(Arguments(argv), " "); got != "login --password *** --user ann A_TOKEN=***" {
		t.Errorf("got %q", got)
	}
	curl := strings.Fields("sudo -u a:b /bin/curl -s -u ann:hunter2 -Uann:hunter2 a.test:80")
	if got := strings.Join(Arguments(curl), " "); got != "sudo -u a:b /bin/curl -s -u ann:*** -Uann:*** a.test:80" {
		t.Errorf("got %q", got)
	}
}

var stored = []Value{
	{"plain-value", "[A]"},
	{"plain-value-2", "[B]"},
	{"three plain words", "[C]"},
	{begin + "\nfirst line\r\n}\nsecond-line\n", "[D]"},
}

func whole(step Step, text string) string {
	out, _, _ := step(nil, []byte(text), false)
	return string(out)
}

func TestValues(t *testing.T) {
	input := "xplain-value-2 plain-value, three plain words; three plain\n" +
		begin + "\nfirst line\n}\n> second-line"
	got := whole(NewValues(stored).Step, input)
	if want := "x[B] [A], [C]; three plain\n" + begin + "\n[D]\n}\n> [D]"; got != want {
		t.Errorf("got %q", got)
	}
}

// What is held back must not tell a right guess at a value's beginning from a wrong one.
func TestHoldingBackTellsNothing(t *testing.T) {
	values := NewValues(stored)
	_, right, _ := values.Step(nil, []byte("a b c d plain-val"), true)
	_, wrong, _ := values.Step(nil, []byte("a b c d xxxxxxxxx"), true)
	if right != wrong {
		t.Errorf("%d bytes pass of one, and %d of the other", right, wrong)
	}
}

func TestAnyChunking(t *testing.T) {
	pieces := append([]string{
		"\n", " ", "=", ":", `"`, `\`, "%", "?", "token", "toke_n=abc", "://", "@", ".",
		"eyJ", "sk-", body, "\x1b[", "\x1b[1;31m", "\x1b]8;;a\x1b\\", strings.Repeat("a", window-3),
	}, unchanged...)
	for _, v := range stored {
		pieces = append(pieces, v.Text, v.Text[:7])
	}
	r := rand.New(rand.NewPCG(1, 2))
	for text := range masked {
		pieces = append(pieces, text)
	}
	slices.Sort(pieces)
	values := NewValues(stored)
	for round := range 1000 {
		var text string
		for range 1 + r.IntN(12) {
			piece := pieces[r.IntN(len(pieces))]
			text += piece[:max(r.IntN(len(piece)+1), r.IntN(2)*len(piece))]
		}
		for name, step := range map[string]func() Step{
			"patterns": func() Step { return new(Patterns).Step },
			"values":   func() Step { return values.Step },
		} {
			var out strings.Builder
			w := NewWriter(&out, step())
			rest, most := text, 1+len(text)>>(round%11)
			for rest != "" {
				n, _ := w.Write([]byte(rest[:min(1+r.IntN(most), len(rest))]))
				rest = rest[n:]
				if len(w.held) > window && !strings.Contains(text, "\x1b") || slices.Contains(w.held, '\n') {
					t.Fatalf("%s holds back %q", name, w.held)
				}
			}
			if want := whole(step(), text); w.Close() != nil || out.String() != want {
				t.Fatalf("%s: %.600q\nin chunks: %.600q\nwhole: %.600q", name, text, out.String(), want)
			}
		}
	}
}
