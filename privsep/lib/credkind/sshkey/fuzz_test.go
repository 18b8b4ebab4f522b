package sshkey

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/tosecretd"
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

// The fuzzer changes the bytes within the armour, since few changes to base64 would reach the key.
func FuzzPrivateKeySignsOrIsRefusedUnquoted(f *testing.F) {
	edwards := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	curve, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	modular, _ := rsa.GenerateKey(rand.Reader, minRSABits)
	for _, key := range []any{edwards, curve, modular} {
		block, _ := ssh.MarshalPrivateKey(key, "comment")
		f.Add("", block.Type, block.Bytes)
		der, _ := x509.MarshalPKCS8PrivateKey(key)
		f.Add("text\r\n  ", "PRIVATE KEY", der)
	}
	der, _ := x509.MarshalECPrivateKey(curve)
	f.Add("", "EC PRIVATE KEY", der)
	f.Add("", "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(modular))
	f.Fuzz(func(t *testing.T, before, label string, der []byte) {
		armour := string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
		value := before + armour
		b := tosecretd.Binding{Name: "KEY"}
		b.SSH.SignCommits = true
		if err := (Kind{}).Check(b, value); err != nil {
			const fullLine = 64
			for line := range strings.FieldsSeq(armour) {
				if len(line) >= fullLine && strings.Contains(err.Error(), line) {
					t.Errorf("%q quotes the key", err)
				}
			}
			return
		}
		if !IsPrivate(value) {
			t.Error("a key that signs could be sent as a token")
		}
		signed, err := Kind{}.Sign(b, value, tosecretd.Sign{})
		if err != nil {
			t.Fatalf("a key that was accepted cannot be used: %v", err)
		}
		if _, err := ssh.ParsePublicKey(signed.SSH.PublicKey); err != nil {
			t.Errorf("a key that was accepted has a public half that no server reads: %v", err)
		}
	})
}
