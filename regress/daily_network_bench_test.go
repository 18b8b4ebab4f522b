package regress

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// BenchmarkClients times real clients in a sandbox, beside the same clients on the host with the real credential.
func BenchmarkClients(b *testing.B) {
	timeDailyTasks(b, []dailyTask{
		{"dns", 100, "lookups", "direct", lookingUp},
		{"git-clone-ssh", 1, "MB", "direct", cloningOverSSH},
		{"aws-upload", 10, "MB", "direct", uploadingSigned},
		{"postgres", 2, "logins", "direct", loggingIntoPostgres},
	})
}

func (p profile) sandboxScript(script string) func() { return func() { p.sh(script).ok() } }

// addressOf returns the address that the mock name server has for a name.
func (n *internet) addressOf(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.names[name]()[0].String()
}

func lookingUp(p profile, lookups int) dailyRun {
	n := p.internet()
	n.point("api.test", newAddress(publicRange))
	p.set("egress.allow", "[api.test]")
	questions := fmt.Sprintf("+short %s| grep -c . | grep -x %d", strings.Repeat("api.test ", lookups), lookups)
	return dailyRun{
		ours: p.sandboxScript("dig " + questions),
		peer: p.hostScript(fmt.Sprintf("dig @%s -p %d %s", n.dns.Addr(), n.dns.Port(), questions)),
	}
}

func cloningOverSSH(p profile, megabytes int) dailyRun {
	h := p.sshHost("git.test", 22, "ed25519")
	egressShell(p.daemon, fmt.Sprintf(`git init -q git.test/r; cd git.test/r; head -c %dM /dev/urandom >file
		git -c core.compression=0 -c core.bigFileThreshold=1 add file; %s first`, megabytes, egressCommit))
	p.set("egress.allow", "[git.test:22]").sshKey("DEPLOY_KEY", p.newSSHKey("id", "-t ed25519"), h)
	const clone = `git clone -q --bare git@%s:r "$(mktemp -dp .)"`
	const ssh = `GIT_SSH_COMMAND='ssh -F none -i id -o StrictHostKeyChecking=no -o UserKnownHostsFile=known' `
	return dailyRun{
		ours: p.sandboxScript(fmt.Sprintf(clone, "git.test")),
		peer: p.hostScript(ssh + fmt.Sprintf(clone, p.internet().addressOf("git.test"))),
	}
}

func uploadingSigned(p profile, megabytes int) dailyRun {
	const host = "store.test"
	discard := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
	store := p.internet().site(host, discard)
	p.set("egress.allow", "["+host+"]").storeAWSKey(host)
	p.sh(largeFileScript("file", megabytes)).ok()
	const upload = curlSigning +
		"signed s3 -f --http1.1 -H x-amz-content-sha256:UNSIGNED-PAYLOAD https://" + host + "/b/file"
	return dailyRun{
		ours: p.sandboxScript(upload + " -T file"),
		peer: p.hostScript(fmt.Sprintf("AWS_ACCESS_KEY_ID=%s AWS_SECRET_ACCESS_KEY=%s\n", awsID, awsSecret) +
			fmt.Sprintf("%s -T %s --noproxy '*' --cacert ca.pem --resolve %s:443:%s",
				upload, p.path("workspace/file"), host, store.addr)),
	}
}

func loggingIntoPostgres(p profile, logins int) dailyRun {
	startPostgres(p.daemon)
	p.set("egress.allow", "["+pgHost+"]").secret("PGPASSWORD", pgPassword, pgHost)
	psql := "psql -Xq -v ON_ERROR_STOP=1 -U app postgres" + strings.Repeat(` -c '\connect'`, logins-1) + " -c '' -h "
	return dailyRun{
		ours: p.sandboxScript(psql + "db.test"),
		peer: p.hostScript("PGPASSWORD='" + pgPassword + "' " + psql + p.internet().addressOf("db.test")),
	}
}
