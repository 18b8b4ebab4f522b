package regress

import (
	"strings"
	"testing"
)

func TestApplyRefusesAMisspeltKey(t *testing.T) {
	d := startDaemon(t)
	d.apply(teamFile).ok()
	d.apply(strings.Replace(teamFile, "container_memory", "container_memroy", 1)).fails().
		says("team.yaml:3: ", "did you mean terminal.container_memory?", "nothing is changed").neverSays("by hand")
	profile{d, "ann"}.ctl("config", "get", "terminal.container_memory").prints("512")
	run(t, d.hermesd("-n", "-a", d.dir+"/team.yaml")).fails().says("did you mean").neverSays("configuration OK")
}

func TestApplyWarnsOnceAtTheFilesLine(t *testing.T) {
	d := startDaemon(t)
	r := d.apply(`templates:
  dev:
    security:
      website_blocklist:
        enabled: true
    egress: {allow: [api.team.test]}
    credentials:
      API_TOKEN: {hosts: [api.taem.test, api.team.test]}
      ANTHROPIC_API_KEY: {hosts: [api.anthropic.com]} # which its value will allow
profiles:
  ann: {template: dev}
  bob: {template: dev}
`).ok().neverSays("by hand", "api.team.test is not")
	const unreachable = "team.yaml:8: warning: credentials.API_TOKEN.hosts: api.taem.test is not in egress.allow"
	r.says("team.yaml:4: warning: this version", unreachable)
	r.require(strings.Count(r.stderr, "warning:") == 2, "want each warning once")

	writeFile(t, d.dir+"/new.yaml", "profiles: {cy: {credentials: {API_TOKEN: {hosts: [api.taem.test]}}}}")
	run(t, d.hermesd("-n", "-a", d.dir+"/new.yaml")).ok().says("new.yaml:1: warning", "api.taem.test is not in")
}
