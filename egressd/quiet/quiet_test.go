package quiet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// pair returns the two ends of a connection, during a spell that does not end.
func pair(t *testing.T) (ours net.Conn, theirs *net.TCPConn) {
	inSpell.Store(true)
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	if ours, err = net.Dial("tcp", l.Addr().String()); err == nil {
		theirs, err = l.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return New(ours), theirs
}

func TestMoreThanTheSocketHolds(t *testing.T) {
	ours, theirs := pair(t)
	sent := bytes.Repeat([]byte("0123456789a"), 1<<20)
	go func() {
		_, _ = ours.Write(sent)
		_ = ours.(*Conn).CloseWrite()
	}()
	if got, err := io.ReadAll(New(theirs)); !bytes.Equal(got, sent) || err != nil {
		t.Errorf("got %d bytes of %d: %v", len(got), len(sent), err)
	}
}

func TestFailuresAreThoseOfPackageNet(t *testing.T) {
	ours, theirs := pair(t)
	want := func(err, cause error) {
		t.Helper()
		if _, ok := errors.AsType[*net.OpError](err); !ok || !errors.Is(err, cause) {
			t.Errorf("got %v, want %v", err, cause)
		}
	}
	_ = ours.SetReadDeadline(time.Unix(1, 0))
	_, err := ours.Read(make([]byte, 1))
	want(err, os.ErrDeadlineExceeded)

	_ = ours.SetReadDeadline(time.Time{})
	_ = theirs.SetLinger(0)
	_ = theirs.Close()
	_, err = ours.Read(make([]byte, 1))
	want(err, syscall.ECONNRESET) // and not an end, for which a cut stream would pass as whole
	_, err = ours.Write([]byte{0})
	want(err, syscall.EPIPE)
}

func TestSpellBeginsWithAnOrdinaryCallAndEnds(t *testing.T) {
	inSpell.Store(false)
	if mayBeQuiet() {
		t.Error("the first call is quiet")
	}
	for deadline := time.Now().Add(time.Minute); inSpell.Load(); time.Sleep(spell) {
		if time.Now().After(deadline) {
			t.Fatal("the spell has no end")
		}
	}
}
