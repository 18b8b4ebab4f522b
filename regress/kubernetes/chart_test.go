package kubernetes

// What the chart renders and refuses. These tests need no cluster.

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// valuesFile writes values, and returns the file's name.
func valuesFile(t testing.TB, values string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "values.yaml")
	check(t, os.WriteFile(name, []byte(values), 0o600))
	return name
}

// helmOffline returns a command of Helm's with the test's values, and then these.
func helmOffline(t *testing.T, values string, verb ...string) []string {
	return slices.Concat([]string{"helm"}, verb, []string{chart, "-f", "scripts/values.yaml",
		"-f", valuesFile(t, "image: {repository: localhost/hermesd}"), "-f", valuesFile(t, values)})
}

// A manifest has the fields that the tests read, of every kind.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct {
			Metadata struct{ Labels, Annotations map[string]string }
			Spec     struct {
				NodeSelector      map[string]string `yaml:"nodeSelector"`
				PriorityClassName string            `yaml:"priorityClassName"`
				GracePeriod       int               `yaml:"terminationGracePeriodSeconds"`
			}
		}
		Ingress []struct{}
		Egress  []struct {
			To []struct {
				Block struct {
					CIDR   netip.Prefix
					Except []netip.Prefix
				} `yaml:"ipBlock"`
			}
		}
	}
}

// render returns the manifests of the release r, by kind/name.
func render(t *testing.T, values string) map[string]manifest {
	t.Helper()
	all := map[string]manifest{}
	decoder := yaml.NewDecoder(strings.NewReader(run(t, helmOffline(t, values, "template", "r")...)))
	for {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return all
		}
		check(t, err)
		all[m.Kind+"/"+m.Metadata.Name] = m
	}
}

func TestLint(t *testing.T) {
	run(t, helmOffline(t, "", "lint", "--strict")...)
	for _, field := range []string{"\nversion: " + version(), "\nappVersion: " + version()} {
		if !strings.Contains(run(t, "helm", "show", "chart", chart)+"\n", field+"\n") {
			t.Errorf("Chart.yaml lacks %q", field)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ values, words string }{
		{`image: {repository: ""}`, "run make image"},
		{`image: {repository: "host:5000/hermesd:1"}`, "image.tag"},
		{`groups: null`, "groups is empty"},
		{`grups: {}`, "'grups' not allowed"},
		{`groups: {red: {replicas: 2}}`, "'replicas' not allowed"},
		{`groups: {green: {}}`, "missing property 'profiles'"},
		{`groups: {red: {profiles: [alice]}}`, "/groups/red/profiles"},
		{`groups: {Green_1: {profiles: {}}}`, "cannot name a pod"},
		{`groups: {red: {uidSlot: 0}, blue: {uidSlot: 0}}`, "blue and red have the same uids: set uidSlot: 1"},
		{`groups: {red: {uidSlot: 95, uidSlots: 2}}`, "set a lower uidSlot"},
		{`groups: {red: {profiles: {web: {template: apj}}}}`, `web.template: there is no template "apj"`},
		{`groups: {red: {templates: {own: {}}}, blue: {profiles: {bob: {template: own}}}}`, "templates has [api]"},
		{`resources: {requests: {memory: 2GB}}`, "resources.requests.memory of the group blue"},
		{`groups: {red: {resources: {limits: {cpu: two}}}}`, "resources.limits.cpu of the group red"},
		{`resources: {limits: {memory: 0.2Gi}}`, "lower resources.requests.memory"},
		{`removeGroups: [red]`, "in both groups and removeGroups"},
		{`drainSeconds: 1m`, "want integer"},
		{`storage: {size: 50GB}`, "/storage/size"},
		{`caCertificates: /etc/ca.pem`, "--set-file"},
		{`network: {clusterRanges: [10.0.0.1]}`, "/32 for one address"},
		{`network: {allowPrivate: [10.0.0.0/8]}`, "could open other pods"},
		{`config: {daemon: {uid_first: 100000}}`, "use the group's uidSlot"},
		{`templates: {api: {egress: [api.example.com]}}`, "templates.api.egress takes keys"},
		{`groups: {red: {profiles: {web: {egress: {allow_private: [10.0.0.0/8]}}}}}`, "use network.allowPrivate"},
	} {
		refused(t, c.words, helmOffline(t, c.values, "template", "r")...)
	}
}

func TestValuesStayText(t *testing.T) {
	const text = "a\"' {{ fail 1 }} $(HOME) #: [\n---\nkind: Pod\n\tb\\"
	var values yaml.Node
	check(t, yaml.Unmarshal([]byte(`{priorityClassName: &text x, podAnnotations: {a: *text}, nodeSelector: {a: *text},
  groups: {red: {profiles: {alice: {terminal: {env: {A: *text}}}}}}}`), &values))
	values.Content[0].Content[1].SetString(text)
	written, err := yaml.Marshal(&values)
	check(t, err)

	all := render(t, string(written))
	var file struct {
		Profiles map[string]struct {
			Terminal struct{ Env map[string]string }
		}
	}
	check(t, yaml.Unmarshal([]byte(all["ConfigMap/r-red"].Data["profiles.yaml"]), &file))
	pod := all["StatefulSet/r-red"].Spec.Template
	for _, got := range []string{
		file.Profiles["alice"].Terminal.Env["A"], pod.Metadata.Annotations["a"], pod.Spec.NodeSelector["a"],
		pod.Spec.PriorityClassName,
	} {
		check(t, differs(got, text))
	}
	if len(all) != len(render(t, "")) {
		t.Errorf("the text has made a manifest: %v", all)
	}
}

func TestGroupValuesWin(t *testing.T) {
	all := render(t, `{resources: {limits: {cpu: 0.1, memory: 268435456}},
  drainSeconds: 7, config: {checkpoints: {enabled: true, keep: 3}},
  groups: {red: {uidSlot: 0, uidSlots: 2, config: {checkpoints: {enabled: false}}}, blue: {uidSlot: 2}}}`)
	for group, lines := range map[string][]string{
		"red":  {"enabled: false", "keep: 3", "drain_timeout: 7s", "uid_first: 1073741824", "uid_count: 16777216"},
		"blue": {"enabled: true", "uid_first: 1090519040", "uid_count: 8388608"},
	} {
		config := all["ConfigMap/r-"+group].Data["config.yaml"]
		for _, line := range lines {
			if !strings.Contains(config, " "+line+"\n") {
				t.Errorf("%s lacks %q:\n%s", group, line, config)
			}
		}
	}
	pod := all["StatefulSet/r-red"].Spec.Template
	if pod.Spec.GracePeriod <= 7+60 || pod.Metadata.Labels["hermesd/uid-slot-1"] == "" {
		t.Errorf("the pod is %+v", pod)
	}
}

// The test cluster's network plugin enforces no policy, so the rules are read.
func TestNetworkPolicy(t *testing.T) {
	policy := render(t, `{metrics: {from: []},
  network: {clusterRanges: [11.1.0.0/16, "2600:1::/56"], allowPrivate: [10.9.0.0/24]}}`)["NetworkPolicy/r"].Spec
	admits := func(addr netip.Addr) (admitted bool) {
		has := func(p netip.Prefix) bool { return p.Contains(addr) }
		for _, rule := range policy.Egress {
			for _, peer := range rule.To {
				admitted = admitted || has(peer.Block.CIDR) && !slices.ContainsFunc(peer.Block.Except, has)
			}
		}
		return admitted
	}
	for addr, want := range map[string]bool{
		"12.0.0.1": true, "2600:2::1": true, "10.9.0.1": true,
		"11.1.0.1": false, "2600:1::1": false, "10.8.0.1": false, "fd00::1": false, "169.254.0.1": false,
	} {
		if admits(netip.MustParseAddr(addr)) != want {
			t.Errorf("%s is admitted: %v", addr, !want)
		}
	}
	if len(policy.Ingress) != 0 {
		t.Error("with nobody in metrics.from, there is a rule for ingress, which admits everyone")
	}
}
