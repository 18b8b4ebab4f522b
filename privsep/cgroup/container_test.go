package cgroup

import "testing"

func TestOwnCgroupInAContainer(t *testing.T) {
	mount := func(root, at string) string { return "4 2 0:5 " + root + " " + at + " rw - cgroup2 none rw\n" }
	const top = "/sys/fs/cgroup"
	for name, c := range map[string]struct{ path, mounts, want string }{
		"a namespace":                  {"/", mount("/", top), top},
		"a mount with no source":       {"/", "4 2 0:5 / " + top + " rw - cgroup2  rw\n", top},
		"no namespace":                 {"/pods/a", mount("/", top), top + "/pods/a"},
		"its own part alone":           {"/pods/a", mount("/pods/a", top), top},
		"the host's tree beside":       {"/", mount("/", top) + mount("/../..", "/host"), top},
		"the host's tree alone":        {"/", mount("/../..", top), ""},
		"the host's tree over its own": {"/", mount("/", top) + mount("/../..", top), ""},
		"outside its namespace":        {"/../b", mount("/", top), ""},
	} {
		got := ""
		if g, err := locate("0::"+c.path+"\n", c.mounts); err == nil {
			got = g.Dirs[Memory]
		}
		if got != c.want {
			t.Errorf("with %s, the cgroup is at %q, not %q", name, got, c.want)
		}
	}
}
