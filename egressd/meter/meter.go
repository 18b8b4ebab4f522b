// Package meter follows a call to a model from its admission to the end of its reply. It counts the call
// in its turn's budget, has package spend hold it to the caps, and has package modelapi read what it took.
// It runs in egressd, under that program's uid.
//
// [Meter.Admit] takes a request that has its credentials, and comes before the request's record.
// [Call.Send] comes before any signature, since it may change the body.
package meter

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"hermesd/egressd/budget"
	"hermesd/egressd/modelapi"
	"hermesd/egressd/policy"
	"hermesd/egressd/refusal"
	"hermesd/egressd/spend"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
)

// A Meter meters one profile's calls.
type Meter struct {
	Budgets *budget.Book
	keeper  *spend.Keeper
	// takesUsageOption says of each policy.Target that has been tried whether it knows stream_options.
	takesUsageOption sync.Map
}

// New returns a meter with no caps. Audit returns the present channel to the keeper of the ledger.
func New(profile string, audit func() *privsep.Chan) *Meter {
	keeper := spend.NewKeeper(profile, auditLedger{audit})
	return &Meter{Budgets: budget.NewBook(keeper), keeper: keeper}
}

// Configure puts caps and prices in force.
func (m *Meter) Configure(spending toegressd.Spending) error {
	m.takesUsageOption.Clear()
	return m.keeper.Configure(spending)
}

// An Exchange is what a call needs of egressd, for its one request.
type Exchange interface {
	// Callers lists who may be behind the request.
	Callers() (toaudit.Callers, error)
	// Cut ends the request, because a new cap cannot count it.
	Cut(why error)
	// Charged is told what the call took.
	Charged(toaudit.Usage)
	// Warn is told of a cap that is nearly spent.
	Warn(spend.Warning)
}

// A Request is one that the policy allows, and that may be a call.
type Request struct {
	Exchange
	Target   policy.Target
	Endpoint modelapi.Endpoint
	Account  *budget.Account
	Counts   bool // it is taken from a budget for its host alone
	Upgrade  bool
}

// Admit counts a call and enters it in the ledger. It returns nil for a request that is no call.
// Its error is a *refusal.Refusal, unless the body cannot be read.
func (m *Meter) Admit(r Request, req *http.Request) (*Call, error) {
	if r.Endpoint.Kind == modelapi.Free {
		return nil, nil
	}
	c := &Call{meter: m, exchange: r.Exchange, target: r.Target}
	if r.Endpoint.Kind != modelapi.Unrelated {
		var err error
		if c.request, err = modelapi.ReadRequest(r.Endpoint, req); err != nil {
			return nil, fmt.Errorf("the request could not be read: %w", err)
		}
	}
	if c.request == nil && !r.Counts {
		return nil, nil
	}
	refused := c.open(req.Context(), r)
	if refused == nil {
		return c, nil
	}
	return nil, refused
}

// open takes the call from a budget, and then holds it to the caps.
func (c *Call) open(ctx context.Context, r Request) (refused *refusal.Refusal) {
	c.paid, refused = r.Account.Pay(r.Counts && r.Upgrade)
	if refused != nil || c.request == nil {
		return refused
	}
	callers, err := r.Callers()
	if err == nil {
		payer := spend.Payer{Caller: callers.Common(), Turn: c.paid.Spending()}
		c.entry, err = c.meter.keeper.Open(ctx, payer, r.Target.Host, c.request, r.Cut)
	}
	if err == nil {
		c.paid.Admitted()
		return nil
	}
	c.paid.Refund()
	refused = refusal.Of(http.StatusServiceUnavailable, err)
	_, refused.Spending = errors.AsType[*spend.Refusal](err)
	if refused.Spending && r.Upgrade {
		refused.Status = http.StatusUpgradeRequired // at which Codex falls back on HTTP
	} else if refused.Spending {
		refused.Status = http.StatusPaymentRequired
		refused.Limit = toaudit.CapLimit
		c.paid.Refused(proto.ErrorFrom(err))
	}
	return refused
}
