package survey

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

// A reach is the caller's way to the profiles: control for an administrator, and their own sockets for a tenant.
type reach struct {
	client  *cli.Client
	control *privsep.Chan // nil for a tenant
}

// connect also replaces a channel to control that has closed.
func connect(c *cli.Client) (reach, error) {
	if c.ControlGone() {
		c.Control = nil
	}
	err := cli.IgnorePermission(c.Connect())
	return reach{client: c, control: c.Control}, err
}

func (r reach) socket(profile, suffix string) string {
	return r.client.Rundir + "/profiles/" + profile + suffix
}

// profiles lists those that the caller may see or, unless only is empty, that one.
func (r reach) profiles(only string) ([]toparent.Profile, error) {
	list, err := r.allProfiles(toparent.Status{})
	if err != nil || only == "" {
		return list, err
	}
	if err := proto.CheckName(only); err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(list, func(p toparent.Profile) bool { return p.Name != only })
	if len(list) > 0 {
		return list, nil
	}
	if errors.Is(unix.Access(r.socket(only, ".sock"), unix.W_OK), fs.ErrPermission) {
		return nil, fmt.Errorf("%s: permission denied: you are not in its access.group", only)
	}
	return nil, proto.NoProfile(only)
}

func (r reach) allProfiles(ask toparent.Status) (list []toparent.Profile, err error) {
	if r.control != nil {
		explain := r.client.Explainer(r.control)
		daemon, err := privsep.Call(r.control, ask)
		return daemon.Profiles, explain(err)
	}
	sockets, err := os.ReadDir(r.client.Rundir + "/profiles")
	for _, socket := range sockets {
		name, ok := strings.CutSuffix(socket.Name(), ".sock")
		if !ok || unix.Access(r.socket(name, ".sock"), unix.W_OK) != nil { // connecting would start the profile
			continue
		}
		p := toparent.Profile{Name: name, State: toparent.Stopped}
		if unix.Access(r.socket(name, proto.ActivitySocket), unix.F_OK) == nil {
			p.State = toparent.Running
		}
		if ask.Sessions {
			p.SessionsWritten = time.Now() // for all that a tenant can tell
		}
		list = append(list, p)
	}
	return list, err
}

// activity waits for as long as the profile takes.
func (r reach) activity(profile string) (answer tocontrol.Activity, err error) {
	if r.control != nil {
		explain := r.client.Explainer(r.control)
		answer, err = privsep.CallContext(context.Background(), r.control, tocontrol.ProfileActivity{Profile: profile})
		return answer, explain(err)
	}
	conn, err := privsep.Dial(r.socket(profile, proto.ActivitySocket))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED) {
		return answer, nil
	}
	if err != nil {
		return answer, err
	}
	var refusal error
	err = privsep.NewChan(conn, "the profile", "").Serve(privsep.Table{
		privsep.Note(func(_ *privsep.Chan, a toworker.Activity) {
			answer = tocontrol.Activity{Running: true, Activity: a}
		}),
		privsep.Note(func(_ *privsep.Chan, why proto.Error) { refusal = &why }),
	})
	return answer, errors.Join(err, refusal)
}

// sessions starts a profile that is stopped.
func (r reach) sessions(profile string, limit int) ([]toworker.SessionInfo, error) {
	if r.control != nil {
		explain := r.client.Explainer(r.control)
		list, err := privsep.Call(r.control, tocontrol.ProfileSessions{Profile: profile, Limit: limit})
		return list, explain(err)
	}
	tenant := cli.Client{Rundir: r.client.Rundir, Profile: profile}
	worker, err := tenant.Attach()
	if err != nil {
		return nil, err
	}
	defer worker.Close()
	explain := tenant.Explainer(worker.Chan)
	list, err := privsep.Call(worker.Chan, toworker.ListSessions{Limit: limit})
	if errors.Is(err, privsep.ErrGone) {
		err = explain(worker.Lost())
	}
	return list, err
}
