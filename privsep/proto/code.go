package proto

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// A Code is the kind of a failure, for a program to act on. The place that makes an error gives it its code,
// which then survives wrapping with %w, and channels.
type Code string

// The codes. They are public, and hermesd-json(7) describes each.
const (
	Usage       Code = "usage"
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	Exists      Code = "exists"
	Denied      Code = "denied"
	Conflict    Code = "conflict"
	Limit       Code = "limit"
	Timeout     Code = "timeout"
	Cancelled   Code = "cancelled"
	Unavailable Code = "unavailable"
	Failed      Code = "failed"
)

type codedError struct {
	error
	code Code
}

func (e *codedError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an error with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &codedError{fmt.Errorf(format, args...), c}
}

// Hinted returns an error with this code, and with advice.
func (c Code) Hinted(hint, format string, args ...any) error {
	return &Error{Text: fmt.Sprintf(format, args...), Hint: hint, Code: c}
}

// Wrap gives err this code, unless err is nil or has one.
func (c Code) Wrap(err error) error {
	if err == nil || CodeOf(err) != "" {
		return err
	}
	return &codedError{err, c}
}

// CodeOf returns the outermost code in err, or "".
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*codedError](err); ok {
		return coded.code
	}
	flat, ok := errors.AsType[*Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return Limit
	case !ok:
		return ""
	case flat.Code == "" && flat.Status == StatusRefused:
		return Denied
	case flat.Code == "" && flat.Status == StatusNotFound:
		return NotFound
	}
	return flat.Code
}
