package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"hermesd/ctl/cli"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toinit"
)

// forward makes a server in the sandbox reachable on the host's loopback, until interrupted.
func forward(c *cli.Client, args cli.Args) error {
	ports := strings.Split(args.At(0), ":")
	hostPort, hostErr := strconv.ParseUint(ports[0], 10, 16)
	port, err := strconv.ParseUint(ports[len(ports)-1], 10, 16)
	if len(ports) > 2 || hostErr != nil || err != nil || port == 0 {
		return proto.Invalid.Errorf("%q is not a port, or host-port:sandbox-port", args.At(0))
	}
	s, err := c.Attach()
	if err != nil {
		return err
	}
	task := args.Value("--task")
	if _, err := cli.Call(s, toinit.Dial{Task: task}); err != nil {
		return fmt.Errorf("%s: %w", c.Profile, err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(hostPort)})
	if err != nil {
		return err
	}
	go func() {
		<-s.Done
		_ = listener.Close()
	}()
	type forwarding struct {
		Listen string `json:"listen"`
		Port   uint64 `json:"port"`
	}
	err = cli.Show(c, forwarding{listener.Addr().String(), port}, func(t *cli.Table) {
		t.Row(fmt.Sprintf("forwarding %s to port %d in %s", listener.Addr(), port, c.Profile))
	})
	guard := newForwardGuard(c.Profile, args)
	for err == nil {
		var outside *net.TCPConn
		if outside, err = listener.AcceptTCP(); err != nil {
			break
		}
		if !guard.admits(outside) {
			_ = outside.SetLinger(0)
			_ = outside.Close()
			continue
		}
		go func() {
			defer func() { _ = outside.Close() }()
			inside, err := cli.Call(s, toinit.Dial{Task: task, Port: uint16(port)})
			if err == nil {
				err = join(outside, inside.File)
			}
			if err != nil {
				cli.Complain(proto.Error{Text: c.Profile + ": " + err.Error()})
			}
		}()
	}
	if errors.Is(err, net.ErrClosed) {
		err = fmt.Errorf("%s: %w", c.Profile, s.Lost())
	}
	return err
}

// A forwardGuard keeps the host's other users from a forwarded port.
type forwardGuard struct {
	public   bool
	uids     []int           // those who may connect
	cure     string          // the command that admits everyone
	reported map[string]bool // each refusal is told once, or another user could flood the terminal
}

func newForwardGuard(profile string, args cli.Args) *forwardGuard {
	g := &forwardGuard{public: args.Has("--public"), uids: []int{0, os.Geteuid()}, reported: map[string]bool{}}
	// Under sudo, the browser that connects is that of the user who ran it.
	if uid, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil && os.Geteuid() == 0 {
		g.uids = append(g.uids, uid)
	}
	g.cure = "hermesctl -p " + profile + " forward --public "
	if args.Has("--task") {
		g.cure += "--task " + args.Value("--task") + " "
	}
	g.cure += args.At(0)
	return g
}

// admits reports whether a connection may pass, and says why if it may not.
func (g *forwardGuard) admits(conn *net.TCPConn) bool {
	if g.public {
		return true
	}
	uid, err := peerUID(conn)
	if err == nil && slices.Contains(g.uids, uid) {
		return true
	}
	refusal := fmt.Sprintf("refused a connection from uid %d: only you and root may connect", uid)
	if err != nil {
		refusal = fmt.Sprintf("refused a connection from an unknown user: %v", err)
	}
	if !g.reported[refusal] {
		g.reported[refusal] = true
		cli.Complain(proto.Error{Text: refusal, Hint: "to admit every user of this host, run " + g.cure})
	}
	return false
}

// join copies both ways, and passes on the end of each direction.
func join(outside *net.TCPConn, socket *os.File) error {
	conn, err := net.FileConn(socket)
	socket.Close()
	if err != nil {
		return err
	}
	defer conn.Close()
	inside, ok := conn.(*net.TCPConn)
	if !ok {
		return errors.New("the sandbox sent no TCP socket")
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(inside, outside)
		_ = inside.CloseWrite()
	}()
	_, _ = io.Copy(outside, inside)
	_ = outside.CloseWrite()
	<-done
	return nil
}
