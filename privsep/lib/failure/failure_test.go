package failure

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"testing"

	"hermesd/privsep/proto"
)

func TestOf(t *testing.T) {
	sent := func(err error) error { return new(proto.ErrorFrom(err)) }
	missing := proto.NotFound.Errorf("no such thing")
	for _, c := range []struct {
		err  error
		want proto.Code
	}{
		{errors.New("not found: permission denied"), proto.Failed},
		{fmt.Errorf("a: %w", sent(fmt.Errorf("b: %w", missing))), proto.NotFound},
		{proto.Invalid.Wrap(missing), proto.NotFound},
		{proto.Invalid.Wrap(proto.Hinted("hint", "text")), proto.Invalid},
		{proto.Unavailable.Errorf("socket: %w", fs.ErrNotExist), proto.Unavailable},
		{fs.ErrNotExist, proto.NotFound},
		{sent(fs.ErrNotExist), proto.Failed},
		{&proto.Error{Status: proto.StatusRefused}, proto.Denied},
		{&proto.Error{Code: "made_up"}, proto.Failed},
	} {
		if got := Of(c.err); got.Code != c.want || got.Text != c.err.Error() {
			t.Errorf("%v gives %+v, want the code %s", c.err, got, c.want)
		}
	}
}

func TestManualHasEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../../man/hermesd-json.7")
	if err != nil {
		t.Fatal(err)
	}
	var described []proto.Code
	for _, item := range regexp.MustCompile(`(?m)^\.It Er (\w+)$`).FindAllSubmatch(page, -1) {
		described = append(described, proto.Code(item[1]))
	}
	if !slices.Equal(described, Codes) {
		t.Errorf("hermesd-json(7) has %v, want %v", described, Codes)
	}
}
