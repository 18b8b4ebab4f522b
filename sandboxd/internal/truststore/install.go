package truststore

import (
	"log"
	"os"
	"path"
	"path/filepath"
	"sync"

	"hermesd/privsep/proto"
	"hermesd/sandboxd/internal/sharedroot"
)

// trusted is what the sandboxes trust.
var trusted struct {
	sync.Mutex
	own    Set
	layers map[string]*Layer // by their directories
}

// Install makes every sandbox, running ones too, trust extra and the roots that the host has now.
func Install(extra []byte) error {
	trusted.Lock()
	defer trusted.Unlock()
	trusted.own = Parse(extra)
	for _, layer := range trusted.layers {
		if err := layer.Trust(trusted.own); err != nil {
			log.Printf("an image's own bundle lacks the profile's authorities: %v", err)
		}
	}
	if err := writeWithHostRoots(trusted.own); err != nil {
		return err
	}
	if err := writeStores(Stores(trusted.own)); err != nil {
		return err
	}
	// The links do not change, but a running browser reads its policies again when it sees them replaced.
	for link, target := range Links() {
		if err := sharedroot.Link(link, target); err != nil {
			return err
		}
	}
	return nil
}

// writeStores puts files beside the bundle, and removes those of authorities that were taken away.
func writeStores(files map[string][]byte) error {
	dir := path.Dir(proto.CABundle)
	for name, data := range files {
		if err := sharedroot.Replace(path.Join(dir, name), data); err != nil {
			return err
		}
	}
	hashed, _ := filepath.Glob(path.Join(sharedroot.Dir, dir, HashedNames))
	for _, name := range hashed {
		if files[path.Base(name)] != nil {
			continue
		}
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

// KeepLayer makes dir a layer for an image, unless it is one. Install keeps it up to date from then on.
func KeepLayer(dir, image string) error {
	trusted.Lock()
	defer trusted.Unlock()
	if trusted.layers[dir] != nil {
		return nil
	}
	layer, err := NewLayer(dir, image)
	if err != nil {
		return err
	}
	if err := layer.Trust(trusted.own); err != nil {
		return err
	}
	if trusted.layers == nil {
		trusted.layers = map[string]*Layer{}
	}
	trusted.layers[dir] = layer
	return nil
}
