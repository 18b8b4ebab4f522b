package bots

import (
	"errors"
	"fmt"
	"log"
	"time"

	"hermesd/hermesd/worker/bots/pairing"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

// offerCode bypasses the outbox, so that the code itself is never on the disk.
func (l *link) offerCode(m tobot.Inbound) error {
	codes, err := l.gateway.pairingCodes()
	if err != nil {
		return err
	}
	id, code, err := codes.Issue(l.platform, m.Sender, m.Name, time.Now())
	if err != nil {
		return err
	}
	event := toaudit.Event{
		Kind: "pairing", Verdict: proto.Ask, Reason: "request " + id, Key: l.platform, Value: m.Sender,
	}
	err = codes.SetAddress(id, pairing.Address{Bot: l.name, Chat: m.Chat, Handle: m.Handle})
	if err == nil {
		err = l.gateway.host.Record(event)
	}
	if err != nil {
		// Or a code that was never sent would keep the next from being.
		_, _ = codes.Drop(l.platform, m.Sender, time.Now())
		return err
	}
	const format = "I do not know you yet. Your pairing code is %s\n\n" +
		"Within an hour, ask the administrator to run:\nhermesctl -p %s pairing approve %s %[1]s"
	text := fmt.Sprintf(format, code, l.gateway.host.Profile(), l.platform)
	go func() {
		reply := tobot.SendReply{ID: "pairing-" + id, Handle: m.Handle, Text: text}
		for tries := range 3 {
			got := sendReply(l.channel(), reply)
			if got.Failure == "" || got.Lasting {
				return
			}
			time.Sleep(retryAfter(got, tries))
		}
	}()
	return nil
}

func (gw *Gateway) pairingCodes() (codes *pairing.Store, err error) {
	gw.opening.Lock()
	defer gw.opening.Unlock()
	if gw.codes == nil {
		gw.codes, err = pairing.Open(gw.dir + "/pairing.db")
	}
	return gw.codes, err
}

func (gw *Gateway) ListPairing(toworker.ListPairing) (list toworker.PairingList, err error) {
	codes, err := gw.pairingCodes()
	if err == nil {
		list.Pending, list.LockedUntil = codes.Pending(time.Now())
	}
	return list, err
}

// FindPairing finds a request by its code or its id. Wrong codes count towards a lock-out.
func (gw *Gateway) FindPairing(m toworker.ApprovePairing) (toworker.PairingRequest, error) {
	codes, err := gw.pairingCodes()
	if err != nil {
		return toworker.PairingRequest{}, err
	}
	r, err := codes.Find(m.Platform, m.Code, time.Now())
	if errors.Is(err, pairing.ErrNoRequest) {
		const hint = "if the request is another profile's, name that with -p"
		err = proto.CodeOf(err).Hinted(hint, "in profile %s, %v", gw.host.Profile(), err)
	}
	return r, err
}

func (gw *Gateway) VoidPairing(m toworker.VoidPairing) (bool, error) {
	codes, err := gw.pairingCodes()
	if err != nil {
		return false, err
	}
	if m.Approved {
		if err := gw.welcome(codes, m.Platform, m.User); err != nil { // the approval stands
			log.Printf("a paired user of %s cannot be told: %v", m.Platform, err)
		}
	}
	return codes.Drop(m.Platform, m.User, time.Now())
}
