// Verify follows the hash chain of one audit log, through files that control hands it. That
// takes as long as the log is large, so it is a process apart from audit, for which every
// action waits. It runs under a uid of the pool that only verifiers have, can open no file,
// and lives for one log.
package main

import (
	"io"

	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/lib/auditscan"
	"hermesd/privsep/lib/chain"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tohelper"
)

type verifier struct{ walk *chain.Walk }

func (v verifier) follow(m tohelper.FollowChain) (proto.OK, error) {
	defer m.File.Close()
	v.walk.Follow(proto.PartFile(m.Part), io.NewSectionReader(m.File, 0, m.Size))
	return proto.OK{}, nil
}

func (v verifier) finish(m tohelper.FinishChain) (toaudit.Verified, error) {
	return v.walk.Finish(chain.Head{Seq: m.Seq, Hash: m.Hash}), nil
}

func main() {
	proc := child.Begin("verify")
	proc.OneShot = true
	proc.Unveil()
	proc.Pledge()
	v := verifier{chain.NewWalk()}
	v.walk.Decode = auditscan.Unmarshal
	proc.Serve(privsep.Peers{"control": {privsep.On(v.follow), privsep.On(v.finish)}})
}
