package redact

import (
	"bytes"
	"slices"
	"strings"
)

// Names are compared in lower case, without _ and -.
var (
	// parameters are secret in a URL's query.
	parameters = []string{
		"accesstoken", "refreshtoken", "idtoken", "token", "apikey", "clientsecret", "password", "passwd", "auth",
		"jwt", "session", "sessionid", "secret", "key", "code", "sig", "signature", "xamzsignature",
		"xamzsecuritytoken", "xgoogsignature",
	}
	// keys are secret wherever they are given a value, if they are the whole name.
	keys = []string{"token", "auth", "jwt", "authorization", "proxyauthorization", "bearer"}
	// endings make any name secret.
	endings = append([]string{
		"apikey", "secretkey", "accesskey", "privatekey", "accesstoken", "refreshtoken", "idtoken", "authtoken",
		"apitoken", "bottoken", "sessiontoken", "privatetoken", "securitytoken", "accountkey", "secretkeybase",
		"signingkey", "encryptionkey", "masterkey", "presharedkey",
	}, passwordEndings...)
	// passwordEndings are those whose value a person chooses, so that it may be a small number.
	passwordEndings = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "seedphrase", "dbpass", "pgpass", "sqlpass",
		"redispass", "mailpass", "smtppass", "ftppass", "sshpass", "userpass", "adminpass", "rootpass", "authpass",
		"storepass", "keypass", "dbpwd", "userpwd", "adminpwd", "dbpw", "rootpw", "bindpw", "adminpw",
	}
	// variableEndings do so only in NAME=value, or after a name in upper case: next_token is a cursor.
	variableEndings = []string{"token", "credential", "credentials", "creds"}
	// upperEndings do so only as they are written here: sort_key is no secret.
	upperEndings = append([]string{
		"_KEY", "_AUTH", "_PAT", "_JWT", "_PSK", "_SALT", "_PEPPER", "_MNEMONIC",
	}, shortPasswords...)
	// shortPasswords are those of them that stand for "password".
	shortPasswords = []string{"_PASS", "_PWD", "_PW", "_PSW", "_PSWD", "Pwd", "_pwd", "_pw"}
	// qualifiers may follow the name of a variable, as in API_KEY_PROD.
	qualifiers = []string{
		"_PROD", "_PRODUCTION", "_STAGING", "_DEV", "_TEST", "_LIVE", "_OLD", "_NEW", "_VALUE", "_B64", "_BASE64",
	}

	// plainValues are what programs and prose put after such names.
	plainValues = []string{
		"true", "false", "null", "nil", "none", "yes", "no", "on", "off", "undefined", "str", "string", "bytes", "int",
		"bool", "any", "required", "optional", "missing", "invalid", "expired", "empty",
	}
)

// nameEnds holds the last three letters of every word that a rule looks for.
var nameEnds = func() (ends triples) {
	add := func(name string) {
		n := len(name)
		ends.add(name[n-3], name[n-2], name[n-1])
	}
	for _, names := range [][]string{keys, endings, variableEndings, upperEndings, {"-----BEGIN", "cookie"}} {
		for _, name := range names {
			add(name)
		}
	}
	for _, c := range clients {
		add(c.name)
	}
	return ends
}()

// mayName is a quick test that most words fail.
func mayName(word []byte) bool {
	n := len(word)
	return n > 2 && nameEnds.has(word[n-3], word[n-2], word[n-1])
}

// unqualified returns the name of a variable without a number or a qualifier at its end.
func unqualified(word []byte) []byte {
	if len(word) == 0 || !upperCase[word[0]] {
		return word
	}
	if at := bytes.LastIndexByte(word, '_'); at > 0 && slices.Contains(qualifiers, string(word[at:])) {
		return word[:at]
	}
	if digit[word[len(word)-1]] {
		return bytes.TrimRight(word, "0123456789_")
	}
	return word
}

// A folded is the end of a name, as names are compared.
type folded struct {
	text  [24]byte
	start int
}

func fold(name []byte) (f folded) {
	f.start = len(f.text)
	for i := len(name) - 1; i >= 0 && f.start > 0; i-- {
		if c := name[i]; c != '_' && c != '-' {
			f.start--
			f.text[f.start] = c | 0x20
		}
	}
	return f
}

func (f *folded) is(names ...string) bool { return slices.Contains(names, string(f.text[f.start:])) }

func (f *folded) endsIn(endings ...string) bool { return endsIn(f.text[f.start:], endings) }

func endsIn(name []byte, endings []string) bool {
	for _, ending := range endings {
		if at := len(name) - len(ending); at >= 0 && name[at] == ending[0] && string(name[at:]) == ending {
			return true
		}
	}
	return false
}

const shellPunctuation = " \"'`\\&;|<>()"

var (
	blank       = only(" \t")
	inCommand   = except(shellPunctuation + "${}")
	inValue     = except(shellPunctuation + ",}]")
	inVariable  = except(" \"'`\\")
	inParameter = except(shellPunctuation + "#,}]")
	inAuthority = except(" \"`\\<>/")
	inHeader    = except("\"'`\\")
	inElement   = except("<>")
	inName      = only(alphanumeric[10:] + "_.")
	inQuotes    = map[byte]*class{'"': except(`"`), '\'': except(`'`), '\\': except(`"\`)}
	// opensValue leaves out what begins a variable, a template, a mask or more code.
	opensValue = except(shellPunctuation + "${}[]*%=:,~")
)

// value returns the end of the secret of class c that begins at i, or i if none does.
func (v *view) value(i int, c *class) (int, *class) {
	if v.command {
		c = inCommand
	}
	if !opensValue[v.at(i)] {
		return i, c
	}
	return v.run(i, c, window), c
}

func (v *view) parameter() finding {
	n := v.run(1, inWord, 32)
	name := fold(v.text[1:n])
	if v.at(n) != '=' || !name.is(parameters...) {
		return finding{}
	}
	end, c := v.value(n+1, inParameter)
	if end == n+1 || name.is("key", "code") && readable(v.text[n+1:end]) {
		return finding{}
	}
	return finding{from: n + 1, end: end, mask: stars, class: c}
}

// urlPassword looks at the authority that begins at i.
func (v *view) urlPassword(i int) finding {
	authority := v.text[i:v.run(i, inAuthority, window)]
	colon, at := bytes.IndexByte(authority, ':')+1, bytes.LastIndexByte(authority, '@')
	if end := i + len(authority); colon > 0 && at < 0 && v.run(i+colon, digit, 8) < end && authority[0] != '[' {
		// What follows the colon is no port, so the slash that ended it may be the password's.
		at = bytes.IndexByte(v.text[i:v.run(end, inVariable, 48)], '@')
	}
	if at > 0 && (colon == 0 || colon >= at) {
		return v.lone(i, i+bytes.IndexAny(authority, ":@"))
	}
	if colon == 0 || at <= colon || strings.IndexByte("${[*", authority[colon]) >= 0 ||
		v.command && v.run(i+colon, inCommand, window) < i+at {
		return finding{}
	}
	return finding{from: i + colon, end: i + at, mask: stars}
}

// quote returns the end of a quotation mark at i, which may be escaped, or else i.
func (v *view) quote(i int) int {
	if c := v.at(i); c == '"' || c == '\'' {
		return i + 1
	}
	if v.has(i, `\"`) {
		return i + 2
	}
	return i
}

// sign returns where the value after a name begins, or 0. It is tight in NAME=value and --name value.
func (v *view) sign(n int) (i int, tight bool) {
	if v.at(n) == '=' && v.at(n+1) != '>' {
		return n + 1, true
	}
	i = v.quote(n)
	if i > n && v.at(i) == ']' {
		i++
	}
	i = v.run(i, blank, 32)
	switch {
	case v.has(i, ":=") || v.has(i, "=>"):
		return v.run(i+2, blank, 32), false
	case v.at(i) == ':' || v.at(i) == '=':
		return v.run(i+1, blank, 32), false
	case i == n+1 && v.text[n] == ' ' && v.has(0, "--") && v.at(i) != '-' && !v.has(0, "--no-"):
		return i, true
	}
	return 0, false
}

// assignment masks the value that is given to the word that ends at n, if that names a secret.
func (v *view) assignment(n int) finding {
	word := v.text[:n]
	if v.at(n) == '=' {
		word = unqualified(word)
	}
	if !mayName(word) {
		return finding{}
	}
	name := fold(word)
	if name.is("cookie", "setcookie") {
		return v.cookies(n)
	}
	if v.at(n) == '>' && name.endsIn(endings...) {
		return v.element(n + 1)
	}
	always := name.is(keys...) || name.endsIn(endings...) || endsIn(word, upperEndings)
	// Only as a variable, since a test's report has "PASS: name".
	always = always || string(word) == "PASS" && v.at(n) == '='
	if !always && !name.endsIn(variableEndings...) {
		return finding{}
	}
	if name.is("bearer") {
		return v.credential(n, 16)
	}
	upper := !bytes.ContainsAny(word, alphanumeric[36:])
	i, tight := v.sign(n)
	if i == 0 && string(word) == "password" {
		return v.netrc(n)
	}
	if i == 0 || !always && !upper && !tight {
		return finding{}
	}
	return v.assigned(word, i, tight)
}

// assigned masks the value at i, which is given to a word that names a secret.
func (v *view) assigned(word []byte, i int, tight bool) finding {
	name := fold(word)
	upper := !bytes.ContainsAny(word, alphanumeric[36:])
	from, c := v.valueStart(i, upper && tight)
	if name.endsIn("authorization") {
		if end, ok := v.authScheme(from); ok {
			return v.credential(end, 6)
		}
	}
	if v.isPEMOrPath(from, name.endsIn("accesskey", "secret")) {
		return finding{}
	}
	end, c := v.valueWithEscapes(from, c)
	if end-from >= 64 { // too long to be anything else
		return v.secret(from, end, c)
	}
	password := name.endsIn(passwordEndings...) || endsIn(word, shortPasswords)
	if end == from || v.harmless(from, end, password) || ordinary(word, v.text[from:end]) {
		return finding{}
	}
	if from == i && v.code(&name, from, end, tight, !upper && name.is(keys...)) {
		return finding{}
	}
	return v.secret(from, end, c)
}

// valueStart returns where the value at i begins, after any quote, and the class of its bytes.
func (v *view) valueStart(i int, ofVariable bool) (from int, c *class) {
	from = v.quote(i)
	switch {
	case from > i:
		return from, inQuotes[v.text[i]]
	case ofVariable:
		return from, inVariable
	}
	return from, inValue
}

// authScheme returns the end of the scheme, such as Basic, with which the value at from begins.
func (v *view) authScheme(from int) (end int, ok bool) {
	if v.at(from) == '[' { // as Go prints a header
		if end := v.run(from+1, unbroken, 12); v.at(end) == ' ' {
			return end, true
		}
	}
	end = v.run(from, unbroken, 12)
	return end, end > from && v.at(end) == ' '
}

// isPEMOrPath reports whether the value at from is a key, which another rule masks, or names a file.
// One that may be base64 can begin with a slash too.
func (v *view) isPEMOrPath(from int, mayBeBase64 bool) bool {
	return v.has(from, "-----BEGIN") || v.has(from, "./") || v.at(from) == '/' && (v.command || !mayBeBase64)
}

// valueWithEscapes is value, going on past each \" within double quotes.
func (v *view) valueWithEscapes(from int, c *class) (int, *class) {
	end, c := v.value(from, c)
	for c == inQuotes['"'] && end > from && v.text[end-1] == '\\' && v.at(end) == '"' {
		end = v.run(end+1, c, window)
	}
	return end, c
}

// netrc masks the one word between the "password" that ends at n and the end of the line, unless
// prose could have it. In a command that word could be a program, as after sudo -u password.
func (v *view) netrc(n int) finding {
	from := v.run(n, blank, 32)
	end, _ := v.value(from, inVariable)
	word := v.text[from:end]
	if v.command || from == n || len(word) < 6 || len(word) > 256 ||
		!v.endsLine(end) || !bytes.ContainsAny(word, alphanumeric[:10]) {
		return finding{}
	}
	return v.secret(from, end, nil)
}

// cookies masks the value of the header whose name ends at n, from its first equals sign on.
func (v *view) cookies(n int) finding {
	i, tight := v.sign(n)
	if i == 0 || tight {
		return finding{}
	}
	i = v.quote(i)
	sign := v.run(i, inDotted, 64)
	if sign == i || v.at(sign) != '=' {
		return finding{}
	}
	if end, c := v.value(sign+1, inHeader); end > sign+1 {
		return finding{from: sign + 1, end: end, mask: stars, class: c}
	}
	return finding{}
}

// element masks the text of an XML element, which begins at i.
func (v *view) element(i int) finding {
	if end, _ := v.value(i, inElement); end > i && v.has(end, "</") && !v.harmless(i, end, true) {
		return v.secret(i, end, nil)
	}
	return finding{}
}

// credential masks what follows the space at i after a scheme, unless it is a word of a sentence.
func (v *view) credential(i, least int) finding {
	if v.at(i) != ' ' {
		return finding{}
	}
	end, c := v.value(i+1, inValue)
	text := v.text[i+1 : end]
	if len(text) < least || len(text) < 16 && !bytes.ContainsAny(text[1:], alphanumeric[:36]+"-_") {
		return finding{}
	}
	return v.secret(i+1, end, c)
}

// harmless reports whether a value is a switch, a type or a small number.
func (v *view) harmless(from, end int, password bool) bool {
	value := fold(v.text[from:end])
	return value.is(plainValues...) || !password && end-from < 8 && v.run(from, digit, 8) == end
}

// code reports whether a value without quotes is an expression, or a word of a sentence.
// vague is set after a name that prose has too, as in "unexpected token: identifier".
func (v *view) code(name *folded, from, end int, tight, vague bool) bool {
	stop := v.run(from, inDotted, 64)
	if c := v.at(stop); stop > from && (c == '(' || c == '[') && !digit[v.text[stop-1]] {
		return true
	}
	if v.run(from, inName, 64) < end {
		return false
	}
	text, own := v.text[from:end], string(name.text[name.start:])
	value, dotted := fold(text), bytes.IndexByte(text, '.') >= 0
	next := v.at(end)
	switch {
	case next == ',' || next == ')':
		return dotted || value.endsIn(own) || !tight
	case tight:
		return false
	}
	return dotted || value.is(own) || !v.endsLine(end) && len(text) < 16 || vague && len(text) < 12
}
