package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"slices"
	"sync"

	"hermesd/hermesd/shared/board/cards"
	"hermesd/privsep"
	"hermesd/privsep/child"
	"hermesd/privsep/lib/privacy"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
	"hermesd/privsep/proto/tochild"
)

const (
	rosterFile    = "boards.json"
	rosterVersion = 1
	maxBoards     = 100
	maxBoardName  = 200 // bytes
)

// A roster lists the boards and their members. It is apart from their databases, so that a
// stranger's request opens none, and a damaged one cannot keep a profile a member.
type roster struct {
	Version int             `json:"version"`
	Boards  []toboard.Board `json:"boards"`
}

// A server is the state of this process.
type server struct {
	proc      *child.Proc
	root      *os.Root
	pinned    string        // the name of the default board's file in tochild.BoardPinned, if any
	changed   chan struct{} // wakes the dispatcher
	rosterErr error         // why the roster cannot be read; profiles work on without boards

	mu       sync.Mutex
	boards   []toboard.Board
	stores   map[string]*cards.Store // those that are open
	attempts map[string]*attempt     // by profile
	// lastBoard is, by profile, where its last card came from.
	lastBoard map[string]string
	reporting map[string]bool // the profiles that are being handed a report
}

func newServer(proc *child.Proc, root *os.Root, pinned string) *server {
	s := &server{
		proc:      proc,
		root:      root,
		pinned:    pinned,
		changed:   make(chan struct{}, 1),
		stores:    map[string]*cards.Store{},
		attempts:  map[string]*attempt{},
		lastBoard: map[string]string{},
		reporting: map[string]bool{},
	}
	stored := roster{Version: rosterVersion}
	data, err := root.ReadFile(rosterFile)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if stored.Version != rosterVersion {
		err = fmt.Errorf("it has format %d, and this hermesd knows format %d", stored.Version, rosterVersion)
	}
	if err == nil {
		s.boards = stored.Boards
	} else if !errors.Is(err, fs.ErrNotExist) {
		s.rosterErr = fmt.Errorf("kanban/%s: %w", rosterFile, err)
		log.Print(s.rosterErr)
	}
	return s
}

func (s *server) save(boards []toboard.Board) error {
	if s.rosterErr != nil {
		return s.rosterErr
	}
	data, err := json.MarshalIndent(roster{rosterVersion, boards}, "", "\t")
	if err != nil {
		return err
	}
	if err := privsep.WriteFile(s.root, rosterFile, append(data, '\n'), 0o600); err != nil {
		return err
	}
	s.boards = boards
	return nil
}

// visible returns the boards that a peer may know of.
func (s *server) visible(from *privsep.Chan) []toboard.Board {
	return slices.DeleteFunc(append([]toboard.Board{}, s.boards...), func(b toboard.Board) bool {
		return from.Role != "control" && !slices.Contains(b.Members, from.Profile)
	})
}

func (s *server) list(from *privsep.Chan, _ toboard.ListBoards) ([]toboard.Board, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visible(from), s.rosterErr
}

func indexOf(boards []toboard.Board, slug string) int {
	return slices.IndexFunc(boards, func(b toboard.Board) bool { return b.Slug == slug })
}

// noBoard is the same for a board that does not exist and for one that is others'.
func noBoard(slug string) error {
	const hint = "kanban boards list shows yours; " +
		"an administrator makes one with kanban boards create, and adds a profile with kanban members add"
	return proto.NotFound.Hinted(hint, "no board named %.64s", slug)
}

func (s *server) file(slug string) string {
	if slug == toboard.DefaultBoard && s.pinned != "" {
		return path.Join(tochild.BoardPinned, s.pinned)
	}
	return path.Join(tochild.BoardState, "boards", slug, "kanban.db")
}

func (s *server) store(slug string) (*cards.Store, error) {
	if s.stores[slug] == nil {
		if err := os.MkdirAll(path.Dir(s.file(slug)), 0o700); err != nil {
			return nil, err
		}
		store, err := cards.Open(s.file(slug), slug)
		if err != nil {
			return nil, fmt.Errorf("board %s: %w", slug, err)
		}
		s.stores[slug] = store
	}
	return s.stores[slug], nil
}

func (s *server) change(m toboard.ChangeBoard) (proto.OK, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.notify()
	if s.rosterErr != nil {
		return proto.OK{}, s.rosterErr
	}
	if err := toboard.CheckSlug(m.Board.Slug); err != nil {
		return proto.OK{}, err
	}
	if m.Action == "create" {
		return proto.OK{}, s.create(m.Board)
	}
	return proto.OK{}, s.changeExisting(m)
}

// create makes a board, unless it exists, and admits its members either way.
func (s *server) create(b toboard.Board) error {
	at := indexOf(s.boards, b.Slug)
	if at < 0 && len(s.boards) >= maxBoards {
		return proto.Limit.Errorf("there are %d boards, which is the limit", maxBoards)
	}
	if len(b.Name) > maxBoardName {
		return proto.Invalid.Errorf("a board's name is at most %d bytes", maxBoardName)
	}
	if at < 0 {
		at = len(s.boards)
		empty := toboard.Board{Slug: b.Slug, Name: b.Name, Members: []string{}}
		if err := s.save(append(slices.Clone(s.boards), empty)); err != nil {
			return err
		}
	}
	return s.admit(at, b.Members)
}

func (s *server) changeExisting(m toboard.ChangeBoard) error {
	at := indexOf(s.boards, m.Board.Slug)
	if at < 0 {
		return noBoard(m.Board.Slug)
	}
	switch m.Action {
	case "admit":
		return s.admit(at, m.Board.Members)
	case "dismiss":
		for _, name := range m.Board.Members {
			if !slices.Contains(s.boards[at].Members, name) {
				return proto.NotFound.Errorf("%.64s is not a member of %s", name, m.Board.Slug)
			}
		}
		return s.dismiss(at, m.Board.Members...)
	case "delete":
		return s.remove(at)
	}
	return fmt.Errorf("%.32q is nothing that can be done to a board", m.Action)
}

func (s *server) setMembers(at int, members []string) error {
	boards := slices.Clone(s.boards)
	boards[at].Members = members
	return s.save(boards)
}

func (s *server) admit(at int, names []string) error {
	b := s.boards[at]
	store, err := s.store(b.Slug)
	if err == nil {
		err = store.KeepAssignees(b.Members) // in case dismiss could not
	}
	if err != nil || len(names) == 0 {
		return err
	}
	return s.setMembers(at, slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.Members, names)))))
}

func (s *server) dismiss(at int, names ...string) error {
	b := s.boards[at]
	dismissed := func(name string) bool { return slices.Contains(names, name) }
	members := slices.DeleteFunc(slices.Clone(b.Members), dismissed)
	if err := s.setMembers(at, members); err != nil {
		return err
	}
	store, err := s.store(b.Slug)
	if err == nil {
		err = store.KeepAssignees(members)
	}
	if err != nil {
		log.Print(err)
	}
	return nil
}

func (s *server) leave(m toboard.LeaveBoards) (proto.OK, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.notify()
	delete(s.lastBoard, m.Profile)
	if err := s.rememberMember(m); err != nil {
		return proto.OK{}, err
	}
	first := s.rosterErr // a failure on one board does not keep the profile on the others
	for at, b := range s.boards {
		if !slices.Contains(b.Members, m.Profile) {
			continue
		}
		if err := s.dismiss(at, m.Profile); first == nil {
			first = err
		}
	}
	return proto.OK{}, first
}

// remove takes the cards first, so that a later board of that name never finds them.
func (s *server) remove(at int) error {
	slug := s.boards[at].Slug
	if err := s.forgetBoard(slug); err != nil {
		return err
	}
	if store := s.stores[slug]; store != nil {
		store.Close()
		delete(s.stores, slug)
	}
	for _, ending := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(s.file(slug) + ending); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_ = s.root.Remove("boards/" + slug) // a pinned board has none
	return s.save(slices.Delete(slices.Clone(s.boards), at, at+1))
}

// kanban does what is asked on the board that is meant.
func (s *server) kanban(from *privsep.Chan, m toboard.Kanban) ([]toboard.Card, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rosterErr != nil {
		return nil, s.rosterErr
	}
	b, err := s.choose(s.visible(from), m)
	if err != nil {
		return nil, err
	}
	store, err := s.store(b.Slug)
	if err != nil {
		return nil, err
	}
	if from.Role != "control" {
		m.Author = from.Profile
	} else {
		m.Scope = privacy.ScopeAll
	}
	if !m.Reads() {
		defer s.notify()
	}
	return store.Do(m, b.Members)
}

// choose picks the board that is named, or has the card, or is the default or the only one.
func (s *server) choose(boards []toboard.Board, m toboard.Kanban) (toboard.Board, error) {
	id := m.Card.ID
	if id == "" && len(m.Parents) > 0 {
		id = m.Parents[0]
	}
	if m.Board == "" && id != "" {
		for _, b := range boards {
			if store, err := s.store(b.Slug); err == nil && store.Has(id) {
				return b, nil
			}
		}
	}
	switch at := indexOf(boards, cmp.Or(m.Board, toboard.DefaultBoard)); {
	case at >= 0:
		return boards[at], nil
	case m.Board != "" || len(boards) == 0:
		return toboard.Board{}, noBoard(cmp.Or(m.Board, toboard.DefaultBoard))
	case len(boards) == 1 || id != "":
		return boards[0], nil
	}
	return toboard.Board{}, proto.Invalid.Hinted("kanban boards list shows them",
		"there are %d boards and no default one, so name the board", len(boards))
}
