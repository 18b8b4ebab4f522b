package truststore

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"testing"
)

func FuzzCertificateIsFoundOnceWithItsOwnFields(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(der)
	f.Fuzz(func(t *testing.T, der []byte) {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		set := Parse(bytes.Repeat(text, 2))
		Stores(set)
		want, err := x509.ParseCertificate(der)
		if err != nil {
			return
		}
		got := set.certificates()
		if len(got) != 1 || !bytes.Equal(got[0].issuer, want.RawIssuer) ||
			!bytes.Equal(got[0].subject, want.RawSubject) {
			t.Errorf("%x is read as %x", der, got)
		}
	})
}
