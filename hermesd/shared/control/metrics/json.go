package metrics

import "hermesd/privsep/proto/toparent"

// knownFigures are the figures without those that the kernel does not give, which the text leaves out too.
type knownFigures struct {
	Profiles []knownProfile `json:"profiles"`
	figures
}

type knownProfile struct {
	toparent.Profile
	Usage *knownUsage `json:"usage,omitempty"`
}

type knownUsage struct {
	Memory *int64   `json:"memory_bytes,omitempty"`
	CPU    *float64 `json:"cpu_seconds,omitempty"`
	Tasks  int64    `json:"tasks"`
}

func (f figures) known() knownFigures {
	all := knownFigures{figures: f, Profiles: make([]knownProfile, len(f.Profiles))}
	for i, p := range f.Profiles {
		all.Profiles[i].Profile = p
		if u := p.Usage; u != nil {
			all.Profiles[i].Usage = &knownUsage{Memory: ifKnown(u.Memory), CPU: ifKnown(u.CPU), Tasks: u.Tasks}
		}
	}
	return all
}

func ifKnown[N int64 | float64](figure N) *N {
	if figure < 0 {
		return nil
	}
	return &figure
}
