package fill

import (
	"fmt"
	"slices"

	"hermesd/egressd/credential"
	"hermesd/egressd/refusal"
	"hermesd/egressd/unfilled"
	"hermesd/privsep/proto/tosecretd"
)

// lookFor has the request searched for placeholders as it leaves. Those of standIns are parts of AWS keys.
func (r *Request) lookFor(standIns []tosecretd.Credential, authenticated bool) {
	isUnfillable := func(c tosecretd.Credential) bool { return c.Placeholder == c.Value || c.Refusal != "" }
	r.watch = &unfilled.Watch{
		Pack:          r.tokens,
		Credentials:   slices.DeleteFunc(slices.Concat(r.Credentials, standIns), isUnfillable),
		Authenticated: authenticated,
		Report: func(f unfilled.Finding) {
			name := f.Credential.Name
			note := &refusal.Refusal{Unfilled: true, Hint: cure(f, r.Policy.Profile)}
			note.Reason = fmt.Sprintf("the placeholder of %s was sent to %s unreplaced, in %s", name, r.Target, f.Place)
			if slices.ContainsFunc(standIns, func(c tosecretd.Credential) bool { return c.Name == name }) {
				note.Hint = "an AWS key is used only for a request that is signed with Signature Version 4"
			}
			r.Unfilled(note)
		},
	}
}

// cure says what would have a placeholder replaced.
func cure(f unfilled.Finding, profile string) string {
	key := "credentials." + f.Credential.Name + "." + f.Key
	switch {
	case f.Key == "body" && (f.Value == "" || f.Value == f.Credential.Body):
		return fmt.Sprintf("%s fills one whole field of a form or of the outermost JSON object, "+
			"in the first %d MB of a body whose Content-Type says which it is", key, credential.MaxBody>>20)
	case f.Value == "":
		return key + " fills only a whole value"
	case f.Key == "path":
		return fmt.Sprintf("hermesctl -p %s config add %s %s", profile, key, f.Value)
	}
	return fmt.Sprintf("hermesctl -p %s config set %s %s", profile, key, f.Value)
}
