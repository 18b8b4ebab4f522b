package main

import (
	"slices"
	"strings"
	"testing"

	"hermesd/privsep/lib/hint"
)

// tenantCommands has the first words of the commands that a tenant may run.
var tenantCommands = strings.Split("acp,agent check,agent run,approvals,approve,attach,audit show,audit tail,"+
	"audit verify,chat,checkpoint,commands,complete,config get,config show,cp,cron,deny,docker,exec,forward,help,"+
	"image reset,kanban,kill,login,monitor,mounts,profile alias,profile show,profile stop,projects,redact,"+
	"secret list,secret set,sessions,shell,skills list,skills scan,tools,top,try,undo,usage,version,"+
	"whoami,why", ",")

// A command that is in neither list could be given to a tenant as a hint, with no word of who may run it.
func TestEveryCommandIsATenantsOrAnAdministrators(t *testing.T) {
	for _, cmd := range commands {
		begins := func(words string) bool { return strings.HasPrefix(cmd.Words+" ", words+" ") }
		if hint.Administrative(strings.Fields(cmd.Words)) == "" && !slices.ContainsFunc(tenantCommands, begins) {
			t.Errorf("add %s to tenantCommands, or to administrative in privsep/lib/hint", cmd.Words)
		}
	}
}

// otherCommands has the first words of the commands whose hints get no -p: they act on the server,
// or have another way to name their profile.
var otherCommands = strings.Split("agent install,agent list,agent remove,apply,backup,complete,docker,doctor,"+
	"drain,gateway people,help,image delete,image import,image list,import,kanban,metrics,monitor,profile,ps,"+
	"reload,skills scan,status,top,version,whoami", ",")

// A command that is in neither list could be suggested with no -p, and then be run on the wrong profile.
func TestEveryCommandIsKnownToTakeAProfileOrNot(t *testing.T) {
	for _, cmd := range commands {
		begins := func(words string) bool { return strings.HasPrefix(cmd.Words+" ", words+" ") }
		if hint.OfOneProfile(cmd.Words) == slices.ContainsFunc(otherCommands, begins) {
			t.Errorf("%s must be either in otherCommands, or in ofOneProfile in privsep/lib/hint", cmd.Words)
		}
	}
}
