package certificate

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"
)

func FuzzChainBeginsWithTheKeysOwn(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	issue := func(until time.Time) (certificate, key []byte) {
		public, private, _ := ed25519.GenerateKey(rand.Reader)
		template := &x509.Certificate{NotBefore: now.AddDate(-1, 0, 0), NotAfter: until}
		certificate, _ = x509.CreateCertificate(rand.Reader, template, template, public, private)
		key, _ = x509.MarshalPKCS8PrivateKey(private)
		return certificate, key
	}
	own, key := issue(now.AddDate(1, 0, 0))
	expired, expiredKey := issue(now.Add(-time.Second))
	f.Add(own, expired, key)
	f.Add(expired, own, key)
	f.Add(own, expired, expiredKey)
	f.Fuzz(func(t *testing.T, first, second, key []byte) {
		armour := func(label string, der []byte) string {
			return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
		}
		value := armour("CERTIFICATE", first) + armour("PRIVATE KEY", key) + armour("CERTIFICATE", second)
		signer, chain, err := parse("BANK", value, now)
		if err != nil {
			return
		}
		leaf, err := x509.ParseCertificate(chain[0])
		if err != nil {
			t.Fatal(err)
		}
		shown, _ := x509.MarshalPKIXPublicKey(leaf.PublicKey)
		held, _ := x509.MarshalPKIXPublicKey(signer.Public())
		if string(shown) != string(held) || now.After(leaf.NotAfter) {
			t.Error("a server would be shown a certificate that has expired, or that is not the key's")
		}
	})
}
