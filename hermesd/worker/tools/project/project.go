// Package project is projects.db: the directories that a profile's work is in, by name.
//
// It runs in the worker, as the profile's uid.
package project

import (
	"database/sql"
	"path"
	"strings"
	"time"
	"unicode"

	"hermesd/privsep/lib/database"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toworker"
)

// An agent can make projects, so they are bounded, and all of them fit one message.
const (
	maxProjects    = 256
	maxName        = 64
	maxDir         = 1024
	maxDescription = 1024
)

var migrations = []string{`CREATE TABLE projects (
	name        TEXT PRIMARY KEY COLLATE NOCASE,
	dir         TEXT NOT NULL,
	description TEXT NOT NULL,
	created     INTEGER NOT NULL
) STRICT`}

// A Store is one profile's projects.
type Store struct{ db *sql.DB }

// Open opens or makes the store.
func Open(file string) (Store, error) {
	db, err := database.Open(file, migrations...)
	return Store{db}, err
}

// Create adds a project. Its directory is a sandbox's: by default the name, in the workspace.
func (s Store) Create(p toworker.Project) (toworker.Project, error) {
	p.Name = strings.TrimSpace(p.Name)
	p.Created = time.Now().Truncate(time.Second)
	if p.Dir == "" {
		p.Dir = p.Name
	}
	if !path.IsAbs(p.Dir) {
		p.Dir = path.Join(proto.WorkspaceDir, p.Dir)
	}
	p.Dir = path.Clean(p.Dir)
	unfit := func(r rune) bool { return r == '/' || !unicode.IsGraphic(r) }
	switch {
	case strings.Trim(p.Name, ".") == "" || len(p.Name) > maxName || strings.ContainsFunc(p.Name, unfit):
		return p, proto.Invalid.Errorf("a project's name has 1 to %d bytes of printable text, and no slash", maxName)
	case len(p.Dir) > maxDir || strings.ContainsFunc(p.Dir, unicode.IsControl):
		return p, proto.Invalid.Errorf("a project's directory has at most %d bytes, and no control character", maxDir)
	case len(p.Description) > maxDescription:
		return p, proto.Invalid.Errorf("a project's description has at most %d bytes", maxDescription)
	}
	return p, database.Transact(s.db, func(tx *sql.Tx) error {
		var all, same int
		err := tx.QueryRow("SELECT count(*), count(*) FILTER (WHERE name = ?) FROM projects", p.Name).Scan(&all, &same)
		switch {
		case err != nil:
			return err
		case same > 0:
			return proto.Exists.Errorf("there is already a project %s", p.Name)
		case all >= maxProjects:
			return proto.Limit.Errorf("the profile has %d projects, which is the limit", maxProjects)
		}
		_, err = tx.Exec("INSERT INTO projects VALUES (?, ?, ?, ?)", p.Name, p.Dir, p.Description, p.Created.Unix())
		return err
	})
}

// List returns every project, by name.
func (s Store) List() ([]toworker.Project, error) {
	all, err := database.Select(s.db, columns, "SELECT * FROM projects ORDER BY name")
	return append([]toworker.Project{}, all...), err
}

// Get returns the project of that name, in any case.
func (s Store) Get(name string) (toworker.Project, error) {
	return s.one("SELECT * FROM projects WHERE name = ?", name)
}

// Delete forgets a project. Its files stay.
func (s Store) Delete(name string) (toworker.Project, error) {
	return s.one("DELETE FROM projects WHERE name = ? RETURNING *", name)
}

func (s Store) one(query, name string) (toworker.Project, error) {
	found, err := database.Select(s.db, columns, query, strings.TrimSpace(name))
	if err != nil {
		return toworker.Project{}, err
	}
	if len(found) == 0 {
		return toworker.Project{}, proto.NotFound.Errorf("there is no project %.70q", name)
	}
	return found[0], nil
}

func columns(p *toworker.Project) []any {
	return []any{&p.Name, &p.Dir, &p.Description, database.Time(&p.Created, time.Second)}
}
