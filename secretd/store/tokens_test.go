package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/tosecretd"
)

func TestNextAnswerFollowsTheSource(t *testing.T) {
	s := New(nil, nil, nil)
	src := &Source{Source: tosecretd.Source{Kind: tosecretd.Command, Name: "A"}, Store: s}
	binding := tosecretd.Binding{Name: "A", Kind: tosecretd.Token, Hosts: []hostpattern.Pattern{{Host: "a.test"}}}
	s.config.Store(&Config{Sources: []*Source{src}, Bindings: []tosecretd.Binding{binding}})
	ask := func(port uint16, value string, failure error) tosecretd.Granted {
		src.last = Answer{Values: map[string]string{"A": value}, Err: failure, Expires: time.Now().Add(time.Hour)}
		granted, _ := s.Credentials(tosecretd.Credentials{Host: "a.test", Port: port})
		return granted
	}
	for _, value := range []string{"the-first-value", "the-first-value", "the-second-value"} {
		if got := ask(443, value, nil); !strings.Contains(string(got.Pack), value) {
			t.Errorf("%q lacks %s", got.Pack, value)
		}
	}
	if got := ask(8443, "the-second-value", nil); got.Pack != nil || got.Credentials != nil {
		t.Errorf("another port gets %+v", got)
	}
	got := ask(443, "the-second-value", errors.New("revoked"))
	if got.Pack != nil || len(got.Credentials) != 1 || !strings.Contains(got.Credentials[0].Refusal, "revoked") {
		t.Errorf("after a failure, the answer is %+v", got)
	}
}
