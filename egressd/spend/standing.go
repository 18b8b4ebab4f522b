package spend

import (
	"fmt"
	"strconv"
	"time"

	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
)

// warnPercent is how much of a cap is spent before the user is told, as toegressd.CapNearlySpent says.
const warnPercent = 80

// A standing is what has been spent of one cap.
type standing struct {
	toegressd.Cap
	payer  Payer
	spent  toaudit.Total // by the calls that are over
	open   []*Call
	resets time.Time // zero for a turn
}

// covers reports whether another payer's calls count towards the same cap.
func (s standing) covers(other Payer) bool {
	if s.Period == toegressd.PerTurn {
		return other.Turn == s.payer.Turn
	}
	return !s.PerPerson || other.Caller.Person == s.payer.Caller.Person
}

// reached reports, exactly, whether a total comes to so many hundredths of the cap.
func (s standing) reached(t toaudit.Total, percent int64) bool {
	if s.InTokens {
		return t.Sum()*100 >= s.Tokens*percent
	}
	return t.USD.Compare(s.USD.Scale(percent, 100)) >= 0
}

// share returns the part of the cap that a total is. The cap must not be 0.
func (s standing) share(t toaudit.Total) float64 {
	if s.InTokens {
		return float64(t.Sum()) / float64(s.Tokens)
	}
	return t.USD.Float() / s.USD.Float()
}

// describe is worded with care: Hermes Agent retries a 402 that speaks of a limit or a quota.
func (s standing) describe() string {
	most, spent := s.USD.Display(), s.spent.USD.Display()
	if s.InTokens {
		most, spent = strconv.FormatInt(s.Tokens, 10), strconv.FormatInt(s.spent.Sum(), 10)+" tokens"
	}
	who := "the profile"
	if s.PerPerson {
		who = "this person"
	}
	if s.Period == toegressd.PerTurn {
		const format = "%s is %s, and this turn has spent %s; it resets with the next message"
		return fmt.Sprintf(format, s.Key(), most, spent)
	}
	when := "this month"
	if s.Period == toegressd.PerDay {
		when = "today"
	}
	return fmt.Sprintf("%s is %s, and %s has spent %s %s; it resets on %s",
		s.Key(), most, who, spent, when, s.resets.Format("2006-01-02 at 15:04 MST"))
}

func (k *Keeper) refuseSpent(s standing) error {
	hint := "hermesctl -p " + k.profile + " config set " + s.Key() + " AMOUNT"
	return &Refusal{proto.Error{Text: toegressd.CapSpent + s.describe(), Code: proto.Limit, Hint: hint}}
}

func (k *Keeper) refuseUnpriced(c toegressd.Cap, model string) error {
	if model == "" {
		const format = "the call does not name one model, so it has no price in budget.prices, and %s is set"
		return &Refusal{proto.Error{Text: fmt.Sprintf(format, c.Key()), Hint: "name the model in the request"}}
	}
	key := "budget.prices." + proto.Printable(model)
	return &Refusal{proto.Error{
		Text: fmt.Sprintf("the model is unpriced, and %s is set: %s must give its dollars for a million tokens",
			c.Key(), key),
		Hint: fmt.Sprintf("hermesctl -p %s config set %s '{input: DOLLARS, output: DOLLARS}'",
			k.profile, shellword.Quote(key)),
	}}
}

func refuseOpaque(c toegressd.Cap, what string) error {
	return &Refusal{proto.Error{
		Text: fmt.Sprintf("the cost of %s cannot be counted, and %s is set", what, c.Key()),
		Hint: "make ordinary calls, or use a profile that has no cap",
	}}
}

// A Refusal is the error of a call that a cap forbids.
type Refusal struct{ Reason proto.Error }

func (r *Refusal) Error() string { return r.Reason.Text }
func (r *Refusal) Unwrap() error { return &r.Reason }

// A Warning says that a cap is nearly spent, or that the latest call has used it up.
type Warning struct {
	Text    string
	Subject string // the same for every warning of one cap in one period
	First   bool   // the call that has just ended took the spending there
}

func (s standing) warning(latest toaudit.Total) Warning {
	before := s.spent
	before.Remove(latest)
	subject := fmt.Sprint(s.Cap, s.resets)
	if s.Period == toegressd.PerTurn {
		subject += s.payer.Caller.RootTurn
	}
	level := toegressd.CapNearlySpent
	if s.reached(s.spent, 100) {
		level = toegressd.CapReached
	}
	return Warning{
		Text:    level + s.describe(),
		Subject: subject,
		First:   !s.reached(before, warnPercent),
	}
}
