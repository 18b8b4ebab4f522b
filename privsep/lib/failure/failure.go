// Package failure gives every error that hermesctl shows one of the documented codes.
//
// It runs under the uid of the program that links it, which is never the parent.
package failure

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"hermesd/privsep/proto"
)

// Codes is the closed set.
var Codes = []proto.Code{
	proto.Usage, proto.Invalid, proto.NotFound, proto.Exists, proto.Denied, proto.Conflict,
	proto.Limit, proto.Timeout, proto.Cancelled, proto.Unavailable, proto.Failed,
}

// Of flattens err. It is for a program whose files are those that the user named: a daemon that lacks a file of
// its own has failed, and must not pass that off as the absence of what was asked for.
func Of(err error) proto.Error {
	flat := proto.ErrorFrom(err)
	if !slices.Contains(Codes, flat.Code) { // it has none, or a peer made one up
		flat.Code = systemCode(err)
	}
	return flat
}

func systemCode(err error) proto.Code {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return proto.NotFound
	case errors.Is(err, fs.ErrExist):
		return proto.Exists
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return proto.Denied
	case errors.Is(err, syscall.EADDRINUSE):
		return proto.Conflict
	case errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOTDIR):
		return proto.Invalid
	}
	return proto.Failed
}
