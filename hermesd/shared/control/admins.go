package main

import (
	"errors"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/proto"
)

// accept serves administrators. The socket's mode decides who is one.
func (c *control) accept(listener *os.File) {
	for privsep.AwaitClient(listener) == nil {
		conn, err := privsep.Accept(listener)
		if err != nil {
			if !errors.Is(err, unix.EAGAIN) {
				log.Print(err)
				time.Sleep(100 * time.Millisecond)
			}
			continue
		}
		go c.serveAdmin(conn)
	}
}

// serveAdmin answers an administrator until either side hangs up.
func (c *control) serveAdmin(conn *os.File) {
	uid, err := c.profiles.Proc.Identify(conn)
	if err != nil {
		log.Print(err)
		return
	}
	client := privsep.NewChan(conn, "an administrator", "")
	if uid != 0 {
		c.admins.add(client)
		defer c.admins.remove(client)
	}
	if err := client.Serve(c.adminTable(profile.Admin{Set: c.profiles, UID: uid, Client: client})); err != nil {
		log.Printf("uid %d: %v", uid, err)
	}
}

// adminClients holds the connections of those who are administrators by daemon.admin_group.
// A socket's mode is looked at only when it is connected to, so they must go when the group changes.
type adminClients struct {
	mu   sync.Mutex
	open map[*privsep.Chan]bool
}

func (cs *adminClients) add(client *privsep.Chan) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open == nil {
		cs.open = map[*privsep.Chan]bool{}
	}
	cs.open[client] = true
}

func (cs *adminClients) remove(client *privsep.Chan) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.open, client)
}

// dismiss ends every connection. That of the caller, who may be nil, is ended by the function that
// it returns, which leaves time for the reply.
func (cs *adminClients) dismiss(caller *privsep.Chan) (dismissCaller func()) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	dismissCaller = func() {}
	for client := range cs.open {
		if client == caller {
			dismissCaller = func() { time.AfterFunc(time.Second, caller.Close) }
			continue
		}
		time.AfterFunc(time.Second, client.Close) // even if it does not read
		go func() {
			_ = privsep.Send(client, proto.Error{Text: "daemon.admin_group has changed", Code: proto.Denied})
			client.Close()
		}()
	}
	return dismissCaller
}
