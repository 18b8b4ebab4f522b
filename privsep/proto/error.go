package proto

import (
	"errors"
	"fmt"
)

// Exit statuses of hermesctl exec that do not come from the command.
const (
	StatusTimeout  = 124
	StatusFailed   = 125
	StatusRefused  = 126
	StatusNotFound = 127
)

// An Error is a failed call, as a person should read it.
type Error struct {
	Text   string
	Code   Code   `json:",omitempty"`
	Hint   string `json:",omitempty"` // what to do about it
	Status int    `json:",omitempty"` // StatusRefused or StatusNotFound, if it is either
}

func (e *Error) Error() string { return e.Text }

// Hinted returns an error that comes with advice.
func Hinted(hint, format string, args ...any) error {
	return &Error{Text: fmt.Sprintf(format, args...), Hint: hint}
}

// ErrorFrom flattens err, keeping its code, and the hint and status of an *Error inside it.
func ErrorFrom(err error) Error {
	flat := Error{Text: err.Error(), Code: CodeOf(err)}
	if inner, ok := errors.AsType[*Error](err); ok {
		flat.Hint = inner.Hint
		flat.Status = inner.Status
	}
	return flat
}
