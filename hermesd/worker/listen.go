package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/worker/gate"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tochild"
	"hermesd/privsep/proto/toworker"
)

// listen takes tenants, and root. The socket's mode decides who is a tenant.
func (w *worker) listen(m tochild.Listen) (proto.OK, error) {
	go w.serveActivity(m.Activity)
	go func() {
		<-w.configured
		for privsep.AwaitClient(m.Listener) == nil {
			err := w.accept(m.Listener)
			if errors.Is(err, errRetired) {
				<-w.clients.recalled
			} else if err != nil && !errors.Is(err, unix.EAGAIN) {
				log.Print(err)
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return proto.OK{}, nil
}

// accept has a hold throughout, so that the worker cannot retire with a client half taken.
func (w *worker) accept(listener *os.File) error {
	release, err := w.clients.hold()
	if err != nil {
		return err
	}
	defer release()
	group := w.clients.tenantGroup()
	conn, err := privsep.Accept(listener)
	if err != nil {
		return err
	}
	uid, err := w.proc.Identify(conn)
	if err != nil {
		return err
	}
	w.serve(w.NewClient(conn, uid, false), group)
	return nil
}

func (w *worker) admit(_ *privsep.Chan, m toworker.Admit) {
	w.serve(w.NewClient(m.Channel, m.UID, true), w.clients.tenantGroup())
}

// serve serves a client that connected while group had the socket.
func (w *worker) serve(c *gate.Client, group int) {
	if err := w.clients.add(c, group); err != nil {
		dismiss(c, err)
		return
	}
	go func() {
		defer w.clients.remove(c)
		if err := c.Serve(w.clientTable(c)); err != nil {
			reason := fmt.Sprintf("%.200s", err)
			_ = w.Record(toaudit.Event{Kind: "client", Verdict: proto.Deny, Reason: reason, UID: c.UID})
		}
	}()
}

func dismiss(c *gate.Client, why error) {
	go func() {
		_ = privsep.Send(c.Chan, proto.ErrorFrom(proto.Unavailable.Wrap(why)))
		c.Close()
	}()
}
