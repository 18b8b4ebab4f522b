package presets

import (
	"io/fs"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"hermesd/privsep/proto"
)

// Install says where an agent comes from. It is the install section of an agent's preset.
type Install struct {
	Packages []string // its makers' npm packages; none if npm does not have it
	Node     int      // the oldest major version of Node that runs them
}

// AgentNames lists the values of agent.preset, sorted.
func AgentNames() (names []string) {
	files, _ := fs.Glob(Agents, "agents/*.yaml")
	for _, file := range files {
		names = append(names, strings.TrimSuffix(path.Base(file), ".yaml"))
	}
	return names
}

// InstallOf returns the install section of the preset with a name.
func InstallOf(name string) (Install, error) {
	data, err := Agents.ReadFile("agents/" + name + ".yaml")
	if err != nil {
		return Install{}, proto.NotFound.Errorf(
			"there is no preset %.40q; there are %s", name, strings.Join(AgentNames(), ", "))
	}
	var preset struct{ Install Install }
	err = yaml.Unmarshal(data, &preset)
	return preset.Install, err
}
