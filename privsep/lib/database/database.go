// Package database opens hermesd's SQLite stores.
//
// A store's format is the number of migrations that have been run on it. Once a migration is
// released it is never edited: a change is a new one at the end of the list.
//
// It runs under the uid of the program that links it, which is never the parent.
package database

import (
	"database/sql"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite" // the driver
)

// Open opens or makes the store at path, in WAL mode, and brings it up to date. A commit
// is on the disk when it returns. There is one connection, so close each Rows before the
// next query.
func Open(path string, migrations ...string) (*sql.DB, error) {
	options := url.Values{
		"_pragma": {
			"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)",
			"foreign_keys(ON)", "temp_store(MEMORY)",
		},
		"_txlock": {"immediate"},
	}
	registerSees()
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err == nil {
		db.SetMaxOpenConns(1)
		if err = Transact(db, func(tx *sql.Tx) error { return migrate(tx, migrations) }); err != nil {
			db.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return db, nil
}

func migrate(tx *sql.Tx, migrations []string) error {
	var version int
	if err := tx.QueryRow("PRAGMA user_version").Scan(&version); err != nil || version == len(migrations) {
		return err
	}
	if version < 0 || version > len(migrations) {
		return fmt.Errorf("it has format %d, and this hermesd knows formats up to %d", version, len(migrations))
	}
	for i, migration := range migrations[version:] {
		if _, err := tx.Exec(migration); err != nil {
			return fmt.Errorf("migration to format %d: %w", version+i+1, err)
		}
	}
	_, err := tx.Exec(fmt.Sprint("PRAGMA user_version = ", len(migrations)))
	return err
}

// Transact commits what change does, unless it fails.
func Transact(db *sql.DB, change func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}
