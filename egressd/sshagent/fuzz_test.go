package sshagent

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"hermesd/privsep/lib/credkind/sshkey"
	"hermesd/privsep/proto/tosecretd"
)

// Only a commit, or a login of the session that is bound, is ever signed.
func FuzzOnlyLoginsAndCommitsAreSigned(f *testing.F) {
	key, _ := ssh.NewPublicKey(ed25519.PublicKey(make([]byte, ed25519.PublicKeySize)))
	session := tosecretd.SSHSession{ID: []byte("session"), HostKey: key.Marshal()}
	for _, r := range []tosecretd.SSHRequest{
		{Algorithm: key.Type(), Login: &tosecretd.SSHLogin{Session: session, User: "git", HostBound: true}},
		{Commit: &tosecretd.SSHCommit{HashAlgorithm: "sha512", Hash: make([]byte, 64)}},
	} {
		f.Add(asString(append([]byte{msgSignRequest}, sshkey.Data(r, key.Marshal())...)))
	}
	commit := slices.Concat([]byte(sshkey.SignatureMagic), asString([]byte("git")))
	f.Fuzz(func(t *testing.T, framed []byte) {
		_, data, err := readMessage(bytes.NewReader(framed))
		if err != nil {
			return
		}
		r, err := signRequest{PublicKey: key.Marshal(), Data: data}.typed(&session)
		if err != nil {
			return
		}
		isKnown := bytes.HasPrefix(data, commit) || bytes.HasPrefix(data, asString(session.ID))
		if !isKnown || (r.Login == nil) == (r.Commit == nil) || !bytes.Equal(sshkey.Data(r, key.Marshal()), data) {
			t.Errorf("%q is signed as %+v", data, r)
		}
	})
}
