package regress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toworker"
	"hermesd/regress/models"
	"hermesd/regress/platforms"
)

const modelSocket = "curl -sSN --http1.1 -H 'Connection: upgrade' -H 'Upgrade: websocket' " +
	"-H 'Sec-WebSocket-Version: 13' -H 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==' https://model.test/v1/responses"

// modelCalls is a command that makes some calls, and prints their statuses.
func modelCalls(n int) string {
	return fmt.Sprintf(`for i in $(seq %d); do %s -o /dev/null -w '%%{http_code} '; done`, n,
		postModel(modelChat, modelPrompt))
}

func TestDailyCap(t *testing.T) {
	d, model := startDaemon(t), &models.Mock{Key: presetKey}
	now := time.Now().In(middayZone())
	p := d.withModel(model.ServeHTTP, "timezone", now.Location().String())
	d.ctl("config", "set", "--root", "budget.usd_per_month", "$0.50").ok()
	p.set("budget.usd_per_day", "1,000")
	p.sh(modelCalls(3)).prints("200 200 200").neverSays("80%")
	p.sh(modelCalls(1)).prints("200").says("80%", "budget.usd_per_month is $0.50", "spent $0.40")
	p.sh(postModel(modelChat, `{"model":"acme/m-1.5-large"}`)).says("unpriced", "budget.prices.acme/m-1.5-large")
	p.sh(postModel("https://model.test/v1/messages/batches", "{}")).says("a batch cannot be counted")
	p.sh(postModel("https://model.test/v1/responses", `{"background":true}`)).says("cannot be counted")
	p.sh(modelSocket).says("a WebSocket cannot be counted")
	resets := now.AddDate(0, 1, 1-now.Day()).Format("2006-01-02 at 00:00 -07")
	p.sh(modelCalls(2)).prints("200 402").says("the budget is spent", "spent $0.50", resets).
		neverSays("budget is used")
	d.ctl("metrics").ok().says(`limit="cap"} 4`)
	p.sh(postModel("https://model.test/v1/messages/count_tokens", modelPrompt)).ok().neverSays("budget")

	d.signal(unix.SIGKILL)
	d.start()
	for _, path := range []string{"v1//chat/%63ompletions/", "v1/chat/completions%3F/count_tokens", "unheard/of"} {
		p.sh(postModel("https://model.test/"+path, modelPrompt)).says(`"code":402`)
	}
	p.ctl("cron", "create", "every 1h", "--name", "job", "--command", modelCalls(1)).ok()
	p.ctl("cron", "run", "job", "--wait").says("budget.usd_per_month")
	if got := len(model.Requests()); got != 6 {
		t.Errorf("the model got %d requests", got)
	}
	p.set("budget.usd_per_month", "none", "budget.tokens_per_day", "6k")
	p.sh(modelCalls(2)).prints("200 402").says("budget.tokens_per_day is 6000", "6000 tokens today")
	p.ctl("usage").ok().says("budget.usd_per_day", "acme/m-1.5")
	ledgerMatches(p.ctl("usage", "--by", "session").neverSays("exec:"), `^\(none\) +\d`)
	p.ctl("audit", "show").says("80%", "the budget is spent")
}

func TestCapLeavesNothingUnread(t *testing.T) {
	d := startDaemon(t)
	d.internet().site("api.cohere.com", nil)
	p := d.withModel(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			_, _, _ = conn.Read(t.Context())
		}
	}, "egress.tunnel", "[api.cohere.com]", "egress.allow", "[model.test, api.cohere.com]")
	open := p.command("exec", "--", "sh", "-c", modelSocket)
	check(t, open.Start())
	eventually(t, "the WebSocket is entered", func() bool { return p.metered().Unpriced == 1 })
	p.set("budget.tokens_per_day", "0")
	_ = open.Wait()
	p.ctl("audit", "show", "--denied").says("closed by a change of policy", "WebSocket")
	p.sh(postModel("https://api.cohere.com/v2/chat", modelPrompt)).says("the budget is spent")
}

func TestCapReachesAServerOnItsOwnPort(t *testing.T) {
	const key = "a-key-in-the-open" // not presetKey, which other tests look for in every process
	d, model := startDaemon(t), &models.Mock{Key: key}
	lab := d.internet().site("lab.test", nil)
	server := &http.Server{Handler: http.HandlerFunc(model.ServeHTTP)}
	t.Cleanup(func() { _ = server.Close() })
	web, other := d.internet().listen(lab.addr, 11434), d.internet().listen(lab.addr, 2525)
	go func() { _ = server.Serve(web) }()
	go func() {
		if conn, err := other.Accept(); err == nil {
			fmt.Fprintln(conn, "greeting")
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	p := d.profile("a", "egress.allow", "[lab.test:11434, lab.test:2525]", "budget.tokens_per_day", "2k",
		"timezone", middayZone().String(), "terminal.env.MODEL_KEY", key)
	call := postModel("http://lab.test:11434/v1/chat/completions", modelPrompt) + " -o /dev/null -w '%{http_code}'"
	for _, status := range []string{"200", "402"} {
		p.sh(call + " --proxytunnel").prints(status)
		p.sh(call + " --noproxy '*'").prints(status)
	}
	p.ctl("exec", "--", "bash", "-c",
		`exec 3<>/dev/tcp/lab.test/2525; read first <&3; echo GET key >&3; read second <&3; echo $first $second`,
	).prints("greeting GET key")
	p.set("egress.tunnel", "[lab.test:11434]")
	p.sh(call + " --proxytunnel").prints("200")
}

func TestParallelCallsAtACap(t *testing.T) {
	d, model := startDaemon(t), &models.Mock{Key: presetKey}
	held, release := context.WithCancel(t.Context())
	defer release()
	p := d.withModel(func(w http.ResponseWriter, r *http.Request) {
		<-held.Done()
		model.ServeHTTP(w, r)
	}, "budget.usd_per_day", "1")
	// They share a connection. curl reads all the roots for each, and fifty could outlast the time for a handshake.
	fifty := func(body string) string {
		return postModel(modelChat+"?[1-50]", body) + ` -Z --http2 -o /dev/null -w '%{http_code}\n' -s`
	}
	// Nothing in these requests shows that each costs ten cents.
	ended := make(chan result, 1)
	go func() { ended <- p.sh(fifty(`{"max_tokens":1,` + modelPrompt[1:])) }()
	eventually(t, "calls run side by side", func() bool { return len(ended) > 0 || p.metered().Calls >= 4 })
	if len(ended) > 0 {
		t.Fatalf("the calls ended before the model had answered any:\n%s", p.ctl("audit", "show").stdout)
	}
	release()
	out := (<-ended).text()
	if served := strings.Count(out, "200"); served != 10 || strings.Count(out, "402") != 40 || p.metered().Calls != 10 {
		t.Errorf("%d calls were served: %s", served, out)
	}

	// Any one of these could cost twice the cap, and all together do not reach it.
	p.set("budget.usd_per_day", "6.01")
	if out = p.sh(fifty(`{"max_tokens":128000,` + modelPrompt[1:])).text(); strings.Count(out, "200") != 50 {
		t.Errorf("calls that the cap had room for were refused: %s", out)
	}
}

func TestKillInMidStream(t *testing.T) {
	d := startDaemon(t)
	p := d.withModel(func(w http.ResponseWriter, r *http.Request) {
		const start = `{"type":"message_start","message":{"usage":{"input_tokens":900,"output_tokens":1}}}`
		fmt.Fprintf(w, "data: %s\n\n", start)
		fmt.Fprintf(w, `data: {"type":"content_block_delta","delta":{"text":"%s"}}`+"\n\n", strings.Repeat("word", 100))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, "budget.usd_per_day", "0.20")
	stream := postModel("https://model.test/v1/messages", modelStream) + " -N"
	for i, kill := range []func(){
		func() { p.ctl("kill", "--all").ok() },
		func() {
			d.signal(unix.SIGKILL)
			d.start()
		},
	} {
		cmd := p.command("exec", "--", "sh", "-c", stream)
		out, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		if line, _ := bufio.NewReader(out).ReadString('\n'); !strings.Contains(line, "message_start") {
			t.Fatalf("the stream begins %q", line)
		}
		calls := int64(i + 1)
		eventually(t, "the stream so far is entered", func() bool { return p.metered().Sum() == 1000*calls })
		kill()
		_ = cmd.Wait()
		if got := p.metered(); got.Calls != calls || got.Estimated != calls || got.Sum() != 1000*calls {
			t.Fatalf("after kill %d: %+v", calls, got)
		}
	}
	p.sh(stream).says("the budget is spent", "spent $0.20")
}

func TestTurnCapCoversSubagents(t *testing.T) {
	d, model := startDaemon(t), &models.Mock{Key: presetKey}
	p := d.withModel(model.ServeHTTP, "budget.usd_per_turn", "0.30").scripted()
	own, byTool := "sh "+modelCalls(1), toolStep("terminal", "command", modelCalls(1))
	p.chat(own).prints("200").says("1000 tokens", "$0.10")
	p.chatOn(own, byTool, delegateStep("sh "+modelCalls(2)), delegateStep("say started"), own).exits(1).
		says("  200 402", "no subagent was started", "budget.usd_per_turn is $0.30", "3000 tokens").
		neverSays("  started", "budget is used")
	done := decode[toworker.Chatted](p.ctl("-j", "chat", "-q", delegateStep(own)))
	if done.Usage == nil || done.Usage.USD.String() != "0.1" {
		t.Errorf("the turn took %+v", done.Usage)
	}
	p.sh(modelCalls(4)).prints("200 200 200 200") // which is no turn

	p.set("budget.usd_per_turn", "none", "agent.max_turns", "3")
	two := delegateStep("sh " + modelCalls(2))
	p.chat(two, two, delegateStep("say started")).
		says("  200 200", "  200 402", "a turn and its subagents may call the model 3 times", "no subagent was started")
	p.ctl("metrics").ok().says(`limit="budget"} 1`)
}

func TestTurnCapHoldsBesideAnAgentThatTakesNoTurns(t *testing.T) {
	d, model := startDaemon(t), &models.Mock{Key: presetKey}
	p := d.withModel(model.ServeHTTP, "budget.usd_per_turn", "0.20").scripted()
	const await = "until test -e /workspace/%s; do sleep 0.05; done; "
	p.chat(toolStep("terminal", "command",
		"("+fmt.Sprintf(await, "go")+modelCalls(3)+" >statuses; touch done) >/dev/null 2>&1 &")).ok()

	// Its own interface has a tool start a command in the sandbox where that turn has left its process.
	p.set("agent.preset", "gemini")
	p.secret("GEMINI_API_KEY", "not-a-real-key-1234567890", "generativelanguage.googleapis.com")
	requests := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
		`"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}` + "\n" +
		`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" +
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"terminal","arguments":` +
		toolJSON("command", "touch go; "+fmt.Sprintf(await, "done")) + "}}\n"
	p.pipe(requests, "exec", "--", "tee", "requests").ok()
	script := "#!/bin/sh\n(cat /workspace/requests; " + fmt.Sprintf(await, "done") + ") | " + toworker.Bridge + "\n"
	p.pipe(script, "exec", "--", "install", "-D", "/dev/stdin", "/home/agent/.local/bin/gemini").ok()
	p.ctl("agent", "run")
	p.sh("cat statuses").prints("200 200 402")
}

func TestCapForEachPerson(t *testing.T) {
	d, model := startDaemon(t), &models.Mock{Key: presetKey}
	p := d.withModel(model.ServeHTTP, "budget.per_person.usd_per_day", "0.20").scripted()
	b := p.ownBot(platforms.Relay(), "RELAY_ALLOWED_USERS=alice,bob")
	alice, bob := b.direct("alice"), b.direct("bob")
	alice.asks("sh "+modelCalls(1), delegateStep(toolStep("terminal", "command", modelCalls(1)))).
		says("all of the budget is used").neverSays("80%")
	alice.asks("sh "+modelCalls(1)).says("402", "budget.per_person.usd_per_day is $0.20", "it resets on")
	bob.asks("sh " + modelCalls(1)).prints("200")
	p.chat("sh " + modelCalls(3)).prints("200 200 200")

	p.set("budget.usd_per_month", "77")
	bob.asks("/usage").says("Today: $0.10, for 1000 tokens", "budget.per_person.usd_per_day: $0.10 of $0.20 is left").
		neverSays("$77", "$0.60")
	alice.asks("/usage").says("This month: $0.20, for 2000 tokens", "$0.00 of $0.20 is left")
	p.ctl("usage", "--by", "person").ok().says("a/relay:alice")
}
