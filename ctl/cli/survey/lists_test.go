package survey

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

func TestNewestSessionsSparesOldProfiles(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2020, 1, 1, n, 0, 0, 0, time.UTC) }
	const size, limit = 500, 20
	profiles := []toparent.Profile{
		{Name: "never", State: toparent.Stopped},
		{Name: "broken", State: toparent.Failed},
		{Name: "600", State: toparent.Running}, // its first session came after the status
	}
	for i := range size {
		written := hour(i).Add(-time.Millisecond)
		if i == 3 { // it has been restored since
			written = hour(900)
		}
		p := toparent.Profile{Name: fmt.Sprint(i), State: toparent.Stopped, SessionsWritten: written}
		profiles = append(profiles, p)
	}
	var asked atomic.Int64
	list, faults := newestSessions(profiles, limit, func(name string, _ int) ([]toworker.SessionInfo, error) {
		asked.Add(1)
		n, err := strconv.Atoi(name)
		if err != nil {
			return nil, errors.New("it cannot start")
		}
		return []toworker.SessionInfo{{Updated: hour(n)}, {Updated: hour(-n)}}, nil
	})
	want := []string{"600"}
	for i := range limit - 1 {
		want = append(want, fmt.Sprint(size-1-i))
	}
	if !slices.EqualFunc(list, want, func(s Session, name string) bool { return s.Profile == name }) {
		t.Errorf("got %+v, and want the sessions of %v", list, want)
	}
	if _, told := faults["broken"]; !told || len(faults) != 1 {
		t.Errorf("the faults are %v", faults)
	}
	if n := asked.Load(); n > limit+2*maxStarted+3 {
		t.Errorf("%d profiles were asked", n)
	}
}
