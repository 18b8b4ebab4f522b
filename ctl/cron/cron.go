// Package cron makes, changes and shows a profile's scheduled jobs. It runs as whoever runs hermesctl.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

const cronOptions = "[--name name] [--prompt text] [--command script] " +
	"[--timezone zone] [--workdir directory] [--repeat number] "

// Commands are the rows of cron.
var Commands = slices.Concat(
	cli.Synonyms("cron", "create add", cronOptions+"schedule [prompt]", cronCreate),
	cli.Synonyms("cron", "remove delete rm", "job", onJob("remove")),
	cli.Synonyms("cron", "show runs", "job", cronShow),
	[]cli.Command{
		{Words: "cron list", Usage: "[--all]", Run: cronList},
		{Words: "cron edit", Usage: "[--schedule schedule] " + cronOptions + "job", Run: onJob("update")},
		{Words: "cron pause", Usage: "job", Run: onJob("pause")},
		{Words: "cron resume", Usage: "job", Run: onJob("resume")},
		{Words: "cron run", Usage: "[--wait] job", Run: onJob("run")},
	},
)

func cronCreate(c *cli.Client, args cli.Args) error {
	if args.Has("--prompt") && len(args.Operands) > 1 {
		return proto.Invalid.Errorf("the prompt is given twice")
	}
	return changeJob(c, "create", args, toworker.CronJob{Schedule: args.At(0), Prompt: args.At(1)})
}

func askCron(c *cli.Client, m toworker.Cron) ([]toworker.CronJob, error) {
	m.Job.ID = strings.TrimSpace(m.Job.ID)
	return cli.AskWorker(c, m)
}

func onJob(action string) func(*cli.Client, cli.Args) error {
	return func(c *cli.Client, args cli.Args) error {
		return changeJob(c, action, args, toworker.CronJob{ID: args.At(0), Schedule: args.Value("--schedule")})
	}
}

func changeJob(c *cli.Client, action string, args cli.Args, j toworker.CronJob) (err error) {
	j.Name = args.Value("--name")
	j.Prompt = cmp.Or(args.Value("--prompt"), j.Prompt)
	j.Command = args.Value("--command")
	j.Zone = args.Value("--timezone")
	j.Dir = args.Value("--workdir")
	if j.Repeat, err = args.Number("--repeat"); err != nil {
		return err
	}
	if args.Has("--wait") {
		steps.Begin("waiting for the job")
	}
	jobs, err := askCron(c, toworker.Cron{Action: action, Job: j, Wait: args.Has("--wait")})
	if err != nil || action == "remove" {
		return err
	}
	j = jobs[0]
	if !args.Has("--wait") || len(j.Runs) == 0 {
		return cli.Show(c, j, func(t *cli.Table) { t.Row(j.ID, jobState(j), momentText(j.Next, "")) })
	}
	run := j.Runs[0]
	err = cli.Show(c, run, func(t *cli.Table) {
		for line := range strings.Lines(run.Output) {
			t.Row(strings.TrimRight(line, "\r\n"))
		}
	})
	if run.Error != "" {
		return errors.New(run.Error)
	}
	return err
}

func jobState(j toworker.CronJob) string {
	if j.Running {
		return "running"
	}
	return j.State
}

func momentText(at time.Time, none string) string {
	if at.IsZero() {
		return none
	}
	return at.Format(time.RFC3339)
}

func cronList(c *cli.Client, _ cli.Args) error {
	jobs, err := askCron(c, toworker.Cron{Action: "list"})
	if err != nil {
		return err
	}
	return cli.Show(c, jobs, func(t *cli.Table) {
		t.Row("ID", "STATE", "SCHEDULE", "ZONE", "NEXT", "LAST", "NAME")
		for _, j := range jobs {
			t.Row(j.ID, jobState(j), j.Schedule, j.Zone, momentText(j.Next, "-"), cmp.Or(j.Status, "-"), j.Name)
		}
	})
}

func cronShow(c *cli.Client, args cli.Args) error {
	jobs, err := askCron(c, toworker.Cron{Action: "show", Job: toworker.CronJob{ID: args.At(0)}})
	if err != nil {
		return err
	}
	j := jobs[0]
	return cli.Show(c, j, func(t *cli.Table) {
		t.Lines("id", j.ID)
		t.Lines("name", j.Name)
		t.Lines("state", jobState(j))
		t.Lines("schedule", j.Schedule)
		t.Lines("timezone", j.Zone)
		t.Lines("next", momentText(j.Next, ""))
		t.Lines("prompt", j.Prompt)
		t.Lines("command", j.Command)
		t.Lines("workdir", j.Dir)
		t.Lines("created by", j.CreatedBy)
		if j.Repeat > 0 {
			t.Row("runs left", fmt.Sprint(j.Repeat))
		}
		for _, run := range j.Runs {
			t.Row("run", momentText(run.Started, "")+" "+run.Status+" "+hint.Aim(c.Profile, run.Error))
			t.Lines("", run.Output)
		}
	})
}
