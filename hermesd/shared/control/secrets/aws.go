package secrets

import (
	"fmt"

	"hermesd/hermesd/shared/control/config/credentials"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/proto/tosecretd"
)

// awsAdvice names the half of an AWS key that is still to be stored, once the other is.
func awsAdvice(pol *profile.Policy, name string) (warnings []string) {
	b := pol.Secrets.Binding(name)
	id, _ := aws.Companions(name)
	switch {
	case b.Kind != tosecretd.AWS || pol.Secrets.InSandbox(name) == credentials.Value:
	case id == "" && len(b.Hosts) == 0:
		warnings = append(warnings, name+" reaches a sandbox once its secret access key is stored with --host")
	case id == "" || len(b.Hosts) == 0:
	case pol.Env.Values()[id] == "" && pol.Secrets.Origin(id) == "":
		warnings = append(warnings,
			fmt.Sprintf("%s signs nothing until its id is stored too: hermesctl secret set %s", name, id))
	}
	return warnings
}
