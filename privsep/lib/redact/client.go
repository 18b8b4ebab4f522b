package redact

import (
	"bytes"
	"slices"
	"strings"
)

// A client is a program that takes a password in an option whose name does not say so.
// The same option means something else to others, as in docker run -u 1000:1000.
type client struct {
	name     string
	letters  string   // of its short options
	long     []string // options
	pair     bool     // the value is user:password
	attached bool     // the next word is never the value
}

var clients = []client{
	{name: "curl", letters: "uU", long: []string{"--user", "--proxy-user"}, pair: true},
	{name: "mysql", letters: "p", attached: true},
	{name: "mysqldump", letters: "p", attached: true},
	{name: "mariadb", letters: "p", attached: true},
	{name: "sshpass", letters: "p"},
	{name: "redis-cli", letters: "a"},
	{name: "login", letters: "p"}, // of docker, az and others
}

func clientNamed(word []byte) *client {
	for i := range clients {
		if clients[i].name == string(word) {
			return &clients[i]
		}
	}
	return nil
}

// curlSwitches may come before the u in a cluster. They take no value.
var curlSwitches = only("fgGiIkLnNOsSv")

// findTests follow a directory that is named after a client.
var findTests = []string{"-path", "-perm", "-print", "-print0", "-printf", "-prune"}

// argument is find for what follows a client's name, up to the end of its command.
func (v *view) argument(c *client) (f finding) {
	b := v.at(0)
	switch {
	case b == '\n' || b == ';' || b == '|':
		return finding{end: 1}
	case v.has(0, "\\\n"):
		f.end = 2
	case b == ' ' && v.at(1) == '-':
		if f = v.option(c); f.end == 0 {
			f.end = 1
		}
	case opens[b]:
		f = v.find(0)
	default:
		f.end = 1
	}
	if f.client == nil && f.key == 0 {
		f.client = c
	}
	return f
}

// option masks the password in the option that follows the space with which the view begins.
func (v *view) option(c *client) finding {
	i := v.run(1, inWord, 16)
	word := string(v.text[1:i])
	if !slices.Contains(c.long, word) {
		i = 2
		if c.pair {
			i = v.run(i, curlSwitches, 8)
		}
		if strings.IndexByte(c.letters, v.at(i)) < 0 || slices.Contains(findTests, word) {
			return finding{}
		}
		i++
	} else if v.at(i) == '=' {
		i++
	}
	if !c.attached {
		i = v.run(i, blank, 32)
	}
	from, class := v.quote(i), inCommand
	if from > i && !v.command {
		class = inQuotes[v.text[i]]
	}
	if c.pair {
		colon := bytes.IndexByte(v.text[from:v.run(from, class, 128)], ':')
		if colon < 0 {
			return finding{}
		}
		if !class[v.at(from+colon+1)] {
			return v.lone(from, from+colon)
		}
		from += colon + 1
	}
	end, class := v.value(from, class)
	if end == from || v.text[from] == '-' || !c.pair && !c.attached && v.run(from, digit, 5) == end { // a port
		return finding{}
	}
	return finding{from: from, end: end, mask: stars, class: class}
}

// lone masks a user's name that comes without a password, if it looks like a token.
func (v *view) lone(from, end int) finding {
	name := v.text[from:end]
	if len(name) < 20 || v.run(from, inWord, window) != end || !bytes.ContainsAny(name, alphanumeric[:10]) {
		return finding{}
	}
	return v.secret(from, end, nil)
}
