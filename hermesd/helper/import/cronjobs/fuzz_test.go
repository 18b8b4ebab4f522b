package cronjobs

import (
	"strings"
	"testing"
	"time"

	"hermesd/privsep/lib/schedule"
	"hermesd/privsep/proto/tohelper"
)

func FuzzJobRunsOrSaysWhyNot(f *testing.F) {
	f.Add([]byte(`{"jobs":[{"id":"a","prompt":"p","schedule":"0 22-2 * * * 0"},` +
		`{"id":"a","prompt":"p","schedule":{"kind":"interval","minutes":30}},7]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, _ := Convert(data, tohelper.ConvertJobs{UsualZone: "UTC"})
		for _, c := range all {
			if !usableID.MatchString(c.Job.ID) || strings.Contains(c.Job.Name, "\n") {
				t.Errorf("a job is named %q, %q", c.Job.ID, c.Job.Name)
			}
			if _, err := schedule.Parse(c.Job.Schedule, c.Job.Zone, time.Now()); err != nil && c.LeftOut == "" {
				t.Errorf("%q is imported, and %v", c.Job.Schedule, err)
			}
		}
	})
}
