package main

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/parent/internal/jail"
	"hermesd/privsep"
	"hermesd/privsep/proto/toparent"
)

func (d *daemon) status(m toparent.Status) (toparent.Daemon, error) {
	s := toparent.Daemon{
		Version:  version,
		PID:      os.Getpid(),
		Started:  d.started,
		Root:     d.stateDir,
		Managed:  d.managed,
		Room:     d.state.uids.Room(d.pool),
		Profiles: []toparent.Profile{},
	}
	s.Landlock, _ = privsep.LandlockABI()
	if d.cgroup != nil {
		s.Cgroup = d.cgroup.Version()
	}
	for _, name := range d.state.profiles() {
		p := toparent.Profile{State: toparent.Stopped}
		if u, err := d.unit(name); err == nil {
			p = u.status()
			if m.Usage {
				p.Usage = u.commandsCgroup().Usage()
			}
		}
		if err := d.state.checkPresent(name); err != nil {
			p.State = toparent.Missing
			p.Error = err.Error()
		}
		if m.Sessions {
			p.SessionsWritten = lastWritten(d.state.profilePath(name, "db/state.db"))
		}
		p.Name = name
		p.UID = d.state.block(name)
		s.Profiles = append(s.Profiles, p)
	}
	return s, nil
}

// lastWritten returns when a SQLite database last changed, or a later time. It opens nothing. The file's own
// time of modification would not do: a restore sets that, to a time before what was in the log.
func lastWritten(database string) time.Time {
	var wal, file unix.Stat_t
	logged := unix.Lstat(database+"-wal", &wal) == nil && wal.Size > 0
	switch err := unix.Lstat(database, &file); {
	case errors.Is(err, unix.ENOENT):
		return time.Time{}
	case err != nil: // so that the profile is asked, and tells of its fault
		return time.Now()
	case logged && wal.Mtim.Nano() > file.Ctim.Nano():
		return time.Unix(wal.Mtim.Unix())
	}
	return time.Unix(file.Ctim.Unix())
}

func (u *unit) status() toparent.Profile {
	u.mu.Lock()
	defer u.mu.Unlock()
	p := toparent.Profile{State: toparent.Stopped, Restarts: u.restarts}
	if u.children != nil {
		p.State = toparent.Running
	} else if u.failure != nil {
		p.State = toparent.Failed
		p.Error = u.failure.Error()
	}
	return p
}

// measure tells a worker what its own profile's commands take.
func (d *daemon) measure(worker *privsep.Chan, _ toparent.Measure) (toparent.Usage, error) {
	u, err := d.unit(worker.Profile)
	if err != nil {
		return toparent.Usage{}, err
	}
	u.measuring.Lock()
	defer u.measuring.Unlock()
	usage := u.commandsCgroup().Usage()
	if usage == nil {
		return toparent.Usage{}, nil
	}
	if usage.CPU < 0 {
		usage.CPU = u.cgroup.Child("sandboxd").ProcessTime() // with the inits, which reap the commands
	}
	return *usage, nil
}

func (d *daemon) processes(toparent.ListProcesses) (table []toparent.Process, err error) {
	add := func(pid int, role, profile string, landlock int) {
		p, err := jail.Inspect(pid)
		if err != nil {
			return // it has just ended
		}
		p.Role = role
		p.Profile = profile
		p.Landlock = landlock
		table = append(table, p)
	}
	add(os.Getpid(), "hermesd", "", 0)
	for _, r := range rolesOf(sharedRole) {
		if c := d.sharedChild(r.name); c != nil {
			add(c.PID, r.name, "", c.Landlock)
		}
	}
	if c := d.lasting.Load(); c != nil && !c.Gone() {
		add(c.PID, c.Role, "", c.Landlock)
	}
	abi, _ := privsep.LandlockABI() // an init that cannot use it exits
	for _, u := range d.allUnits() {
		children := u.running()
		for role, c := range children {
			add(c.PID, role, u.name, c.Landlock)
		}
		for _, pid := range u.cgroup.Child("sandboxd").Self().Processes() {
			if builder := children["sandboxd"]; builder != nil && pid != builder.PID {
				add(pid, "init", u.name, abi)
			}
		}
	}
	return table, nil
}
