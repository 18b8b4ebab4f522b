package audit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
)

// A suggestion is an entry that egress.allow lacked.
type suggestion struct {
	Entry    string `json:"entry"`
	Refusals int    `json:"refusals"`
	// Lookup is set if it was refused only at the resolver, which is told no port.
	Lookup bool `json:"lookup,omitempty"`

	method string // of a request that would still need it
}

// suggest prints the lines that add to egress.allow what was refused as unlisted, and still would be.
func suggest(c *cli.Client, eachRefused func(func(toaudit.Entry)) error) error {
	wanted := map[string]*suggestion{}
	err := eachRefused(func(e toaudit.Entry) {
		unlisted := hostpattern.Pattern{Host: e.Host, Port: e.Port}.String() + toegressd.NotListed
		if !strings.Contains(e.Reason, unlisted) {
			return
		}
		entry := hostpattern.Shortest(e.Host, e.Port).String()
		if wanted[entry] == nil {
			wanted[entry] = &suggestion{Entry: entry, Lookup: true}
		}
		if e.Method != "" && !strings.HasPrefix(e.Reason, unlisted) { // preset:web lets it be read
			wanted[entry].method = "POST"
		}
		wanted[entry].Refusals += int(max(e.Count, 1))
		wanted[entry].Lookup = wanted[entry].Lookup && e.Port == 0
	})
	if err != nil {
		return err
	}
	list := []*suggestion{}
	for _, entry := range slices.Sorted(maps.Keys(wanted)) {
		// If the profile cannot start, the log alone is still worth showing.
		now, err := cli.Ask(c, toegressd.Why{Profile: c.Profile, Method: wanted[entry].method, URL: entry})
		if err != nil || strings.HasSuffix(now.Reason, toegressd.NotListed) {
			list = append(list, wanted[entry])
		}
	}
	return cli.Show(c, list, func(t *cli.Table) {
		if len(list) == 0 {
			t.Row("# nothing was refused for want of an entry in egress.allow")
			return
		}
		t.Row("# A sandbox chose these names: add only those that you trust.")
		if c.IsTenant() {
			t.Row("# Only an administrator can add them to the profile's configuration.")
		}
		t.Row("egress:")
		t.Row("  allow:")
		t.Row("    add:")
		for _, s := range list {
			comment := fmt.Sprint("# refusals: ", s.Refusals)
			if s.Lookup {
				comment += "; add its port, unless that is 443 or 80"
			}
			t.Row("      - "+strconv.Quote(s.Entry), comment)
		}
	})
}
