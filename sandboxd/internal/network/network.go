// Package network makes the ways out of a sandbox's network namespace, for egressd to serve.
// It runs in sandboxd, as root of the profile's user namespace.
package network

import (
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/lib/inside"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/thread"
)

// ErrEnded is for a network that has been closed.
var ErrEnded = errors.New("the sandbox has ended")

// A Network is a sandbox's network namespace. Its only ways out are listeners that are opened
// here, and served by egressd from outside: the proxy and the resolver on its loopback, and
// the allowed ports at its gateway.
type Network struct {
	mu         sync.Mutex
	namespace  *os.File
	gateway    *gateway // nil while a job has no port
	gatewayErr error

	// reserved has copies of the proxy's and the resolver's sockets. A command may bind any
	// free port, so these must stay taken even if egressd ends.
	reserved []*os.File
	// loopback has the listeners that stand for the host's loopback.
	loopback []netip.AddrPort
}

// NoProxy is the value of NO_PROXY: the sandbox itself. It cannot have "[::1]", on which
// Python's httpx fails. The proxy serves the clients that miss an entry.
func NoProxy() string {
	return strings.Join([]string{
		"localhost", "127.0.0.1", "::1", ".localhost", "127.0.0.0/8", "0.0.0.0",
		tosandboxd.Hostname, tosandboxd.LinkAddress4.Addr().String(),
	}, ",")
}

// Open finds the namespace of a process, which the caller has not yet reaped.
func (n *Network) Open(pid int) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.namespace, err = os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	return err
}

// makeGateway tries only once.
func (n *Network) makeGateway() error {
	if n.gateway == nil && n.gatewayErr == nil {
		n.gateway, n.gatewayErr = newGateway(n.namespace)
	}
	return n.gatewayErr
}

// Close lets go of the namespaces.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	privsep.CloseAll(n.reserved)
	if n.gateway != nil {
		n.gateway.namespace.Close()
	}
	n.namespace.Close()
	n.namespace = nil
}

// enter moves a spare thread to a network namespace.
func enter(namespace *os.File) error {
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("enter a network namespace: %w", err)
	}
	return nil
}

// run runs work on a spare thread in the sandbox's namespace, with n locked.
func (n *Network) run(work func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.namespace == nil {
		return ErrEnded
	}
	return thread.Spare(func() error {
		if err := enter(n.namespace); err != nil {
			return err
		}
		return work()
	})
}

// Listen returns how the sandbox's listeners must change to serve reach.
func (n *Network) Listen(reach tosandboxd.Reach) (l toegressd.Listeners, err error) {
	err = n.run(func() error {
		if n.reserved == nil {
			if err := n.listenAsProxy(&l); err != nil {
				return err
			}
		}
		n.listenOnLoopback(reach.Loopback, &l)
		return n.listenAtGateway(reach, &l)
	})
	if err != nil {
		privsep.CloseAll([]*os.File{l.Proxy, l.Resolver, l.ResolverTCP})
		for _, port := range l.Ports {
			port.File.Close()
		}
	}
	return l, err
}

// listenAsProxy takes the ports of the proxy and the resolver, and then leaves the rest to commands.
func (n *Network) listenAsProxy(l *toegressd.Listeners) (err error) {
	if l.Proxy, err = n.reserve(unix.SOCK_STREAM, tosandboxd.ProxyAddress); err != nil {
		return err
	}
	if l.Resolver, err = n.reserve(unix.SOCK_DGRAM, tosandboxd.ResolverAddress); err != nil {
		return err
	}
	if l.ResolverTCP, err = n.reserve(unix.SOCK_STREAM, tosandboxd.ResolverAddress); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
}

// reserve binds a socket, keeps it until the sandbox ends, and returns a copy.
func (n *Network) reserve(kind int, at netip.AddrPort) (*os.File, error) {
	f, err := bind(kind, at)
	if err != nil {
		return nil, err
	}
	n.reserved = append(n.reserved, f)
	return privsep.Dup(f)
}

// listenOnLoopback opens the listeners that are wanted, and withdraws those that no longer are.
func (n *Network) listenOnLoopback(wanted []netip.AddrPort, l *toegressd.Listeners) {
	var open []netip.AddrPort
	for _, at := range n.loopback {
		if slices.Contains(wanted, at) {
			open = append(open, at)
		} else {
			l.Withdrawn = append(l.Withdrawn, at)
		}
	}
	for _, at := range wanted {
		if slices.Contains(open, at) {
			continue
		}
		f, err := bind(unix.SOCK_STREAM, at)
		if errors.Is(err, unix.EADDRINUSE) {
			log.Printf("a sandbox has its own server at %s, and reaches the host's only through the proxy", at)
		}
		if err == nil { // the kernel may have no IPv6
			open = append(open, at)
			l.Ports = append(l.Ports, proto.File{File: f})
		}
	}
	n.loopback = open
}

// listenAtGateway routes reach to the gateway, and opens its new ports. It leaves the thread there.
func (n *Network) listenAtGateway(reach tosandboxd.Reach, l *toegressd.Listeners) error {
	if len(reach.Ports) == 0 {
		return nil
	}
	if err := n.makeGateway(); err != nil {
		return err
	}
	ports, err := n.gateway.listen(n.namespace, reach)
	l.Ports = append(l.Ports, ports...)
	return err
}

// Dial begins a connection to a server in the sandbox.
func (n *Network) Dial(to netip.AddrPort) (conn proto.File, err error) {
	if !inside.Has(to.Addr()) {
		return conn, fmt.Errorf("%s is not in the sandbox", to)
	}
	err = n.run(func() error {
		family, addr := sockaddr(to)
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return fmt.Errorf("socket: %w", err)
		}
		if err := unix.Connect(fd, addr); err != nil && !errors.Is(err, unix.EINPROGRESS) {
			_ = unix.Close(fd)
			return fmt.Errorf("connect to %s: %w", to, err)
		}
		conn.File = os.NewFile(uintptr(fd), "inside")
		return nil
	})
	return conn, err
}

func sockaddr(at netip.AddrPort) (family int, addr unix.Sockaddr) {
	if at.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Port: int(at.Port()), Addr: at.Addr().As4()}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Port: int(at.Port()), Addr: at.Addr().As16()}
}

// bind returns a socket that receives at an address, which no other socket can share.
func bind(kind int, at netip.AddrPort) (*os.File, error) {
	family, addr := sockaddr(at)
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("socket: %w", err)
	}
	if kind == unix.SOCK_STREAM {
		// Closed connections must not hold the port. Only with UDP would this let others in.
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		// Nothing here is congested, and a host's default may pace each packet with a timer.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	err = unix.Bind(fd, addr)
	if err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("bind %s: %w", at, err)
	}
	return os.NewFile(uintptr(fd), "listener"), nil
}
