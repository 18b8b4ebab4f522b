package main

import (
	"log"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/sandboxd/internal/gitconfig"
	"hermesd/sandboxd/internal/sharedroot"
	"hermesd/sandboxd/internal/truststore"
)

// hostChanged gives every sandbox, running ones too, the host's new version of a file.
func (b *builder) hostChanged(_ *privsep.Chan, m tochild.HostChanged) {
	go func() { // the parent's channel must not wait for a sandbox that is being built
		b.building.Lock()
		defer b.building.Unlock()
		b.changes++
		if b.prepared() != nil {
			return
		}
		if m.Path == tochild.GitConfig {
			if err := gitconfig.Install(b.proc.Profile); err != nil {
				log.Printf("sandboxes keep the old %s: %v", m.Path, err)
			}
			return
		}
		if m.Path != proto.CABundle {
			if err := sharedroot.Renew(m.Path); err != nil {
				log.Printf("sandboxes keep the old %s: %v", m.Path, err)
			}
			return
		}
		if b.config == nil {
			return
		}
		if err := truststore.Install(b.config.Certificates); err != nil {
			log.Fatalf("cannot renew the trusted certificates: %v", err) // one may have been taken away
		}
	}()
}
