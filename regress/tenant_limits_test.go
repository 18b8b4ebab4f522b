package regress

import (
	"fmt"
	"testing"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

// refusesTheLast makes one call more than the limit, of which no other can end, and returns their outcomes.
func refusesTheLast(t *testing.T, limit int, call func() error) <-chan error {
	t.Helper()
	ended := make(chan error, limit+1)
	for range limit + 1 {
		go func() { ended <- call() }()
	}
	if err := <-ended; err == nil || proto.ErrorFrom(err).Code != proto.Limit {
		t.Fatalf("with %d under way, one more gives %v", limit, err)
	}
	return ended
}

func TestTenantRequestsAreCappedByProfile(t *testing.T) {
	const limit = 256
	a, b := tenantTeams(t)
	b.sh("true").ok()
	resume := a.stick("egressd")
	socket := a.dial("profiles/a.sock")
	ended := refusesTheLast(t, limit, func() error {
		_, err := privsep.CallContext(t.Context(), socket, tocontrol.OwnWhy{Method: "GET", URL: "https://a.test"})
		return err
	})
	tenantRun(b, tenantBob, tenantTeamB, "config", "show").ok()
	resume()
	for range limit {
		check(t, <-ended)
	}
	a.asAnn("", "config", "show").ok()
}

func TestTenantLoginsAreCapped(t *testing.T) {
	p, _ := loginSetUp(t)
	p.set("access.group", fmt.Sprint(tenantTeamA))
	resume := p.stick("secretd")
	defer resume()
	socket := p.dial("profiles/coder.sock")
	refusesTheLast(t, 8, func() error {
		user, theirs, err := privsep.Socketpair()
		if err != nil {
			return err
		}
		defer user.Close()
		_, err = privsep.CallContext(t.Context(), socket, tocontrol.OwnLogin{Name: "CAL", User: theirs})
		return err
	})
	p.asAnn("", "config", "show").ok()
}
