package truststore

import (
	"bufio"
	"crypto/sha1" //nolint:gosec // the key store's format has a SHA-1 checksum
	"errors"
	"io"
	"strconv"
)

// writeJavaKeyStore writes certificates in Java's JKS format, with the customary password.
// The format begins with their number, so each must yield count of them.
func writeJavaKeyStore(to io.Writer, count int, each func(use func(der []byte)) error) error {
	const (
		magic              = 0xfeedfeed
		version            = 2
		trustedCertificate = 2
	)
	var password []byte
	for _, c := range "changeit" {
		password = be.AppendUint16(password, uint16(c))
	}
	sum := sha1.New() //nolint:gosec // as above
	sum.Write(append(password, "Mighty Aphrodite"...))

	store := bufio.NewWriterSize(io.MultiWriter(to, sum), 16<<10) // Flush reports the first failure
	head := be.AppendUint32(nil, magic)
	head = be.AppendUint32(head, version)
	head = be.AppendUint32(head, uint32(count))
	_, _ = store.Write(head)
	number := 0
	err := each(func(der []byte) {
		number++
		head = be.AppendUint32(head[:0], trustedCertificate)
		head = appendJavaString(head, "hermesd"+strconv.Itoa(number))
		head = be.AppendUint64(head, 0) // its date
		head = appendJavaString(head, "X.509")
		head = be.AppendUint32(head, uint32(len(der)))
		_, _ = store.Write(head)
		_, _ = store.Write(der)
	})
	if err := errors.Join(err, store.Flush()); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum(nil))
	return err
}

func appendJavaString(b []byte, s string) []byte {
	return append(be.AppendUint16(b, uint16(len(s))), s...)
}
