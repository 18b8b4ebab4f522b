package apply

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto/tocontrol"
)

// readSecrets takes each value as secret set would.
func (p *plan) readSecrets(report *diag.Report) {
	if p.request.Secrets == nil {
		return
	}
	var files []tocontrol.SecretFile
	data, err := privsep.ReadAll(p.request.Secrets, tocontrol.MaxSecretFiles)
	if err != nil {
		report.Errorf("%s: %v", p.request.SecretsDir, err)
	} else if json.Unmarshal(data, &files) != nil { // whose own words may quote a value
		report.Errorf("%s: the list of secrets is malformed", p.request.SecretsDir)
	}
	p.secrets = map[string]map[string]string{}
	for _, f := range files {
		value, err := profile.SecretValue(f.Data)
		if err = cmp.Or(dotenv.CheckName(f.Name), err); err != nil {
			report.Errorf("%s: %v", path.Join(p.request.SecretsDir, f.Profile, f.Name), err)
			continue
		}
		if p.secrets[f.Profile] == nil {
			p.secrets[f.Profile] = map[string]string{}
		}
		p.secrets[f.Profile][f.Name] = value
	}
}

// warnOfStraySecrets is no fault, since a directory and a manifest are seldom replaced at one moment.
func (p *plan) warnOfStraySecrets() {
	stray := maps.Clone(p.secrets)
	for _, s := range p.steps {
		delete(stray, s.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(stray)) {
		p.warnings.add("", path.Join(p.request.SecretsDir, name)+": warning: its secrets are not stored, since "+
			p.request.Name+" declares no profile of that name")
	}
}

// editSecrets stores the values that differ, and deletes those that the record is losing.
func (s *step) editSecrets(f *store.Files) (diffs []tocontrol.Difference, err error) {
	values := s.plan.secrets[s.Name]
	if s.role == released {
		values = nil
	}
	gone := slices.DeleteFunc(slices.Clone(s.was.Secrets), func(name string) bool {
		return slices.Contains(s.will.Secrets, name)
	})
	if len(values)+len(gone) == 0 {
		return nil, nil
	}
	edited := *f
	err = edited.EditEnv(func(env *dotenv.File) error {
		for _, name := range gone {
			if env.Delete(name) {
				diffs = append(diffs, tocontrol.Difference{Op: tocontrol.DiffRemove, Secret: name})
			}
		}
		stored := env.Values()
		for _, name := range slices.Sorted(maps.Keys(values)) {
			old, had := stored[name]
			if old == values[name] {
				continue
			}
			if err := env.Set(name, values[name]); err != nil {
				return err
			}
			op := tocontrol.DiffAdd
			if had {
				op = tocontrol.DiffChange
			}
			diffs = append(diffs, tocontrol.Difference{Op: op, Secret: name})
		}
		return nil
	})
	if diffs != nil { // or a file that was written by hand would change only its form
		*f = edited
	}
	return diffs, err
}
