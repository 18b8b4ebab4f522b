// Hermesctl drives hermesd. It decides nothing: each command is a message to control or to
// a profile's worker, and the printing of the answer. It runs as whoever calls it, an administrator
// or a tenant, and has no privilege of its own.
//
// Package cli is its core. Every other directory here is one subject, which exports its rows of the
// table of commands and imports no other subject.
package main

import (
	"os"
	"slices"

	"hermesd/ctl/agent"
	"hermesd/ctl/agentinstall"
	"hermesd/ctl/apply"
	"hermesd/ctl/attach"
	"hermesd/ctl/audit"
	"hermesd/ctl/backup"
	"hermesd/ctl/chat"
	"hermesd/ctl/checkpoint"
	"hermesd/ctl/cli"
	"hermesd/ctl/cli/pod"
	"hermesd/ctl/config"
	"hermesd/ctl/cron"
	"hermesd/ctl/daemon"
	"hermesd/ctl/deps"
	"hermesd/ctl/docker"
	"hermesd/ctl/doctor"
	"hermesd/ctl/gateway"
	"hermesd/ctl/help"
	"hermesd/ctl/homeimport"
	"hermesd/ctl/image"
	"hermesd/ctl/kanban"
	"hermesd/ctl/login"
	"hermesd/ctl/plugins"
	"hermesd/ctl/policy"
	"hermesd/ctl/profile"
	"hermesd/ctl/sandbox"
	"hermesd/ctl/secret"
	"hermesd/ctl/skills"
	"hermesd/ctl/tirith"
	"hermesd/ctl/tools"
	"hermesd/ctl/top"
	"hermesd/ctl/usage"
	"hermesd/ctl/whoami"
	"hermesd/man"
)

// version is set by the Makefile.
var version string

// commands is every command. Tests hold the manual, which is also the help, to it.
var commands = slices.Concat(
	whoami.Commands,
	daemon.Commands,
	doctor.Commands,
	daemon.MetricsCommands,
	backup.Commands,
	profile.Commands,
	homeimport.Commands,
	config.Commands,
	apply.Commands,
	sandbox.Commands,
	docker.Commands,
	attach.Commands,
	top.Commands,
	usage.Commands,
	sandbox.KillCommands,
	image.Commands,
	secret.Commands,
	login.Commands,
	policy.WhyCommands,
	audit.MonitorCommands,
	policy.ApprovalCommands,
	audit.Commands,
	deps.Commands,
	secret.RedactCommands,
	tirith.Commands,
	agentinstall.Commands,
	chat.Commands,
	agent.Commands,
	checkpoint.Commands,
	tools.Commands,
	kanban.Commands,
	cron.Commands,
	gateway.Commands,
	skills.Commands,
	plugins.Commands,
	help.Commands(man.Hermesctl),
	daemon.VersionCommands,
	cli.CompleteCommands,
)

func main() {
	argv := docker.CommandLine()
	status := cli.Main(commands, version, argv)
	if status != 0 {
		pod.DiscardUnread(argv)
	}
	os.Exit(status)
}
