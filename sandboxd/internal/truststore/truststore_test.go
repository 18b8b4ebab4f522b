package truststore

import (
	"bytes"
	"database/sql"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	_ "modernc.org/sqlite"

	"hermesd/privsep/proto"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hostRoots are real certificates, of many ages and kinds.
func hostRoots(t testing.TB) Set {
	t.Helper()
	text, err := os.ReadFile(proto.CABundle)
	check(t, err)
	return Parse(text)
}

func TestHashedNamesAreOpenSSLs(t *testing.T) {
	dir := t.TempDir()
	certs := hostRoots(t).certificates()
	files := hashed(certs)
	if len(files) != len(certs) || len(files) < 100 {
		t.Fatalf("%d files for %d certificates", len(files), len(certs))
	}
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name+".pem"), text, 0o644))
	}
	check(t, exec.Command("openssl", "rehash", dir).Run())
	for name := range files {
		target, err := os.Readlink(filepath.Join(dir, name))
		if err != nil || target[:8] != name[:8] {
			t.Errorf("OpenSSL's %s is %q: %v", name, target, err)
		}
	}
}

func TestSQLiteReadsTheNSSDatabase(t *testing.T) {
	all := hostRoots(t).certificates()
	for _, count := range []int{0, 1, 12, len(all)} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			name := t.TempDir() + "/cert9.db"
			check(t, os.WriteFile(name, nssDatabase(all[:count]), 0o644))
			db, err := sql.Open("sqlite", name)
			check(t, err)
			defer db.Close()
			var verdict string
			var rows int
			check(t, db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
			check(t, db.QueryRow("SELECT count(*) FROM nssPublic").Scan(&rows))
			if verdict != "ok" || rows != 2*count {
				t.Fatalf("%d rows, and the check says %q", rows, verdict)
			}
			for i, c := range all[:count] {
				var der []byte
				check(t, db.QueryRow("SELECT a11 FROM nssPublic WHERE id = ?", 2*i+1).Scan(&der))
				if !bytes.Equal(der, c.der) {
					t.Errorf("certificate %d differs", i)
				}
			}
		})
	}
}

func TestRepeatedAndDamagedCertificatesAreLeftOut(t *testing.T) {
	good := hostRoots(t).der[0]
	var text []byte
	for _, der := range [][]byte{good[:len(good)/2], good, nil, good} {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	if certs := Parse(text).certificates(); len(certs) != 1 || !bytes.Equal(certs[0].der, good) {
		t.Errorf("got %d certificates, and want the good one", len(certs))
	}
}

func scanned(t testing.TB, text []byte) (all [][]byte) {
	t.Helper()
	check(t, scanCertificates(bytes.NewReader(text), func(der []byte) { all = append(all, bytes.Clone(der)) }))
	return all
}

func FuzzScanCertificates(f *testing.F) {
	f.Add([]byte("-----BEGIN CERTIFICATE-----\nAAAA"), []byte("der"))
	f.Fuzz(func(t *testing.T, before, der []byte) {
		block := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		all := scanned(t, slices.Concat(before, []byte("\n"), block))
		if len(all) == 0 || !bytes.Equal(all[len(all)-1], der) {
			t.Errorf("%q hides the certificate after it", before)
		}
	})
}

func TestScanFindsWhatParseDoes(t *testing.T) {
	roots := hostRoots(t)
	for name, text := range map[string][]byte{
		"as it is":        roots.text,
		"CRLF":            bytes.ReplaceAll(roots.text, []byte("\n"), []byte("\r\n")),
		"no last newline": bytes.TrimSpace(roots.text),
		"a long comment":  slices.Concat(bytes.Repeat([]byte("#"), 100_000), []byte("\n"), roots.text),
		"another type":    slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL"}), roots.text),
		"a broken block":  slices.Concat([]byte("-----BEGIN CERTIFICATE-----\n!\n"), roots.text),
	} {
		if der := scanned(t, text); !slices.EqualFunc(der, roots.der, bytes.Equal) {
			t.Errorf("%s: %d certificates of %d", name, len(der), len(roots.der))
		}
	}
}
