package prices

import (
	"slices"
	"strings"
	"testing"
)

// A sandbox chooses the model and the tier, and must not get another model's price by how it spells them.
func FuzzPriceIsTheModelsOwn(f *testing.F) {
	rows := map[string][][]string{} // by model
	for line := range strings.Lines(table) {
		if fields := strings.SplitN(line, " ", 4); !strings.HasPrefix(line, "#") {
			rows[fields[1]] = append(rows[fields[1]], fields)
		}
	}
	f.Add("api.openai.com", "GPT-5-2025-08-07", "priority", int64(1))
	f.Add("api.openai.com", "gpt-5 -", "0", int64(-1))
	f.Add("gateway.test", "google/gemini-2.5-pro", "", int64(200_001))
	f.Add("bedrock-runtime.us-east-1.amazonaws.com", "amazon.nova-2-lite-v1:0", "-", int64(0))
	f.Fuzz(func(t *testing.T, host, model, tier string, prompt int64) {
		price, found := Find(host, model, tier, prompt)
		listed, matched := false, false
		for _, name := range Spellings(model) {
			maker, own, _ := strings.Cut(name, "/")
			candidates := rows[name]
			if slices.Contains(makers, maker) {
				candidates = slices.Concat(candidates, rows[own])
			}
			for _, row := range candidates {
				above, rates, _ := parseRow(row[3])
				sold := slices.Contains(sellersAt(host), row[0])
				holds := (row[2] == "-" || row[2] == tier) && (above == 0 || prompt > above)
				listed = listed || sold && holds && row[1] == name
				matched = matched || (sold || slices.Contains(makers, row[0])) && holds && rates == price
			}
		}
		if found && !matched || listed && !found {
			t.Errorf("%q at %q, in the tier %q, costs %v, %v", model, host, tier, price, found)
		}
	})
}
