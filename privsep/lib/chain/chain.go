// Package chain is the format of an audit log: lines of JSON, each of which holds the hash of the one before.
//
// It runs under the uid of the program that links it, which is never the parent.
package chain

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"hermesd/privsep/lib/display"
	"hermesd/privsep/proto/toaudit"
)

// A Head is the end of a chain: the number and the hash of its last entry.
type Head struct {
	Seq  int64
	Hash string
}

// Origin is the head of an empty chain.
var Origin = Head{0, strings.Repeat("0", 2*sha256.Size)}

// A line is an entry's JSON, whose last member is the SHA-256 of all the bytes before it.
const (
	hashOpen  = `,"hash":"`
	hashClose = "\"}\n"
	sealSize  = len(hashOpen) + 2*sha256.Size + len(hashClose)
)

func digest(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// Extend returns the line that adds e to the chain, and the new head.
func (h Head) Extend(e toaudit.Entry) ([]byte, Head, error) {
	e.Version = toaudit.AuditVersion
	e.Seq = h.Seq + 1
	e.Prev = h.Hash
	e.Hash = ""
	line, err := display.EncodeJSON(e)
	if err != nil {
		return nil, h, err
	}
	body := bytes.TrimSuffix(line, []byte("}\n"))
	if len(body)+sealSize > toaudit.MaxEntry {
		return nil, h, fmt.Errorf("the record is longer than the limit of %d MB", toaudit.MaxEntry>>20)
	}
	next := Head{e.Seq, digest(body)}
	return append(body, hashOpen+next.Hash+hashClose...), next, nil
}

// Parse returns the entry in a line, if the line is as it was written.
func Parse(line []byte) (e toaudit.Entry, err error) { return parse(line, unmarshal) }

// A Decoder does as json.Unmarshal does.
type Decoder func(line []byte, e *toaudit.Entry) error

func unmarshal(line []byte, e *toaudit.Entry) error { return json.Unmarshal(line, e) }

func parse(line []byte, decode Decoder) (e toaudit.Entry, err error) {
	if len(line) < sealSize || decode(line, &e) != nil {
		return e, errors.New("it is not a record")
	}
	if e.Version != toaudit.AuditVersion {
		return e, fmt.Errorf("it has format %d, and this hermesd knows format %d", e.Version, toaudit.AuditVersion)
	}
	body := line[:len(line)-sealSize]
	if string(line[len(body):]) != hashOpen+digest(body)+hashClose {
		return e, errors.New("it was edited: its hash does not match")
	}
	return e, nil
}
