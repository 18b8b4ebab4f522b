package cli

import (
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
)

// subject is the one profile that the command is about, if a hint has to name it.
var subject string

// chooseSubject leaves hints alone if they reach the right profile with no -p, or may be about any profile.
func (c *Client) chooseSubject(args Args) {
	implied := c.Profile == "default" && !c.ProfileNamed
	if !implied && !args.Has("-a") && hint.OfOneProfile(c.Command.Words) && proto.CheckName(c.Profile) == nil {
		subject = c.Scope(args)
	}
}

// Aim names the command's profile in the commands that a message suggests: see [hint.Aim].
func Aim(e proto.Error) proto.Error {
	e.Text = hint.Aim(subject, e.Text)
	e.Hint = hint.Aim(subject, e.Hint)
	return e
}
