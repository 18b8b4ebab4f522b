package tools

import (
	"errors"
	"testing"

	"hermesd/privsep/proto"
)

func TestOutputOfAFailedToolIsNotAimed(t *testing.T) {
	const output = "README:3: run hermesctl cron list\nhermesctl undo\n[exit status 1]"
	if got := aim("rival", errors.New(output)); got.Text != output {
		t.Errorf("the output became %q", got.Text)
	}
	got := aim("rival", proto.NotFound.Hinted("hermesctl tools", "store it with hermesctl secret set"))
	if got.Text != "store it with hermesctl -p rival secret set" || got.Hint != "hermesctl -p rival tools" {
		t.Errorf("the advice is %q and %q", got.Text, got.Hint)
	}
}
