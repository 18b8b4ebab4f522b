package daemon

import (
	"errors"
	"io/fs"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
)

// VersionCommands is the row of version.
var VersionCommands = []cli.Command{{Words: "version", Run: version}}

type versions struct {
	Hermesctl string `json:"hermesctl"`
	Hermesd   string `json:"hermesd,omitempty"`
	Unreached string `json:"unreached,omitempty"` // why there is no Hermesd
}

func version(c *cli.Client, _ cli.Args) error {
	v := versions{Hermesctl: cli.OwnVersion()}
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
	version, err := c.DaemonVersion()
	if errors.Is(err, cli.ErrNotRunning) {
		return "", cli.ErrNotRunning
	}
	if errors.Is(err, fs.ErrPermission) {
		return "", proto.Denied.Hinted("hermesctl whoami", "only an administrator can ask for it")
	}
	return version, err
}
