package regress

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/lib/chain"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
)

// BenchmarkAuditShow searches a log of a record a second, beside a grep of its files for the refusals.
// Where a quarter of the log is printed, grep prints the same records.
func BenchmarkAuditShow(b *testing.B) {
	for _, size := range []int{200_000, 2_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { benchmarkAuditShow(b, size) })
	}
}

func benchmarkAuditShow(b *testing.B, size int) {
	d := startDaemon(b)
	p := d.profile("coder", "access.group", fmt.Sprint(tenantTeamA))
	p.writeBusyLog(size)
	files, _ := filepath.Glob(p.path("logs/audit.*jsonl"))
	grep := func() *exec.Cmd { // without -c, it would stop at the first match when it sees /dev/null
		cmd := exec.Command("grep", append([]string{"-c", "-F", `"verdict":"deny"`}, files...)...)
		cmd.Stdout = new(strings.Builder)
		return cmd
	}
	middle := logEpoch.Add(time.Duration(size/2) * time.Second)
	hour := fmt.Sprintf("--since %s --until %s",
		middle.Format(time.RFC3339), middle.Add(time.Hour).Format(time.RFC3339))
	b.Run("first-hour", func(b *testing.B) { // control has yet to learn the times of the parts
		ours := func() *exec.Cmd { return p.command(strings.Fields("audit show " + hour)...) }
		race{ours, grep, "grep", 1, 1, nil}.run(b)
	})
	for _, c := range [][2]string{
		{"hour", hour}, {"denied", "--denied"}, {"denied-json", "--denied -j"}, {"kind", "--kind tool"},
		{"session", "--session 000000000007"}, {"suggest", "--denied --suggest"}, {"all", "-a --denied"},
		{"tenant-hour", hour}, {"tenant-denied", "--denied"}, {"tenant-session", "--session 000000000007"},
	} {
		b.Run(c[0], func(b *testing.B) {
			race{func() *exec.Cmd {
				cmd := p.command(strings.Fields("audit show " + c[1])...)
				if strings.HasPrefix(c[0], "tenant") {
					return as(cmd, tenantAnn, tenantTeamA)
				}
				return cmd
			}, grep, "grep", 3, 1, nil}.run(b)
		})
	}
	intoPipe := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Stdout = io.Discard
		return cmd
	}
	printingGrep := func() *exec.Cmd {
		return intoPipe(exec.Command("grep", append([]string{"-h", "-F", `"kind":"exec"`}, files...)...))
	}
	for _, c := range [][2]string{{"quarter", "--kind exec"}, {"quarter-json", "--kind exec -j"}} {
		ours := func() *exec.Cmd { return intoPipe(p.command(strings.Fields("audit show " + c[1])...)) }
		b.Run(c[0], race{ours, printingGrep, "grep", 3, 1, nil}.run)
	}
}

// writeBusyLog writes commands that make a request each. One record in 100 is a refusal, and one a tool's.
func (p profile) writeBusyLog(size int) {
	head := chain.Origin
	var lines []byte
	for i := range size {
		session, command := fmt.Sprintf("%012x", i/1000), i/4+1
		e := []toaudit.Event{
			{Kind: "exec", Verdict: proto.Allow, Command: command, Session: session, Dir: "/workspace",
				Argv: []string{"sh", "-c", `curl -s "https://api.example.com/v1/items" | jq .name`}},
			{Kind: "egress", Verdict: proto.Allow, Command: command, Session: session, Request: int64(i),
				Host: "api.example.com", Port: 443, Method: "GET", Path: "/v1/items", Credentials: []string{"API_KEY"}},
			{Kind: "exit", Command: command, Status: new(0), CPU: 0.012, PeakMemory: 9 << 20},
			{Kind: toaudit.OutcomeKind, Outcomes: toaudit.Outcomes{{Request: int64(i - 2), Status: 200, Sent: 512}}},
		}[i%4]
		switch i % 100 {
		case 3:
			e = toaudit.Event{Kind: "tool", Verdict: proto.Allow, Session: session, Key: "read_file", Value: "notes.md"}
		case 7:
			e = toaudit.Event{Kind: "egress", Verdict: proto.Deny, Host: "other.example.com", Port: 443,
				Reason: "other.example.com:443" + toegressd.NotListed}
		}
		now := logEpoch.Add(time.Duration(i)*time.Second + 123456789)
		line, next, err := head.Extend(toaudit.Entry{Time: now, Profile: p.name, From: "worker", Event: e})
		check(p.t, err)
		head = next
		if lines = append(lines, line...); int64(len(lines)) >= toaudit.DefaultRetention.RotateBytes || i == size-1 {
			p.writePart(head.Seq, lines, now)
			lines = lines[:0]
		}
	}
}
