package store

import (
	"encoding/json"
	"maps"
	"testing"
	"unicode/utf8"

	"hermesd/privsep/lib/dotenv"
)

var (
	beforeChange = Files{Config: []byte("credentials: {A: {hosts: [a.test]}}\n"), Env: []byte("A=old\nB=kept\n")}
	afterChange  = Files{Config: []byte("credentials: {A: {hosts: [b.test]}}\n"), Env: []byte("A=new\nB=kept\n")}
)

// A restored archive may bring a journal.
func FuzzJournalChangesOnlyWhatItNames(f *testing.F) {
	whole, _ := json.Marshal(newJournal(beforeChange, afterChange))
	f.Add(whole)
	f.Add([]byte(`{"version":1,"values":{"C\nB":{"old":"47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=","new":"x"}}}`))
	f.Add([]byte(`{"version":1,"values":{"C":{"old":"47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=","new":"\nB=x"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		files := Files{Config: afterChange.Config, Env: beforeChange.Env}
		if files.complete(data) != nil {
			return
		}
		var j journal
		_ = json.Unmarshal(data, &j)
		got, want := EnvValues(files.Env), EnvValues(beforeChange.Env)
		for name := range j.Values {
			delete(got, name)
			delete(want, name)
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s leaves %q", data, files.Env)
		}
	})
}

func FuzzValueAndHostsChangeTogether(f *testing.F) {
	f.Add("new")
	f.Add("two\nlines ${B} 'quoted' # \u00e9")
	f.Fuzz(func(t *testing.T, value string) {
		next := Files{Config: afterChange.Config, Env: beforeChange.Env}
		err := next.EditEnv(func(env *dotenv.File) error { return env.Set("A", value) })
		if err != nil || !utf8.ValidString(value) { // such a value is never used
			return
		}
		data, _ := json.Marshal(newJournal(beforeChange, next))
		for _, crash := range []struct{ left, want Files }{
			{beforeChange, beforeChange},
			{Files{Config: next.Config, Env: beforeChange.Env}, next},
			{next, next},
		} {
			err := crash.left.complete(data)
			if err != nil || !maps.Equal(EnvValues(crash.left.Env), EnvValues(crash.want.Env)) {
				t.Errorf("%s goes with %q: %v", crash.left.Config, crash.left.Env, err)
			}
		}
	})
}
