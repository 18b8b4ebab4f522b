package regress

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermesd/hermesd/worker/agent/history"
	"hermesd/privsep/proto/toworker"
	"hermesd/regress/platforms"
)

// sourceText is some kilobytes of code, in which no line comes twice.
func sourceText(kilobytes int) string {
	var text strings.Builder
	for i := 0; text.Len() < kilobytes<<10; i++ {
		fmt.Fprintf(&text, "\tresult%d, err := compute(ctx, input[%[1]d]) // a step\n", i)
	}
	return text.String()
}

// BenchmarkTools times each tool as a whole hermesctl tools call.
func BenchmarkTools(b *testing.B) {
	timeDailyTasks(b, []dailyTask{
		{"read_file", 100, "KB", "cat", readingFile},
		{"write_file", 100, "KB", "cp", writingFile},
		{"patch", 100, "KB", "sed", patchingFile},
		{"search-rare", 500, "files", "grep", searchingFor("file 77$")},
		{"search-common", 100, "files", "grep", searchingFor("line")},
		{"search-one-file", 100, "KB", "grep", searchingFile},
		{"terminal", 10, "MB", "bash", printingMuch},
		{"skills_list", 50, "skills", "cat", listingSkills},
		{"mcp", 10, "KB", "", callingMCP},
	})
}

// twinFiles makes the same file in the workspace and on the host.
func twinFiles(p profile, kilobytes int) (text string) {
	text = sourceText(kilobytes)
	writeFile(p.t, p.dir+"/file", text)
	p.ctl("cp", p.dir+"/file", ":file").ok()
	return text
}

func readingFile(p profile, kilobytes int) dailyRun {
	twinFiles(p, kilobytes)
	return dailyRun{
		ours: func() { p.tool("read_file", "path", "file").ok().says("result499") },
		peer: p.hostScript("cat -n file"),
	}
}

func writingFile(p profile, kilobytes int) dailyRun {
	text := twinFiles(p, kilobytes)
	return dailyRun{
		ours: func() { p.tool("write_file", "path", "file", "content", text).ok() },
		peer: p.hostScript("cp file new; mv new file"),
	}
}

func patchingFile(p profile, kilobytes int) dailyRun {
	twinFiles(p, kilobytes)
	return dailyRun{
		ours: func() { p.tool("patch", "path", "file", "old_string", "[999]", "new_string", "[999]+1").ok() },
		peer: p.hostScript(`sed -i 's/\[999]/&+1/' file`),
	}
}

func searchingFor(pattern string) func(profile, int) dailyRun {
	return func(p profile, files int) dailyRun {
		p.sh(treeScript("tree", files)).ok()
		return dailyRun{
			ours: func() { p.tool("search_files", "pattern", pattern).ok().says("a line of file") },
			peer: p.hostScript("LC_ALL=C grep -rnP '" + pattern + "' " + p.path("workspace")),
		}
	}
}

func searchingFile(p profile, kilobytes int) dailyRun {
	twinFiles(p, kilobytes)
	return dailyRun{
		ours: func() { p.tool("search_files", "pattern", "compute").ok().says("there are more") },
		peer: p.hostScript("LC_ALL=C grep -HnP compute file"),
	}
}

func printingMuch(p profile, megabytes int) dailyRun {
	twinFiles(p, 1<<10)
	script := "cat" + strings.Repeat(" file", megabytes)
	return dailyRun{
		ours: func() { p.terminal(script).ok().says("bytes are left out") },
		peer: p.hostScript(script + " | tail -c 24K"),
	}
}

func listingSkills(p profile, skills int) dailyRun {
	for i := range skills {
		name := fmt.Sprint("skill", i)
		writeFile(p.t, p.path("skills/"+name+"/SKILL.md"), skillText(name, sourceText(8)))
	}
	return dailyRun{
		ours: func() { p.tool("skills_list").ok().says("What skill49 is for") },
		peer: p.hostScript("cat " + p.path("skills") + "/*/SKILL.md"),
	}
}

func callingMCP(p profile, kilobytes int) dailyRun {
	page := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: sourceText(kilobytes)}}}
	server := mcp.NewServer(&mcp.Implementation{Name: "docs"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "page"},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return page, nil, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	p.internet().site("docs.example.com", handler.ServeHTTP)
	p.set("mcp_servers.docs.url", "https://docs.example.com/mcp")
	return dailyRun{ours: func() { p.tool("mcp_docs_page").ok().says("result99") }}
}

// BenchmarkConversations times turns of the scripted agent, at hermesctl and through a bot, and the lists of past work.
func BenchmarkConversations(b *testing.B) {
	timeDailyTasks(b, []dailyTask{
		{"turn-after-history", 1000, "messages", "", continuingSession},
		{"streamed-reply", 1000, "pieces", "agent", streamingReply},
		{"sessions-show", 1000, "messages", "", showingSession},
		{"sessions-list", 100, "sessions", "", listingSessions},
		{"cron-list", 50, "jobs", "", listingJobs},
		{"kanban-list", 50, "tasks", "", listingCards},
		{"bot-reply", 1, "KB", "", botReplying},
		{"bot-receives-file", 2, "MB", "", botReceivingFile},
		{"bot-sends-file", 2, "MB", "", botSendingFile},
		{"docker-exec", 1, "MB", "bash", dockerPrinting},
	})
}

// withHistory takes a turn, and then has fill add to the store that holds its session.
func withHistory(p profile, fill func(store *history.Store, session string)) (session string) {
	p.scripted().chat("say hello").ok()
	session = p.sessions()[0].ID
	p.ctl("profile", "stop").ok()
	store, err := history.Open(p.path("db/state.db"))
	check(p.t, err)
	fill(store, session)
	check(p.t, store.Close())
	return session
}

func withLongSession(p profile, length int) (session string) {
	messages := make([]toworker.SessionMessage, length)
	for i := range messages {
		messages[i] = toworker.SessionMessage{Role: toworker.RoleUser, Text: strings.Repeat("some words\n", 40)}
	}
	return withHistory(p, func(store *history.Store, session string) { check(p.t, store.Append(session, messages...)) })
}

func continuingSession(p profile, messages int) dailyRun {
	withLongSession(p, messages)
	return dailyRun{ours: func() { p.chatOn("say hello").prints("hello") }}
}

func showingSession(p profile, messages int) dailyRun {
	return dailyRun{ours: p.ctlSaying("some words", "sessions", "show", withLongSession(p, messages))}
}

func listingSessions(p profile, sessions int) dailyRun {
	withHistory(p, func(store *history.Store, _ string) {
		for range sessions - 1 {
			_, err := store.Begin(toworker.SessionInfo{Source: "chat"})
			check(p.t, err)
		}
	})
	return dailyRun{ours: p.ctlSaying("say hello", "sessions", "list", "-n", fmt.Sprint(sessions))}
}

func streamingReply(p profile, pieces int) dailyRun {
	p.scripted()
	prompt := "spell " + strings.Repeat("word ", pieces/5) + "end"
	alone := func() {
		agent := exec.Command("/usr/bin/python3", "-S", "testdata/agent.py")
		agent.Env = append(os.Environ(), "HOME="+p.dir)
		in, err := agent.StdinPipe()
		check(p.t, err)
		out, err := agent.StdoutPipe()
		check(p.t, err)
		check(p.t, agent.Start())
		lines := bufio.NewScanner(out)
		ask := func(method, params string) {
			fmt.Fprintf(in, `{"id": 1, "method": %q, "params": %s}`+"\n", method, params)
			for lines.Scan() && !strings.Contains(lines.Text(), `"result"`) {
			}
		}
		ask("session/new", `{"cwd": "/", "mcpServers": []}`)
		ask("session/prompt", `{"prompt": [`+toolJSON("type", "text", "text", prompt)+`]}`)
		check(p.t, in.Close())
		check(p.t, agent.Wait())
	}
	return dailyRun{ours: func() { p.chat(prompt).ok().says("word end") }, peer: alone}
}

func listingJobs(p profile, jobs int) dailyRun {
	p.set("cron.max_jobs", fmt.Sprint(jobs), "timezone", "Europe/Berlin")
	for range jobs {
		p.ctl("cron", "add", "@yearly", "say hello").ok()
	}
	return dailyRun{ours: p.ctlSaying("scheduled", "cron", "list")}
}

func listingCards(p profile, cards int) dailyRun {
	p.daemon.ctl("kanban", "boards", "create", "team", "--member", p.name).ok()
	for range cards {
		p.ctl("kanban", "create", "--triage", "a task").ok()
	}
	return dailyRun{ours: p.ctlSaying("a task", "kanban", "list")}
}

// botRounds gives each round a chat of its own, whose agent runs, since a chat takes only a few messages at once.
func botRounds(p profile, m platforms.Message, answer string) dailyRun {
	b := p.scripted().ownBot(platforms.Telegram(), "TELEGRAM_ALLOWED_USERS=1,11,111")
	return dailyRun{
		reset: func() {
			m.From += "1"
			b.asks(m.From, "say hello", "hello")
		},
		ours: func() {
			b.Say(m)
			// The pauses of hears alone would grow longer than what is timed.
			for began := time.Now(); len(b.repliesIn(m.From)) == 1 && time.Since(began) < patience; {
				time.Sleep(time.Millisecond)
			}
			b.hears(m.From, answer)
		},
	}
}

// botReplying times a reply in Markdown up to its first part. The platform's limits pace the others.
func botReplying(p profile, kilobytes int) dailyRun {
	const section = "## A step\n\nRun **this** with `make`, as [the guide](https://a.test/) says:\n\n- one\n- two\n\n"
	p.pipe(strings.Repeat(section, kilobytes<<10/len(section)), "cp", "-", ":reply.md").ok()
	return botRounds(p, platforms.Message{Text: "sh cat reply.md"}, "A step")
}

func botReceivingFile(p profile, megabytes int) dailyRun {
	return botRounds(p, platforms.Message{Text: "say here", File: make([]byte, megabytes*1_000_000)}, "Attached file")
}

func botSendingFile(p profile, megabytes int) dailyRun {
	p.sh(largeFileScript("file.zip", megabytes)).ok()
	return botRounds(p, platforms.Message{Text: "say MEDIA:/workspace/file.zip"}, `^\[file.zip\]$`)
}

func dockerPrinting(p profile, megabytes int) dailyRun {
	p.set("access.group", fmt.Sprint(tenantTeamA))
	u := dockerUser{profile: p, uid: tenantAnn, cwd: p.dir}
	id := u.launch().text()
	script := fmt.Sprintf("yes a line of a build log | head -c %dM", megabytes)
	return dailyRun{
		ours: func() { u.docker("exec", "-i", id, "bash", "-c", script).ok().says("a line") },
		peer: func() { run(p.t, exec.Command("bash", "-c", script)).ok() },
	}
}
