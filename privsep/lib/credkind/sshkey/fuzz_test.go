package sshkey

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	"golang.org/x/crypto/ssh"

	"hermesd/privsep/lib/hostpattern"
)

func FuzzPinsReadBack(f *testing.F) {
	key, _ := ssh.NewPublicKey(ed25519.PublicKey(make([]byte, ed25519.PublicKeySize)))
	line := string(ssh.MarshalAuthorizedKey(key))
	f.Add("# note\n[git.test]:2222,192.0.2.1 " + line + line)
	f.Fuzz(func(t *testing.T, text string) {
		pins, _ := ParsePins(text)
		host := hostpattern.Pattern{Host: "git.test", Port: 2222}
		for _, pin := range pins {
			again, err := ParsePins(KnownHostsLine(host, pin.Key))
			if err != nil || len(again) != 1 || !bytes.Equal(again[0].Key.Marshal(), pin.Key.Marshal()) {
				t.Errorf("a key of %q reads back as %v, %v", text, again, err)
			}
			for _, pinned := range pin.For([]hostpattern.Pattern{host}).Hosts {
				if pinned != host {
					t.Errorf("%q pins a key for %v, which is not bound", text, pinned)
				}
			}
		}
	})
}
