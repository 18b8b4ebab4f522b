package database

import (
	"database/sql/driver"
	"errors"
	"sync"

	"modernc.org/sqlite"

	"hermesd/privsep/lib/privacy"
)

// registerSees lets a query call privacy.Scope.Sees as sees(viewer, owner), so that it can limit and sort
// what is left. It comes before any connection, and not at the start: it wakes SQLite's allocator.
var registerSees = sync.OnceFunc(func() {
	sqlite.MustRegisterDeterministicScalarFunction("sees", 2, sees)
})

func sees(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	viewer, hasViewer := args[0].(string)
	owner, hasOwner := args[1].(string)
	if !hasViewer || !hasOwner {
		return nil, errors.New("sees takes two scopes")
	}
	return privacy.Scope(viewer).Sees(privacy.Scope(owner)), nil
}
