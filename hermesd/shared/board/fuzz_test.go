package main

import (
	"os"
	"testing"

	"hermesd/privsep/proto/toboard"
)

func FuzzFormerMembersAreKeptOrLeftAlone(f *testing.F) {
	f.Add(`{"version":1,"profiles":{"7":[{"board":"default","tasks":["t_1"]}],"8":null}}`)
	f.Add(`{"version":1,"profiles":null}`)
	f.Add(`{"version":2,"profiles":{}}`)
	dir, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer dir.Close()
	f.Fuzz(func(t *testing.T, text string) {
		if err := dir.WriteFile(formerFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		s := &server{root: dir}
		before, readErr := s.readFormer()
		err := s.rememberMember(toboard.LeaveBoards{Profile: "coder", UID: 7})
		if readErr != nil {
			if now, _ := dir.ReadFile(formerFile); err == nil || string(now) != text {
				t.Errorf("a file that cannot be read is replaced by %q", now)
			}
			return
		}
		after, err := s.readFormer()
		if _, remembered := after.Profiles[7]; err != nil || !remembered {
			t.Fatalf("a member is not remembered: %v", err)
		}
		for uid, had := range before.Profiles {
			if has, ok := after.Profiles[uid]; !ok || len(has) != len(had) {
				t.Errorf("%d had %v, and has %v", uid, had, has)
			}
		}
	})
}
