// Package truststore puts trusted certificates in the formats and the places in which TLS clients look for them.
//
// It runs in sandboxd, as root of the profile's user namespace.
package truststore

import (
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"maps"
	"path"
	"slices"

	"hermesd/privsep"
	"hermesd/privsep/lib/trustenv"
)

// Dir is where every sandbox, with an image or without, can reach the stores.
const Dir = privsep.Libexec + "/certs"

// These are names in Dir.
const (
	Bundle = "ca-certificates.crt"
	// Authorities has the profile's own, without the host's.
	Authorities    = "hermesd/authorities.pem"
	chromiumPolicy = "hermesd/chromium.json"
	bazelOptions   = "hermesd/bazelrc"
	nssDir         = "hermesd/nssdb"
)

var be = binary.BigEndian

// A Set is certificates, in the order of the PEM text that they came from.
type Set struct {
	text []byte
	der  [][]byte
}

// Parse finds the certificates in PEM text.
func Parse(text []byte) Set {
	s := Set{text: text}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			s.der = append(s.der, block.Bytes)
		}
	}
	return s
}

// Stores returns, by name, the files of Dir that have none of the host's roots.
func Stores(own Set) map[string][]byte {
	certs := own.certificates()
	files := hashed(certs)
	files[trustenv.FirefoxPolicy] = firefoxPolicies(slices.Sorted(maps.Keys(files)))
	files[chromiumPolicy] = chromiumPolicies(certs)
	files[nssDir+"/cert9.db"] = nssDatabase(certs)
	files[Authorities] = own.text
	// Bazel takes JAVA_TOOL_OPTIONS away from its own JDK.
	files[bazelOptions] = []byte("startup --host_jvm_args=-Djavax.net.ssl.trustStore=" +
		path.Join(Dir, trustenv.JavaStore) + "\n")
	return files
}

func chromiumPolicies(certs []certificate) []byte {
	var policies struct{ CACertificates [][]byte }
	for _, c := range certs {
		policies.CACertificates = append(policies.CACertificates, c.der)
	}
	text, _ := json.Marshal(policies) // it has only bytes
	return text
}

// firefoxPolicies takes names in Dir. Firefox reads one certificate from each.
func firefoxPolicies(names []string) []byte {
	var file struct {
		Policies struct{ Certificates struct{ Install []string } } `json:"policies"`
	}
	certificates := &file.Policies.Certificates
	for _, name := range names {
		certificates.Install = append(certificates.Install, path.Join(Dir, name))
	}
	text, _ := json.Marshal(file) // it has only strings
	return text
}
