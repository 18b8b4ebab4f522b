package regress

import (
	"fmt"
	"strings"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

const nobodyDeclared = "profiles: {}"

func TestApplyBringsBackWhatItPruned(t *testing.T) {
	t.Parallel()
	d := newDaemon(t, fmt.Sprintf("daemon: {uid_count: %d}", 3*proto.BlockSize)).start() // ann fills it
	ann, dir := profile{d, "ann"}, d.dir+"/secrets"
	declare := func(hosts string) result {
		const file = "profiles: {ann: {access: {group: '%d'}, egress: {allow: [%s]}, " +
			"platforms: {discord: {allow_from: ['42']}}}}"
		return d.apply(fmt.Sprintf(file, tenantTeamA, hosts), "--secrets", dir)
	}
	writeFile(t, dir+"/ann/TELEGRAM_ALLOWED_USERS", "1001")
	writeFile(t, dir+"/ann/DEMO_TOKEN", "the-first-value")
	declare("kept.test, gone.test").ok()
	ann.sh("echo work >kept").ok()
	d.apply(nobodyDeclared, "--prune").ok().says("1 deleted")

	writeFile(t, dir+"/ann/DEMO_TOKEN", "the-second-value")
	declare("kept.test").ok().says("undelete ann", "- egress.allow: gone.test", "~ secret DEMO_TOKEN", "1 undeleted")
	ann.sh("cat kept").prints("work")
	ann.ctl("why", "gone.test").fails()
	ann.ctl("audit", "verify").ok()
	declare("kept.test").ok().says("nothing to change")

	d.apply(nobodyDeclared, "--prune").ok()
	writeFile(t, dir+"/ann/TELEGRAM_ALLOWED_USERS", "2002")
	declare("kept.test").fails().says("other bots or chat users")
}

func TestApplyGivesNobodyANamesakesFiles(t *testing.T) {
	d := startDaemon(t)
	ann := profile{d, "ann"}
	of := func(group int) string { return fmt.Sprintf("profiles: {ann: {access: {group: '%d'}}}", group) }
	last := func() string {
		trash := decode[[]toparent.Trashed](d.ctl("-j", "profile", "trash").ok())
		return trash[len(trash)-1].ID
	}
	d.apply(of(tenantTeamA)).ok()
	ann.sh("echo work >kept").ok()
	d.apply(nobodyDeclared, "--prune").ok()
	d.apply("owner: other\n"+of(tenantTeamA), "-n").ok().says("create ann", "the trash has an earlier one")

	// Each of the two cures works.
	d.apply(of(tenantTeamB)).fails().says("another access.group", "profile undelete "+last())
	d.hasProfiles("default")
	d.ctl("profile", "undelete", last()).ok()
	d.apply(of(tenantTeamB), "--prune").ok().says("update ann")
	ann.sh("cat kept").prints("work")
	d.apply(nobodyDeclared, "--prune").ok()
	d.apply(of(tenantTeamA)).fails().says("delete --purge " + last())
	d.ctl("profile", "delete", "-y", "--purge", last()).ok()
	d.apply(of(tenantTeamA)).ok().says("create ann")

	// What a person has deleted starts afresh.
	ann.sh("echo work >kept").ok()
	d.ctl("profile", "delete", "-y", "ann").ok()
	d.apply(of(tenantTeamA)).ok().says("create ann", "profile undelete "+last()+" NAME")
	ann.sh("cat kept").fails()
}

func TestApplyBringsBackAProfileWithNoUsersOnlyUnchanged(t *testing.T) {
	d := startDaemon(t)
	ann, dir := profile{d, "ann"}, d.dir+"/secrets"
	declare := func(host, token string) result {
		writeFile(t, dir+"/ann/DEMO_TOKEN", token)
		return d.apply("profiles: {ann: {egress: {allow: ["+host+"]}}}", "--secrets", dir)
	}
	declare("first.test", "the-first-value").ok()
	ann.sh("echo work >kept").ok()
	d.apply(nobodyDeclared, "--prune").ok().says("1 deleted")

	declare("second.test", "the-first-value").fails().says("other settings or secrets", "delete --purge")
	declare("first.test", "the-second-value").fails().says("other settings or secrets")
	d.hasProfiles("default")
	declare("first.test", "the-first-value").ok().says("undelete ann")
	ann.sh("cat kept").prints("work")
}

func TestRefusedWatchIsReported(t *testing.T) {
	d := startDaemon(t)
	gauge := func(value string) {
		eventually(t, "configuration_faulty is "+value, func() bool {
			return strings.Contains(d.ctl("metrics").stdout, "\nhermesd_configuration_faulty "+value+"\n")
		})
	}
	const faulty = "profiles: {ann: {template: develper}}"
	d.apply(faulty).fails()
	gauge("0")
	watcher := d.command("apply", "--watch", d.dir+"/team.yaml")
	check(t, watcher.Start())
	t.Cleanup(func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
	})
	gauge("1")
	d.inPod("doctor").fails().says(`templates has no "develper"`, "helm upgrade")
	writeFile(t, d.dir+"/team.yaml", "profiles: {ann: {}}")
	gauge("0")

	writeFile(t, d.managed, "terminal: {timeout: soon}")
	d.ctl("reload").fails()
	gauge("1")
}
