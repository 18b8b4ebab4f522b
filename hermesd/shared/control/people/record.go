package people

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermesd/hermesd/shared/control/config"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tobot"
	"hermesd/privsep/proto/toworker"
)

const recordVersion = 1

// A person is a profile's file proto.Person, which never changes.
type person struct {
	Version  int    `json:"version"`
	Owner    string `json:"owner"`
	OwnerID  string `json:"owner_id"` // so that a later profile of the owner's name inherits nobody
	Platform string `json:"platform"`
	toworker.Person
	Name     string    `json:"user_name,omitempty"`
	Chat     string    `json:"chat_id"`
	Template string    `json:"template"`
	Created  time.Time `json:"created"`

	profile string // where the file is
}

// message is one that the person could have sent.
func (who person) message() tobot.Inbound {
	return tobot.Inbound{ChatPlace: tobot.ChatPlace{Chat: who.Chat}, Sender: who.User, Addressed: true}
}

func (who person) ids() []string { return append([]string{who.User}, who.Aliases...) }

func (who person) event(verdict, reason string) toaudit.Event {
	return toaudit.Event{
		Kind: "gateway", Verdict: verdict, Reason: reason,
		Key: who.Owner + "/" + who.Platform, Value: who.User, Address: who.Chat,
	}
}

// A local is what the registry keeps for one profile.
type local struct {
	refused atomic.Bool // its user was not admitted when last judged, so its jobs do not start the owner

	creating sync.Mutex    // held while a profile is made for one of its bots' users
	failed   []string      // the users for whom that has just failed; creating guards it
	reviewed *config.Chats // the rules by which its people were last judged; the profile's lock guards it

	mu     sync.Mutex
	read   bool
	person person // zero if the profile is nobody's
	id     string // its proto.PeopleID, once that is known
}

// readPerson reads a profile's file once. Its Version is 0 if there is none.
func (r *Registry) readPerson(p *profile.Profile) (person, error) {
	l := profile.Local[local](p)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.read {
		return l.person, nil
	}
	who := person{profile: p.Name}
	if err := r.profiles.ReadJSON(p.Name, proto.Person, recordVersion, &who); err != nil {
		return person{}, err
	}
	l.person = who
	l.read = true
	return who, nil
}

// whose returns the person whom a profile was made for, if it is there and says so.
func (r *Registry) whose(p *profile.Profile) (who person, ok bool) {
	if p == nil {
		return who, false
	}
	who, err := r.readPerson(p)
	return who, err == nil && who.Version != 0
}

// stillHas reports whether the profile that has the name of a person's is still that person's.
func (r *Registry) stillHas(who person) bool {
	now, ok := r.whose(r.profiles.Find(who.profile))
	return ok && now.OwnerID == who.OwnerID && now.Platform == who.Platform && now.User == who.User
}

// among returns the people of these profiles, the newest first.
func (r *Registry) among(profiles []*profile.Profile) (people []person) {
	for _, p := range profiles {
		if who, ok := r.whose(p); ok {
			people = append(people, who)
		}
	}
	slices.SortFunc(people, func(a, b person) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.profile, b.profile))
	})
	return people
}

// of returns an owner's people, the newest first.
func (r *Registry) of(owner string) []person {
	id, _ := r.ownerID(owner) // if that cannot be read, no profile can be made either
	return slices.DeleteFunc(r.among(r.profiles.All()), func(who person) bool {
		return who.Owner != owner || who.OwnerID != id
	})
}

// find returns a user's profile. Of two, which undelete can bring about, it is the first.
func find(people []person, platform, user string) (person, bool) {
	at := slices.IndexFunc(people, func(who person) bool { return who.Platform == platform && who.User == user })
	if at < 0 {
		return person{}, false
	}
	return people[at], true
}

// ownerID is empty for a profile that does not exist, or has never had people.
func (r *Registry) ownerID(owner string) (string, error) {
	p := r.profiles.Find(owner)
	if p == nil {
		return "", nil
	}
	l := profile.Local[local](p)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.id != "" {
		return l.id, nil
	}
	data, err := r.profiles.Read(owner, proto.PeopleID)
	l.id = string(data)
	return l.id, err
}

// ensureOwnerID gives an owner its id if it has none. The caller holds its local.creating.
func (r *Registry) ensureOwnerID(owner string) (string, error) {
	id, err := r.ownerID(owner)
	if id != "" || err != nil {
		return id, err
	}
	id = rand.Text()
	return id, r.profiles.Commit(owner, proto.PeopleID, []byte(id))
}
