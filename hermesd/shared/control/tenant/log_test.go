package tenant

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
)

func TestRecordsLoseWhatIsNotATenants(t *testing.T) {
	const private = "private"
	admin := 0
	for _, e := range []toaudit.Entry{
		{From: "worker", Event: toaudit.Event{Kind: "gateway", Value: private, Address: private}},
		{From: "worker", Event: toaudit.Event{Kind: "pairing", Value: private}},
		{From: "control", Event: toaudit.Event{Kind: "gateway", Reason: "made " + private}},
		{From: "control", Event: toaudit.Event{Kind: "config", Key: "egress.proxy", Value: private}},
		{From: "control", Event: toaudit.Event{Kind: "plugin", Key: "mail", Value: "/home/" + private}},
		{From: "control", Event: toaudit.Event{
			Kind: "config", Verdict: proto.Deny, UID: &admin, Reason: "set: " + private,
			Key: "timezone", Value: private,
		}},
		{From: "egressd", Event: toaudit.Event{Kind: "egress"}, Prev: private, Hash: private},
	} {
		line, _ := json.Marshal(e)
		visible := unchained(visibleRecord(append(line, '\n')))
		if !json.Valid(visible) || strings.Contains(string(visible), private) {
			t.Errorf("%s is shown as %s", line, visible)
		}
	}
}

func FuzzVisibleRecord(f *testing.F) {
	f.Add([]byte(`{"from":"control","kind":"config","key":"a","value":"b\n","prev":"c"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		line, _, _ = bytes.Cut(line, []byte("\n"))
		visible := unchained(visibleRecord(append(bytes.Clone(line), '\n')))
		if bytes.IndexByte(visible, '\n') != len(visible)-1 {
			t.Errorf("%q is not one line", visible)
		}
	})
}
