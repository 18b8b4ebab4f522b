package metrics

import (
	"strings"
	"testing"

	"hermesd/privsep/proto/toparent"
)

func TestUnknownFigureIsLeftOutOfJSON(t *testing.T) {
	text, err := figures{Profiles: []toparent.Profile{
		{Name: "a", Usage: &toparent.Usage{Memory: 5, CPU: -1, Tasks: 2}},
		{Name: "b", Usage: &toparent.Usage{Memory: -1}},
	}}.encode(true)
	for _, want := range []string{`"usage":{"memory_bytes":5,"tasks":2}`, `{"cpu_seconds":0,"tasks":0}`, `"disk"`} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s: %v", text, want, err)
		}
	}
}
