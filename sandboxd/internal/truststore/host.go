package truststore

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"

	"hermesd/privsep/lib/trustenv"
	"hermesd/privsep/proto"
	"hermesd/sandboxd/internal/sharedroot"
)

// writeWithHostRoots makes the stores that replace a client's own, and so have the host's roots after own.
// None is in memory as a whole: sandboxd seldom collects garbage, so every running profile would pay for each copy.
func writeWithHostRoots(own Set) error {
	var host io.ReaderAt = bytes.NewReader(nil)
	file, err := os.Open(sharedroot.HostCopy(proto.CABundle))
	if err == nil {
		defer file.Close()
		host = file
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hostText := func() io.Reader { return io.NewSectionReader(host, 0, math.MaxInt64) }

	count := len(own.der)
	err = sharedroot.ReplaceWith(proto.CABundle, func(to io.Writer) error {
		if _, err := to.Write(own.text); err != nil {
			return err
		}
		return scanCertificates(io.TeeReader(hostText(), to), func([]byte) { count++ })
	})
	if err != nil {
		return err
	}
	return sharedroot.ReplaceWith(path.Join(path.Dir(proto.CABundle), trustenv.JavaStore), func(to io.Writer) error {
		return writeJavaKeyStore(to, count, func(use func(der []byte)) error {
			for _, der := range own.der {
				use(der)
			}
			return scanCertificates(hostText(), use)
		})
	})
}

// scanCertificates calls use with each certificate in PEM text. Unlike encoding/pem it takes no new
// memory for each, so der is good only during the call.
func scanCertificates(text io.Reader, use func(der []byte)) error {
	var encoded, der []byte
	inside := false
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		line := bytes.TrimRight(lines.Bytes(), " \t")
		switch {
		case string(line) == "-----BEGIN CERTIFICATE-----":
			inside = true
			encoded = encoded[:0]
		case inside && string(line) == "-----END CERTIFICATE-----":
			inside = false
			var err error
			if der, err = base64.StdEncoding.AppendDecode(der[:0], encoded); err == nil {
				use(der)
			}
		case inside:
			encoded = append(encoded, bytes.TrimSpace(line)...)
		}
	}
	return lines.Err()
}
