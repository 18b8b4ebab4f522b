package config

import (
	"slices"
	"testing"

	"hermesd/etc/prices"
	"hermesd/hermesd/shared/control/config/budget"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/hermesd/shared/control/config/wellknown"
)

func compiledBudget(t *testing.T, settings ...string) (*budget.Section, diag.Report) {
	t.Helper()
	var data []byte
	for pair := range slices.Chunk(settings, 2) {
		var err error
		if data, err = Set(data, pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	var report diag.Report
	c := Compile(Host{}, &report, Parse(layered.Profile, "config.yaml", data, &report))
	return &c.Budget, report
}

func TestCapsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"20": "20", "$0.50": "0.5", "$.5": "0.5", "$1,000.25": "1000.25", "5 USD": "5", "USD 5": "5", "5$": "5",
		"1.5k": "1500", "0": "0", "0.1": "0.1", "1.250": "1.25", "1,001.000": "1001",
		"00": "", "05": "", ".50": "", "1.000": "", "$20.000": "",
		"1,50": "", "0,500": "", "-1": "", "€5": "", "$": "", "k": "", `""`: "", "[5]": "", ".inf": "", "1e30": "",
	} {
		b, report := compiledBudget(t, "budget.usd_per_day", text)
		if (report.Errors == nil) != (want != "") || want != "" && b.Caps[0].USD.String() != want {
			t.Errorf("%s: %v %v", text, b.Caps, report.Errors)
		}
	}
	for text, want := range map[string]int64{
		"500k": 5e5, "1.5M": 15e5, "2_000": 2000, "1e6": 1e6, "1.000M": 1e6,
		"1.5": 0, "$5": 0, "1.000": 0, "500.000 tokens": 0,
	} {
		b, report := compiledBudget(t, "budget.per_person.tokens_per_month", text)
		if (report.Errors == nil) != (want != 0) || want != 0 && b.Caps[0].Tokens != want {
			t.Errorf("%s: %v %v", text, b.Caps, report.Errors)
		}
	}
	if b, report := compiledBudget(t, "budget.usd_per_day", "none"); b.Caps != nil || report.Errors != nil {
		t.Errorf("none: %v %v", b.Caps, report.Errors)
	}
	if _, report := compiledBudget(t, "budget.usd_per_week", "5"); report.Errors == nil {
		t.Error("a cap that does not exist passes")
	}
}

func TestOwnPrices(t *testing.T) {
	b, report := compiledBudget(t, "budget.prices", "{a/B-1.5: {input: $3}, half: {input: 1}}",
		"budget.prices.a/B-1.5.output", "15", "budget.prices.gpt-4.1", "{input: 1, output: 2, cache_read: 0.1}")
	if p := b.Prices["a/b-1.5"]; p.Output.String() != "15" || p.CacheRead.String() != "3" ||
		b.Prices["gpt-4.1"].CacheRead.String() != "0.1" || len(b.Prices) != 2 {
		t.Errorf("%v", b.Prices)
	}
	if report.Errors != nil || len(report.Warnings) != 1 {
		t.Errorf("%+v", report)
	}
}

func TestLiftingACap(t *testing.T) {
	base, _ := compiledBudget(t, "budget.usd_per_day", "5", "budget.usd_per_month", "50", "budget.tokens_per_day", "9")
	b, _ := compiledBudget(t, "budget.usd_per_day", "6", "budget.usd_per_month", "40",
		"budget.prices.m", "{input: 0, output: 0}")
	want := []string{"budget.usd_per_day", "budget.tokens_per_day", "budget.prices.m"}
	if got := b.Lifts(base); !slices.Equal(got, want) {
		t.Errorf("it lifts %q", got)
	}
}

func TestEveryProviderIsMetered(t *testing.T) {
	// These sell no model by the token.
	others := []string{
		"api.browserbase.com", "api.elevenlabs.io", "api.exa.ai", "api.fal.ai", "api.firecrawl.dev", "api.github.com",
		"api.honcho.dev", "api.linear.app", "api.notion.com", "api.parallel.ai", "api.search.brave.com",
		"api.tavily.com", "api.telegram.org", "discord.com", "github.com", "gitlab.com", "rest.fal.ai", "slack.com",
		"uploads.github.com", "fal.run", "queue.fal.run",
	}
	for _, name := range wellknown.Names() {
		for _, host := range wellknown.Hosts(name) {
			if prices.Sells(host) == slices.Contains(others, host) {
				t.Errorf("%s, of %s, must be either in package prices or among the others here", host, name)
			}
		}
	}
}
