package credential

import (
	"bytes"
	"net/http"
	"slices"
	"sync"

	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

// secrets is all that one response must not hold. The packed values are spelled out only if need be.
type secrets struct {
	pack    tokenpack.Pack
	loose   *forms        // of those that are not packed; nil if there are none
	spelled func() *forms // of them all
}

// secretsOf returns nil if there are none.
func secretsOf(pack tokenpack.Pack, credentials []tosecretd.Credential, more []form) *secrets {
	s := &secrets{pack: pack, loose: formsOf(credentials, more...)}
	switch {
	case !pack.IsEmpty():
		s.spelled = sync.OnceValue(func() *forms { return formsOf(append(pack.All(), credentials...), more...) })
	case s.loose != nil:
		s.spelled = func() *forms { return s.loose }
	default:
		return nil
	}
	return s
}

// suspects returns the forms that a whole text may hold, or nil.
func (s *secrets) suspects(text []byte) *forms {
	if s.pack.MayBeIn(text) {
		return s.spelled()
	}
	return s.loose
}

// whole scrubs a whole text.
func (s *secrets) whole(text []byte) []byte {
	if f := s.suspects(text); f != nil && f.Contains(text) {
		text, _ = f.replace(nil, text, true)
	}
	return text
}

func (s *secrets) text(text string) string { return string(s.whole([]byte(text))) }

// header scrubs values, and drops a field whose name holds a secret in another case.
func (s *secrets) header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = s.text(values[i])
		}
		if f := s.suspects([]byte(name)); f != nil && f.inAnyCase(name) {
			delete(header, name)
		}
	}
}

func (all *forms) inAnyCase(name string) bool {
	for _, f := range slices.Backward(all.list) {
		if len(name) < len(f.secret) {
			break
		}
		if len(f.secret) < tokenpack.MinEncoded {
			continue
		}
		if bytes.Contains(bytes.ToLower([]byte(name)), bytes.ToLower(f.secret)) {
			return true
		}
	}
	return false
}
