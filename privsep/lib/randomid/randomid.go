// Package randomid makes the short ids that people read and type.
//
// It runs under the uid of the program that links it, which is never the parent.
package randomid

import (
	"crypto/rand"
	"encoding/hex"
)

// Hex returns an even number of random hexadecimal digits.
func Hex(digits int) string {
	random := make([]byte, digits/2)
	_, _ = rand.Read(random) // which cannot fail
	return hex.EncodeToString(random)
}
