package main

import (
	"fmt"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toparent"
)

// startHelper starts a one-shot child that works for control on what the parent must not read, such as
// a profile's tree or an image. It ends when control closes the channel that it gets.
func (d *daemon) startHelper(m toparent.StartHelper) (proto.File, error) {
	r, ok := findRole(helperRole, m.Role)
	if !ok {
		return proto.File{}, fmt.Errorf("no helper %q", m.Role)
	}
	group := d.cgroup.Child(fmt.Sprintf("%s.%d", r.name, d.helpers.Add(1)))
	c, err := d.launch(r, task{profile: m.Profile, access: m.Access}, group)
	if err != nil {
		return proto.File{}, err
	}
	if r.lasting {
		d.lasting.Store(c)
	}
	end, err := c.Lend(d.ctx, "control")
	return proto.File{File: end}, err
}
