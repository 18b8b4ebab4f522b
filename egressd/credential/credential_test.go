package credential

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

const (
	value   = "sk-real/Value+0123456789"
	standIn = "sk-hermesd00112233445566778899aabbccddeeff"
)

func bound(slots tosecretd.Slots) []tosecretd.Credential {
	return []tosecretd.Credential{{Name: "KEY", Value: value, Placeholder: standIn, Slots: slots}}
}

// packed returns credentials as secretd sends them.
func packed(t *testing.T, credentials []tosecretd.Credential) (tokenpack.Pack, []tosecretd.Credential) {
	t.Helper()
	encoded, others := tokenpack.New(credentials)
	pack, err := tokenpack.Open(encoded)
	check(t, err)
	return pack, others
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHeaderSlots(t *testing.T) {
	bare := strings.TrimPrefix(standIn, "sk-")
	for _, c := range []struct{ slot, name, sent, want string }{
		{"", "Authorization", "Bearer " + standIn, "Bearer " + value},
		{"", "Authorization", `Token token="` + standIn + `"`, `Token token="` + value + `"`},
		{"", "Authorization", "token github_pat_" + bare, "token " + value},
		{"", "Authorization", "Bearer " + bare, "Bearer " + value},
		{"", "Authorization", basic("git:" + standIn), basic("git:" + value)},
		{"", "Authorization", basic(standIn + ":"), basic(value + ":")},
		{"", "Authorization", strings.Replace(basic(":"+standIn), " ", " \t", 1), basic(":" + value)},
		{"", "Authorization", "id-7." + standIn, "id-7." + value},
		{"", "X-Api-Key", standIn, value},
		{"", "User-Agent", standIn, standIn},
		{"", "Authorization", "Bearer another", "Bearer another"},
		{"x-own", "X-Own", standIn, value},
		{"x-own", "Authorization", standIn, standIn},
	} {
		r := httptest.NewRequest("GET", "/"+standIn+"?key="+standIn, nil)
		r.Header.Set(c.name, c.sent)
		pack, others := packed(t, bound(tosecretd.Slots{Header: c.slot}))
		used, err := Inject(r, pack, others, nil)
		got := r.Header.Get(c.name)
		inURL := strings.Contains(r.URL.String(), "real")
		if got != c.want || err != nil || (used != nil) != (c.sent != c.want) || inURL {
			t.Errorf("%v: got %q at %s, %v, %v", c, got, r.URL, used, err)
		}
	}
}

func TestURLSlots(t *testing.T) {
	fill := strings.NewReplacer("$P", standIn, "$Q", url.QueryEscape(value), "$S", url.PathEscape(value))
	for sent, want := range map[string]string{
		"/?a=%2f+&key=$P&b": "/?a=%2f+&key=$Q&b",
		"/?text=$P":         "/?text=$P",
		"/bot$P/a%2fb?x=$P": "/bot$S/a%2fb?x=$P",
		"/bot1/$P":          "/bot1/$P",
		"/other/bot$P":      "/other/bot$P",
	} {
		r := httptest.NewRequest("GET", fill.Replace(sent), nil)
		_, err := Inject(r, tokenpack.Pack{}, bound(tosecretd.Slots{Query: "key", Paths: []string{"/bot"}}), nil)
		if err != nil || r.URL.RequestURI() != fill.Replace(want) {
			t.Errorf("%s: got %s, %v", sent, r.URL.RequestURI(), err)
		}
	}
}

func TestRefusalOnlyWhenUsed(t *testing.T) {
	for want, c := range map[string]tosecretd.Credential{
		"the source failed": {Placeholder: standIn, Refusal: "the source failed"},
		"line break":        {Placeholder: standIn, Value: "a\r\nX-Evil: 1"},
	} {
		r := httptest.NewRequest("GET", "/", nil)
		_, err := Inject(r, tokenpack.Pack{}, []tosecretd.Credential{c}, nil)
		check(t, err)
		r.Header.Set("Authorization", standIn)
		_, err = Inject(r, tokenpack.Pack{}, []tosecretd.Credential{c}, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// fetch sends a request through Inject to a handler, and returns what Scrub makes of the response.
func fetch(t *testing.T, method string, header http.Header, handler http.HandlerFunc) (*http.Response, string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	r, _ := http.NewRequest(method, server.URL, nil)
	if header != nil {
		r.Header = header
	}
	pack, others := packed(t, bound(tosecretd.Slots{}))
	_, err := Inject(r, pack, others, nil)
	check(t, err)
	resp, err := server.Client().Transport.RoundTrip(r)
	check(t, err)
	defer resp.Body.Close()
	if err := Scrub(resp, pack, others); err != nil {
		return nil, "", err
	}
	body, err := io.ReadAll(resp.Body)
	if n := resp.Header.Get("Content-Length"); n != "" && method != "HEAD" && n != strconv.Itoa(len(body)) {
		t.Errorf("Content-Length is %s, and the body has %d bytes", n, len(body))
	}
	return resp, string(body), err
}

func serve(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

//nolint:bodyclose // fetch closes it
func TestScrubEcho(t *testing.T) {
	sent := basic("git:" + standIn)
	header := http.Header{"Authorization": {sent}}
	resp, body, err := fetch(t, "GET", header, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "X-Late")
		w.Header().Set("Location", "/?key="+url.QueryEscape(value))
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		fmt.Fprint(z, r.Header.Get("Authorization"), " ", value, " ", strings.ReplaceAll(value, "/", `\/`))
		check(t, z.Close())
		w.Header().Set("X-Late", value)
	})
	check(t, err)
	if body != sent+" "+standIn+" "+standIn ||
		resp.Header.Get("Location") != "/?key="+standIn ||
		resp.Trailer.Get("X-Late") != standIn {
		t.Errorf("got %q, %v, %v", body, resp.Header, resp.Trailer)
	}
	for _, user := range []string{"", "a", "ab"} { // as another request left it on the server
		_, body, _ := fetch(t, "GET", nil, serve(basic(user+":"+value)))
		if !strings.Contains(body, standIn) {
			t.Errorf("user %q: got %q", user, body)
		}
	}
	if _, _, err := fetch(t, "GET", nil, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "compress")
		fmt.Fprint(w, "unreadable")
	}); err == nil {
		t.Error("an encoding that cannot be read was passed on")
	}
}

//nolint:bodyclose // fetch closes it
func TestLengths(t *testing.T) {
	large := strings.Repeat(".", maxWhole)
	for text, want := range map[string]string{
		"":            "",
		"a" + value:   "a" + standIn,
		large + value: large + strings.Repeat("*", len(value)),
	} {
		resp, body, err := fetch(t, "GET", nil, serve(text))
		if body != want || err != nil || resp.ContentLength != int64(len(want)) {
			t.Errorf("%.30q: got %.60q, %v", text, body, err)
		}
		if resp, _, err := fetch(t, "HEAD", nil, serve(text)); err != nil || resp.ContentLength != int64(len(text)) {
			t.Errorf("HEAD %.30q: %v", text, err)
		}
	}
}

// TestRanges requires the answer that a server would give if its file held no secret.
//
//nolint:bodyclose // fetch closes it
func TestRanges(t *testing.T) {
	around := strings.Repeat("0123456789", 5)
	text, clean := around+value+around, around+strings.Repeat("*", len(value))+around
	for at := range len(text) + 3 {
		for _, span := range []string{
			fmt.Sprintf("%d-%[1]d", at), fmt.Sprintf("%d-", at), fmt.Sprintf("-%d", at+1), fmt.Sprintf("0-%d", at),
		} {
			direct, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
			r.Header.Set("Range", "bytes="+span)
			serve(clean)(direct, r)
			resp, body, err := fetch(t, "GET", r.Header, serve(text))
			check(t, err)
			sameRange := resp.Header.Get("Content-Range") == direct.Header().Get("Content-Range")
			if resp.StatusCode != direct.Code || !sameRange || direct.Code == 206 && body != direct.Body.String() {
				t.Fatalf("%s: got %d %v %q", span, resp.StatusCode, resp.Header, body)
			}
		}
	}
	several := http.Header{"Range": {"bytes=50-55,56-80"}}
	if _, body, _ := fetch(t, "GET", several, serve(text)); body != around+standIn+around {
		t.Errorf("several ranges: got %q", body)
	}
}

func scrubbed(t *testing.T, resp *http.Response, credentials []tosecretd.Credential) io.ReadCloser {
	t.Helper()
	resp.ContentLength = -1
	check(t, Scrub(resp, tokenpack.Pack{}, credentials))
	return resp.Body
}

// anyCut requires that where a body is cut makes no difference.
func anyCut(t *testing.T, text, a, b string, size int) {
	credentials := []tosecretd.Credential{{Value: a, Placeholder: "<A>"}, {Value: b, Placeholder: "<B>"}}
	var pairs []string
	for _, f := range cmp.Or(formsOf(credentials), &forms{}).list {
		pairs = append(pairs, string(f.secret), string(f.standIn))
	}
	var parts []io.Reader
	for rest := text; rest != ""; rest = rest[min(size, len(rest)):] {
		parts = append(parts, strings.NewReader(rest[:min(size, len(rest))]))
	}
	got, err := io.ReadAll(scrubbed(t, &http.Response{Body: io.NopCloser(io.MultiReader(parts...))}, credentials))
	if want := strings.NewReplacer(pairs...).Replace(text); string(got) != want || err != nil {
		t.Fatalf("%q and %q in %q, by %d: got %q, want %q, %v", a, b, text, size, got, want, err)
	}
}

func TestAnyCut(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func(most int) (s string) {
		for range 1 + random.IntN(most) {
			s += string("ab"[random.IntN(2)])
		}
		return s
	}
	for range 5000 {
		anyCut(t, text(60), text(6), text(6), 1+random.IntN(8))
	}
}

func FuzzAnyCut(f *testing.F) {
	f.Add("a secret%2F, secret/", "secret/", "sec", uint8(2))
	f.Fuzz(func(t *testing.T, text, a, b string, size uint8) { anyCut(t, text, a, b, 1+int(size)) })
}

func TestBrokenBodyKeepsItsTail(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("a "+value[:20]), iotest.ErrReader(io.ErrUnexpectedEOF))
	got, err := io.ReadAll(scrubbed(t, &http.Response{Body: io.NopCloser(broken)}, bound(tosecretd.Slots{})))
	if string(got) != "a " || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

// TestMessagesAreNotHeld sends one message a byte at a time, and nothing after it.
func TestMessagesAreNotHeld(t *testing.T) {
	text := value + " ends with sk-"
	stars := strings.Repeat("*", len(value)) + " ends with sk-"
	padding := strings.Repeat(".", 300-len(text))
	websocket := http.Header{"Upgrade": {"websocket"}}
	for _, c := range []struct {
		status     int
		header     http.Header
		sent, want string
	}{
		{
			200, http.Header{"Content-Type": {"text/event-stream"}},
			"data: " + text + "\n\n",
			"data: " + standIn + " ends with sk-\n\n",
		},
		{
			200, http.Header{"Content-Type": {"application/grpc"}},
			"\x00\x00\x00\x01\x2c" + padding + text,
			"\x00\x00\x00\x01\x2c" + padding + stars,
		},
		{101, websocket, "\x81\x7e\x01\x2c" + padding + text, "\x81\x7e\x01\x2c" + padding + stars},
		{101, websocket, "\x81\x03sk-", "\x81\x03sk-"},
	} {
		near, far := net.Pipe()
		check(t, near.SetDeadline(time.Now().Add(time.Minute)))
		go func() { _, _ = io.Copy(far, iotest.OneByteReader(strings.NewReader(c.sent))) }()
		resp := &http.Response{StatusCode: c.status, Header: c.header, Body: near}
		body := scrubbed(t, resp, bound(tosecretd.Slots{}))
		got := make([]byte, len(c.want))
		if _, err := io.ReadFull(body, got); err != nil || !bytes.Equal(got, []byte(c.want)) {
			t.Errorf("%v: got %q, %v", c.header, got, err)
		}
		if _, writable := body.(io.Writer); writable != (c.status == 101) {
			t.Errorf("%v: writable is %v", c.header, writable)
		}
		body.Close()
	}
}
