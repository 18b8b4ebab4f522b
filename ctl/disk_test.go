package main

import (
	"strings"
	"testing"

	"hermesd/privsep/msg"
)

func TestJudgeDisk(t *testing.T) {
	for _, c := range []struct {
		limits       msg.DiskLimits
		status, ends string
	}{
		{msg.DiskLimits{NoQuota: []string{"a"}}, msg.Sound, "no profile has a project quota"},
		{msg.DiskLimits{Quota: []string{"a"}}, msg.Sound, "project quotas enforce terminal.container_disk"},
		{msg.DiskLimits{Quota: []string{"a"}, NoQuota: []string{"b", "c"}}, msg.Warning, "but not for b, c"},
	} {
		var e examination
		e.judgeDisk(c.limits, nil)
		if quota, floor := e.findings[0], e.findings[1]; quota.Status != c.status || !strings.HasSuffix(quota.Detail, c.ends) || floor.Status != msg.Warning {
			t.Errorf("%+v gives %+v", c.limits, e.findings)
		}
	}
}
