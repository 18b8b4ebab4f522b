package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/valueof"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toremote"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/privsep/proto/toworker"
)

// Terminal is how a profile's sandboxes are built.
type Terminal struct {
	DiskMB          int64
	Timeout         time.Duration
	StopGrace       time.Duration
	Persistent      bool
	MaxSandboxes    int
	Image           string          // a name
	Tasks           []toremote.Task // with images by name
	Mounts          []jobspec.Mount
	CredentialFiles []string
	Env             []string // NAME=VALUE

	// Absent is what the settings name and the host does not have now. It is no fault of
	// the files: a sandbox can cause it, and must not so keep other changes out of force.
	Absent []Absence

	tmpMB      int64 // 0 is auto
	mountRoots []string
	taskImages []layered.Value
}

// An Absence is a mount's source, an image or a credential file that cannot be had.
type Absence struct{ What, Message string }

func (t *Terminal) need(v layered.Value, what string, err error) {
	if err != nil {
		t.Absent = append(t.Absent, Absence{what, v.Message("%v", err)})
	}
}

// Provisions answers for what a sandbox is to be given. A nil function accepts anything.
type Provisions struct {
	Mount          func(root, path string) (owner string, err error) // owner is as in [jobspec.Owned]
	Image          func(name string) error
	CredentialFile func(profile, path string) error
}

// check says why a mount's source cannot be had.
func (p Provisions) check(m jobspec.Mount) error {
	if p.Mount == nil {
		return nil
	}
	_, err := p.Mount(m.Root, m.Path)
	return err
}

var terminalKeys = []key{
	{Name: "terminal.container_memory", BuiltIn: "5120", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Limits.MemoryMB = v.Megabytes(8, 1<<30) }},
	{Name: "terminal.container_cpu", BuiltIn: "1", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Limits.CPU = v.Processors(0.01, 4096) }},
	{Name: "terminal.container_disk", BuiltIn: "51200", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Terminal.DiskMB = v.Megabytes(0, 1<<30) }},
	{Name: "terminal.container_pids", BuiltIn: "2048", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Limits.Pids = v.Integer(2, 4<<20) }},
	{Name: "terminal.tmp_size", BuiltIn: "auto", Judged: true,
		Set: func(c *Config, v layered.Value) {
			if !strings.EqualFold(v.Text(), "auto") {
				c.Terminal.tmpMB = v.Megabytes(1, 1<<30)
			}
		}},
	{Name: variablePrefix + "*", Judged: true, Set: (*Config).addVariable},
	{Name: "terminal.container_persistent", BuiltIn: "true", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Terminal.Persistent = v.Bool() }},
	{Name: "terminal.max_sandboxes", BuiltIn: "32", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Terminal.MaxSandboxes = int(v.Integer(1, 64)) }},
	{Name: "terminal.timeout", BuiltIn: "0", Judged: true,
		Set: func(c *Config, v layered.Value) { c.Terminal.Timeout = v.Duration() }},
	{Name: "terminal.stop_grace", BuiltIn: "5s", Judged: true,
		Set: func(c *Config, v layered.Value) {
			c.Terminal.StopGrace = v.Duration()
			if c.Terminal.StopGrace > tochild.MaxStopGrace {
				v.Fail("it may be at most %.0fs", tochild.MaxStopGrace.Seconds())
			}
		}},
	{Name: "terminal.image", BuiltIn: `""`, Judged: true,
		Set: func(c *Config, v layered.Value) { c.Terminal.Image = c.image(v) }},
	{Name: "terminal.tasks.*.image", Judged: true,
		Set: func(c *Config, v layered.Value) {
			v.Check(toworker.CheckTask(v.Path[2]))
			v.Text()
			c.Terminal.taskImages = append(c.Terminal.taskImages, v)
		}},
	{Name: "terminal.mounts", BuiltIn: "[]", List: layered.MountList, Judged: true,
		Set: func(c *Config, v layered.Value) {
			for _, item := range v.List() {
				m := jobspec.Mount{Item: item} // whose Path holds the whole source until checkMounts
				m.Path, m.Target, m.Writable = valueof.Mount(item)
				m.Checkpoint = item.AsksForCheckpoints()
				c.Terminal.Mounts = append(c.Terminal.Mounts, m)
			}
		}},
	{Name: "terminal.credential_files", BuiltIn: "[]", List: layered.PathList, Judged: true,
		Set: func(c *Config, v layered.Value) {
			for _, item := range v.List() {
				c.addCredentialFile(item)
			}
		}},
	{Name: "daemon.mount_roots", BuiltIn: "[/srv, /opt]", List: layered.PathList,
		Set: func(c *Config, v layered.Value) {
			for _, item := range v.List() {
				if !path.IsAbs(item.Text()) {
					item.Fail("%q is not an absolute path", item.Text())
				}
				c.Terminal.mountRoots = append(c.Terminal.mountRoots, path.Clean(item.Text()))
			}
		}},
}

// roomyTmpMB is the least that holds a build.
const roomyTmpMB = 1024

// Tmp says what terminal.tmp_size comes to. Unless it is set, /tmp is not to get a command killed:
// it takes at most half of the memory, and goes to the disk if that is too little.
func (c *Config) Tmp() tosandboxd.Tmp {
	if c.Terminal.tmpMB != 0 {
		return tosandboxd.Tmp{MB: c.Terminal.tmpMB}
	}
	half := c.Limits.MemoryMB / 2
	return tosandboxd.Tmp{MB: half, OnDisk: half < roomyTmpMB}
}

func checkTmp(c *Config, report *diag.Report) {
	if size := c.Terminal.tmpMB; size > 0 && size >= c.Limits.MemoryMB {
		c.leaves.Read("terminal.tmp_size", report).Warn("files in /tmp count as memory, so commands are killed at "+
			"terminal.container_memory, %d MB, before it is full; set a smaller size, or auto", c.Limits.MemoryMB)
	}
}

// Missing returns a message for each absence, but for those that known has too.
func (t Terminal) Missing(known Terminal) (messages []string) {
	for _, a := range t.Absent {
		if !slices.ContainsFunc(known.Absent, func(k Absence) bool { return k.What == a.What }) {
			messages = append(messages, a.Message)
		}
	}
	return messages
}

// Images lists the names of the images that the profile uses.
func (t Terminal) Images() []string {
	names := []string{t.Image}
	for _, task := range t.Tasks {
		names = append(names, task.Image)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func (c *Config) addCredentialFile(v layered.Value) {
	name := v.Text()
	// Which profile a shared layer's file is for is known only when it starts.
	if v.Check(toparent.CheckCredentialFile(name)) && v.Layer.Kind == layered.Profile && c.host.CredentialFile != nil {
		profile := path.Base(path.Dir(v.Layer.File))
		c.Terminal.need(v, name, c.host.CredentialFile(profile, name))
	}
	c.Terminal.CredentialFiles = append(c.Terminal.CredentialFiles, name)
}

func (c *Config) image(v layered.Value) string {
	if name := v.Text(); name != "" && v.Check(tohelper.CheckImageName(name)) && c.host.Image != nil {
		c.Terminal.need(v, name, c.host.Image(name))
	}
	return v.Text()
}

// MountRoots is daemon.mount_roots, for the parent, which holds every mount to it.
func (t *Terminal) MountRoots() []string { return t.mountRoots }

// locate splits a clean path of the host's into one of daemon.mount_roots and the rest.
func (t *Terminal) locate(source, target string) (jobspec.Mount, error) {
	at := slices.IndexFunc(t.mountRoots, func(root string) bool { return proto.Below(source, root) })
	if at < 0 {
		return jobspec.Mount{}, fmt.Errorf("not below daemon.mount_roots (%s)", strings.Join(t.mountRoots, ", "))
	}
	root := t.mountRoots[at]
	return jobspec.Mount{Root: root, Path: path.Join(".", strings.TrimPrefix(source, root)), Target: target}, nil
}

// HostFile finds a file below daemon.mount_roots, as a mount for a job.
func (c *Config) HostFile(name, target string) (jobspec.Mount, error) {
	m, err := c.Terminal.locate(path.Clean(name), target)
	if err != nil {
		err = fmt.Errorf("it is %w", err)
	}
	return m, err
}

// checkTasks reads the tasks' images once the backend, which says what they name, is known.
func checkTasks(c *Config, report *diag.Report) {
	images := map[string]bool{}
	for _, v := range c.Terminal.taskImages {
		v.Report = report
		if c.Backend.Backend == "" {
			c.Terminal.Tasks = append(c.Terminal.Tasks, toremote.Task{ID: v.Path[2], Image: c.image(v)})
		} else {
			c.Backend.Tasks = append(c.Backend.Tasks, toremote.Task{ID: v.Path[2], Image: valueof.BackendImage(v)})
		}
		images[v.Text()] = true
		if len(images) >= tosandboxd.MaxImages {
			v.Fail("a profile's tasks may name at most %d images", tosandboxd.MaxImages-1)
		}
	}
}

func checkMounts(c *Config, report *diag.Report) {
	t := &c.Terminal
	if len(t.Mounts)+len(t.CredentialFiles) > tosandboxd.MaxGrants {
		c.failAt(report, "terminal.mounts",
			"a profile may have at most %d mounts and credential files", tosandboxd.MaxGrants)
		return
	}
	var owned []jobspec.Owned
	for i := range t.Mounts {
		m := &t.Mounts[i]
		v := m.Item
		v.Report = report
		found, err := t.locate(m.Path, m.Target)
		if err != nil {
			v.Fail("%s is %v", m.Path, err)
			continue
		}
		m.Root, m.Path = found.Root, found.Path
		if slices.ContainsFunc(t.Mounts[:i], func(other jobspec.Mount) bool { return other.Target == m.Target }) {
			v.Fail("%s is the target of two mounts", m.Target)
		} else if c.host.Mount != nil {
			owner, err := c.host.Mount(m.Root, m.Path)
			t.need(v, m.Source(), err)
			if err == nil && owner == "" && m.Writable {
				v.Warn("%s belongs to root, so it is read-only; give it another owner", m.Source())
			}
			owned = append(owned, jobspec.Owned{Mount: *m, Owner: owner})
		}
	}
	for _, m := range owned {
		t.need(m.Item, m.Source(), m.CheckNesting(owned))
	}
}
