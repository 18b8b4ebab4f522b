package auditscan

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/lib/chain"
	"hermesd/privsep/lib/money"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
)

// fill sets every field, those that an entry gains later too.
func fill(v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)
		return
	case *money.USD:
		*target, _ = money.Parse("0.25")
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		fill(v.Index(1))
	case reflect.String:
		v.SetString("é\x01\",\"verdict\":\"deny\"{\"request\":7\\")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(6553.5).Convert(v.Type()))
	}
}

func written(t testing.TB, e toaudit.Entry) []byte {
	line, _, err := chain.Origin.Extend(e)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func samples(t testing.TB) [][]byte {
	var full toaudit.Entry
	fill(reflect.ValueOf(&full).Elem())
	usual := toaudit.Event{Kind: "exit", Verdict: "allow", Session: "s", Status: new(-1), Request: 1<<63 - 1}
	return [][]byte{written(t, full), written(t, toaudit.Entry{Time: full.Time, Event: usual})}
}

func checkAgainstJSON(t *testing.T, r *Record, line []byte) {
	var got, want toaudit.Entry
	err := json.Unmarshal(line, &want)
	if (Unmarshal(line, &got) == nil) != (err == nil) || !reflect.DeepEqual(got, want) {
		t.Fatalf("Unmarshal makes %+v of %q, and encoding/json %+v, %v", got, line, want, err)
	}
	if r.Read(line) != (err == nil) {
		t.Fatalf("Read differs on %q, of which encoding/json says %v", line, err)
	}
	if err != nil {
		return
	}
	var answered []int64
	for _, o := range want.Outcomes {
		if o.Request != 0 {
			answered = append(answered, o.Request)
		}
	}
	r.Decode(&got)
	if !reflect.DeepEqual(got, want) || !r.Time.Equal(want.Time) || !r.Is(want.Kind) ||
		string(r.Verdict) != want.Verdict || string(r.Session) != want.Session ||
		r.Command != int64(want.Command) || r.Request != want.Request || !slices.Equal(r.Answered, answered) {
		t.Fatalf("%q is read as %+v and %+v, and not as %+v", line, r, got, want)
	}
}

func TestAllThatIsWrittenCanBeSkimmed(t *testing.T) {
	for _, line := range samples(t) {
		if !new(Record).Skim(line) {
			t.Errorf("%s takes the slow path", line)
		}
	}
}

func TestDamageIsReadAsJSONReadsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := append(strings.Split("\"\\{}[],:-.09eu \x00\x1f\xff", ""), "", "null", `\ud800`, `,"kind":"x"`)
	lines := samples(t)
	var r Record
	for i := range 20_000 {
		line := slices.Clone(lines[i%2])
		for range random.IntN(3) {
			at := random.IntN(len(line) - 1)
			line = slices.Replace(line, at, at+random.IntN(2), []byte(pieces[random.IntN(len(pieces))])...)
		}
		checkAgainstJSON(t, &r, line)
	}
}

func FuzzReadIsAsJSON(f *testing.F) {
	for _, line := range samples(f) {
		f.Add(line)
	}
	first := samples(f)[0]
	f.Fuzz(func(t *testing.T, line []byte) {
		var r Record
		r.Skim(first) // whose minute it remembers
		checkAgainstJSON(t, &r, line)
	})
}

func TestSpanConcernsOnlyItsTimesAndOutcomes(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2020, 1, 1, n, 0, 0, 0, time.UTC) }
	outcome := toaudit.Event{Kind: toaudit.OutcomeKind, Outcomes: toaudit.Outcomes{{Request: 20}, {Request: 30}}}
	var part []byte
	for _, n := range []int{5, 9, 2, 4} {
		part = append(part, written(t, toaudit.Entry{Time: hour(n), Event: outcome})...)
	}
	span, err := Measure(io.NewSectionReader(bytes.NewReader(part), 0, int64(len(part))))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		query tocontrol.LogQuery
		want  bool
	}{
		{tocontrol.LogQuery{Since: hour(9)}, true},
		{tocontrol.LogQuery{Since: hour(10)}, false},
		{tocontrol.LogQuery{Until: hour(3)}, true},
		{tocontrol.LogQuery{Until: hour(2)}, false},
		{tocontrol.LogQuery{Until: hour(2), Requests: tocontrol.Range{Least: 1, Most: 19}}, false},
		{tocontrol.LogQuery{Until: hour(2), Requests: tocontrol.Range{Least: 1, Most: 20}}, true},
		{tocontrol.LogQuery{Until: hour(2), Requests: tocontrol.Range{Least: 30, Most: 40}}, true},
	} {
		if span.Concerns(&c.query) != c.want {
			t.Errorf("Concerns(%+v) is not %v", c.query, c.want)
		}
	}
}

func TestEachGivesTheWholeLinesInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	file := []byte(strings.Repeat("x", blockSize-1) + "\n\n" + strings.Repeat("y", 2*blockSize) + "\n")
	for request := int64(1); len(file) < 3*maxAhead*blockSize; request++ {
		e := toaudit.Event{Reason: strings.Repeat("z", random.IntN(9000))}
		e.Outcomes = toaudit.Outcomes{{Request: request}}
		file = append(file, written(t, toaudit.Entry{Event: e})...)
	}
	for _, lost := range []int{0, 3 * blockSize} { // the file may be shorter than it was
		var got []byte
		var request int64
		torn := append(slices.Clone(file), "unfinished"...)
		section := io.NewSectionReader(bytes.NewReader(torn), 0, int64(len(torn)+lost))
		err := Each(section, func(line []byte, r *Record) bool {
			got = append(got, line...)
			if r == nil {
				return line[0] != '{'
			}
			request++
			return slices.Equal(r.Answered, []int64{request})
		})
		if err != nil || !bytes.Equal(got, file) {
			t.Errorf("got %d bytes of %d, and %v", len(got), len(file), err)
		}
	}
}
