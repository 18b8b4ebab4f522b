package daemon

import (
	"io"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto/tocontrol"
)

// MetricsCommands is the row of metrics.
var MetricsCommands = []cli.Command{
	{Words: "metrics", Run: metrics},
}

// metrics prints what the metrics listener serves.
func metrics(c *cli.Client, _ cli.Args) error {
	text, err := cli.Ask(c, tocontrol.ReadMetrics{JSON: c.JSON})
	if err != nil {
		return err
	}
	defer text.File.Close()
	_, err = io.Copy(cli.Stdout, text.File)
	return err
}
