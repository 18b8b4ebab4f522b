// Package dotenv reads and edits .env files in python-dotenv's dialect, which is what
// Hermes Agent's users have. No error or warning quotes a value.
//
// It runs under the uid of the program that links it, which is never the parent.
package dotenv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"hermesd/privsep/lib/lazy"
)

// MaxSize caps a file.
const MaxSize = 1 << 20

// maxWarnings caps those of one file, which may be no .env file at all.
const maxWarnings = 50

// verbatim is the comment that marks a value which Set wrote and which cleaning or
// expansion would otherwise change.
const verbatim = "# verbatim"

// A File is a parsed .env file.
type File struct {
	// Warnings tell what was skipped or cleaned, each as "line: text".
	Warnings   []string
	statements []statement
}

// A statement is one assignment, comment or unreadable line, with the space before it.
type statement struct {
	text       string
	key, value string // key is empty unless it assigns
}

// Decode turns a saved file into UTF-8, going by its byte order mark.
func Decode(data []byte) ([]byte, error) {
	decoder := xunicode.BOMOverride(encoding.Nop.NewDecoder())
	// BOMOverride knows no UTF-32, whose little-endian mark begins like UTF-16's.
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		decoder = utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(decoder, data)
	return text, err
}

// Parse reads a file.
func Parse(data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("larger than the limit of %d KB", MaxSize>>10)
	}
	data, err := Decode(data)
	if err != nil {
		return nil, err
	}
	f := &File{}
	seen := map[string]string{}
	line := 1
	size := 0
	rest := strings.ReplaceAll(string(data), "\x00", "")
	for rest != "" {
		b := scan(rest)
		at := line + lineEnds(b.text[:b.start])
		warn := func(format string, args ...any) { f.warn(at, format, args...) }
		s := statement{text: b.text}
		if last := at + lineEnds(strings.TrimSpace(b.text)); b.broken && last > at {
			warn("the line is not NAME=value, and is skipped up to line %d: close its quote", last)
		} else if b.broken || b.key != "" && !b.assigns {
			warn("the line is not NAME=value, and is skipped")
		} else if b.assigns {
			if s.key, s.value = clean(b, seen, warn); s.key != "" {
				if old := seen[s.key]; old != "" && old != s.value {
					warn("%s is set again, and this line wins", s.key)
				}
				seen[s.key] = s.value
				if !utf8.ValidString(s.value) {
					warn("%s is not UTF-8 text, and cannot be used; save the file as UTF-8", s.key)
				}
			}
		}
		size += len(s.value)
		if size > 2*MaxSize {
			return nil, fmt.Errorf("line %d: the values expand past the limit of %d KB", at, 2*MaxSize>>10)
		}
		f.statements = append(f.statements, s)
		line += lineEnds(b.text)
		rest = rest[len(b.text):]
	}
	return f, nil
}

func (f *File) warn(line int, format string, args ...any) {
	if len(f.Warnings) < maxWarnings {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%d: ", line)+fmt.Sprintf(format, args...))
	} else if len(f.Warnings) == maxWarnings {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%d: further warnings are left out", line))
	}
}

func lineEnds(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}

// maxName is checked apart from validName. As a count there, it would cost every secretd half a megabyte.
const maxName = 128

var (
	// typedName is a name, perhaps with look-alike letters, rather than a pasted value.
	typedName = lazy.Regexp(`^[A-Z0-9_[:^ascii:]]{1,64}$`)
	validName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	tokenName = lazy.Regexp(`_(KEY|TOKEN|SECRET)$`)
	reference = lazy.Regexp(`\$\{([^}:]*)(?::-([^}]*))?\}`)
)

// CheckName returns an error unless name can be an environment variable. The error does
// not quote it, since it may be a value typed in the wrong place.
func CheckName(name string) error {
	if len(name) > maxName || !validName().MatchString(name) {
		return errors.New("a secret's name is up to 128 letters, digits and _, and does not begin with a digit")
	}
	return nil
}

// clean expands references to earlier lines, and removes the look-alike and invisible
// characters that come with copying from a web page or a PDF.
func clean(b binding, seen map[string]string, warn func(string, ...any)) (key, value string) {
	key = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, b.key)
	if CheckName(key) != nil {
		// Dropping a look-alike letter would only make up another name.
		if ascii(key) != key && typedName().MatchString(key) {
			warn("%+q has a character that is not ASCII, and is skipped: type the name again", key)
		} else {
			warn("the name is not letters, digits and _, and the line is skipped")
		}
		return "", ""
	}
	if key != b.key {
		warn("%s: removed an invisible character from the name", key)
	}
	if b.comment == verbatim {
		return key, b.value
	}
	grown := 0
	value = reference().ReplaceAllStringFunc(b.value, func(ref string) string {
		m := reference().FindStringSubmatch(ref)
		v, ok := seen[m[1]]
		if !ok && !strings.Contains(ref, ":-") {
			warn("%s refers to a name that no earlier line sets, and is kept as written", key)
			return ref
		}
		if !ok {
			return m[2]
		}
		if grown > 2*MaxSize {
			return "" // Parse is about to refuse the file
		}
		grown += len(v)
		return v
	})
	if Suspect(key, value) {
		warn("%s: removed characters that are not ASCII from the value; if it stops working, copy it again", key)
		value = ascii(value)
	}
	return key, value
}

// Suspect reports whether value is a key or token with characters that none has.
func Suspect(name, value string) bool { return tokenName().MatchString(name) && ascii(value) != value }

func ascii(s string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return -1
		}
		return r
	}, s)
}

// Values returns what the file sets. Of two lines for one name, the later wins.
func (f *File) Values() map[string]string {
	values := map[string]string{}
	for _, s := range f.statements {
		if s.key != "" {
			values[s.key] = s.value
		}
	}
	return values
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// Set makes name's value exactly value, in place if the file has the name.
func (f *File) Set(name, value string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if strings.Contains(value, "\x00") {
		return fmt.Errorf("the value of %s has a NUL byte, which no variable or header can carry", name)
	}
	s := statement{text: name + `="` + escapes.Replace(value) + `"`, key: name, value: value}
	if Suspect(name, value) || reference().MatchString(value) {
		s.text += " " + verbatim
	}
	s.text += "\n"
	at := slices.IndexFunc(f.statements, func(s statement) bool { return s.key == name })
	if at >= 0 {
		old := f.statements[at].text
		s.text = old[:scan(old).start] + s.text
		f.Delete(name)
	} else if at = len(f.statements); at > 0 && !strings.HasSuffix(f.statements[at-1].text, "\n") {
		f.statements[at-1].text += "\n"
	}
	f.statements = slices.Insert(f.statements, at, s)
	return nil
}

// Delete removes every line that sets name, and reports whether there was one.
func (f *File) Delete(name string) bool {
	before := len(f.statements)
	f.statements = slices.DeleteFunc(f.statements, func(s statement) bool { return s.key == name && name != "" })
	return len(f.statements) < before
}

// Bytes returns the file as UTF-8, with all that was not edited as it was. It fails if
// that text would not read back as the same values: an earlier line's open quote can
// swallow a later one.
func (f *File) Bytes() ([]byte, error) {
	var text []byte
	for _, s := range f.statements {
		text = append(text, s.text...)
	}
	again, err := Parse(text)
	if err != nil {
		return nil, err
	}
	got, want := again.Values(), f.Values()
	for _, s := range f.statements {
		if v, ok := got[s.key]; s.key != "" && (!ok || v != want[s.key] && !reference().MatchString(s.text)) {
			return nil, fmt.Errorf("%s would not read back as it is stored: "+
				"close the open quote on an earlier line", s.key)
		}
	}
	return text, nil
}
