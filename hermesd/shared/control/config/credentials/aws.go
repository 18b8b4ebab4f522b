package credentials

import (
	"cmp"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/lib/environ"
	"hermesd/privsep/proto/tosecretd"
)

var awsKeys = []key{
	{Name: "credentials.*.allow_new_keys", Judged: true,
		Set: func(s *Section, v layered.Value) { s.credential(v).AWS.AllowNewKeys = v.Bool() }},
}

// awsSettings are kept in .env files beside an AWS key, and are no secrets.
var awsSettings = []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"}

// awsSecrets lists the secret access keys that are bound to a host.
func (s *Section) awsSecrets() (keys []tosecretd.Binding) {
	for _, b := range s.Bindings {
		isAWS := b.Kind == tosecretd.AWS || b.Kind == "" && !b.BuiltIn && aws.Kind{}.Claims(b, "")
		if isAWS && aws.IsSecret(b.Name) && len(b.Hosts) > 0 {
			keys = append(keys, b)
		}
	}
	return keys
}

// compileAWS binds each key's id and session token to the key's hosts, unless they name their own.
func (s *Section) compileAWS(merged layered.Merged) {
	for _, secret := range s.awsSecrets() {
		id, token := aws.Companions(secret.Name)
		for _, name := range []string{id, token} {
			at, found := s.findBinding(name)
			if !found {
				s.Bindings = slices.Insert(s.Bindings, at, tosecretd.Binding{Name: name, BuiltIn: true})
			}
			b := &s.Bindings[at]
			b.Kind = cmp.Or(b.Kind, tosecretd.AWS)
			if !merged.Has("credentials."+name+".hosts") && !b.Expose {
				b.Hosts = secret.Hosts
			}
		}
	}
}

// ResolveAWS passes the AWS settings of a profile's .env to its commands if it has a key, and notes its region.
func (s *Section) ResolveAWS(terminalEnv []string, env map[string]string) {
	if s.awsSecrets() == nil {
		return
	}
	var region string
	for _, name := range awsSettings {
		value, set := environ.Get(terminalEnv, name)
		if !set && env[name] != "" && !s.Mentions(name) {
			s.Passthrough = append(s.Passthrough, name)
		}
		if strings.HasSuffix(name, "REGION") {
			region = cmp.Or(region, value, env[name])
		}
	}
	for i, b := range s.Bindings {
		if b.Kind == tosecretd.AWS {
			s.Bindings[i].AWS.Region = region
		}
	}
}
