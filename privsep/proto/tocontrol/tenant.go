package tocontrol

import (
	"os"
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosecretd"
)

// What a tenant asks of a worker, and the worker then asks of control. None names a profile.
// The worker fills in each UID, whatever the tenant has put there.

// OwnWhy is toegressd.Why for a tenant.
type OwnWhy struct {
	proto.Returns[toegressd.Explained]
	Method, URL string
}

// OwnKeys is GetKeys for a tenant.
type OwnKeys struct {
	proto.Returns[[]Setting]
	Key string
}

// OwnZone is GetZone for a tenant.
type OwnZone struct{ proto.Returns[string] }

// OwnProfile is ShowProfile for a tenant.
type OwnProfile struct{ proto.Returns[ProfileDetail] }

// OwnStop is toparent.Stop for a tenant. If it succeeds, no worker is left to pass the reply on.
type OwnStop struct {
	proto.Returns[proto.OK]
	UID  int
	Done *os.File `json:"-"` // a pipe, which control only closes, once the profile has stopped
}

// OwnSecrets is ListSecrets for a tenant.
type OwnSecrets struct {
	proto.Returns[[]tosecretd.Secret]
}

// OwnSetSecret is SetSecret for a tenant.
type OwnSetSecret struct {
	proto.Returns[Changed]
	UID   int
	Name  string
	Value *os.File `json:"-"` // sealed; the worker passes it on unread
}

// OwnLogin is Login for a tenant.
type OwnLogin struct {
	proto.Returns[Changed]
	UID  int
	Name string
	Flow tosecretd.Flow
	User *os.File `json:"-"`
}

// OwnVerify is Verify for a tenant.
type OwnVerify struct {
	proto.Returns[toaudit.Verified]
}

// OwnLog asks for a copy of the log's next records. A tenant never gets the log's own descriptor,
// which would go on showing records after the tenant had lost the profile.
type OwnLog struct {
	proto.Returns[LogCopy]
	LogCursor
}

// A LogCursor is a place in a log. Its first four fields are as in NextPart.
type LogCursor struct {
	After  int64
	Since  time.Time
	Newest *int64
	Query  *LogQuery
	Inode  uint64 // of the file that Offset is in
	Offset int64
}

// A LogCopy is the reply to OwnLog.
type LogCopy struct {
	Lines *os.File `json:"-"` // nil if there are none
	Next  LogCursor
	More  bool
}

// NotShown stands in place of what only an administrator is shown.
const NotShown = "(withheld)"
