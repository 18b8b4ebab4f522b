package auditscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
)

// A shape is the JSON that hermesd writes for a Go type: no spaces, no nulls, and members in the order of the
// fields. Whatever fits a shape, encoding/json accepts too, and decodes to the same value.
type shape struct {
	kind    reflect.Kind // Invalid fits nothing
	custom  reflect.Type // if the type decodes itself
	most    uint64       // of an integer
	element *shape       // of a slice or a pointer
	members []member     // of a struct
	hints   [256]uint8   // by hintOf a key, a member that is not after the key's own
}

type member struct {
	*shape
	key        []byte // with its quotes and its colon
	start, cut uint64 // the key's first eight bytes, and a mask for as many as it has
	index      []int
}

// misfit stands in for the end of a value that does not fit its shape.
const misfit = -1

func shapeOf(t reflect.Type) *shape {
	s := &shape{kind: t.Kind()}
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s.custom = t
	case s.kind == reflect.Int || s.kind == reflect.Int64:
		s.most = math.MaxInt64 >> (64 - t.Bits())
	case s.kind == reflect.Uint16:
		s.most = math.MaxUint16
	case s.kind == reflect.Slice || s.kind == reflect.Pointer:
		s.element = shapeOf(t.Elem())
	case s.kind == reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
				s.members = append(s.members, newMember(name, f))
			}
		}
		for i, m := range slices.Backward(s.members) {
			s.hints[hintOf(m.start)] = uint8(min(i, math.MaxUint8))
		}
	}
	return s
}

// hintOf hashes a key's first four bytes, which even the shortest has.
func hintOf(start uint64) uint8 { return uint8(uint32(start) * 0x9e3779b1 >> 24) }

func newMember(name string, f reflect.StructField) member {
	key := []byte(`"` + name + `":`)
	cut := startOf(bytes.Repeat([]byte{0xff}, len(key)))
	return member{shape: shapeOf(f.Type), key: key, start: startOf(key), cut: cut, index: f.Index}
}

// read returns the end of the value at text[at:]. Unless into is the zero Value, it stores the value there.
func (s *shape) read(text []byte, at int, into reflect.Value) int {
	if s.custom != nil {
		return s.readCustom(text, at, into)
	}
	switch s.kind {
	case reflect.String:
		end := endOfString(text, at)
		if end != misfit && into.IsValid() {
			into.SetString(string(unquote(text[at:end])))
		}
		return end
	case reflect.Int, reflect.Int64, reflect.Uint16:
		return s.readInteger(text, at, into)
	case reflect.Float64:
		return decodeUpTo(text, at, endOfDecimal(text, at), into)
	case reflect.Bool:
		return decodeUpTo(text, at, endOfTrue(text, at), into)
	case reflect.Pointer:
		if into.IsValid() {
			into.Set(reflect.New(into.Type().Elem()))
			into = into.Elem()
		}
		return s.element.read(text, at, into)
	case reflect.Slice:
		return s.readArray(text, at, into)
	case reflect.Struct:
		return s.readObject(text, at, into, nil)
	}
	return misfit
}

// decodeUpTo leaves a rare kind of value to encoding/json.
func decodeUpTo(text []byte, at, end int, into reflect.Value) int {
	if end != misfit && into.IsValid() && json.Unmarshal(text[at:end], into.Addr().Interface()) != nil {
		return misfit
	}
	return end
}

func (s *shape) readCustom(text []byte, at int, into reflect.Value) int {
	end := max(endOfString(text, at), endOfDecimal(text, at))
	if !into.IsValid() {
		into = reflect.New(s.custom).Elem()
	}
	value, ok := reflect.TypeAssert[json.Unmarshaler](into.Addr())
	if end == misfit || !ok || value.UnmarshalJSON(text[at:end]) != nil {
		return misfit
	}
	return end
}

func (s *shape) readInteger(text []byte, at int, into reflect.Value) int {
	n, end := integer(text, at)
	switch {
	case end == misfit || n > int64(s.most) || n < -int64(s.most) || text[at] == '-' && s.kind == reflect.Uint16:
		return misfit
	case !into.IsValid():
	case s.kind == reflect.Uint16:
		into.SetUint(uint64(n))
	default:
		into.SetInt(n)
	}
	return end
}

func (s *shape) readArray(text []byte, at int, into reflect.Value) int {
	for before := byte('['); has(text, at, before); before = ',' {
		var element reflect.Value
		if into.IsValid() {
			into.Grow(max(4-into.Len(), 1))
			into.SetLen(into.Len() + 1)
			element = into.Index(into.Len() - 1)
		}
		at = s.element.read(text, at+1, element)
		if has(text, at, ']') {
			return at + 1
		}
	}
	return misfit
}

// An extent is where a member's value is in a line.
type extent struct{ start, end int32 }

// readObject also notes in found, unless that is nil, where each member is.
func (s *shape) readObject(text []byte, at int, into reflect.Value, found []extent) int {
	next := 0
	for before := byte('{'); has(text, at, before); before = ',' {
		if next = s.find(text[at+1:], next); next == misfit {
			break
		}
		m := &s.members[next]
		start := at + 1 + len(m.key)
		switch {
		case into.IsValid():
			at = m.read(text, start, into.FieldByIndex(m.index))
		case m.kind == reflect.String && m.custom == nil: // most members are of these two kinds
			at = endOfString(text, start)
		case m.kind == reflect.Int64 && m.custom == nil:
			_, at = integer(text, start)
		default:
			at = m.read(text, start, into)
		}
		if found != nil {
			found[next] = extent{int32(start), int32(at)}
		}
		next++
		if has(text, at, '}') {
			return at + 1
		}
	}
	return misfit
}

// find returns the number of the member, from first on, with whose key the text begins.
func (s *shape) find(text []byte, first int) int {
	var start uint64
	if len(text) >= 8 {
		start = binary.LittleEndian.Uint64(text)
	} else {
		start = startOf(text)
	}
	for i := max(first, int(s.hints[hintOf(start)])); i < len(s.members); i++ {
		m := &s.members[i]
		if start&m.cut == m.start && (len(m.key) <= 8 || bytes.HasPrefix(text, m.key)) {
			return i
		}
	}
	return misfit
}

// startOf returns the first eight bytes, with zeros for those that are lacking.
func startOf(text []byte) uint64 {
	var start [8]byte
	copy(start[:], text)
	return binary.LittleEndian.Uint64(start[:])
}
