package main

import (
	"os"
	"testing"
)

func TestOnlyAnAbsentDatabaseWasNeverWritten(t *testing.T) {
	db := t.TempDir() + "/db"
	if at := lastWritten(db + "/state.db"); !at.IsZero() {
		t.Errorf("one that does not exist was written at %v", at)
	}
	if err := os.WriteFile(db, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if lastWritten(db + "/state.db").IsZero() {
		t.Error("one that cannot be looked at passes for empty")
	}
}
