package cron

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"path"
	"slices"
	"strings"
	"time"

	"hermesd/privsep/lib/database"
	"hermesd/privsep/lib/display"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/lib/randomid"
	"hermesd/privsep/lib/schedule"
	"hermesd/privsep/lib/zone"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toworker"
)

// Times are milliseconds since 1970, and 0 is none.
var migrations = []string{`
CREATE TABLE jobs (
	id TEXT PRIMARY KEY, name TEXT NOT NULL, schedule TEXT NOT NULL, zone TEXT NOT NULL,
	prompt TEXT NOT NULL, command TEXT NOT NULL,
	dir TEXT NOT NULL, repeat INTEGER NOT NULL, state TEXT NOT NULL, created_by TEXT NOT NULL, next INTEGER NOT NULL
);
CREATE TABLE runs (
	id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, started INTEGER NOT NULL,
	ended INTEGER NOT NULL DEFAULT 0, status TEXT NOT NULL DEFAULT 'running',
	error TEXT NOT NULL DEFAULT '', output TEXT NOT NULL DEFAULT ''
);
CREATE INDEX runs_job ON runs (job);`, `
ALTER TABLE jobs ADD COLUMN scope TEXT NOT NULL DEFAULT '';`, `
CREATE TABLE imported (id TEXT PRIMARY KEY);`, reportSchema}

// MaxText caps a job's prompt or command, and what is kept of a run's output.
const MaxText = tohelper.MaxJobText

// keptRuns is how many runs of each job are remembered.
const keptRuns = 10

// A Store is a profile's jobs. Its user makes one call at a time.
type Store struct{ db *sql.DB }

// Open opens or makes the store. No run outlives the process that began it.
func Open(file string) (*Store, error) {
	db, err := database.Open(file, migrations...)
	if err == nil {
		_, err = db.Exec(`UPDATE runs SET status = 'interrupted', error = 'the profile was stopped, or failed'
			WHERE status = 'running'`)
	}
	if err != nil {
		return nil, err
	}
	return &Store{db}, nil
}

func stamp(at *time.Time) sql.Scanner { return database.Time(at, time.Millisecond) }

// List returns the jobs that viewer sees, the oldest first, with their times in their own zones.
func (s *Store) List(viewer privacy.Scope) ([]toworker.CronJob, error) {
	jobs, err := database.Select(s.db, func(j *toworker.CronJob) []any {
		return []any{
			&j.ID, &j.Name, &j.Schedule, &j.Zone, &j.Prompt, &j.Command, &j.Dir, &j.Repeat, &j.State, &j.CreatedBy,
			&j.Scope, stamp(&j.Next), stamp(&j.Last), &j.Status, &j.Deliver, &j.Thread,
		}
	}, `SELECT jobs.id, name, schedule, zone, prompt, command, dir, repeat, state, created_by,
		scope, next, started, ifnull(status, ''), deliver, thread
		FROM jobs LEFT JOIN runs ON runs.id = (SELECT max(id) FROM runs WHERE job = jobs.id)
		WHERE sees(?, scope) ORDER BY jobs.rowid`, viewer)
	for i := range jobs {
		j := &jobs[i]
		if at, err := zone.Load(j.Zone); err == nil && !j.Next.IsZero() {
			j.Next = j.Next.In(at)
		}
		j.Running = j.Status == "running"
	}
	return append([]toworker.CronJob{}, jobs...), err
}

// Find returns the job that viewer sees with an id, or else with a name, and its last runs.
func (s *Store) Find(viewer privacy.Scope, id string) (j toworker.CronJob, err error) {
	jobs, err := s.List(viewer)
	if at := slices.IndexFunc(jobs, func(j toworker.CronJob) bool { return strings.EqualFold(j.ID, id) }); at >= 0 {
		jobs = jobs[at : at+1]
	} else {
		jobs = slices.DeleteFunc(jobs, func(j toworker.CronJob) bool { return !strings.EqualFold(j.Name, id) })
	}
	if len(jobs) == 0 {
		return j, cmp.Or(err, proto.NotFound.Hinted("hermesctl cron list", "no cron job %.64q", id))
	}
	if len(jobs) > 1 {
		return j, proto.Invalid.Errorf("%d jobs are named %.64q; give the id", len(jobs), id)
	}
	j = jobs[0]
	j.Runs, err = database.Select(s.db, func(r *toworker.CronRun) []any {
		return []any{stamp(&r.Started), stamp(&r.Ended), &r.Status, &r.Error, &r.Output}
	}, "SELECT started, ended, status, error, output FROM runs WHERE job = ? ORDER BY id DESC", j.ID)
	return j, err
}

// Draft returns j with what change sets, or why that cannot be. A new job starts from zero.
func Draft(j, change toworker.CronJob, policy toworker.CronPolicy, now time.Time) (toworker.CronJob, error) {
	if change.Prompt+change.Command != "" {
		j.Prompt = change.Prompt
		j.Command = change.Command
	}
	j.Name = cmp.Or(strings.TrimSpace(change.Name), j.Name)
	j.Dir = cmp.Or(change.Dir, j.Dir)
	j.Repeat = cmp.Or(change.Repeat, j.Repeat)
	switch {
	case strings.TrimSpace(j.Prompt+j.Command) == "" || j.Prompt != "" && j.Command != "":
		return j, proto.Invalid.Errorf("a job has either a prompt or a command")
	case len(j.Prompt+j.Command) > MaxText || len(j.Name) > 200 || len(j.Dir) > 1024:
		return j, proto.Invalid.Errorf(
			"a prompt or command is at most %d KB, a name 200 bytes and a directory 1024", MaxText>>10)
	case strings.Contains(j.Prompt+j.Command+j.Dir, "\x00"):
		return j, proto.Invalid.Errorf("the text holds a NUL")
	case j.Dir != "" && !path.IsAbs(j.Dir):
		return j, proto.Invalid.Errorf("the directory must be an absolute path in the sandbox")
	case j.Repeat < 0:
		return j, proto.Invalid.Errorf("the number of runs cannot be negative")
	case j.ID == "":
		j.ID = randomid.Hex(12)
		j.CreatedBy = change.CreatedBy
		j.Scope = change.Scope
	case change.Schedule+change.Zone == "":
		return j, nil
	}
	times, err := schedule.Parse(cmp.Or(change.Schedule, j.Schedule), cmp.Or(change.Zone, j.Zone, policy.Zone), now)
	if err == nil {
		err = times.Check(now, policy.MinInterval)
	}
	if err != nil {
		return j, proto.Invalid.Wrap(err)
	}
	stays := j.State == toworker.CronPaused || j.State == toworker.CronCompleted && change.Schedule == ""
	j.Schedule = times.String()
	j.Zone = times.Zone()
	if !stays {
		j.State = toworker.CronScheduled
		j.Next = times.Next(now, now)
	}
	return j, nil
}

// Resumed returns a job that was paused. What it missed meanwhile is not made up for,
// unless that was its only run.
func Resumed(j toworker.CronJob, now time.Time) (toworker.CronJob, error) {
	times, err := schedule.Parse(j.Schedule, j.Zone, now)
	if j.State == toworker.CronCompleted {
		return j, proto.Conflict.Errorf("%s has had its last run; give it a new schedule", j.ID)
	}
	if err == nil && j.State == toworker.CronPaused {
		j.State = toworker.CronScheduled
		j.Next = cmp.Or(times.Next(now, now), now)
	}
	return j, err
}

// Advanced returns a job that is due with its next run after now, so that however many it
// has missed, it runs once. Only if it runs now does that count towards Repeat.
func Advanced(j toworker.CronJob, runs bool, least time.Duration, now time.Time) toworker.CronJob {
	due := j.Next
	j.Next = time.Time{}
	if times, err := schedule.Parse(j.Schedule, j.Zone, now); err == nil && (j.Repeat != 1 || !runs) {
		// The limit may have been raised since the job was made.
		j.Next = times.Next(slices.MaxFunc([]time.Time{now, due.Add(least - 1)}, time.Time.Compare), due)
	}
	if runs {
		j.Repeat = max(j.Repeat-1, 0)
	}
	if j.Next.IsZero() {
		j.State = toworker.CronCompleted
	}
	return j
}

// MakeRoom returns an error unless there is room for one more job. The oldest job that has
// had its last run gives up its place.
func (s *Store) MakeRoom(most int) error {
	jobs, err := s.List(privacy.ScopeAll)
	if err != nil || len(jobs) < most {
		return err
	}
	isOver := func(j toworker.CronJob) bool { return j.State == toworker.CronCompleted && !j.Running }
	if at := slices.IndexFunc(jobs, isOver); at >= 0 && len(jobs) == most {
		return s.Remove(jobs[at].ID)
	}
	return proto.Limit.Errorf("the profile has %d cron jobs, and cron.max_jobs is %d", len(jobs), most)
}

// Put adds or replaces a job.
func (s *Store) Put(j toworker.CronJob) error {
	return database.Transact(s.db, func(tx *sql.Tx) error { return put(tx, j) })
}

func put(tx *sql.Tx, j toworker.CronJob) error {
	_, err := tx.Exec(`INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
		ON CONFLICT DO UPDATE
		SET name = ?2, schedule = ?3, zone = ?4, prompt = ?5, command = ?6, dir = ?7, repeat = ?8, state = ?9,
			created_by = ?10, next = ?11, deliver = ?13, thread = ?14`,
		j.ID, j.Name, j.Schedule, j.Zone, j.Prompt, j.Command, j.Dir, j.Repeat, j.State, j.CreatedBy,
		max(j.Next.UnixMilli(), 0), j.Scope, cmp.Or(j.Deliver, toworker.DeliverLocal), j.Thread)
	return err
}

// Remove removes a job and its runs.
func (s *Store) Remove(id string) error {
	_, err := s.db.Exec("DELETE FROM jobs WHERE id = ?", id)
	return err
}

// Begin notes the start of a run, and returns its number.
func (s *Store) Begin(id string, now time.Time) (run int64, err error) {
	err = database.Transact(s.db, func(tx *sql.Tx) error { return begin(tx, id, now, &run) })
	return run, err
}

// Launch is Put and Begin as one, so that no crash leaves a job past its time with no run to show.
func (s *Store) Launch(j toworker.CronJob, now time.Time) (run int64, err error) {
	err = database.Transact(s.db, func(tx *sql.Tx) error {
		if err := put(tx, j); err != nil {
			return err
		}
		return begin(tx, j.ID, now, &run)
	})
	return run, err
}

func begin(tx *sql.Tx, id string, now time.Time, run *int64) error {
	const prune = "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE job = ? ORDER BY id DESC LIMIT -1 OFFSET ?)"
	if _, err := tx.Exec(prune, id, keptRuns-1); err != nil {
		return err
	}
	const insert = `INSERT INTO runs (job, started, report)
		VALUES (?1, ?2, iif((SELECT deliver FROM jobs WHERE id = ?1) = ?3, ?4, '')) RETURNING id`
	return tx.QueryRow(insert, id, now.UnixMilli(), toworker.DeliverOrigin, rand.Text()).Scan(run)
}

// End notes how a run ended.
func (s *Store) End(run int64, r toworker.CronRun) error {
	_, err := s.db.Exec("UPDATE runs SET ended = ?, status = ?, error = ?, output = ? WHERE id = ?",
		r.Ended.UnixMilli(), r.Status, display.Clip(r.Error, 2<<10), display.Clip(r.Output, MaxText), run)
	return err
}

// Wakeup returns when the next job is due, or zero if none ever is.
func (s *Store) Wakeup() (at time.Time, err error) {
	err = s.db.QueryRow("SELECT min(next) FROM jobs WHERE next != 0").Scan(stamp(&at))
	return at, err
}
