package config

import (
	"math"
	"strconv"

	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/config/layered"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toparent"
)

// daemonKeys, but for access.group, may be set only in the managed file.
var daemonKeys = []key{
	{Name: "daemon.admin_group", BuiltIn: "_hermes",
		Set: func(c *Config, v layered.Value) {
			if gid, err := c.host.Group(v.Text()); err == nil {
				c.AdminGroup = gid
			} else if v.Layer.Kind != layered.BuiltIn && v.Text() != "" {
				// Without the default group, only root is an administrator.
				v.Fail("%v", err)
			}
		}},
	{Name: "daemon.drain_timeout", BuiltIn: "1m",
		Set: func(c *Config, v layered.Value) {
			c.DrainTimeout = v.Duration()
			if c.DrainTimeout > tochild.MaxDrain {
				v.Fail("it may be at most %.0fm", tochild.MaxDrain.Minutes())
			}
		}},
	{Name: "daemon.idle_timeout", BuiltIn: "10m",
		Set: func(c *Config, v layered.Value) { c.IdleTimeout = v.Duration() }},
	{Name: "daemon.keep_deleted", BuiltIn: "7d",
		Set: func(c *Config, v layered.Value) { c.KeepDeleted = v.Span() }},
	{Name: "daemon.metrics_listen", BuiltIn: `""`,
		Set: func(c *Config, v layered.Value) { c.Egress.Metrics = v.ListenAddress() }},
	{Name: "daemon.min_free", BuiltIn: "1024",
		Set: func(c *Config, v layered.Value) { c.MinFreeMB = v.Megabytes(0, 1<<30) }},
	{Name: "daemon.uid_first", BuiltIn: strconv.Itoa(toparent.DefaultPool.First),
		Set: func(c *Config, v layered.Value) {
			c.Pool.First = int(v.Integer(1<<16, math.MaxInt32))
		}},
	{Name: "daemon.uid_count", BuiltIn: strconv.Itoa(toparent.DefaultPool.Count),
		Set: func(c *Config, v layered.Value) {
			c.Pool.Count = int(v.Integer(2*proto.BlockSize, math.MaxInt32))
		}},
	{Name: "access.group", BuiltIn: `""`, Judged: true,
		Set: func(c *Config, v layered.Value) {
			if name := v.Text(); name != "" {
				var err error
				c.AccessGroup, err = c.host.Group(name)
				v.Check(err)
			}
		}},
}

func checkPool(c *Config, report *diag.Report) {
	if c.Pool.First+c.Pool.Count > math.MaxInt32 {
		name := "daemon.uid_count"
		if c.SetIn(name) == layered.BuiltIn {
			name = "daemon.uid_first"
		}
		c.failAt(report, name, "the pool must end at or below %d", math.MaxInt32)
	}
}
