package toegressd

import (
	"strings"

	"hermesd/privsep/lib/money"
)

// A Period is how long a cap's spending adds up for.
type Period string

// The periods.
const (
	PerTurn  Period = "turn"
	PerDay   Period = "day"
	PerMonth Period = "month"
)

// A Cap limits the dollars or the tokens of a period.
type Cap struct {
	Period    Period    `json:"period"`
	PerPerson bool      `json:"per_person,omitempty"` // it holds for each of a bot's users, and not for the profile
	InTokens  bool      `json:"in_tokens,omitempty"`  // Tokens is the limit, and not USD
	USD       money.USD `json:"usd"`
	Tokens    int64     `json:"tokens"`
}

// Key returns the setting that makes the cap.
func (c Cap) Key() string {
	section, unit := "budget.", "usd"
	if c.PerPerson {
		section += "per_person."
	}
	if c.InTokens {
		unit = "tokens"
	}
	return section + unit + "_per_" + string(c.Period)
}

// What is said of a cap begins with one of these, and then its key.
const (
	CapNearlySpent = "warning: 80% or more of the budget is used: "
	CapReached     = "warning: all of the budget is used: "
	CapSpent       = "the budget is spent: "
)

// Supersedes reports whether a note says that a cap is spent, of which an earlier one only warns.
func Supersedes(note, earlier string) bool {
	rest, spent := strings.CutPrefix(note, CapSpent)
	key, _, _ := strings.Cut(rest, " ")
	return spent && (strings.HasPrefix(earlier, CapNearlySpent+key+" ") ||
		strings.HasPrefix(earlier, CapReached+key+" "))
}
