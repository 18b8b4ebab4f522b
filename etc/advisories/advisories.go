// Package advisories is the catalogue of releases that are known to be compromised. It is
// part of the program, so checking it needs no network. An entry is never removed, since
// the release may still be installed somewhere. It is data, read under the uid of whichever
// program links it.
package advisories

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"hermesd/privsep/proto/todeps"
	"hermesd/privsep/proto/toworker"
)

//go:embed compromised.json
var file []byte

// An Advisory names the compromised versions of one package.
type Advisory struct {
	ID, Summary, Remedy string
	Ecosystem, Name     string
	Versions            []string
}

// All returns the catalogue.
var All = sync.OnceValue(func() []Advisory {
	var catalogue struct{ Advisories []Advisory }
	if err := json.Unmarshal(file, &catalogue); err != nil {
		panic(err)
	}
	return catalogue.Advisories
})

// IDs lists what can be acknowledged.
func IDs() (ids []string) {
	for _, a := range All() {
		ids = append(ids, a.ID)
	}
	return ids
}

// maxCompromises keeps an answer within a frame.
const maxCompromises = 50

// Check holds an inventory against the catalogue, and keeps the answer short.
func Check(inventory todeps.Inventory, acknowledged []string) toworker.Compromises {
	found := Match(inventory.Packages, acknowledged)
	var c toworker.Compromises
	for _, acked := range []bool{false, true} { // what is acknowledged must not crowd out the rest
		for _, f := range found {
			if f.Acked == acked && len(c.Found) < maxCompromises {
				f.Where = fmt.Sprintf("%.300s", f.Where)
				f.Version = fmt.Sprintf("%.128s", f.Version)
				c.Found = append(c.Found, f)
			}
		}
	}
	for _, o := range inventory.Unknown[:min(len(inventory.Unknown), 5)] {
		short := todeps.Omission{What: fmt.Sprintf("%.300s", o.What), Why: fmt.Sprintf("%.300s", o.Why)}
		c.Unknown = append(c.Unknown, short)
	}
	return c
}

// Match returns those of packages that are in the catalogue.
func Match(packages []todeps.Package, acked []string) (found []toworker.Compromise) {
	for _, p := range packages {
		for _, a := range All() {
			if !a.covers(p) {
				continue
			}
			found = append(found, toworker.Compromise{
				Package: p,
				ID:      a.ID,
				Summary: a.Summary,
				Remedy:  a.Remedy,
				Acked:   slices.Contains(acked, a.ID),
			})
		}
	}
	return found
}

func (a Advisory) covers(p todeps.Package) bool {
	sameRelease := func(version string) bool { return bare(version) == bare(p.Version) }
	return a.Ecosystem == p.Ecosystem && a.Name == p.Name && slices.ContainsFunc(a.Versions, sameRelease)
}

// bare drops what does not make another release of a version: v2.4.6.0+local is 2.4.6.
func bare(version string) string {
	version, _, _ = strings.Cut(strings.TrimLeft(version, "vV"), "+")
	for strings.HasSuffix(version, ".0") {
		version = strings.TrimSuffix(version, ".0")
	}
	return version
}
