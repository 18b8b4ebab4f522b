// Package login shows a person how to log a profile in by OAuth, and passes on what they paste. It runs as
// whoever runs hermesctl, and never gets a token.
package login

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tosecretd"
)

// Commands are the rows of login.
var Commands = []cli.Command{{Words: "login", Usage: "[--device] [--paste] name", Run: login}}

func login(c *cli.Client, args cli.Args) error {
	m := tocontrol.Login{Profile: c.Profile, Name: args.At(0)}
	switch {
	case args.Has("--device") && args.Has("--paste"):
		return c.Misused(errors.New("give --device or --paste, not both"))
	case args.Has("--device"):
		m.Flow = tosecretd.DeviceFlow
	case args.Has("--paste"):
		m.Flow = tosecretd.PasteFlow
	}
	ours, theirs, err := privsep.Socketpair()
	if err != nil {
		return err
	}
	m.User = theirs
	u := &user{client: c, input: bufio.NewScanner(os.Stdin)}
	go func() { _ = privsep.NewChan(ours, "hermesd", "").Serve(privsep.Table{privsep.On(u.prompt)}) }()
	if err := cli.Warn(cli.Ask(c, m)); err != nil {
		return err
	}
	return cli.Show(c, outcome{LoggedIn: m.Name}, func(t *cli.Table) {
		t.Row(c.Profile + " is logged in to " + m.Name)
	})
}

// With -j, a step is printed and then an outcome, each on a line.
type (
	step struct {
		URL      string `json:"url"`
		UserCode string `json:"user_code,omitempty"`
	}
	outcome struct {
		LoggedIn string `json:"logged_in"`
	}
)

// A user is whoever logs in.
type user struct {
	client *cli.Client
	input  *bufio.Scanner
}

func (u *user) prompt(m tosecretd.LoginPrompt) (pasted string, err error) {
	switch {
	case m.Fault == "":
		err = u.show(m)
	case term.IsTerminal(0):
		cli.Complain(proto.Error{Text: m.Fault})
	default: // a program would not know that it is asked again
		err = errors.New(m.Fault)
	}
	if err != nil || m.UserCode != "" {
		return "", err
	}
	if term.IsTerminal(0) {
		fmt.Fprint(os.Stderr, "Address: ")
	}
	for u.input.Scan() {
		if line := strings.TrimSpace(u.input.Text()); line != "" {
			return line, nil
		}
	}
	return "", errors.New("the input ended before an address was pasted")
}

func (u *user) show(m tosecretd.LoginPrompt) error {
	return cli.Show(u.client, step{m.URL, m.UserCode}, func(t *cli.Table) {
		t.Row("Open this address in a browser, on any machine:")
		t.Row("    " + m.URL)
		if m.UserCode != "" {
			t.Row("Enter the code " + m.UserCode + " there. Waiting for you to approve.")
			return
		}
		t.Row("Once you approve, the browser goes on to a page that may fail to load.")
		t.Row("Paste that page's whole address here.")
	})
}
