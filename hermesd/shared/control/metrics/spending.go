package metrics

import (
	"fmt"
	"io"
	"strings"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toegressd"
)

// spending is the metrics of one profile that has called a model.
type spending struct {
	tocontrol.ProfileSpending
	Models []toaudit.ModelCount `json:"models"`
}

func (g *Gatherer) askSpending() ([]spending, error) {
	profiles, err := g.ledgers.ListSpending(tocontrol.ListSpending{})
	if err != nil {
		return nil, err
	}
	all := []spending{}
	for _, p := range profiles {
		models, err := privsep.Call(g.profiles.Proc.Peer("audit"), toaudit.CountUsage{Profile: p.Profile})
		if err != nil {
			return nil, err
		}
		all = append(all, spending{p, append([]toaudit.ModelCount{}, models...)})
	}
	return all, nil
}

// A series is a total, and the labels that its figures have.
type series struct {
	labels string
	toaudit.Total
}

// modelLabel escapes a name that a sandbox chose. Its own backslashes are doubled first, or it could
// spell another name's escapes, and two series would have the same labels.
func modelLabel(model string) string {
	printable := proto.Printable(strings.ReplaceAll(model, `\`, `\\`))
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(printable)
}

func printSpending(out io.Writer, all []spending) {
	var models, periods []series
	for _, p := range all {
		periods = append(periods,
			series{fmt.Sprintf(`profile=%q,period="day"`, p.Profile), p.Day},
			series{fmt.Sprintf(`profile=%q,period="month"`, p.Profile), p.Month})
		for _, m := range p.Models {
			labels := fmt.Sprintf(`profile=%q,model="%s"`, p.Profile, modelLabel(m.Model))
			models = append(models, series{labels, m.Total})
		}
	}
	printTotals(out, "model_%s_total", "counter", "that have been settled", models)
	printTotals(out, "spending_%s", "gauge", "in this day or month", periods)
	printCaps(out, all, false, "spending_cap", "the profile")
	printCaps(out, all, true, "spending_person_cap", "each person")
}

// printCaps gives a cap the labels of the spending that it is held against.
func printCaps(out io.Writer, all []spending, perPerson bool, name, who string) {
	family := func(unit string, inTokens bool, limit func(toegressd.Cap) string) {
		printFamily(out, name+"_"+unit, "gauge", "The most that "+who+" may spend in a turn, a day or a month.")
		for _, p := range all {
			for _, c := range p.Caps {
				if c.PerPerson == perPerson && c.InTokens == inTokens {
					labels := fmt.Sprintf("profile=%q,period=%q", p.Profile, c.Period)
					fmt.Fprintf(out, "hermesd_%s_%s{%s} %s\n", name, unit, labels, limit(c))
				}
			}
		}
	}
	family("usd", false, func(c toegressd.Cap) string { return c.USD.String() })
	family("tokens", true, func(c toegressd.Cap) string { return fmt.Sprint(c.Tokens) })
}

// printTotals prints a family for each figure of a total. Its name is made with pattern.
func printTotals(out io.Writer, pattern, kind, which string, all []series) {
	family := func(figure, help string, value func(series) string) {
		name := fmt.Sprintf(pattern, figure)
		printFamily(out, name, kind, fmt.Sprintf(help, which))
		for _, s := range all {
			if text := value(s); text != "" {
				fmt.Fprintf(out, "hermesd_%s{%s} %s\n", name, s.labels, text)
			}
		}
	}
	family("calls", "Calls to models %s.", func(s series) string { return fmt.Sprint(s.Calls) })
	family("unpriced_calls", "Calls %s, with no price.", func(s series) string { return fmt.Sprint(s.Unpriced) })
	family("estimated_calls", "Calls %s, by estimate.", func(s series) string { return fmt.Sprint(s.Estimated) })
	family("usd", "Dollars of the priced calls %s.", func(s series) string {
		if s.Shown().USD == nil {
			return ""
		}
		return s.USD.String()
	})

	name := fmt.Sprintf(pattern, "tokens")
	printFamily(out, name, kind, fmt.Sprintf("Tokens of the calls %s.", which))
	for _, s := range all {
		count := func(of string, n int64) { fmt.Fprintf(out, "hermesd_%s{%s,type=%q} %d\n", name, s.labels, of, n) }
		count("input", s.Input)
		count("output", s.Output)
		count("cache_read", s.CacheRead)
		count("cache_write", s.CacheWrite)
	}
}
