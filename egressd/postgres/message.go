package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"hermesd/privsep/lib/hint"
)

// maxMessage bounds a message of a login. It is the most that PostgreSQL takes of a password.
const maxMessage = 64 << 10

// What a client's first packet asks for, in place of a version of the protocol.
const (
	cancelRequest = 80877102
	tlsRequest    = 80877103
	gssRequest    = 80877104
)

// The types of the messages of a login.
const (
	typeAuthentication = 'R'
	typePassword       = 'p'
	typeError          = 'E'
	typeNotice         = 'N'
	typeVersion        = 'v'
)

// The steps of authentication that a server names.
const (
	authOK           = 0
	authCleartext    = 3
	authMD5          = 5
	authSASL         = 10
	authSASLContinue = 11
	authSASLFinal    = 12
)

var errMalformed = errors.New("it does not speak PostgreSQL's protocol, version 3")

// A peer is one end of a login. Nothing is read ahead, so whatever follows the login can be relayed.
type peer struct {
	net.Conn
	timeout time.Duration // of each message
}

// readPacket reads a length, and then that much.
func (p peer) readPacket() ([]byte, error) {
	_ = p.SetReadDeadline(time.Now().Add(p.timeout))
	var length uint32
	if err := binary.Read(p, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length < 4 || length > maxMessage {
		return nil, errMalformed
	}
	body := make([]byte, length-4)
	_, err := io.ReadFull(p, body)
	return body, err
}

func (p peer) readByte() (byte, error) {
	_ = p.SetReadDeadline(time.Now().Add(p.timeout))
	var b [1]byte
	_, err := io.ReadFull(p, b[:])
	return b[0], err
}

// A message is a packet with a type.
type message struct {
	kind byte
	body []byte
}

func (p peer) read() (m message, err error) {
	if m.kind, err = p.readByte(); err == nil {
		m.body, err = p.readPacket()
	}
	return m, err
}

func (p peer) send(m message) error { return p.write(append([]byte{m.kind}, packet(m.body)...)) }

func (p peer) write(data []byte) error {
	_ = p.SetWriteDeadline(time.Now().Add(p.timeout))
	_, err := p.Write(data)
	return err
}

func packet(body []byte) []byte { return append(number(len(body)+4), body...) }

func number(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// A step is the body of an authentication message.
type step struct {
	code int
	data string
}

func (s step) message() message {
	return message{typeAuthentication, append(number(s.code), s.data...)}
}

// userOf returns the user that a start-up packet names. It refuses two, of which a server might take the other.
func userOf(startup []byte) (user string, err error) {
	const major = 3
	list, terminated := bytes.CutSuffix(startup[4:], []byte{0, 0})
	words := strings.Split(string(list), "\x00")
	if binary.BigEndian.Uint16(startup) != major || !terminated || len(words)%2 != 0 {
		return "", errMalformed
	}
	users := 0
	for ; len(words) > 0; words = words[2:] {
		if words[0] == "" {
			return "", errMalformed
		}
		if strings.EqualFold(words[0], "user") {
			user = words[1]
			users++
		}
	}
	if users != 1 || user == "" {
		return "", errors.New("it must name one user")
	}
	return user, nil
}

// A serverError is a server's own refusal of a login.
type serverError struct{ message }

func (e serverError) Error() string { return e.field('M') }

func (e serverError) field(name byte) string {
	for field := range bytes.SplitSeq(e.body, []byte{0}) {
		if len(field) > 0 && field[0] == name {
			return string(field[1:])
		}
	}
	return ""
}

// fatal makes the message that ends a login. Its text has the cure too, since most drivers show no hint.
func fatal(sqlState, text, cure string) message {
	if cure != "" {
		text += "; " + cure
	}
	text = strings.ReplaceAll(hint.Annotate(text), "\x00", "")
	return message{typeError, fmt.Appendf(nil, "SFATAL\x00VFATAL\x00C%s\x00Mhermesd: %s\x00\x00", sqlState, text)}
}
