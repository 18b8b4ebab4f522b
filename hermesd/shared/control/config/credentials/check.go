package credentials

import (
	"cmp"
	"fmt"

	"hermesd/hermesd/shared/control/config/wellknown"
	"hermesd/privsep/lib/credkind"
	"hermesd/privsep/lib/credkind/aws"
	"hermesd/privsep/lib/credkind/token"
	"hermesd/privsep/proto/tosecretd"
)

// A Stored is a credential as the files have it. Most kinds are guessed, so the wrong file or a stray
// setting could make another kind of it. Its checks refuse that, unless the entry names the kind.
type Stored struct {
	tosecretd.Binding        // with its kind
	Value             string // empty if there is none, or a source supplies it

	origin     string
	kindNamed  bool
	serverWide bool // the value is in the server-wide .env
}

// Stored returns a credential with its value, which may be the server-wide one.
func (s *Section) Stored(name, value string, serverWide bool) Stored {
	c := Stored{Binding: s.Binding(name), Value: value, origin: s.Origin(name)}
	c.Kind = credkind.Of(c.Binding, value).Name()
	c.kindNamed = s.credentials[name] != nil && s.credentials[name].Kind != ""
	c.serverWide = serverWide || c.origin == "root"
	return c
}

// ChangeFault says why c may not take the place of old. A fault that was stored long ago
// refuses only a new value, or it would keep its profile from being changed.
func (c Stored) ChangeFault(old Stored) error {
	if c.Value == "" && old.Value != "" && c.origin == old.origin {
		return nil // it is being deleted
	}
	if err := c.kindFault(old); err != nil {
		return err
	}
	if c.Value == old.Value && old.fault() != nil {
		return nil
	}
	return c.fault()
}

// fault says why the credential cannot work.
func (c Stored) fault() error {
	switch {
	case len(c.Hosts) > 0:
		checked := c.Binding
		if c.kindNamed && c.Kind == tosecretd.Token { // which says, as a header does, that its ports have web servers
			checked.Header = cmp.Or(c.Header, "Authorization")
		}
		return cmp.Or(credkind.Of(c.Binding, c.Value).Check(checked, c.Value), c.settingFault(c.Kind))
	case c.Kind == tosecretd.AWS && !c.Expose: // the id is often stored before the key is bound
		return aws.CheckHalf(c.Name, c.Value)
	}
	return nil
}

// settingFault names a setting for which a kind has no use.
func (c Stored) settingFault(kind tosecretd.Kind) error {
	for _, setting := range []struct {
		key   string
		kind  tosecretd.Kind
		isSet bool
	}{
		{"header", tosecretd.Token, c.Header != ""},
		{"query", tosecretd.Token, c.Query != ""},
		{"path", tosecretd.Token, c.Paths != nil},
		{"body", tosecretd.Token, c.Body != ""},
		{"exchange", tosecretd.Token, c.Exchange.Host != ""},
		{"host_keys", tosecretd.SSH, c.SSH.HostKeys != nil},
		{"sign_commits", tosecretd.SSH, c.SSH.SignCommits},
		{"user", tosecretd.Postgres, c.User != ""},
		{"cleartext", tosecretd.Postgres, c.Cleartext},
		{"allow_new_keys", tosecretd.AWS, c.AWS.AllowNewKeys},
	} {
		if setting.isSet && setting.kind != kind {
			return fmt.Errorf("credentials.%s.%s is only for the kind %s, and %[1]s is of the kind %[4]s; "+
				"if that is wrong, set credentials.%[1]s.kind", c.Name, setting.key, setting.kind, kind)
		}
	}
	return nil
}

// SettingFault refuses a new setting for which a working credential has no use.
func (c Stored) SettingFault(old Stored) error {
	switch {
	case !c.succeeds(old) || old.settingFault(old.Kind) != nil:
		return nil
	case c.kindNamed || old.kindNamed:
		return c.settingFault(c.Kind)
	}
	return c.settingFault(old.Kind)
}

// kindFault refuses a change that gives the credential another kind than it had, or than its name tells.
func (c Stored) kindFault(old Stored) error {
	switch {
	case c.kindNamed || c.Expose, c.succeeds(old) && c.Kind == old.Kind:
		return nil
	case c.succeeds(old) && c.Value != old.Value:
		return c.replacementFault(old.Kind)
	case c.succeeds(old):
		return c.SettingFault(old)
	case c.Value == old.Value && old.nameFault() != nil && len(c.Hosts) <= len(old.Hosts):
		return nil
	}
	return c.nameFault()
}

// succeeds reports whether c is bound, and follows a bound credential of the same origin whose kind was known.
func (c Stored) succeeds(old Stored) bool {
	isFetched := old.origin != "" && old.origin != "root"
	isKnown := old.Value != "" || isFetched && old.Kind != tosecretd.Token
	return len(c.Hosts) > 0 && c.origin == old.origin && isKnown && old.isBoundAsItsKind()
}

// isBoundAsItsKind reports whether the credential has hosts at which some value of its kind would work.
func (c Stored) isBoundAsItsKind() bool {
	return len(c.Hosts) > 0 && credkind.Of(c.Binding, "").Check(c.Binding, "") == nil
}

func (c Stored) replacementFault(was tosecretd.Kind) error {
	command := "secret delete "
	if c.serverWide {
		command += "--root "
	}
	return fmt.Errorf("%s is of the kind %s, and this would make it of the kind %s, so its old value stays; "+
		"check the file, or to change its kind, first run %s%[1]s", c.Name, was, c.Kind, command)
}

// nameFault refuses a credential whose name or port tells one kind, and whose value or settings another.
func (c Stored) nameFault() error {
	told := c.kindTold()
	switch {
	case told == "" || told == c.Kind:
		return nil
	case c.Kind == tosecretd.Token:
		withoutHeader := tosecretd.Binding{Hosts: c.Hosts}
		if token.CheckPorts(withoutHeader) == nil {
			return nil // it is given a place in a web server's requests
		}
		return c.settingFault(told)
	case c.Value == "":
		return nil
	}
	return fmt.Errorf("%s is of the kind %s by its name or its port, and this would make it of the kind %s; "+
		"check the file, or use another name, or first set credentials.%[1]s.kind", c.Name, told, c.Kind)
}

// kindTold returns the kind that the name tells, or else the port, or nothing.
func (c Stored) kindTold() tosecretd.Kind {
	byName := credkind.Of(tosecretd.Binding{Name: c.Name}, "").Name()
	if byName != tosecretd.Token || wellknown.Hosts(c.Name) != nil {
		return byName
	}
	byPort := credkind.Of(tosecretd.Binding{Hosts: c.Hosts}, "").Name()
	if c.Kind == tosecretd.SSH && byPort == tosecretd.Postgres { // a certificate may be for a database
		return byPort
	}
	return ""
}
