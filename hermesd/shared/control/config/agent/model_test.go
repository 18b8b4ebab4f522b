package agent

import (
	"testing"

	"hermesd/etc/prices"
)

func TestEveryProviderIsMetered(t *testing.T) {
	for _, p := range modelProviders() {
		host := p.host().Host
		if _, priced := prices.Find(host, p.Model, "", 1); !prices.Sells(host) || p.Model != "" && !priced {
			t.Errorf("%s is not metered, or has no price for %q", host, p.Model)
		}
	}
}
