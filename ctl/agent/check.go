package agent

import (
	"cmp"
	"fmt"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/lib/failure"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

func check(c *cli.Client, _ cli.Args) error {
	steps.Begin("waiting for the agent to answer")
	checked, err := cli.AskWorker(c, toworker.CheckAgent{})
	if err != nil {
		return err
	}
	fault := diagnose(c.Profile, checked)
	if fault.Text != "" {
		fault.Code = failure.Of(&proto.Error{Code: checked.Code}).Code
	}
	checked.Code = fault.Code
	checked.Error = fault.Text
	checked.Hint = fault.Hint
	if c.JSON {
		if err := cli.Show(c, checked, nil); err != nil {
			return err
		}
	}
	if fault.Text != "" {
		fault.Text = c.Profile + ": " + fault.Text
		return &fault
	}
	if !c.JSON {
		fmt.Fprintf(cli.Stdout, "%s: ok: the agent answered: %s\n", c.Profile, excerpt(checked.Reply))
	}
	return nil
}

func excerpt(reply string) string {
	return proto.Printable(fmt.Sprintf("%.300s", strings.Join(strings.Fields(reply), " ")))
}

// diagnose says what is wrong, if anything is. The model's status comes first, since some
// agents give their model's error as an ordinary answer.
func diagnose(profile string, checked toworker.AgentChecked) proto.Error {
	model := checked.Model
	switch {
	case checked.Status >= 400:
		return diagnoseStatus(profile, checked)
	case checked.Error != "" && checked.Reply != "":
		return proto.Error{Text: checked.Error + "; it said: " + excerpt(checked.Reply), Hint: checked.Hint}
	case checked.Error != "":
		return proto.Error{Text: checked.Error, Hint: checked.Hint}
	case strings.TrimSpace(checked.Reply) == "":
		return proto.Error{Text: "the agent took the turn and said nothing"}
	case checked.Status == 0 && model.Host != "":
		return proto.Error{
			Text: fmt.Sprintf("%s never answered; the agent said: %s", model.Host, excerpt(checked.Reply)),
			Hint: "hermesctl -p " + profile + " audit show",
		}
	}
	return proto.Error{}
}

// diagnoseStatus explains an error of the model's, by its HTTP status.
func diagnoseStatus(profile string, checked toworker.AgentChecked) proto.Error {
	model := checked.Model
	cause, command := "it has failed, which may pass", "agent check"
	switch checked.Status {
	case 401, 403:
		cause, command = "it refuses the key "+model.Key, "secret set "+model.Key
		if model.Key == "" {
			cause, command = "it wants a key, or another one", "secret set NAME --host "+cmp.Or(model.Host, "HOST")
		}
	case 400, 404:
		cause, command = "the model's name, model.base_url or the key may be wrong", "config set model.default NAME"
	case 402, 429:
		cause = "the account has no credit left, or has met a limit"
	}
	return proto.Error{
		Text: fmt.Sprintf("%s answered with HTTP status %d: %s; %s", cmp.Or(model.Host, "the model's host"),
			checked.Status, cause, cmp.Or(excerpt(checked.Reply), checked.Error)),
		Hint: "hermesctl -p " + profile + " " + command,
	}
}
