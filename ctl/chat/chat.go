// Package chat talks to a profile's agent, for a person at a terminal or for an editor that speaks ACP, and
// reads its sessions. It runs as whoever runs hermesctl.
package chat

import (
	"cmp"
	"io"
	"os"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/advisory"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// Commands are the rows of chat, acp and sessions.
var Commands = []cli.Command{
	{
		Words: "chat",
		Usage: "[-c] [--continue] [-C dir] [--detach] [-q prompt] [--query prompt] [-r session] [--resume session]",
		Run:   chat,
	},
	{Words: "acp", Run: serveEditor},
	{Words: "sessions list", Usage: "[-a] [-n count]", Run: listSessions},
	{Words: "sessions show", Usage: "session", Run: showSession},
	{Words: "sessions search", Usage: "[-n count] text ...", Run: searchSessions},
	{Words: "sessions exec", Usage: "[-t] session [--] command ...", Run: sessionExec},
	{Words: "sessions delete", Usage: "session", Run: deleteSession},
}

func chat(c *cli.Client, args cli.Args) error {
	open := toworker.OpenChat{
		Dir:     args.Value("-C"),
		Session: cmp.Or(args.Value("-r"), args.Value("--resume")),
		Latest:  args.Has("-c", "--continue"),
	}
	switch resume := args.Has("-r", "--resume"); {
	case resume && open.Session == "":
		return proto.Invalid.Errorf("the session's id is empty")
	case resume && open.Latest:
		return proto.Invalid.Errorf("give -c or -r, not both")
	case (resume || open.Latest) && open.Dir != "":
		return proto.Invalid.Errorf("a session keeps its directory, so -C is only for a new one")
	}
	prompt := cmp.Or(args.Value("-q"), args.Value("--query"))
	once := args.Has("-q", "--query")
	if !once && cli.IsTerminal() {
		if args.Has("--detach") {
			return proto.Invalid.Hinted("hermesctl chat --detach -q PROMPT", "--detach needs a prompt")
		}
		advisory.Warn(c)
		return converse(c, open)
	}
	if !once || prompt == "-" {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, 2*toworker.MaxPrompt+4)) // UTF-16 takes twice the bytes
		if err != nil {
			return err
		}
		if text, err := dotenv.Decode(data); err == nil {
			data = text
		}
		prompt = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	if args.Has("--detach") {
		return detach(c, open, prompt)
	}
	return query(c, open, prompt)
}
