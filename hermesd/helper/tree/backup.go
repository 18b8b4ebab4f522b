package main

import (
	"fmt"
	"io"
	"math"
	"os"

	"hermesd/privsep"
	"hermesd/privsep/lib/packfile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
)

// backUp sends the members that a backup lacks, and then the index of all that it needs.
// No file of a tenant's may keep the others out of a backup, so one that cannot be packed is only named.
func (t *tree) backUp(m tohelper.BackUp) (tohelper.BackedUp, error) {
	defer m.Streams.Close()
	previous, err := packfile.ReadIndex(m.Streams.Previous)
	if err != nil {
		return tohelper.BackedUp{}, err
	}
	p := t.newPacker(m.Selection, m.Streams.Pack, m.Streams.Run)
	p.lenient = true
	for _, member := range previous {
		p.remember(member)
	}
	members, err := p.packInstant()
	if err != nil {
		return tohelper.BackedUp{}, err
	}
	m.Streams.Pack.Close()
	_, err = m.Streams.Index.Write(packfile.EncodeIndex(members))
	return tohelper.BackedUp{Warnings: p.warnings}, err
}

// restorePart joins the members of a backup into an archive, and unpacks that as it does any other.
// The parent syncs the disk, once all parts are there.
func (t *tree) restorePart(m tochild.RestorePart) (proto.OK, error) {
	defer m.Index.Close()
	members, err := packfile.ReadIndex(m.Index)
	if err != nil {
		return proto.OK{}, fmt.Errorf("its index: %w", err)
	}
	openPack := func(run uint32) (*os.File, error) {
		f, err := privsep.Call(t.control(), toparent.OpenPack{Run: run})
		return f.File, err
	}
	archive, joined := io.Pipe()
	defer func() { _ = archive.Close() }() // which cannot fail
	go func() {
		join := func(w io.Writer) error { return packfile.Copy(w, members, openPack) }
		joined.CloseWithError(writeArchive(joined, "", join))
	}()
	if _, err := t.beginUnpacking(archive); err != nil {
		return proto.OK{}, err
	}
	t.incoming.fromBackup = true
	if err := t.incoming.extractAll(math.MaxInt64); err != nil {
		if _, damage := io.Copy(io.Discard, archive); damage != nil { // which explains whatever came of it
			err = damage
		}
		return proto.OK{}, err
	}
	return proto.OK{}, nil
}
