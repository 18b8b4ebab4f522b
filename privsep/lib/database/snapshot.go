package database

import (
	"database/sql"
	"io"
	"net/url"
)

// Snapshot copies a store that may be in use, as it is at one commit, and needs no right to write.
// It calls begin with the size of the copy, and writes the pages to what that returns.
func Snapshot(path string, begin func(size int64) (io.Writer, error)) error {
	options := url.Values{"mode": {"ro"}, "readonly_shm": {"1"}, "_pragma": {"busy_timeout(10000)"}}
	registerSees()
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return err
	}
	defer db.Close()
	return Transact(db, func(tx *sql.Tx) error {
		var size int64
		const measure = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
		if err := tx.QueryRow(measure).Scan(&size); err != nil {
			return err
		}
		// These are the pages that the backup API copies. That needs a second file, and this a stream.
		pages, err := tx.Query("SELECT data FROM sqlite_dbpage ORDER BY pgno")
		if err != nil {
			return err
		}
		defer pages.Close()
		w, err := begin(size)
		for err == nil && pages.Next() {
			var page sql.RawBytes
			if err = pages.Scan(&page); err == nil {
				_, err = w.Write(page)
			}
		}
		if err != nil {
			return err
		}
		return pages.Err()
	})
}
