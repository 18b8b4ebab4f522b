package chat

import (
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/watch"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toclient"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/toworker"
)

// query takes one turn for a script. It ends with hermesctl, so that timeout(1) bounds it.
func query(c *cli.Client, open toworker.OpenChat, prompt string) error {
	screen := queryScreen{watch.NewScreen(c, term.IsTerminal(2))}
	h, err := openConversation(c, open, screen)
	if err != nil {
		return err
	}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, unix.SIGINT)
	cancel := make(chan struct{})
	go func() {
		<-interrupt
		close(cancel)
		<-interrupt // a second one gives up waiting for that
		os.Exit(toworker.StatusCancelled)
	}()
	done, err := h.turn(prompt, cancel)
	if err != nil {
		screen.EndLine()
		return err
	}
	return screen.Report(done)
}

// A queryScreen is the listener of a query.
type queryScreen struct{ *watch.Screen }

func (s queryScreen) update(u toclient.ChatUpdate) {
	s.Show(toworker.Piece{Role: u.Role, Text: []byte(u.Text), Call: u.Call, Status: u.Status, Detail: u.Detail})
}

// decide is never called, since a query is unattended.
func (queryScreen) decide(toegressd.Approval, <-chan struct{}) string { return proto.Deny }

// detach begins a turn that needs no client, and prints its id.
func detach(c *cli.Client, open toworker.OpenChat, prompt string) error {
	if err := checkPrompt(prompt); err != nil {
		return err
	}
	worker, _, err := openChat(c, open)
	if err != nil {
		return err
	}
	turn, err := cli.Call(worker, toworker.StartTurn{Prompt: prompt, Detach: true})
	if err != nil {
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	return watch.PrintID(c, turn.WorkInfo)
}

// checkPrompt refuses what might not fit in a message.
func checkPrompt(prompt string) error {
	if len(prompt) > toworker.MaxPrompt {
		return proto.Limit.Errorf("the prompt is longer than the limit of %d KB", toworker.MaxPrompt>>10)
	}
	return nil
}
