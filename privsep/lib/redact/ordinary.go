package redact

import (
	"bytes"
	"slices"
	"strings"
)

// KEY and TOKEN have other meanings than a credential. The word before them often tells which.
var (
	credentialKinds = []string{
		"api", "app", "auth", "access", "secret", "private", "session", "service", "client", "server", "admin",
		"master", "root", "user", "bot", "oauth", "bearer", "refresh", "signing", "encryption", "crypto", "hmac", "jwt",
		"ssh", "gpg", "aes", "license", "deploy", "webhook", "csrf", "github", "gitlab", "slack", "discord", "telegram",
		"npm", "vault", "aws", "azure", "openai", "password", "wifi", "wpa", "luks", "vpn", "db", "login", "unlock",
		"recovery", "backup",
	}
	// ordinaryKinds are by the last word, since JIRA_KEY names a project and JIRA_TOKEN opens it.
	ordinaryKinds = map[string][]string{
		"token": {
			"style", "design", "theme", "color", "colour", "font", "spacing", "css", "brand", "icon", "layout", "size",
			"radius", "shadow", "border", "accent", "background", "text", "pad", "padding", "eos", "bos", "unk", "sep",
			"cls", "mask", "stop", "start", "end", "special", "separator", "delimiter", "placeholder",
		},
		"key": {
			"style", "design", "theme", "color", "colour", "font", "css", "icon", "layout", "sort", "cache", "primary",
			"foreign", "unique", "composite", "partition", "hash", "range", "index", "group", "row", "object",
			"storage", "project", "issue", "jira", "translation", "i18n", "locale", "lang", "language", "config",
			"setting", "settings", "option", "routing", "stop", "start", "end", "text", "label", "title", "name",
			"field", "column", "table", "lookup", "filter", "order", "shard", "topic", "state", "context", "tag",
			"page", "menu", "tab", "shortcut", "modifier", "message", "flag",
		},
	}
	// chosenWords are what people put in a password.
	chosenWords = []string{"secret", "passw", "passphrase", "changeme", "letmein", "qwerty", "admin"}
)

const (
	// tooShort is the length of the longest word that is taken for no secret, whatever it is the key of.
	tooShort = 5
	// maxCapitals is the length of the longest word in capitals.
	maxCapitals = 10
)

// ordinary reports whether a variable such as STYLE_TOKEN or SORT_KEY is given a name, and not a credential.
func ordinary(variable, value []byte) bool {
	parts := strings.Split(strings.ToLower(string(variable)), "_")
	last := len(parts) - 1
	if last == 0 || parts[last] != "token" && parts[last] != "key" || !readable(value) {
		return false
	}
	if slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(credentialKinds, part) }) {
		return false
	}
	kind := parts[last-1]
	// The shortest are issuers' initials, as in GH_TOKEN.
	return slices.Contains(ordinaryKinds[parts[last]], kind) || len(kind) > 2 && len(value) <= tooShort
}

var (
	consonant = only("bcdfghjklmnpqrstvwxz")
	lowerCase = only(alphanumeric[36:])
	upperCase = only(alphanumeric[10:36])
)

// readable reports whether a value is a few words and small numbers, as are dark-blue and PROJ-123.
func readable(value []byte) bool {
	parts := bytes.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("-_.:/#", r) })
	if len(parts) == 0 || len(parts) > 4 || len(value) > 32 {
		return false
	}
	lower := strings.ToLower(string(value))
	if slices.ContainsFunc(chosenWords, func(word string) bool { return strings.Contains(lower, word) }) ||
		unpronounceable(lower) || inGroups(value) {
		return false
	}
	for i, part := range parts {
		v := view{text: part}
		number := v.run(0, digit, 4+2*min(i, 1)) == len(part) // a longer one by itself may be a one-time code
		version := part[0] == 'v' && v.run(1, digit, 2) == len(part)
		if !number && !version && !spoken(part) {
			return false
		}
	}
	return true
}

// unpronounceable reports whether five consonants come together, as in most random letters.
func unpronounceable(lower string) bool {
	v := view{text: []byte(lower)}
	for i := range len(lower) {
		if v.run(i, consonant, 5) == i+5 {
			return true
		}
	}
	return false
}

// inGroups reports whether a value begins as a licence key or a device's code does: WDAB-MUHT.
func inGroups(value []byte) bool {
	v := view{text: value}
	n := v.run(0, upperCase, maxCapitals)
	return n >= 4 && v.at(n) == '-' && v.run(n+1, upperCase, maxCapitals) == 2*n+1
}

// spoken reports whether letters make one short word, in capitals, or one or two as in userId.
func spoken(word []byte) bool {
	v := view{text: word}
	if v.run(0, upperCase, maxCapitals) == len(word) {
		return true
	}
	end := v.run(v.run(0, upperCase, 1), lowerCase, 12)
	if end >= 3 && end+1 < len(word) && upperCase[word[end]] {
		end = v.run(end+1, lowerCase, 8)
	}
	return end == len(word)
}
