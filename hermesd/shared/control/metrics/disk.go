package metrics

import (
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

const (
	// A profile that has run is measured again after busyInterval, and any other after restInterval.
	busyInterval = 30 * time.Second
	restInterval = 6 * time.Hour
	// restFactor times as long as a measurement took must pass before the next, which spares a large tree.
	restFactor = 20
	// maxMeasurements is how many profiles are measured at once.
	maxMeasurements = 2
)

type diskFigures struct {
	Free     int64     `json:"free_bytes"`
	MinFree  int64     `json:"min_free_bytes"`
	Profiles []diskUse `json:"profiles"` // those that have been measured
}

type diskUse struct {
	Profile string `json:"profile"`
	Used    int64  `json:"used_bytes"`
	Limit   int64  `json:"limit_bytes,omitempty"`
}

// A diskSurvey measures the profiles in the background, and only while somebody asks for the figures.
type diskSurvey struct {
	profiles *profile.Set
	disk     Disk

	mu   sync.Mutex // also guards each measurement
	pass *task
}

// A measurement is the latest of one profile.
type measurement struct {
	bytes   int64
	known   bool
	ended   time.Time
	took    time.Duration
	changed bool // the profile has run since it began
}

func newDiskSurvey(profiles *profile.Set, disk Disk) *diskSurvey {
	s := &diskSurvey{profiles: profiles, disk: disk}
	profiles.Subscribe(profile.Hooks{Worker: s.noteRunning})
	return s
}

func (s *diskSurvey) noteRunning(p *profile.Profile, _ *profile.Policy, _ *toworker.ConfigureWorker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	profile.Local[measurement](p).changed = true
}

func (m *measurement) due(running bool) bool {
	age := time.Since(m.ended)
	switch {
	case age < restFactor*m.took:
		return false
	case running:
		return age > busyInterval
	}
	return m.changed || !m.known || age > restInterval
}

// refresh begins a pass over the profiles that are due, unless one is under way.
func (s *diskSurvey) refresh() *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pass == nil || s.pass.ended() {
		s.pass = startTask(s.measureAll)
	}
	return s.pass
}

func (s *diskSurvey) measureAll() {
	var group errgroup.Group
	group.SetLimit(maxMeasurements)
	for _, p := range s.profiles.All() {
		if s.claim(p) {
			group.Go(func() error { return s.measure(p) })
		}
	}
	_ = group.Wait() // a profile that is busy or missing keeps its last figure, and is due again
}

// claim reports whether a profile is to be measured now.
func (s *diskSurvey) claim(p *profile.Profile) bool {
	running := p.Alive()
	s.mu.Lock()
	defer s.mu.Unlock()
	m := profile.Local[measurement](p)
	if !m.due(running) {
		return false
	}
	m.changed = running
	return true
}

func (s *diskSurvey) measure(p *profile.Profile) error {
	began := time.Now()
	bytes, err := s.disk.Stored(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	m := profile.Local[measurement](p)
	if err != nil {
		m.changed = true
		return err
	}
	*m = measurement{bytes: bytes, known: true, ended: time.Now(), took: time.Since(began), changed: m.changed}
	return nil
}

func (s *diskSurvey) figures(profiles []toparent.Profile) (diskFigures, error) {
	room, err := s.disk.Room()
	f := diskFigures{Free: room.Free, MinFree: room.Floor, Profiles: []diskUse{}}
	for _, state := range profiles {
		if m := s.latest(state.Name); m.known {
			f.Profiles = append(f.Profiles, diskUse{state.Name, m.bytes, s.disk.Limit(state.Name)})
		}
	}
	return f, err
}

func (s *diskSurvey) latest(name string) measurement {
	p := s.profiles.Find(name)
	if p == nil {
		return measurement{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return *profile.Local[measurement](p)
}

func printDisk(out io.Writer, f diskFigures) {
	printFamily(out, "disk_free_bytes", "gauge", "Room on the disk of the state directory.")
	fmt.Fprintln(out, "hermesd_disk_free_bytes", f.Free)
	printFamily(out, "disk_min_free_bytes", "gauge", "The room below which a profile that grows is stopped.")
	fmt.Fprintln(out, "hermesd_disk_min_free_bytes", f.MinFree)
	printFamily(out, "profile_disk_bytes", "gauge", "Room that its files and logs took when they were last measured.")
	for _, use := range f.Profiles {
		printSample(out, "profile_disk_bytes", use.Profile, float64(use.Used))
	}
	printFamily(out, "profile_disk_limit_bytes", "gauge", "Its disk quota, where the file system enforces one.")
	for _, use := range f.Profiles {
		if use.Limit > 0 {
			printSample(out, "profile_disk_limit_bytes", use.Profile, float64(use.Limit))
		}
	}
}
