package deps

import (
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toworker"
)

// checkWithoutStarting asks a profile that runs. For one that is stopped, the tree helper reads its files.
func checkWithoutStarting(a profile.Admin, name string) (toworker.Compromises, error) {
	worker, tree, err := workerOrTree(a, name)
	if err != nil {
		return toworker.Compromises{}, err
	}
	if worker != nil {
		return helper.Await(worker, toworker.CheckAdvisories{UID: a.UID})
	}
	defer tree.Close()
	pol, err := a.View(name)
	if err != nil {
		return toworker.Compromises{}, err
	}
	policy := workerPolicy(a.Base(), pol)
	found, err := helper.Await(tree, tohelper.FindCompromises{Policy: policy})
	t := pol.Terminal
	found.Partial = policy.Plugins || t.Image != "" || len(t.Tasks) > 0 || len(t.Mounts) > 0
	return found, err
}

// workerOrTree returns one of the two, and leaves the profile unlocked.
func workerOrTree(a profile.Admin, name string) (worker, tree *privsep.Chan, err error) {
	p, err := a.Acquire(name)
	if err != nil {
		return nil, nil, err
	}
	defer p.Unlock()
	if worker := p.Worker(); worker != nil && !worker.Gone() {
		return worker, nil, nil
	}
	tree, err = helper.StartTree(a.Proc.Parent, name, helper.Reading("workspace", "home"))
	return nil, tree, err
}
