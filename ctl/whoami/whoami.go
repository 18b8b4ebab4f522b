// Package whoami says who hermesd takes this user for, and which profiles they may use. It runs as whoever
// runs hermesctl, and starts no profile.
package whoami

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/survey"
)

// Commands is the row of whoami.
var Commands = []cli.Command{{Words: "whoami", Run: whoami}}

// An identity is what the sockets allow this user.
type identity struct {
	UID      int      `json:"uid"`
	Role     string   `json:"role"`
	Profile  string   `json:"profile,omitempty"` // the one that a command would use
	Profiles []string `json:"profiles"`
}

// The roles.
const (
	administrator = "administrator"
	tenant        = "tenant"
	none          = "none"
)

var rights = map[string]string{
	administrator: "run every command, in every profile",
	tenant: "run commands and agents; read the policy and the log; stop the profile;\n" +
		"set a secret, or log in, under a name that an administrator has bound",
	none: "do nothing until an administrator adds you to a profile's access.group;\nlog in again after that",
}

func whoami(c *cli.Client, _ cli.Args) error {
	names, err := survey.Names(c)
	if err != nil {
		return err
	}
	who := identity{UID: os.Geteuid(), Role: none, Profiles: append([]string{}, names...)}
	if !c.IsTenant() {
		who.Role = administrator
	} else if len(names) > 0 {
		who.Role = tenant
	}
	if slices.Contains(names, c.Profile) {
		who.Profile = c.Profile
	}
	return cli.Show(c, who, func(t *cli.Table) {
		t.Row("uid", fmt.Sprint(who.UID))
		t.Row("role", who.Role)
		switch {
		case who.Profile != "":
			t.Row("profile", who.Profile)
		case c.ProfileNamed && who.Role == administrator:
			t.Row("profile", "there is none named "+c.Profile)
		case c.ProfileNamed:
			t.Row("profile", c.Profile+" is not one of yours")
		case len(names) > 0:
			t.Row("profile", "none is chosen; name one with -p or HERMES_PROFILE")
		}
		if who.Role == tenant {
			t.Row("profiles", strings.Join(names, ", "))
		}
		t.Lines("you may", rights[who.Role])
	})
}
