package logins

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
)

const (
	ledgerVersion = 1
	maxID         = 64
	// The oldest claims are forgotten beyond these.
	maxPerProfile = 128
	maxOrphans    = 512 // of profiles that are gone
)

// A Ledger says which profile uses each grant. Many servers replace a refresh token at each use, and
// end the grant when an old one comes again. So a copy of a profile must not use the original's.
type Ledger struct {
	profiles *profile.Set
	mu       sync.Mutex // held from the read of the file to its write
}

type ledgerFile struct {
	Version int     `json:"version"`
	Claims  []claim `json:"claims"` // the oldest first
}

type claim struct {
	holder
	Grant     string `json:"grant"`
	Rotations int    `json:"rotations"`
}

// A holder is a profile. Its name may pass to another, and its uids change when a server is restored.
type holder struct {
	Profile string `json:"profile"`
	ID      string `json:"id"` // as in proto.GrantHolder
}

// NewLedger returns the ledger. It reads nothing until a grant is claimed.
func NewLedger(profiles *profile.Set) *Ledger { return &Ledger{profiles: profiles} }

// ClaimGrant answers a profile's secretd.
func (l *Ledger) ClaimGrant(secretd *privsep.Chan, m tocontrol.ClaimGrant) (ours bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(m.ID) > maxID {
		return false, errors.New("the claim is not valid")
	}
	wanted := claim{Grant: m.ID, Rotations: m.Rotations}
	if wanted.holder, err = l.identify(secretd.Profile); err != nil {
		return false, err
	}
	file, err := l.read()
	if err != nil {
		return false, err
	}
	if slices.Contains(file.Claims, wanted) {
		return true, nil
	}
	if admitted, err := l.admit(&file, wanted); !admitted {
		return false, err
	}
	data, _ := json.Marshal(file)
	err = l.profiles.Commit("", proto.GrantLedger, data)
	return err == nil, err
}

func (l *Ledger) read() (ledgerFile, error) {
	file := ledgerFile{Version: ledgerVersion}
	err := l.profiles.ReadJSON("", proto.GrantLedger, ledgerVersion, &file)
	if errors.As(err, new(store.FormatError)) {
		err = fmt.Errorf("%w; remove it", err)
	}
	return file, err
}

// identify gives a profile its id, if it has none yet.
func (l *Ledger) identify(name string) (holder, error) {
	id, err := l.profiles.Read(name, proto.GrantHolder)
	if err == nil && len(id) == 0 {
		id = []byte(rand.Text())
		err = l.profiles.Commit(name, proto.GrantHolder, id)
	}
	return holder{name, string(id)}, err
}

func (l *Ledger) isPresent(h holder) (bool, error) {
	if l.profiles.Find(h.Profile) == nil {
		return false, nil
	}
	id, err := l.profiles.Read(h.Profile, proto.GrantHolder)
	return string(id) == h.ID, err
}

// admit enters a claim, unless another profile has the grant. That of a profile which is gone
// passes to the first copy whose refresh token has not been spent.
func (l *Ledger) admit(f *ledgerFile, wanted claim) (bool, error) {
	if at := slices.IndexFunc(f.Claims, func(c claim) bool { return c.Grant == wanted.Grant }); at >= 0 {
		old := f.Claims[at]
		present, err := l.isPresent(old.holder)
		if err != nil || old.holder != wanted.holder && (present || wanted.Rotations < old.Rotations) {
			return false, err
		}
		wanted.Rotations = max(wanted.Rotations, old.Rotations)
		f.Claims = slices.Delete(f.Claims, at, at+1)
	}
	f.Claims = append(f.Claims, wanted)
	f.keepNewest(maxPerProfile, func(c claim) bool { return c.Profile == wanted.Profile })
	f.keepNewest(maxOrphans, func(c claim) bool { return l.profiles.Find(c.Profile) == nil })
	return true, nil
}

func (f *ledgerFile) keepNewest(limit int, among func(claim) bool) {
	for i := len(f.Claims) - 1; i >= 0; i-- {
		if !among(f.Claims[i]) {
			continue
		}
		limit--
		if limit < 0 {
			f.Claims = slices.Delete(f.Claims, i, i+1)
		}
	}
}
