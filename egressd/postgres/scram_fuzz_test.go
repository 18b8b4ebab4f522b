package postgres

import (
	"bytes"
	"encoding/base64"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"hermesd/privsep/lib/credkind/postgres"
	"hermesd/privsep/proto/tosecretd"
)

const (
	placeholder  = "hermesd0123"
	realPassword = "made-up-password"
)

// A scriptedConn says its messages whatever it is told.
type scriptedConn struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func saying(messages ...message) *scriptedConn {
	var stream []byte
	for _, m := range messages {
		stream = append(append(stream, m.kind), packet(m.body)...)
	}
	return &scriptedConn{says: bytes.NewReader(stream)}
}

func (c *scriptedConn) Read(p []byte) (int, error)     { return c.says.Read(p) }
func (c *scriptedConn) Write(p []byte) (int, error)    { return c.heard.Write(p) }
func (*scriptedConn) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedConn) SetWriteDeadline(time.Time) error { return nil }

// onePassword stands in for secretd, and keeps the proof that it has made.
type onePassword struct {
	unnamed
	proof *tosecretd.PostgresProof
}

func (*onePassword) Passwords() []tosecretd.Identity {
	return []tosecretd.Identity{{Placeholder: placeholder}}
}

func (*onePassword) Await() func(error) { return func(error) {} }

func (db *onePassword) Prove(_ tosecretd.Identity, c tosecretd.PostgresChallenge) (tosecretd.PostgresProof, error) {
	proof, err := postgres.Prove(realPassword, c)
	db.proof = &proof
	return proof, err
}

// An exchange has the four messages of SCRAM. The words PROOF and SIGNATURE stand for the right ones.
type exchange struct{ clientFirst, serverFirst, clientFinal, serverFinal string }

func (e exchange) play() (db *onePassword, heardByClient string, err error) {
	header, first, _ := strings.Cut(e.clientFirst, ",,")
	salt, _ := base64.StdEncoding.DecodeString(attribute(e.serverFirst, "s"))
	iterations, _ := strconv.Atoi(attribute(e.serverFirst, "i"))
	unproved := "c=" + encode([]byte(header+",,")) + ",r=" + attribute(e.serverFirst, "r")
	challenge := tosecretd.PostgresChallenge{
		Method: tosecretd.SCRAM, Salt: salt, Iterations: iterations,
		AuthMessage: []byte(first + "," + e.serverFirst + "," + unproved),
	}
	clients, _ := postgres.Prove(placeholder, challenge)
	servers, _ := postgres.Prove(realPassword, challenge)
	client := saying(
		message{typePassword, []byte(scramPlain + "\x00" + string(number(len(e.clientFirst))) + e.clientFirst)},
		message{typePassword, []byte(strings.Replace(e.clientFinal, "PROOF", encode(clients.Client), 1))})
	server := saying(step{authSASL, scramPlain + "\x00\x00"}.message(),
		step{authSASLContinue, e.serverFirst}.message(),
		step{authSASLFinal, strings.Replace(e.serverFinal, "SIGNATURE", encode(servers.Server), 1)}.message(),
		step{code: authOK}.message())
	db = &onePassword{}
	err = (&login{db: db, client: peer{Conn: client}, server: peer{Conn: server}}).authenticate()
	return db, client.heard.String(), err
}

func FuzzSCRAMNeedsBothProofs(f *testing.F) {
	honest := exchange{"n,,n=,r=ab", "r=abcd,s=c2FsdA==,i=2", "c=biws,r=abcd,p=PROOF", "v=SIGNATURE"}
	if db, _, err := honest.play(); err != nil || db.proof == nil {
		f.Fatalf("an honest exchange does not log in with the password: %v", err)
	}
	f.Add(honest.clientFirst, honest.serverFirst, honest.clientFinal, honest.serverFinal)
	f.Add(honest.clientFirst, honest.serverFirst, honest.clientFinal, "v=")
	f.Add(honest.clientFirst, honest.serverFirst, "c=biws,r=abcd,p=", honest.serverFinal)
	f.Add(honest.clientFirst, "r=cd,s=c2FsdA==,i=2", "c=biws,r=cd,p=PROOF", honest.serverFinal)
	f.Add("y,,n=,r=ab", "r=abcd,s=c2FsdA==,i=2000000", "c=eSws,r=abcd,p=PROOF", "e=other-error")
	f.Fuzz(func(t *testing.T, clientFirst, serverFirst, clientFinal, serverFinal string) {
		const quick = 100
		if n, _ := strconv.Atoi(attribute(serverFirst, "i")); n > quick && postgres.CheckIterations(n) == nil {
			return
		}
		db, heard, err := exchange{clientFirst, serverFirst, clientFinal, serverFinal}.play()
		if db.proof == nil {
			return
		}
		_, first, _ := strings.Cut(clientFirst, ",,")
		ours, theirs := attribute(first, "r"), attribute(serverFirst, "r")
		switch {
		case !strings.HasSuffix(clientFinal, ",p=PROOF"):
			t.Error("the password is used for a client that has not proved the placeholder")
		case !strings.HasPrefix(theirs, ours) || theirs == ours:
			t.Error("the password is used for a challenge that is not new to this exchange")
		case err == nil && !strings.Contains(serverFinal, "v=SIGNATURE"):
			t.Error("a server is trusted that has not proved the password")
		case strings.Contains(heard, encode(db.proof.Client)) || strings.Contains(heard, encode(db.proof.Server)):
			t.Error("the client is shown a proof of the password, against which it could test guesses")
		}
	})
}
