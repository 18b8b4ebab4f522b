package regress

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// An adminTask is a shell script that is timed, in a directory beside the state directory, root.
type adminTask struct {
	name, script string
	peer         string // does like work; its first word names it
	before       string // untimed, before each run
	// A view changes nothing, so it is timed up to three times, and again with -j. So is a tenant's, as a tenant.
	view, tenants bool
}

const (
	readSettings = "cat root/profiles/*/config.yaml"
	exportBig    = "hermesctl profile export --force -o big.tar big"
	newSpare     = "hermesctl profile create spare || true"
	noSpare      = "hermesctl profile delete -y --purge spare || true"
)

var adminTasks = []adminTask{
	{name: "status", script: "hermesctl status", peer: "ls -l root/profiles", view: true},
	{name: "list", script: "hermesctl profile list", peer: "ls -l root/profiles", view: true},
	{name: "whoami", script: "hermesctl whoami", peer: "ls -l run/profiles", view: true, tenants: true},
	{name: "show", script: "hermesctl -p big profile show", view: true, tenants: true},
	{name: "config-get", script: "hermesctl -p big config get egress.allow", view: true, tenants: true},
	{name: "secret-list", script: "hermesctl -p big secret list", view: true, tenants: true},
	{name: "approvals", script: "hermesctl approvals -a", view: true, tenants: true},
	{name: "top", script: "hermesctl top", view: true, tenants: true},
	{name: "usage", script: "hermesctl usage -a", peer: "cksum root/profiles/*/logs/usage", view: true, tenants: true},
	{name: "audit-all", script: "hermesctl audit show -a --denied", view: true,
		peer: `grep -h '"verdict":"deny"' root/profiles/*/logs/audit*.jsonl`},
	{name: "verify", script: "hermesctl -p big audit verify", peer: "sha256sum root/profiles/big/logs/audit*.jsonl"},
	// The pipeline ends at monitor's second record, so it has looked at every log by then.
	{name: "monitor", script: `while hermesctl -p p1 config set terminal.timeout 7; do sleep 0.05; done &
		hermesctl monitor -a | grep -q '^p1 '; kill $!`},
	{name: "config-set", script: "hermesctl -p big config set terminal.timeout 9"},
	{name: "config-add", script: "hermesctl -p big config add egress.allow more.test"},
	{name: "secret-set", script: "echo made-up-value | hermesctl -p big secret set ONE_MORE --host a.test"},
	{name: "root-set", script: "hermesctl config set --root terminal.stop_grace 4s", peer: readSettings},
	{name: "root-add", script: "hermesctl config add --root egress.deny other.test", peer: readSettings},
	{name: "root-secrets", script: "hermesctl secret load --root shared.env", peer: readSettings},
	{name: "reload", script: "hermesctl reload", peer: readSettings},
	{name: "apply-same", script: "hermesctl apply team.yaml", peer: readSettings},
	{name: "check", script: "$HERMESD -r root -n -a team.yaml", peer: readSettings},
	{name: "create", script: "hermesctl profile create spare", before: noSpare},
	{name: "delete", script: "hermesctl profile delete -y spare", before: newSpare},
	{name: "undelete", script: "hermesctl profile undelete gone",
		before: "hermesctl profile create gone; hermesctl profile delete -y gone"},
	{name: "clone", script: "hermesctl profile create --clone big twin"},
	{name: "export", script: exportBig, peer: "tar -cf peer.tar root/profiles/big && sync peer.tar"},
	{name: "restore", script: "hermesctl profile restore --trust big.tar again",
		before: exportBig + "; mkdir out",
		peer:   "tar -xf big.tar -C out && sync -f out"},
	{name: "purge", script: "hermesctl profile delete -y --purge spare", peer: "rm -r doomed",
		before: noSpare + "; " + exportBig + "; hermesctl profile restore --trust big.tar spare; cp -a home doomed"},
	{name: "import", script: "hermesctl import --as moved home", peer: "cp -a home copy && sync -f copy"},
	{name: "image", script: "hermesctl image import files home.tar", before: "tar -cf home.tar home; mkdir image",
		peer: "tar -xf home.tar -C image && sync -f image"},
	{name: "sessions", script: "hermesctl sessions list -a"},
	{name: "doctor", script: "hermesctl doctor", peer: "find root/profiles -name METADATA"},
	{name: "backup", script: "hermesctl backup backup", peer: "tar -cf all.tar root && sync all.tar"},
	{name: "backup-again", script: "hermesctl backup backup", peer: "find root -newer backup",
		before: "[ -e backup ] || hermesctl backup backup"},
	{name: "backup-restore", script: "HERMES_UID_LOCK=$PWD/other.lock $HERMESD -r restored -R backup",
		before: "[ -e backup ] || hermesctl backup backup; [ -e all.tar ] || tar -cf all.tar root; mkdir all",
		peer:   "tar -xf all.tar -C all && sync -f all"},
	{name: "metrics-first", script: "hermesctl metrics"}, // last, since the disk is then measured in the background
}

// BenchmarkAdmin times administrators' commands on a small server and on a large one. ADMIN_PROFILES sets the
// size of the large one. BenchmarkScrape times a scrape once the disk has been measured.
func BenchmarkAdmin(b *testing.B) {
	large, err := strconv.Atoi(cmp.Or(os.Getenv("ADMIN_PROFILES"), "1000"))
	check(b, err)
	for _, size := range []int{10, large} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			d := adminServer(b, size)
			b.Run("restart", func(b *testing.B) {
				began := time.Now()
				d.stop()
				stopped := time.Now()
				d.start() // which looks only now and then, so go by when "ready" was logged
				logged, err := os.Stat(d.dir + "/log")
				check(b, err)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(stopped.Sub(began).Seconds()*1000, "ms-stop")
				b.ReportMetric(logged.ModTime().Sub(stopped).Seconds()*1000, "ms-start")
			})
			for _, task := range adminTasks {
				task.time(b, d)
			}
		})
	}
}

func (d *daemon) adminShell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", "cd "+d.dir+"; "+script)
	cmd.Env = []string{
		"PATH=" + d.prefix + "/bin:/usr/bin:/bin", "HERMES_RUNDIR=" + d.rundir,
		"HERMESD=" + d.prefix + "/sbin/hermesd -f " + d.managed,
	}
	return cmd
}

func (task adminTask) time(b *testing.B, d *daemon) {
	asRoot := d.adminShell
	asTenant := func(script string) *exec.Cmd { return as(asRoot(script), tenantAnn, tenantTeamA) }
	one := func(name, script string, shell func(string) *exec.Cmd, runs int) {
		b.Run(name, func(b *testing.B) {
			run(b, asRoot(task.before)).ok()
			ours := medianMilliseconds(b, runs, func() *exec.Cmd { return shell(script) })
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours, "ms")
			if task.peer != "" {
				peer := medianMilliseconds(b, runs, func() *exec.Cmd { return asRoot(task.peer) })
				b.ReportMetric(ours/peer, "x-"+strings.Fields(task.peer)[0])
			}
		})
	}
	if !task.view {
		one(task.name, task.script, asRoot, 1)
		return
	}
	one(task.name, task.script, asRoot, 3)
	one(task.name+"-json", task.script+" -j", asRoot, 3)
	if task.tenants {
		one(task.name+"-tenant", task.script, asTenant, 3)
	}
}

// medianMilliseconds times a command so many times, or only once if it is slow.
func medianMilliseconds(b *testing.B, runs int, command func() *exec.Cmd) float64 {
	var times []float64
	for len(times) == 0 || len(times) < runs && times[0] < 200 {
		began := time.Now()
		run(b, command()).ok()
		times = append(times, time.Since(began).Seconds()*1000)
	}
	return median(times)
}

// adminServer has size stopped profiles, each with a file, and one in ten with a session and a ledger.
// Up to 50 have a newer session, which is as many as a list shows.
// The profile big has size secrets, twice as many files, and a hundred times as many records.
func adminServer(b *testing.B, size int) *daemon {
	d := startDaemon(b)
	writeFile(b, d.dir+"/team.yaml", fleet(size, "a.test"))
	d.ctl("apply", d.dir+"/team.yaml").ok()
	for i := range size {
		p := profile{d, fmt.Sprint("p", i)}
		p.giveFile("workspace", "notes.md", "notes")
		if i%10 == 0 {
			p.giveSession()
			ledgerWriter(p)(ledgerCall{at: time.Now(), usage: ledgerUsage("model", 100, "0.01")})
		}
	}
	big := d.profile("big")
	settings := fmt.Sprintf("access: {group: %d}\negress: {allow: [a.test]}\ncredentials:\n", tenantTeamA)
	var values []string
	for i := range size {
		settings += fmt.Sprintf("  KEY_%d: {hosts: [a.test]}\n", i)
		values = append(values, fmt.Sprintf("KEY_%d=made-up-value-%[1]d\n", i))
	}
	writeFile(b, big.path("config.yaml"), settings)
	writeFile(b, big.path(".env"), strings.Join(values, ""))
	check(b, os.Chmod(big.path("config.yaml"), 0o600))
	check(b, os.Chmod(big.path(".env"), 0o600))
	writeFile(b, d.dir+"/shared.env", strings.Join(values[:10], ""))
	writeFile(b, d.dir+"/home/config.yaml", "{}\n")
	for i := range 2 * size {
		text := strings.Repeat(fmt.Sprintln("line", i), 100)
		big.giveFile("workspace", fmt.Sprint(i), text)
		writeFile(b, fmt.Sprint(d.dir, "/home/workspace/", i), text)
	}
	big.writeBusyLog(100 * size)
	current := big.path(string(proto.AuditLog))
	check(b, os.Rename(big.path(string(proto.PartFile(int64(100*size)))), current))
	check(b, os.Chmod(current, 0o600))
	d.ctl("reload").ok()
	for i := range min(size, 50) {
		profile{d, fmt.Sprint("p", i)}.giveSession()
	}
	run(b, exec.Command("sync", "-f", d.dir)).ok()
	return d
}

// giveFile writes a file of the profile's, which belongs to the owner of its directory.
func (p profile) giveFile(dir, name, text string) {
	writeFile(p.t, p.path(dir+"/"+name), text)
	p.chownLike(dir, name)
}

func (p profile) chownLike(dir, name string) {
	owner := int(importStat(p.t, p.path(dir)).Uid)
	check(p.t, os.Chown(p.path(dir+"/"+name), owner, owner))
}

// giveSession stores a session in a profile that is stopped, and returns its id.
func (p profile) giveSession() string {
	store, err := history.Open(p.path("db/state.db"))
	check(p.t, err)
	session, err := store.Begin(toworker.SessionInfo{Source: "chat"})
	check(p.t, err)
	check(p.t, store.Close())
	p.chownLike("db", "state.db")
	return session.ID
}
