package tokenpack

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"hermesd/privsep/lib/placeholder"
	"hermesd/privsep/proto/tosecretd"
)

func token(name, value string) tosecretd.Credential {
	return tosecretd.Credential{Name: name, Value: value, Placeholder: placeholder.New(nil, name, value)}
}

func TestEveryTokenIsFound(t *testing.T) {
	var tokens []tosecretd.Credential
	for i := range 200 {
		tokens = append(tokens, token(fmt.Sprint("T", i), fmt.Sprintf("sk-%.20x/+ ", sha256.Sum256([]byte{byte(i)}))))
	}
	tokens[0].Value += tokens[1].Placeholder
	tokens[2].Header = "X-Own"
	packed, others := New(tokens)
	p, err := Open(packed)
	if err != nil || others != nil || !reflect.DeepEqual(p.All(), tokens) {
		t.Fatalf("got %v and %v, %v", p.All(), others, err)
	}
	for _, c := range tokens {
		named := p.AppendNamed(nil, []byte("Bearer "+c.Placeholder+c.Placeholder))
		if !reflect.DeepEqual(named, []tosecretd.Credential{c}) {
			t.Errorf("the placeholder of %s names %v", c.Name, named)
		}
		for _, text := range Spellings(c.Value) {
			shouted := "<" + strings.ToUpper(text) + ">"
			if !p.MayBeIn([]byte(text)) || !p.MayBeIn([]byte(shouted)) || len(text) > p.Longest() {
				t.Errorf("%q is missed", text)
			}
		}
	}
	if p.MayBeIn([]byte(`{"text": "nothing secret", "key": "` + tokens[5].Placeholder + `"}`)) {
		t.Error("a plain text is not ruled out")
	}
}

func TestOnlyPlainTokensArePacked(t *testing.T) {
	odd := []tosecretd.Credential{
		token("EMPTY", ""), token("SHORT", "1234567"), token("PADDED", "  1234567  "),
		token("TAB", "0123456789\tX-Other"), token("LINES", "0123456789\nB"), token("KELVIN", "0123456789\u212a"),
	}
	plain := slices.Repeat([]tosecretd.Credential{token("A", "0123456789")}, 5)
	plain[0].Refusal = "the source failed"
	plain[1].Query = "key"
	plain[2].Paths = []string{"/bot"}
	plain[3].Body = "key"
	plain[4].Placeholder = "AKIASTANDIN"
	odd = append(odd, plain...)
	if packed, others := New(odd); packed != nil || !reflect.DeepEqual(others, odd) {
		t.Errorf("%q is packed", packed)
	}
}

func FuzzOpen(f *testing.F) {
	c := token("A", "0123456789")
	packed, _ := New([]tosecretd.Credential{c})
	f.Add(packed, []byte(c.Placeholder+c.Value))
	f.Add(packed[:headerSize+1], []byte(c.Value))
	f.Fuzz(func(t *testing.T, packed, text []byte) {
		p, err := Open(packed)
		if err == nil && p.IsEmpty() != (len(packed) == 0) {
			t.Errorf("%q opens as empty", packed)
		}
		if named := p.AppendNamed(nil, text); len(named) > len(p.All()) || p.IsEmpty() && p.MayBeIn(text) {
			t.Errorf("%q names %v", text, named)
		}
	})
}
