package privsep

import (
	"errors"
	"testing"
)

func TestMalformedAnswerIsAViolation(t *testing.T) {
	a, b, err := Socketpair()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	client, ended := NewChan(a, "server", ""), make(chan error)
	go func() { ended <- client.Serve(nil) }()
	go func() {
		_, _ = b.Read(make([]byte, 1))
		_, _ = b.Write(frame{kind: kindReply, id: 1, body: []byte("{")}.bytes())
	}()
	_, failure := Call(client, echo{})
	if cause := <-ended; failure == nil || !errors.As(cause, new(Violation)) {
		t.Errorf("the call gave %v, and Serve %v", failure, cause)
	}
}
