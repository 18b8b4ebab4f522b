package rich

import (
	"regexp"
	"testing"
	"unicode/utf8"
)

func FuzzTextIsWholeAndLinksAreWebAddresses(f *testing.F) {
	f.Add("# A\n> **b** [c](https://d.test/e) [f](javascript:g)\n\n- `h`\n\n|i|j|\n|-|-|\n|k|l|\n\n```go\nm\n```")
	address := regexp.MustCompile(`^(?i:https?)://[^ \n<>"()]*$`)
	f.Fuzz(func(t *testing.T, markdown string) {
		text := Parse(markdown)
		for _, span := range text {
			if !utf8.ValidString(span.Text) || span.URL != "" && !address.MatchString(span.URL) {
				t.Errorf("%q has the span %+v", markdown, span)
			}
		}
		all := text.String()
		if half := len(all) / 2; text.Slice(0, half).String()+text.Slice(half, len(all)).String() != all {
			t.Errorf("the halves of %q lose something", markdown)
		}
	})
}
