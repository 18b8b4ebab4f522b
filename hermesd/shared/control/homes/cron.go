package homes

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/homes/hermes"
	"hermesd/privsep"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toworker"
)

// importJobs leaves the home's cron jobs where the worker finds them.
func (m *migration) importJobs(policy toworker.CronPolicy) error {
	converted, err := m.convertJobs(policy.Zone)
	if errors.Is(err, privsep.ErrGone) {
		return err
	}
	if err != nil {
		m.note(tohelper.Unread, hermes.CronJobs, "%v", err)
	}
	file := tohelper.ImportedJobs{Version: tohelper.ImportedJobsVersion}
	for _, c := range converted {
		what := fmt.Sprintf("cron job %s (%s)", c.Job.ID, c.Job.Name)
		if c.LeftOut != "" {
			m.note(tohelper.LeftOut, what, "%s", c.LeftOut)
			continue
		}
		for _, loss := range c.Losses {
			m.note(tohelper.Stops, what, "%s", loss)
		}
		c.Job.Scope = ""
		if c.Origin.Platform != "" {
			c.Job.Scope = string(hermes.ScopeOf(m.report.Name, c.Origin))
		}
		file.Jobs = append(file.Jobs, c.Job)
	}
	if len(file.Jobs) == 0 {
		return nil
	}
	if len(file.Jobs) > policy.MaxJobs {
		m.note(tohelper.Stops, "cron jobs", "there are %d, and only %d appear until cron.max_jobs is raised",
			len(file.Jobs), policy.MaxJobs)
	}
	return m.placeJobs(file)
}

func (m *migration) convertJobs(usualZone string) ([]tohelper.ConvertedJob, error) {
	data, err := m.home.read(hermes.CronJobs)
	if len(data) == 0 {
		return nil, err
	}
	sealed, err := privsep.Seal(m.keys.Mask(data))
	if err != nil {
		return nil, err
	}
	defer sealed.Close()
	reply, err := helper.Decode(m.Proc.Parent, tohelper.ConvertJobs{
		Data:      sealed,
		Zone:      m.settings.Zone(),
		UsualZone: usualZone,
		Workspace: path.Join(m.report.From, "workspace"),
	})
	if err != nil {
		return nil, err
	}
	return helper.ReadList[tohelper.ConvertedJob](reply.File)
}

func (m *migration) placeJobs(file tohelper.ImportedJobs) error {
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	f, err := sealed(tohelper.Placed{Path: "db/" + tohelper.ImportedJobsFile, Time: time.Now()}, m.keys.Mask(data))
	if err != nil {
		return err
	}
	count := tally{}
	if err := m.place("cron jobs", count, f); err != nil {
		return err
	}
	if count[tohelper.Unchanged] > 0 {
		m.note(tohelper.Unchanged, "cron jobs", "")
	} else if count[tohelper.Imported] > 0 {
		m.note(tohelper.Imported, "cron jobs", "%d, paused", len(file.Jobs))
		m.note(tohelper.Stops, "cron jobs",
			"each is paused; read it with hermesctl -p %s cron list, and start it with cron resume",
			m.report.Name)
	}
	return nil
}
