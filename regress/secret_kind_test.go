package regress

import (
	"slices"
	"testing"
)

// files returns the two files of the profile and the two of the server, those that exist.
func (p profile) files() string {
	p.t.Helper()
	return egressShell(p.daemon, "cat "+p.path(".env")+" "+p.path("config.yaml")+" "+p.root+"/.env "+
		p.root+"/config.yaml 2>/dev/null || true").text()
}

func TestWrongFileReplacesNoCredential(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	sshKey := d.newSSHKey("id", "-t ed25519")
	cert := newClientCertificate(d, "first", newECDSAKey(t))
	const token = "token-0123456789"
	cases := []struct{ name, host, right, wrong string }{
		{"BANK", "bank.test:8443", cert.file(), cert.key},
		{"SHOP", "shop.test", cert.file(), token},
		{"PGPASSWORD", "db.test:5432", "first-password", sshKey},
		{"AWS_SECRET_ACCESS_KEY", "store.test:9000", awsSecret, sshKey},
		{"API", "api.test:8443", token, cert.file()},
		{"DEPLOY", "git.test:2222", sshKey, token},
	}
	for _, scope := range [][]string{nil, {"--root"}} {
		secret := func(input, verb string, args ...string) result {
			return p.pipe(input, slices.Concat([]string{"secret", verb}, scope, args)...)
		}
		for _, c := range cases {
			secret(c.right, "set", c.name, "--host", c.host).ok()
			before := p.files()
			secret(c.wrong, "set", c.name).fails().says(c.name+" is of the kind", "secret delete").says(scope...).
				showsNone(c.wrong)
			secret("OTHER=1\n"+c.name+"='"+c.wrong+"'\n", "load", "-").fails().says(c.name + " is of the kind")
			if p.files() != before {
				t.Errorf("a refused value of %s changed the files", c.name)
			}
			secret("", "delete", c.name).ok()
		}
	}

	p.pipe(cert.file(), "secret", "set", "--root", "SHARED").ok()
	p.set("credentials.SHARED", "{from: root, hosts: [bank.test]}")
	p.pipe(token, "secret", "set", "--root", "SHARED").fails().says("coder", "secret delete --root SHARED")
	p.ctl("secret", "delete", "--root", "SHARED").ok()
	p.pipe(token, "secret", "set", "--root", "SHARED").ok()
}

func TestFirstValueMustFitItsName(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	sshKey := d.newSSHKey("id", "-t ed25519")
	cert := newClientCertificate(d, "first", newECDSAKey(t)).file()
	for _, c := range []struct{ name, host, value string }{
		{"PGPASSWORD", "db.test:6432", sshKey},
		{"DB_PASSWORD", "db.test:5432", sshKey},
		{"AWS_SECRET_ACCESS_KEY", "store.test:9000", sshKey},
		{"OPENAI_API_KEY", "api.test", cert},
	} {
		p.pipe(c.value, "secret", "set", c.name, "--host", c.host).fails().says("credentials." + c.name + ".kind")
	}
	p.pipe(sshKey, "secret", "set", "PGPASSWORD").fails().says("of the kind postgres")
	p.pipe("wJalrXUtnFEMIxK7MDENGxbPxRfiCYEXAMPLEKEY", "secret", "set", "AWS_ACCESS_KEY_ID").fails().
		says("may be the secret")

	p.secret("DB_CERTIFICATE", cert, "db.test:5432")
	p.set("credentials.OPENAI_API_KEY.kind", "certificate").secret("OPENAI_API_KEY", cert)
	p.set("credentials.AWS_SESSION_TOKEN.header", "X-Amz-Security-Token")
	p.secret("AWS_SESSION_TOKEN", "first-token", "api.test")
	p.secret("AWS_SESSION_TOKEN", "second-token")
	p.set("credentials.PGPASSWORD.header", "X-Key")
	p.pipe("password", "secret", "set", "PGPASSWORD", "--host", "db.test:5432").fails().
		says("credentials.PGPASSWORD.header is only for the kind token")
}

func TestSettingOfAnotherKindIsRefused(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	p.secret("PGPASSWORD", "first-password", "db.test:5432")
	p.secret("DB", "first-password", "db.test:5432")
	p.secret("AWS_SECRET_ACCESS_KEY", awsSecret, "store.test")
	p.secret("BANK", newClientCertificate(d, "first", newECDSAKey(t)).file(), "bank.test")
	p.secret("API", "token-0123456789", "api.test:8443")
	p.set("credentials.FETCHED", "{hosts: ['db.test:5432'], command: {run: [echo, password]}}")
	before := p.files()
	for key, value := range map[string]string{
		"PGPASSWORD.header": "X-Key", "PGPASSWORD.query": "key", "DB.header": "X-Key", "FETCHED.header": "X-Key",
		"AWS_SECRET_ACCESS_KEY.body": "key", "BANK.header": "X-Key", "BANK.sign_commits": "true",
		"API.user": "app", "API.allow_new_keys": "true",
	} {
		key = "credentials." + key
		p.ctl("config", "set", key, value).fails().says(key + " is only for the kind")
		p.ctl("config", "set", "--root", key, value).fails().says(key+" is only for the kind", "coder")
	}
	if p.files() != before {
		t.Error("a refused setting changed the files")
	}
	p.secret("URL", "postgres://app:password@db.test:6432/app")
	p.ctl("config", "set", "--root", "credentials.URL.hosts", "db.test:6432").ok()
	p.set("credentials.API.kind", "postgres", "credentials.API.user", "app")
	p.set("credentials.AWS_SECRET_ACCESS_KEY.kind", "token", "credentials.AWS_SECRET_ACCESS_KEY.header", "X-Key")
	p.ctl("config", "unset", "credentials.API").ok()
}

func TestListSaysWhatCannotBeUsed(t *testing.T) {
	d := startDaemon(t)
	p := d.profile("coder")
	key := d.newSSHKey("id", "-t ed25519")
	p.pipe(key, "secret", "set", "KEY", "--host", "git@git.test:22").fails().
		says("credentials.KEY.hosts").neverSays("config.yaml:")
	p.secret("KEY", key, "git.test:22")
	p.secret("AWS_SECRET_ACCESS_KEY", awsSecret, "*.store.test")
	p.secret("API", "token-0123456789", "api.test")
	p.ctl("secret", "list").ok().says("no key of git.test:22 is pinned", "secret set AWS_ACCESS_KEY_ID",
		"git.test:22 is not in egress.allow", "api.test is not in egress.allow", "*.store.test is not in egress.allow")

	p.set("egress.allow", "[git.test:22, api.test, bucket.store.test]",
		"credentials.KEY.host_keys", readFile(t, d.dir+"/id.pub"))
	p.secret("AWS_ACCESS_KEY_ID", awsID)
	if said := p.ctl("secret", "list").ok().stderr; said != "" {
		t.Errorf("credentials that work are listed with %q", said)
	}

	loneKey := newClientCertificate(d, "first", newECDSAKey(t)).key
	writeFile(t, p.path(".env"), "API='"+loneKey+"'\nKEY=token-0123456789\n")
	d.ctl("reload").ok()
	p.ctl("secret", "list").ok().says("API has a key and no certificate", "KEY is bound as an ssh key").
		showsNone(loneKey)
}

// 0.1.0 took each of these for a token.
func TestTokenAtThePortOfAnotherProtocol(t *testing.T) {
	p := startDaemon(t).profile("coder")
	writeFile(t, p.path(".env"), "AT22=first-token\nAT5432=first-token\nAT3306=first-token\n")
	writeFile(t, p.path("config.yaml"), "credentials: {AT22: {hosts: ['a.test:22']}, "+
		"AT5432: {hosts: ['a.test:5432']}, AT3306: {hosts: ['a.test:3306']}}\n")
	p.pipe("second-token", "secret", "set", "AT3306").fails().says("set credentials.AT3306.kind to token")
	for _, name := range []string{"AT22", "AT5432", "AT3306"} {
		p.set("credentials."+name+".kind", "token").secret(name, "second-token")
	}
	p.ctl("secret", "list").ok().neverSays("ssh", "postgres")
}
