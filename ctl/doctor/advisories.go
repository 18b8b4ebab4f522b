package doctor

import (
	"fmt"
	"strings"
	"sync"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/todeps"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

const (
	advisoriesCheck = "advisories"
	// maxSearches is how many profiles are searched at once.
	maxSearches = 4
)

// A search is what came of holding one profile's packages against the catalogue.
type search struct {
	toworker.Compromises
	err error
}

// advisories holds the profiles' packages against the catalogue. It starts only a profile that was named.
func (e *examination) advisories(d toparent.Daemon) {
	searches := make([]search, len(d.Profiles))
	slots := make(chan struct{}, maxSearches)
	var wg sync.WaitGroup
	for i, p := range d.Profiles {
		slots <- struct{}{}
		wg.Go(func() {
			m := toworker.CheckAdvisories{Profile: p.Name, NoStart: !e.ProfileNamed}
			searches[i].Compromises, searches[i].err = cli.Ask(e.Client, m)
			<-slots
		})
	}
	wg.Wait()
	var partial []string
	for i, p := range d.Profiles {
		e.reportSearch(p.Name, searches[i])
		if searches[i].Partial {
			partial = append(partial, p.Name)
		}
	}
	e.soundUnless(advisoriesCheck, "no package of %d profiles is in the catalogue of compromised ones", len(searches))
	if partial != nil {
		e.warning(advisoriesCheck, "hermesctl -p "+partial[0]+" doctor starts that profile and searches them",
			"images, mounts and plugins were not searched in the profiles that are stopped: %.200s",
			strings.Join(partial, ", "))
	}
}

func (e *examination) reportSearch(name string, s search) {
	if s.err != nil {
		e.warning(advisoriesCheck, "mend what it names", "%s: unknown: %v", name, s.err)
	}
	for _, o := range s.Unknown {
		e.warning(advisoriesCheck, "mend what it names", "%s: unknown: %s", name, o)
	}
	for _, f := range s.Found {
		e.reportCompromise(name, "hermesctl -p "+name, f)
	}
}

func (e *examination) reportCompromise(whose, ctl string, f toworker.Compromise) {
	if f.Acked {
		e.sound(advisoriesCheck, "%s: acknowledged: %s", whose, f)
		return
	}
	fix := fmt.Sprintf("%s; or %s doctor --ack %s", f.Remedy, ctl, f.ID)
	e.fault(advisoriesCheck, fix, "%s: %s. %s", whose, f, f.Summary)
}

// hostAdvisories searches the host's own Python, which every profile without an image has, from the test profile.
func (e *examination) hostAdvisories() {
	found, err := cli.Ask(e.Client, toworker.CheckAdvisories{Profile: e.Profile})
	e.reportSearch("the host", search{toworker.Compromises{Unknown: found.Unknown}, err})
	for _, f := range found.Found {
		if f.Source == todeps.FromSystem {
			e.reportCompromise("the host", "hermesctl", f)
		}
	}
}

// acknowledge is for every profile, as doctor is, unless one is named.
func acknowledge(c *cli.Client, ids []string) error {
	m := tocontrol.AckAdvisory{}
	if c.ProfileNamed {
		m.Profile = c.Profile
	}
	for _, id := range ids {
		m.ID = id
		if err := cli.Warn(cli.Ask(c, m)); err != nil {
			return err
		}
	}
	return nil
}
