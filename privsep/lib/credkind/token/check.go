package token

import (
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"hermesd/privsep/lib/credkind/sshkey"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/proto/tosecretd"
)

// otherProtocols names what listens on the ports that are known to have no web server.
var otherProtocols = map[uint16]string{
	21: "FTP", 22: "ssh", 23: "telnet", 25: "SMTP", 53: "DNS", 110: "POP3", 143: "IMAP", 389: "LDAP",
	445: "SMB", 465: "SMTP", 587: "SMTP", 636: "LDAP", 990: "FTP", 993: "IMAP", 995: "POP3",
	1433: "SQL Server", 1521: "Oracle", 1883: "MQTT", 3306: "MySQL", 3389: "RDP", 4222: "NATS",
	5432: "PostgreSQL", 5439: "Redshift", 5671: "AMQP", 5672: "AMQP", 6379: "Redis", 6380: "Redis",
	6432: "PgBouncer", 6667: "IRC", 6697: "IRC", 7687: "Neo4j", 8883: "MQTT", 9042: "Cassandra", 9092: "Kafka",
	9418: "git's own protocol", 11211: "memcached", 26257: "CockroachDB", 27017: "MongoDB",
}

// ownHeaders are those that egressd writes itself, or that do not pass a proxy.
var ownHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Length", "Host", "Keep-Alive", "Proxy-Authenticate",
	"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// Check refuses a binding whose placeholder could never be replaced.
func (Kind) Check(b tosecretd.Binding, value string) error {
	if err := CheckSendable(b, value); err != nil {
		return err
	}
	if err := CheckPorts(b); err != nil {
		return err
	}
	if slices.Contains(ownHeaders, textproto.CanonicalMIMEHeaderKey(b.Header)) {
		return fmt.Errorf("credentials.%s.header names %s, which does not reach a server as it was sent",
			b.Name, b.Header)
	}
	if !b.BuiltIn && (b.Query != "" || b.Paths != nil || b.Body != "") { // where any text can be escaped
		return nil
	}
	if strings.ContainsAny(value, "\r\n") {
		return fmt.Errorf("%s has more than one line, which a header cannot carry; give the token alone, "+
			"or first name its field in credentials.%[1]s.body", b.Name)
	}
	return nil
}

// CheckSendable refuses to let a private key be used as a token.
func CheckSendable(b tosecretd.Binding, value string) error {
	if !sshkey.IsPrivate(value) {
		return nil
	}
	return fmt.Errorf("%s holds a private key, which is never sent as a token; "+
		"set credentials.%[1]s.kind to ssh or certificate, or else %s", b.Name, exposing(b))
}

// CheckPorts refuses hosts that take no HTTPS. One whose header is named is taken for a web server at any port.
func CheckPorts(b tosecretd.Binding) error {
	isSecure := func(p hostpattern.Pattern) bool { return p.Port != 80 }
	if len(b.Hosts) > 0 && !slices.ContainsFunc(b.Hosts, isSecure) {
		return fmt.Errorf("%s cannot be bound to %s alone, since it is sent only over TLS; leave the port out",
			b.Name, b.Hosts[0])
	}
	for _, host := range b.Hosts {
		if protocol := otherProtocols[host.Port]; protocol != "" && b.Header == "" {
			return fmt.Errorf("%s cannot be bound to %s: that port is for %s, and this credential is used only "+
				"in HTTPS; for a token whose web server listens there, set credentials.%[1]s.kind to token; %[4]s",
				b.Name, host, protocol, exposing(b))
		}
	}
	return nil
}

func exposing(b tosecretd.Binding) string {
	return "credentials." + b.Name + ".expose gives a sandbox the real value"
}
