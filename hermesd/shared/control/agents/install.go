package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"hermesd/etc/presets"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/images"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/environ"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/tonpm"
	"hermesd/privsep/proto/tosecretd"
)

const (
	jobName = "agent-install"
	// jobTmpMB holds an agent's files and npm's cache. The profile's limit on memory bounds them too.
	jobTmpMB = 4096
	// jobTimeout leaves time to fetch some hundred megabytes over a slow line.
	jobTimeout = 2 * time.Hour
)

// NodeFor returns the oldest major version of Node that runs a preset's packages.
func NodeFor(m tocontrol.NodeForAgent) (int, error) {
	preset, err := presets.InstallOf(m.Name)
	return preset.Node, err
}

// Install fetches a preset's packages, and makes them the installed version of that agent.
func (s *Store) Install(a profile.Admin, m tocontrol.InstallAgent) (tohelper.Agent, error) {
	defer m.Node.Close()
	defer m.Progress.Close()
	order, err := s.order(m)
	if err != nil {
		return tohelper.Agent{}, err
	}
	registry := origin(m.Access, order.Packages[0].Name)
	s.changing.Lock()
	defer s.changing.Unlock()
	// The request is on record before a registry is asked or a byte is written.
	e := event("fetch from "+registry, m.Name)
	e.Value = specs(order.Packages)
	if err := a.Audit("", e, nil); err != nil {
		return tohelper.Agent{}, err
	}
	s.sweepLocked() // for the room
	defer s.sweepLocked()
	unpacker, err := helper.Start(s.profiles.Proc.Parent, "image")
	if err != nil {
		return tohelper.Agent{}, err
	}
	defer unpacker.Close()
	_ = json.NewEncoder(m.Progress).Encode(tohelper.ImageProgress{Step: "the registry is " + registry})
	agent, err := s.fetch(a.Client.Context(), unpacker, order, m)
	e.Reason = "install"
	if err == nil {
		e.Value = specs(agent.Packages)
		if agent.Node.Copied {
			e.Value += fmt.Sprintf(" and Node %.20s from %.200s", agent.Node.Version, agent.Node.From)
		}
	}
	if err := a.Audit("", e, err); err != nil {
		return tohelper.Agent{}, err
	}
	agent.Name = m.Name
	agent.Registry = registry
	agent.Installed = time.Now().UTC().Truncate(time.Second)
	if _, err := helper.Await(unpacker, tohelper.NameAgent{Agent: agent}); err != nil {
		return tohelper.Agent{}, err
	}
	s.announce()
	return agent, nil
}

// order checks a request, and returns what the job is to do.
func (s *Store) order(m tocontrol.InstallAgent) (tonpm.Order, error) {
	preset, err := presets.InstallOf(m.Name)
	if err != nil {
		return tonpm.Order{}, err
	}
	if len(preset.Packages) == 0 {
		return tonpm.Order{}, proto.NotFound.Hinted("hermesd-agents(7) says how to install it",
			"npm does not have %s", m.Name)
	}
	if ok, _ := regexp.MatchString(`^([~^]?\w[\w.+-]{0,63})?$`, m.Version); !ok {
		return tonpm.Order{}, proto.Invalid.Errorf(
			"%.40q is not a version, such as 1.2.3, or a tag, such as latest", m.Version)
	}
	order := tonpm.Order{Agent: m.Name, MinNode: preset.Node, CallersNode: m.CallersNode, CopyNode: m.CopyNode}
	for _, name := range preset.Packages {
		order.Packages = append(order.Packages, tonpm.Package{Name: name, Version: "latest"})
	}
	order.Packages[0].Version = cmp.Or(m.Version, "latest")
	order.NodeOptional = slices.ContainsFunc(s.profiles.Names(), s.mayHaveOwnNode)
	return order, nil
}

// mayHaveOwnNode reports whether a profile's sandboxes may have programs that a job does not see.
func (s *Store) mayHaveOwnNode(name string) bool {
	pol, err := s.profiles.View(name)
	if err != nil {
		return false
	}
	_, ownPath := environ.Get(pol.Terminal.Env, "PATH")
	overUsr := func(m jobspec.Mount) bool { return proto.Below(m.Target, "/usr") }
	return ownPath || slices.ContainsFunc(pol.Terminal.Mounts, overUsr) || len(pol.Terminal.Images()) > 0
}

// origin is the scheme and the host of a package's registry.
func origin(access tohelper.NpmAccess, name string) string {
	scope, _, _ := strings.Cut(name, "/")
	u, err := url.Parse(cmp.Or(access.Scopes[scope], access.Registry))
	if err != nil {
		return "unknown"
	}
	return u.Scheme + "://" + u.Host
}

func specs(packages []tonpm.Package) string {
	var words []string
	for _, p := range packages {
		words = append(words, p.Name+"@"+p.Version)
	}
	return fmt.Sprintf("%.1000s", strings.Join(words, " "))
}

// fetch joins the job, the pull helper and the unpacker by pipes, and waits for all three.
func (s *Store) fetch(
	ctx context.Context, unpacker *privsep.Chan, order tonpm.Order, m tocontrol.InstallAgent,
) (tohelper.Agent, error) {
	withdraw, err := s.declareJob(m.Profile, order)
	if err != nil {
		return tohelper.Agent{}, fmt.Errorf("%w (the job is that profile's; -p names another)", err)
	}
	defer withdraw()
	pull, err := helper.Start(s.profiles.Proc.Parent, "pull")
	if err != nil {
		return tohelper.Agent{}, err
	}
	defer pull.Close()
	defer context.AfterFunc(ctx, pull.Close)() // which ends the other two

	serve := s.serveRequest(m)
	var jobIn, jobOut *os.File
	unpack := tohelper.UnpackAgent{MinFree: s.profiles.MinFree()}
	err = errors.Join(
		pipe(&jobIn, &serve.ToJob),
		pipe(&serve.FromJob, &jobOut),
		pipe(&unpack.Archive, &serve.Archive),
	)
	defer privsep.CloseAll([]*os.File{jobIn, jobOut, serve.ToJob, serve.FromJob, serve.Archive, unpack.Archive})
	if err != nil {
		return tohelper.Agent{}, err
	}
	var others sync.WaitGroup
	var served tohelper.ServedNpm
	var pullErr, jobErr error
	others.Go(func() { served, pullErr = helper.Await(pull, serve) })
	others.Go(func() {
		jobErr = s.profiles.StreamJob(m.Profile, tosecretd.StartJob{Name: jobName}, jobIn, jobOut, jobTimeout)
	})
	agent, err := helper.Await(unpacker, unpack)
	others.Wait()
	if ctx.Err() != nil {
		return agent, proto.Cancelled.Errorf("the install was interrupted")
	}
	if served.ArchiveRefused {
		return agent, cmp.Or(err, jobErr)
	}
	return agent, cmp.Or(pullErr, jobErr, err) // a failed job is why the archive was cut short
}

func pipe(r, w **os.File) (err error) {
	*r, *w, err = os.Pipe()
	return err
}

// declareJob gives a profile the job, until withdraw is called.
func (s *Store) declareJob(name string, order tonpm.Order) (withdraw func(), err error) {
	p := s.profiles.Find(name)
	if p == nil {
		return nil, proto.NoProfile(name)
	}
	withdraw = func() { p.Withdraw(jobName) }
	argument, _ := json.Marshal(order)
	job := tosecretd.Job{Name: jobName, Argv: []string{privsep.Libexec + "/job-npm", string(argument)}}
	if err := p.Declare(jobspec.Job{Job: job, TmpMB: jobTmpMB}); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

// serveRequest adds the server-wide network settings to the caller's.
func (s *Store) serveRequest(m tocontrol.InstallAgent) tohelper.ServeNpm {
	egress := s.profiles.Base().Config.Egress
	serve := tohelper.ServeNpm{Access: m.Access, DNS: egress.DNS, Node: m.Node, Progress: m.Progress}
	serve.Access.CA = slices.Concat(m.Access.CA, []byte("\n"), egress.CA)
	if m.Access.Proxy == "" && egress.Proxy.Address != "" {
		serve.Access.Proxy, serve.Access.NoProxy = images.ProxyVariables(egress.Proxy)
	}
	return serve
}
