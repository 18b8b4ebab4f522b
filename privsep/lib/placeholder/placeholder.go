// Package placeholder makes and finds the text that a sandbox holds in place of a credential.
//
// A placeholder is a prefix and a stem. The prefix follows the value, because clients check
// it. The stem does not, so it tells nothing of the value and outlives a rotation.
// For a value that is a JWT, the prefix is a header and claims.
//
// It runs under the uid of the program that links it, which is never the parent.
package placeholder

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"hermesd/privsep/lib/lazy"
)

// A stem is the mark, and then some bytes in hexadecimal.
const (
	mark      = "hermesd"
	stemBytes = 16
)

// botNumber stands for the start of a Telegram token, which clients want to be a number.
const botNumber = "1000000000:"

// prefixes are the marks that issuers put on every key of a kind. It is a fixed list,
// because the start of any other value may be a part of the secret.
const prefixes = `(?:sk-ant-(?:api|oat|admin)\d\d-|sk-(?:ant-|proj-|svcacct-|admin-|or-v1-|or-|kimi-)?|` +
	`[spr]k_(?:live|test)_|sk_|` +
	`xox[abeprs]-|xapp-|gh[opsur]_|github_pat_|glpat-|hf_|gsk_|csk-|xai-|pplx-|tvly-|nvapi-|fc-|fw_|r8_|bb_live_|` +
	`npm_|pypi-|ntn_|secret_|lin_api_|dop_v1_|hvs\.|SG\.|AIza|ya29\.|` + botNumber + `)`

var (
	atStart  = lazy.Regexp(`^` + prefixes)
	atEnd    = lazy.Regexp(prefixes + `$`)
	botToken = lazy.Regexp(`^\d{5,16}:[\w-]{30,}$`)
)

// New returns the placeholder for a credential of the profile that has salt.
func New(salt []byte, name, value string) string {
	prefix := atStart().FindString(value)
	if botToken().MatchString(value) {
		prefix = botNumber
	} else if prefix == value {
		prefix = ""
	}
	mac := hmac.New(sha256.New, salt)
	mac.Write([]byte(name))
	stem := mark + hex.EncodeToString(mac.Sum(nil)[:stemBytes])
	if head := jwtHead(value); head != "" {
		return head + stem + jwtEnd
	}
	return prefix + stem
}

// Stem returns the part of a placeholder that no rotation changes.
func Stem(placeholder string) string {
	if strings.HasPrefix(placeholder, jwtStart) {
		return strings.TrimSuffix(placeholder[strings.LastIndexByte(placeholder, '.')+1:], jwtEnd)
	}
	if at := len(placeholder) - len(mark) - 2*stemBytes; at >= 0 && strings.HasPrefix(placeholder[at:], mark) {
		return placeholder[at:]
	}
	return placeholder[len(atStart().FindString(placeholder)):]
}

// Cut cuts text around the first use of a placeholder, with whichever prefix that had when
// it was handed out.
func Cut(text, placeholder string) (before, after string, found bool) {
	stem := Stem(placeholder)
	if before, after, found = strings.Cut(text, stem); found {
		if word := before[strings.LastIndexByte(before, ' ')+1:]; word+stem == placeholder {
			before = strings.TrimSuffix(before, word)
		} else if head := jwtHeadAtEnd().FindString(word); head != "" {
			before = strings.TrimSuffix(before, head)
			after = strings.TrimPrefix(after, jwtEnd)
		} else {
			before = strings.TrimSuffix(before, atEnd().FindString(word))
		}
	}
	return before, after, found
}
