package budget

import (
	"net/http"
	"slices"
	"sync"

	"hermesd/egressd/refusal"
	"hermesd/privsep/proto/toaudit"
)

// budgetSpent is worded with care: Hermes Agent retries a 402 that speaks of a limit, or of later.
const budgetSpent = "call budget spent"

// An Account is what one sandbox's calls are taken from. The zero Account has no limit.
type Account struct {
	own Budget

	mu     sync.Mutex
	payers []payer
}

// A payer is a budget that a sandbox's calls are taken from, in place of its own.
type payer struct {
	id int
	*Budget
}

// setPayers keeps the count of those that were payers already.
func (a *Account) setPayers(payers []payer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, p := range payers {
		if at := slices.IndexFunc(a.payers, func(old payer) bool { return old.id == p.id }); at >= 0 {
			payers[i] = a.payers[at]
		}
	}
	a.payers = payers
}

// Pay counts a call and returns the budget that it was taken from, or counts a refusal. With
// upgrade the call is for a stream, which would carry any number of others uncounted.
func (a *Account) Pay(upgrade bool) (*Budget, *refusal.Refusal) {
	a.mu.Lock()
	payers := a.payers
	a.mu.Unlock()
	reason := budgetSpent
	if len(payers) == 0 {
		payers = []payer{{Budget: &a.own}}
	} else {
		reason += ": a process that an agent started runs in this sandbox"
	}
	for _, p := range payers {
		if p.take(upgrade) {
			return p.Budget, nil
		}
	}
	if upgrade {
		reason = "calls to a model over a WebSocket cannot be counted"
		return nil, &refusal.Refusal{Status: http.StatusUpgradeRequired, Reason: reason}
	}
	first := payers[0].Budget
	first.mu.Lock()
	defer first.mu.Unlock()
	first.spent.Refused++
	if first.subagent && first.spent.Calls < first.calls {
		first.spent.Refusal = first.turn.refusal()
	}
	return nil, &refusal.Refusal{Status: http.StatusPaymentRequired, Reason: reason, Limit: toaudit.BudgetLimit}
}
