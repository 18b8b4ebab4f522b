// Package tirith installs the Tirith command scanner in a profile, and runs under control's uid.
// A job downloads the release and verifies it.
package tirith

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/config/jobspec"
	"hermesd/hermesd/shared/control/extensions/quarantine"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/bundle"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
	"hermesd/privsep/proto/toworker"
)

// testedVersion is the release whose arguments and statuses hermesd is tested with.
const testedVersion = "0.4.2"

// An Installer installs Tirith.
type Installer struct{ quarantine *quarantine.Quarantine }

// New returns an installer. It takes no part in a reconcile.
func New(q *quarantine.Quarantine) *Installer { return &Installer{quarantine: q} }

// Install has a job verify a release, puts its program in the profile's bin, and turns it on.
func (i *Installer) Install(a profile.Admin, m tocontrol.InstallTirith) (tocontrol.InstalledTirith, error) {
	defer m.Files.Close()
	program, err := i.verified(a, m)
	defer program.Free()
	note, _ := program.Outline.Find(toworker.TirithNote)
	installed := tocontrol.InstalledTirith{Path: config.TirithDir, Verified: fmt.Sprintf("%.500s", note.Data)}
	const key = "security.tirith_path"
	e := toaudit.Event{
		Kind:   "config",
		Reason: "tirith install: " + installed.Verified,
		Key:    key,
		Value:  config.TirithDir,
	}
	pol, _, err := a.Change(m.Profile, e, func(b profile.Base, f *store.Files) error {
		if err != nil {
			return err
		}
		return f.Set(b.Managed, key, e.Value)
	}, func() error {
		return i.quarantine.Install(m.Profile, config.TirithDir, program) // Change has it locked
	})
	installed.On = err == nil && pol.Guard.Tirith.On
	return installed, err
}

func (i *Installer) verified(a profile.Admin, m tocontrol.InstallTirith) (quarantine.Bundle, error) {
	version := cmp.Or(strings.TrimPrefix(m.Version, "v"), testedVersion)
	if ok, _ := regexp.MatchString(`^\d+(\.\d+){2}(-[\w.]+)?$`, version); !ok {
		return quarantine.Bundle{}, proto.Invalid.Errorf("%.40q is not a version, such as %s", m.Version, testedVersion)
	}
	sum := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(m.SHA256)), "sha256:")
	if ok, _ := regexp.MatchString(`^([0-9a-f]{64})?$`, sum); !ok {
		return quarantine.Bundle{}, proto.Invalid.Errorf("a SHA-256 is 64 hexadecimal digits")
	}
	hosts := []string{"rekor.sigstore.dev", "tuf-repo-cdn.sigstore.dev"} // cosign's
	if m.Files != nil {
		version = "local"
	} else {
		hosts = append(hosts, "github.com", "release-assets.githubusercontent.com", "objects.githubusercontent.com")
	}
	job := jobspec.Job{Job: tosecretd.Job{Argv: []string{privsep.Libexec + "/job-tirith", version, sum}}}
	for _, host := range hosts {
		job.Allow = append(job.Allow, hostpattern.Pattern{Host: host, Port: 443})
	}
	out, err := a.PipeFetch(m.Profile, job, m.Files, bundle.MaxBytes)
	if err != nil {
		return quarantine.Bundle{}, err
	}
	return i.quarantine.Decode(m.Profile, out, bundle.MaxBytes, toworker.TirithNote)
}
