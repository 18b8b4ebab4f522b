package daemon

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"hermesd/ctl/cli"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// VersionCommands is the row of version.
var VersionCommands = []cli.Command{{Words: "version", Run: version}}

// versionPatience bounds the wait for a daemon that hangs, which is when people look for a version to report.
const versionPatience = 5 * time.Second

type versions struct {
	Hermesctl string `json:"hermesctl"`
	Hermesd   string `json:"hermesd,omitempty"`
	Unreached string `json:"unreached,omitempty"` // why there is no Hermesd
}

func version(c *cli.Client, _ cli.Args) error {
	v := versions{Hermesctl: cmp.Or(c.Version, "unknown")}
	var err error
	var hint string
	if v.Hermesd, err = daemonVersion(c); err != nil {
		v.Unreached = err.Error()
		hint = proto.ErrorFrom(err).Hint
	}
	err = cli.Show(c, v, func(t *cli.Table) {
		t.Row("hermesctl " + v.Hermesctl)
		if v.Hermesd != "" {
			t.Row("hermesd " + v.Hermesd)
		}
	})
	if v.Unreached != "" && !c.JSON {
		cli.Complain(proto.Error{Text: "the daemon's version is not known: " + v.Unreached, Hint: hint})
	}
	return err
}

func daemonVersion(c *cli.Client) (string, error) {
	c.Patience = 0
	err := c.Connect()
	if errors.Is(err, cli.ErrNotRunning) {
		return "", cli.ErrNotRunning
	}
	if errors.Is(err, fs.ErrPermission) {
		return "", proto.Denied.Hinted("hermesctl whoami", "only an administrator can ask for it")
	}
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), versionPatience)
	defer cancel()
	d, err := privsep.CallContext(ctx, c.Control, toparent.Status{})
	if err != nil && ctx.Err() != nil {
		return "", proto.Unavailable.Errorf("hermesd does not answer")
	}
	return d.Version, err
}
