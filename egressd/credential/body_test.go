package credential

import (
	"io"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

func TestBodySlot(t *testing.T) {
	const form, json, parts = "application/x-www-form-urlencoded", "application/json", "multipart/form-data; boundary=b"
	part := func(parameters, text string) string {
		return "--b\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + text + "\r\n"
	}
	long := strings.Repeat("x", MaxBody)
	// FILLED is a placeholder that is to be replaced, and KEPT one that is not.
	for _, c := range []struct{ host, kind, body string }{
		{"api.test", form, "a=%7e+b&text=KEPT&token=FILLED&z"},
		{"api.test", form + "; charset=utf-8", "%74oken=FILLED&token=KEPT"},
		{"api.test", form, "token=see+KEPT"},
		{"api.test", form, "token=FILLED&a=" + long},
		{"api.test", form, "a=" + long + "&token=KEPT"},
		{"api.test", form, "a=" + long[len(standIn)+8:] + "&token=KEPTmore"},
		{"api.test", form, `{"text": "&token=KEPT&"}`},
		{"api.test", json, "{\"a\": [1.0, {\"token\": \"KEPT\"}],\n \"token\" :\t\"FILLED\" }"},
		{"api.test", json, `{"token": "FILLED", "a": "` + long + `"}`},
		{"api.test", json, `{"text": "token", "a": "KEPT", "Token": "KEPT"}`},
		{"api.test", json, `["token", "KEPT"]`},
		{"api.test", "text/plain", "token=KEPT"},
		{"api.test", parts, part(`name="text"`, "KEPT") + part(`name="token"`, "FILLED") + "--b--\r\n"},
		{"api.test", parts, part(`name="token"; filename="a"`, "KEPT") + "--b--\r\n"},
		{"api.test", parts, part(`name="text"`, "a\r\n--bKEPT") + part(`name="token"`, "KEPT") + "--b--\r\n"},
		{"files.slack.com", form, "token=KEPT"},
	} {
		filled := value
		if strings.HasPrefix(c.kind, form) {
			filled = url.QueryEscape(value)
		}
		sent := strings.NewReplacer("FILLED", standIn, "KEPT", standIn).Replace(c.body)
		want := strings.NewReplacer("FILLED", filled, "KEPT", standIn).Replace(c.body)
		r := httptest.NewRequestWithContext(t.Context(), "POST", "https://"+c.host, strings.NewReader(sent))
		r.Header.Set("Content-Type", c.kind)
		used, err := Inject(r, tokenpack.Pack{}, bound(tosecretd.Slots{Body: "token"}), nil)
		check(t, err)
		got, _ := io.ReadAll(r.Body)
		if string(got) != want || r.ContentLength != int64(len(want)) || (used == nil) != (sent == want) {
			t.Errorf("%.200q became %.200q, of length %d, using %v", c.body, got, r.ContentLength, used)
		}
	}
}
