package kubernetes

// What the cluster has in place of the internet, a name server and kube-proxy.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// digest is what the mock host answers to a request with that Authorization header. It cannot echo the header,
// since egressd would put the placeholder back.
func digest(authorization string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(authorization)))
}

// startMocks returns the certificate that the mock host shows. The servers last as long as the process.
func startMocks() (ca string, err error) {
	_, err = output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=mock", "-addext", "subjectAltName=DNS:*.example.com", "-keyout", "mock.key", "-out", "mock.crt")
	web, webErr := net.Listen("tcp", mockHost+":443")
	names, namesErr := net.ListenPacket("udp", nameServer)
	service, serviceErr := net.Listen("tcp", apiService)
	if err := errors.Join(err, webErr, namesErr, serviceErr); err != nil {
		return "", err
	}
	answer := func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, digest(r.Header.Get("Authorization"))) }
	go func() { _ = http.ServeTLS(web, http.HandlerFunc(answer), "mock.crt", "mock.key") }()
	go serveNames(names)
	go forward(service, apiServer)
	return contents("mock.crt"), nil
}

// lookUp knows the API's service, ADDRESS.example.net, and every name below example.com.
func lookUp(name string) (netip.Addr, error) {
	switch {
	case name == "kubernetes.default.svc.cluster.local.":
		return netip.MustParseAddrPort(apiService).Addr(), nil
	case strings.HasSuffix(name, ".example.com."):
		return netip.ParseAddr(mockHost)
	}
	return netip.ParseAddr(strings.TrimSuffix(name, ".example.net."))
}

func serveNames(conn net.PacketConn) {
	packet := make([]byte, 4096)
	for {
		n, client, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
			continue
		}
		question := m.Questions[0]
		m.Response = true
		m.RecursionAvailable = true
		if addr, err := lookUp(question.Name.String()); err != nil || !addr.Is4() {
			m.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}}}
		}
		if reply, err := m.Pack(); err == nil {
			_, _ = conn.WriteTo(reply, client)
		}
	}
}

func forward(listener net.Listener, to string) {
	relay := func(from, to net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", to)
		if err != nil {
			client.Close()
			continue
		}
		go relay(client, server)
		go relay(server, client)
	}
}
