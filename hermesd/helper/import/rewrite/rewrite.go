// Package rewrite copies a SQLite database row by row into a new one, and has its text masked on the way.
// So nothing of a free page, an old frame of the log or a full-text index reaches the copy. It opens no file,
// and runs under the import helper's uid.
package rewrite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime/debug"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"hermesd/privsep/lib/database"
)

// MaxSize caps a database. The helper's memory must hold it three times.
const MaxSize = 256 << 20

// A DB is a database in memory.
type DB struct{ *sql.DB }

// inMemory is what the driver's connection can do with such a database.
type inMemory interface {
	Serialize() ([]byte, error)
	Deserialize([]byte) error
}

func create() (DB, error) {
	db, err := sql.Open("sqlite", ":memory:?_pragma=temp_store(MEMORY)&_pragma=journal_mode(OFF)")
	if err != nil {
		return DB{}, err
	}
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	return DB{db}, nil
}

func (db DB) withConnection(use func(inMemory) error) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return conn.Raw(func(driver any) error { return use(driver.(inMemory)) })
}

// Load reads a database of size bytes, with what its write-ahead log has committed.
func Load(file io.ReaderAt, size int64, wal io.ReaderAt) (DB, error) {
	defer debug.FreeOSMemory()
	index, err := readWAL(wal)
	if err != nil {
		return DB{}, err
	}
	if index.pages > 0 {
		size = index.pages * index.pageSize
	}
	const headerSize = 100
	if size < headerSize {
		return DB{}, errors.New("it is cut short")
	}
	if size > MaxSize {
		return DB{}, fmt.Errorf("it is larger than %d MB", MaxSize>>20)
	}
	image := make([]byte, size)
	if _, err := file.ReadAt(image, 0); unlessEOF(err) != nil {
		return DB{}, err
	}
	if err := index.apply(wal, image); err != nil {
		return DB{}, err
	}
	// These two say that there is a log, which a database in memory cannot have.
	image[18] = 1
	image[19] = 1
	db, err := create()
	if err != nil {
		return DB{}, err
	}
	return db, db.withConnection(func(c inMemory) error { return c.Deserialize(image) })
}

// Finish closes the database, and returns it as a file.
func (db DB) Finish() (file []byte, err error) {
	defer db.Close()
	err = db.withConnection(func(c inMemory) error {
		file, err = c.Serialize()
		return err
	})
	return file, err
}

// A Mask returns text of the same length, without what must not be copied.
type Mask func(text []byte) ([]byte, error)

// A Filter returns the condition, in SQL, on the rows of a table that are copied.
type Filter func(table string) string

// Everything is the filter that passes every row.
func Everything(string) string { return "true" }

// An object is a table, an index, a view or a trigger.
type object struct {
	kind, name, definition string
	withoutRowid           bool
}

// externalContent matches the definition of a full-text index that has no text of its own.
var externalContent = regexp.MustCompile(`(?is)^create virtual table.*\bcontent\s*=`)

// objects lists the schema in an order in which it can be made. SQLite makes its own tables, and those of an index.
func (db DB) objects() (all []object, err error) {
	rows, err := db.Query(`SELECT s.type, s.name, s.sql, ifnull(t.wr, 0) FROM sqlite_schema s
		LEFT JOIN pragma_table_list t ON t.name = s.name AND t.schema = 'main' AND s.type = 'table'
		WHERE s.sql IS NOT NULL AND s.name NOT GLOB 'sqlite_*' AND t.type IS NOT 'shadow'
		ORDER BY s.type != 'table', s.rowid`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var o object
		if err := rows.Scan(&o.kind, &o.name, &o.definition, &o.withoutRowid); err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, rows.Err()
}

// Copy returns a new database with the same schema, and the rows that filter passes.
func (db DB) Copy(filter Filter, mask Mask) (DB, error) {
	objects, err := db.objects()
	if err != nil {
		return DB{}, err
	}
	to, err := create()
	if err != nil {
		return DB{}, err
	}
	c := copier{from: db, to: to, filter: filter, mask: mask}
	if err := c.copyAll(objects); err != nil {
		to.Close()
		return DB{}, err
	}
	return to, nil
}

func (c copier) copyAll(objects []object) error {
	if err := c.copyVersions(); err != nil {
		return err
	}
	if _, err := c.to.Exec("BEGIN"); err != nil {
		return err
	}
	var rebuilds []string
	for _, o := range objects { // every table is full before there is a trigger
		_, err := c.to.Exec(o.definition)
		if externalContent.MatchString(o.definition) {
			rebuilds = append(rebuilds, fmt.Sprintf("INSERT INTO %s (%[1]s) VALUES ('rebuild');", quote(o.name)))
		} else if err == nil && o.kind == "table" {
			err = c.copyTable(o)
		}
		if err != nil {
			return fmt.Errorf("%s %.64s: %w", o.kind, o.name, err)
		}
	}
	_, err := c.to.Exec(strings.Join(rebuilds, "") + "COMMIT")
	return err
}

func (c copier) copyVersions() error {
	for _, pragma := range []string{"user_version", "application_id"} {
		var value int
		if err := c.from.QueryRow("PRAGMA " + pragma).Scan(&value); err != nil {
			return err
		}
		if _, err := c.to.Exec(fmt.Sprintf("PRAGMA %s = %d", pragma, value)); err != nil {
			return err
		}
	}
	return nil
}

// Strings returns the one column of a query.
func (db DB) Strings(query string, arguments ...any) ([]string, error) {
	return database.Select(db.DB, func(text *string) []any { return []any{text} }, query, arguments...)
}

// Columns names those of a table that can be written. A table that does not exist has none.
func (db DB) Columns(table string) ([]string, error) {
	return db.Strings("SELECT name FROM pragma_table_xinfo(?) WHERE hidden = 0", table)
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
