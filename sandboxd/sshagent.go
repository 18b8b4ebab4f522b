package main

import (
	"fmt"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosandboxd"
	"hermesd/sandboxd/internal/sshconfig"
	"hermesd/sandboxd/internal/thread"
)

// installSSH puts the settings for ssh in force, if they have changed.
func (b *builder) installSSH(next tosandboxd.SSH) error {
	var had tosandboxd.SSH
	if b.config != nil {
		had = b.config.SSH
	}
	if next == had {
		return nil
	}
	return sshconfig.Install(b.proc.Profile, next)
}

// offerSSHAgent gives a sandbox of the profile's own an ssh agent, once the profile has a key.
// A failure keeps no sandbox from running.
func (b *builder) offerSSHAgent(s *sandbox) {
	if !b.config.SSH.HasKeys || s.job != "" || s.hasSSHAgent {
		return
	}
	if s.shape.Image != "" && !s.shape.RemoveOnly {
		if err := sshconfig.AmendImage(s.root); err != nil {
			log.Printf("sandbox %d: its image lacks the settings for ssh: %v", s.id, err)
			s.makeshift = true
		}
	}
	listener, err := s.listenForSSH()
	if err == nil {
		_, err = privsep.Call(b.proc.Peer("egressd"), toegressd.ServeSSHAgent{Sandbox: s.id, Listener: listener})
	}
	if err != nil {
		log.Printf("sandbox %d has no ssh agent: %v", s.id, err)
	}
	s.hasSSHAgent = err == nil
}

// listenForSSH makes the agent's socket in the sandbox's own /run.
func (s *sandbox) listenForSSH() (*os.File, error) {
	for _, m := range s.grants {
		if proto.Below(tosandboxd.SSHAgentSocket, m.Target) { // the host's users could reach it
			return nil, fmt.Errorf("terminal.mounts covers %s", tosandboxd.SSHAgentSocket)
		}
	}
	namespace, err := openMountNamespace(s.init)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("socket: %w", err)
	}
	listener := os.NewFile(uintptr(fd), "ssh agent")
	if err := thread.Spare(func() error { return listenInside(namespace, fd) }); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// listenInside binds with a command's rights, since commands may be changing the way there.
func listenInside(namespace *os.File, socket int) error {
	if err := enterMounts(namespace); err != nil {
		return err
	}
	if err := actAsUser(); err != nil {
		return err
	}
	unix.Umask(0) // this thread's alone; an image has many users
	if err := unix.Bind(socket, &unix.SockaddrUnix{Name: tosandboxd.SSHAgentSocket}); err != nil {
		return fmt.Errorf("bind %s: %w", tosandboxd.SSHAgentSocket, err)
	}
	return unix.Listen(socket, unix.SOMAXCONN)
}
