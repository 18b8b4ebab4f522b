package toaudit

// A Limit is one that a profile can meet. It is the Key of an Event of the kind LimitKind, or the Limit of another.
type Limit string

// The limits.
const (
	MemoryLimit  Limit = "memory"
	ProcessLimit Limit = "processes"
	TmpLimit     Limit = "tmp" // the size of a directory that is in memory
	DiskLimit    Limit = "disk"
	TimeLimit    Limit = "time"
	BudgetLimit  Limit = "budget" // of a turn's calls to a model
	CapLimit     Limit = "cap"    // on spending
)

// Limits lists them.
var Limits = []Limit{MemoryLimit, ProcessLimit, TmpLimit, DiskLimit, TimeLimit, BudgetLimit, CapLimit}

// LimitKind is the kind of the Event that says that a limit was met.
const LimitKind = "limit"
