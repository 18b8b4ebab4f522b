// Package tools lists and calls the tools that a profile gives its agents, and keeps its projects. It runs as
// whoever runs hermesctl.
package tools

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/approval"
	"hermesd/privsep"
	"hermesd/privsep/lib/dotenv"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// Commands are the rows of tools and projects.
var Commands = []cli.Command{
	{Words: "tools", Run: listTools},
	{Words: "tools list", Run: listTools},
	{Words: "tools call", Usage: "[--session name] tool [json]", Run: callTool},
	{Words: "tools close", Usage: "name", Run: closeTools},
	{Words: "projects", Run: listProjects},
	{Words: "projects list", Run: listProjects},
	{Words: "projects show", Usage: "name", Run: showProject},
	{Words: "projects create", Usage: "[--description text] name [dir]", Run: createProject},
	{Words: "projects delete", Usage: "name", Run: deleteProject},
}

func closeTools(c *cli.Client, args cli.Args) error {
	_, err := cli.AskWorker(c, toworker.CloseTools{Session: args.At(0)})
	return err
}

func listTools(c *cli.Client, _ cli.Args) error {
	list, err := cli.AskWorker(c, toworker.ListTools{})
	if err != nil {
		return err
	}
	return cli.Show(c, list.Tools, func(t *cli.Table) {
		t.Row("TOOL", "TOOLSET", "OWNER", "STATE", "DESCRIPTION")
		for _, tool := range list.Tools {
			state := "enabled"
			if tool.Disabled {
				state = "disabled"
			}
			sentence, _, _ := strings.Cut(tool.Description, ". ")
			t.Row(tool.Name, tool.Toolset, tool.Owner, state, fmt.Sprintf("%.100s", strings.TrimSuffix(sentence, ".")))
		}
	})
}

func callTool(c *cli.Client, args cli.Args) error {
	input, err := toolArguments(args.At(1))
	if err != nil {
		return err
	}
	prompt := approval.NewPrompt(c)
	s, err := c.Attach(privsep.Note(prompt.Begin), privsep.Note(prompt.Withdraw))
	if err != nil {
		return err
	}
	defer s.Close()
	result, err := cli.Call(s, toworker.CallTool{Name: args.At(0), Arguments: input, Session: args.Value("--session")})
	prompt.End()
	if err != nil {
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	if c.JSON {
		err = cli.Show(c, result, nil)
	} else if result.Text != "" {
		_, err = fmt.Println(strings.TrimSuffix(cli.EscapeText(result.Text), "\n"))
	}
	if err == nil && result.Failed {
		return cli.ExitStatus(1)
	}
	return err
}

// toolArguments reads the operand, or for - the standard input.
func toolArguments(operand string) (text []byte, err error) {
	text = []byte(operand)
	if operand == "-" {
		if text, err = io.ReadAll(io.LimitReader(os.Stdin, toworker.MaxToolArguments+1)); err != nil {
			return nil, err
		}
	}
	if len(text) > toworker.MaxToolArguments {
		return nil, proto.Limit.Errorf(
			"the arguments are longer than the limit of %d MB", toworker.MaxToolArguments>>20)
	}
	if text, err = dotenv.Decode(text); err != nil || strings.TrimSpace(string(text)) == "" {
		return nil, err
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, proto.Invalid.Hinted(`write them as '{"name": "value"}'`, "the arguments are not JSON: %v", err)
	}
	return text, nil
}
