package profile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// A provision is what a sandboxd has been given.
type provision struct {
	to     *privsep.Chan
	sum    [sha256.Size]byte             // of its whole configuration
	mounts map[string][]tosandboxd.Mount // by job; the profile's own sandboxes have no name
	images map[string]string             // ids, by name

	credentials map[string][sha256.Size]byte // the sums of the credential files, by name
}

func summarise(m tosandboxd.ConfigureSandbox) provision {
	text, _ := json.Marshal(m) // which leaves the descriptors out
	f := provision{
		sum:         sha256.Sum256(text),
		mounts:      map[string][]tosandboxd.Mount{},
		images:      map[string]string{},
		credentials: map[string][sha256.Size]byte{},
	}
	for _, g := range m.Grants {
		f.mounts[g.Job] = append(f.mounts[g.Job], g.Mount)
		if g.Mount.Kind == "credential" {
			f.credentials[g.Mount.Source] = sha256.Sum256(g.Data)
		}
	}
	for _, image := range m.Images {
		f.images[image.Name] = image.ID
	}
	return f
}

// configureSandboxd leaves alone a sandboxd that has its share already. Most changes are not
// its concern, and the parent starts a process for each mount that it clones.
func (p *Profile) configureSandboxd(pol *Policy, needs secretNeeds) (provision, error) {
	sandboxd := p.Peer("sandboxd")
	had := p.provision
	if had.to != sandboxd {
		had = provision{}
	} else if m, err := p.sandboxShare(pol, needs, false); err != nil || summarise(m).sum == had.sum {
		return had, err
	}
	m, err := p.sandboxShare(pol, needs, true)
	defer func() { // in case they are not sent
		for _, g := range m.Grants {
			g.Tree.Close()
		}
		for _, image := range m.Images {
			image.Tree.Close()
		}
	}()
	for _, g := range m.Grants {
		rewritten := g.Mount.Kind == "credential" && had.credentials[g.Mount.Source] != sha256.Sum256(g.Data)
		if err == nil && (rewritten || !slices.Contains(had.mounts[g.Job], g.Mount)) {
			err = p.set.Record(p.Name, mountEvent(g))
		}
	}
	if err != nil {
		return provision{}, err
	}
	given := summarise(m)
	p.revokeMounts(given.mounts[""])
	if _, err := privsep.Call(sandboxd, m); err != nil {
		return provision{}, halfConfigured{err}
	}
	p.provision = given
	p.provision.to = sandboxd
	return p.provision, nil
}

// revokeMounts gives the commands that have more than granted their grace, and notes what was ended.
// Whatever comes of that, sandboxd then kills their sandboxes.
func (p *Profile) revokeMounts(granted []tosandboxd.Mount) {
	ctx, cancel := context.WithTimeout(context.Background(), p.grace()+drainPatience)
	defer cancel()
	notices, _ := privsep.CallContext(ctx, p.Peer("worker"), toworker.Revoke{Grants: granted})
	p.notices = append(p.notices, notices...)
}

// sandboxShare is sandboxd's share of a policy. Without clone it has no descriptors; with it,
// the caller closes them even after an error.
func (p *Profile) sandboxShare(pol *Policy, needs secretNeeds, clone bool) (tosandboxd.ConfigureSandbox, error) {
	var err error
	m := tosandboxd.ConfigureSandbox{Certificates: slices.Concat(needs.ca, pol.Egress.CA), Reach: pol.reach()}
	m.Tmp = pol.Tmp()
	m.SSH = needs.sshShare()
	for _, job := range needs.jobs {
		sandbox := tosandboxd.JobSandbox{Name: job.Name, Reach: reachOf(job.Allow), Shown: job.Shown, Seat: job.Seat}
		sandbox.TmpMB = job.TmpMB
		m.Jobs = append(m.Jobs, sandbox)
	}
	if m.Grants, err = p.hostFiles(pol, needs.jobs, clone); err != nil {
		return m, err
	}
	for _, name := range p.imageNames(pol) {
		image, err := p.set.FindImage(name)
		if err != nil {
			return m, err
		}
		var tree proto.File
		if clone {
			tree, err = privsep.Call(p.set.Proc.Parent, toparent.CloneImage{Profile: p.Name, ID: image.ID})
			if err != nil {
				return m, fmt.Errorf("image %s: %w", name, err)
			}
		}
		m.Images = append(m.Images, tosandboxd.SandboxImage{ID: image.ID, Name: name, Env: image.Env, Tree: tree.File})
	}
	return m, nil
}

// imageNames lists the images that the profile's sandboxd needs.
func (p *Profile) imageNames(pol *Policy) []string {
	names := pol.Terminal.Images()
	for _, h := range p.set.subscribers {
		if h.Images != nil {
			names = append(names, h.Images(p, pol)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// hostFiles fetches the host mounts and the credential files.
func (p *Profile) hostFiles(pol *Policy, jobs []jobspec.Job, clone bool) ([]tosandboxd.Furnishing, error) {
	t := pol.Terminal
	var grants []tosandboxd.Furnishing
	var owned []jobspec.Owned
	for _, job := range append([]jobspec.Job{{Mounts: t.Mounts}}, jobs...) {
		for _, m := range job.Mounts {
			req := toparent.CloneHostTree{Root: m.Root, Path: m.Path, Writable: m.Writable, Seat: job.Seat}
			if clone {
				req.Profile = p.Name
			}
			tree, err := privsep.Call(p.set.Proc.Parent, req)
			if err == nil {
				err = pol.checkOwner(m.Source(), tree.Owner)
			}
			if err != nil {
				tree.Mount.Close()
				return grants, fmt.Errorf("%s: %w", cmp.Or(job.Name, "terminal.mounts"), err)
			}
			mount := tosandboxd.Mount{
				Target:   m.Target,
				Kind:     "host",
				Source:   m.Source(),
				Writable: m.Writable && !tree.RootOwned(),
				Found:    tosandboxd.Found{Identity: tree.Identity, Owner: tree.Owner},
			}
			mount.Found.WouldWrite = m.Writable && tree.RootOwned()
			grant := tosandboxd.Furnishing{Job: job.Name, Mount: mount, Tree: tree.Mount, Checkpoint: m.Checkpoint}
			grants = append(grants, grant)
			owned = append(owned, jobspec.Owned{Mount: m, Owner: tree.Owner})
		}
	}
	for _, m := range owned {
		if err := m.CheckNesting(owned); err != nil {
			return grants, err
		}
	}
	if len(grants)+len(t.CredentialFiles) > tosandboxd.MaxGrants {
		return grants, fmt.Errorf("a profile and its jobs may have at most %d mounts and credential files",
			tosandboxd.MaxGrants)
	}
	for _, name := range t.CredentialFiles {
		data, err := privsep.Call(p.set.Proc.Parent, toparent.ReadCredentialFile{Profile: p.Name, Path: name})
		if err != nil {
			return grants, fmt.Errorf("terminal.credential_files: %w", err)
		}
		target := path.Join(proto.HomeDir, ".hermes", strings.TrimPrefix(name, "files/"))
		mount := tosandboxd.Mount{Target: target, Kind: "credential", Source: name}
		grants = append(grants, tosandboxd.Furnishing{Mount: mount, Data: data})
	}
	return grants, nil
}

func mountEvent(g tosandboxd.Furnishing) toaudit.Event {
	e := toaudit.Event{
		Kind:    "mount",
		Verdict: proto.Allow,
		Job:     g.Job,
		Reason:  "terminal.mounts",
		Key:     g.Mount.Source,
		Value:   g.Mount.Target + ":ro",
	}
	if g.Tree == nil {
		e.Reason = "terminal.credential_files"
	} else if g.Mount.Writable {
		e.Value = g.Mount.Target + ":rw"
	}
	if g.Job != "" {
		e.Reason = "given to a job"
	}
	return e
}
