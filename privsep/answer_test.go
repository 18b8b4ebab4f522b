package privsep

import (
	"errors"
	"testing"
	"time"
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

func TestLastWordsOutliveAFailedWrite(t *testing.T) {
	a, b, err := Socketpair()
	if err != nil {
		t.Fatal(err)
	}
	client, server := NewChan(a, "server", ""), NewChan(b, "client", "")
	if err := Send(server, note{N: 7}); err != nil {
		t.Fatal(err)
	}
	server.Close()
	if _, err := Call(client, echo{}); !errors.Is(err, ErrGone) || !client.Gone() {
		t.Errorf("the call gave %v", err)
	}
	var heard note
	if err := client.Serve(Table{Note(func(_ *Chan, m note) { heard = m })}); err != nil || heard.N != 7 {
		t.Errorf("Serve heard %v, and gave %v", heard, err)
	}
}

func TestSettleLetsAnAnswerOut(t *testing.T) {
	client, _ := pair(t, Table{From(func(server *Chan, m echo) (echo, error) {
		go func() {
			server.Settle(time.Minute)
			server.Close()
		}()
		time.Sleep(50 * time.Millisecond)
		return m, nil
	})})
	if got, err := Call(client, echo{Text: "last"}); err != nil || got.Text != "last" {
		t.Errorf("the call gave %v, %v", got, err)
	}
	<-client.Context().Done()
}
