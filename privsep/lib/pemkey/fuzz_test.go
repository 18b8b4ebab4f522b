package pemkey

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func FuzzFileHasOneKeyAndErrorsQuoteNothing(f *testing.F) {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	f.Add("", der)
	f.Add("-----BEGIN CERTIFICATE-----\n", der)
	f.Fuzz(func(t *testing.T, before string, der []byte) {
		key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
		file, err := Parse(before + "\n" + key)
		if line := strings.Split(key, "\n")[1]; err != nil && len(line) > 15 && strings.Contains(err.Error(), line) {
			t.Errorf("%v quotes the key", err)
		}
		if (err == nil) != (file.Key != nil) {
			t.Errorf("the key is %v, and the error %v", file.Key, err)
		}
		if _, err := Parse(before + "\n" + key + key); err == nil {
			t.Error("two keys are taken")
		}
	})
}
