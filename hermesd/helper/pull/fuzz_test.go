package main

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"hermesd/privsep/proto/tohelper"
)

// A tarball's URL may be signed, and so is kept from the job.
func FuzzPackumentPointsOnlyAtTheJob(f *testing.F) {
	f.Add(`{"name":"a","versions":{"1.0.0":{"dist":{"tarball":"https://a.test/a.tgz?sig=1"},"bin":"x"},"2":{}}}`)
	f.Add(`{"versions":{"1":{"dist":null},"2":null,"3":{"dist":{"Tarball":"https://b.test/"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		n := &npmRegistry{tarballs: map[string]string{}}
		rewritten, err := n.rewrite(strings.NewReader(text), "a", "http://job")
		if err != nil {
			return
		}
		var packument struct{ Versions map[string]object }
		if err := json.Unmarshal(rewritten, &packument); err != nil {
			t.Fatal(err)
		}
		for version, manifest := range packument.Versions {
			var dist map[string]string
			err := json.Unmarshal(manifest["dist"], &dist)
			path, atJob := strings.CutPrefix(dist["tarball"], "http://job")
			if _, known := n.tarballs[path]; err != nil || !atJob || !known {
				t.Errorf("%q is at %s: %v", version, manifest["dist"], err)
			}
		}
	})
}

func FuzzNpmLoginStaysWithItsHost(f *testing.F) {
	f.Add("http://a.test/files/x.tgz")
	f.Add("//a.test@b.test/repo/x.tgz")
	f.Add("https://public.test/../x.tgz?a")
	registry, _ := url.Parse("https://a.test/repo/")
	access := tohelper.NpmAccess{ReplaceHost: "public.test", Logins: map[string]string{"//a.test/repo/": "login"}}
	hops := npmHops{npmRegistry: &npmRegistry{access: access}, registry: registry}
	f.Fuzz(func(t *testing.T, listed string) {
		u, err := url.Parse(hops.locate(registry, listed))
		if err == nil && hops.loginFor(u) != "" && (u.Scheme != "https" || u.Host != registry.Host) {
			t.Errorf("a tarball that is listed at %q takes the credential to %s", listed, u)
		}
	})
}
