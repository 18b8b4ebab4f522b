package proto

// A Stored names one of the files that the parent keeps, and control may read.
type Stored string

// With no profile, Config and Env are the server-wide ones.
const (
	Managed  Stored = "managed"
	Config   Stored = "config.yaml"
	Env      Stored = ".env"
	Pairing  Stored = "pairing.json"
	AuditLog Stored = "logs/audit.jsonl" // read only
)

// Committed lists the files that control may read and replace.
var Committed = []Stored{
	Config, Env, Pairing, Reserve, DiskHolds, Wakeups, GatewayStateFile, SkillLedger, PluginLedger,
	ArchivedConfig, WithheldEnv, GrantLedger, GrantHolder, ServerID, Person, PeopleID, Applied, DrainOrder,
}

// Journal names a change to both config.yaml and .env while it is made. Committing it empty removes it.
const Journal Stored = ".env.journal"

// Reserve is a file in the state directory that only takes up room. Control gives it up when the
// disk is full, so that the commands which would free space can still be recorded.
const Reserve Stored = "reserve"

// DiskHolds is the file, in the state directory, that names the profiles which were stopped for
// growing, and may not write until the disk has daemon.min_free again.
const DiskHolds Stored = "disk.json"

// DrainOrder is the file, in the state directory, by which an administrator's drain outlasts a control.
const DrainOrder Stored = "drain.json"

// Wakeups is, in the state directory, when each profile's next cron job is due. In a profile it only
// says that there have been jobs, for whoever restores it.
const Wakeups Stored = "wakeups.json"

// GatewayStateFile is the file, in the state directory, in which control tells monitors about the bots.
const GatewayStateFile Stored = "gateway_state.json"

// GrantLedger is the file, in the state directory, that says which profile uses each OAuth grant.
const GrantLedger Stored = "grants.json"

// GrantHolder is the file, in a profile, with its id in GrantLedger. A backup brings it back, and no archive does.
const GrantHolder Stored = "grant-holder"

// Person is the file that says whom a bot made a profile for. PeopleID is the id by which it names the
// bot's owner, in that profile. A backup brings both back, and no archive does.
const (
	Person   Stored = "person.json"
	PeopleID Stored = "people-id"
)

// Applied is the file, in a profile, that says what hermesctl apply has declared for it.
const Applied Stored = "applied.json"

// ServerID is the file, in the state directory, that tells its backups from those of any other.
const ServerID Stored = "server-id"

// SkillLedger holds where a profile's skills came from, the results of scans, and dismissals.
const SkillLedger Stored = "skills.json"

// PluginLedger lists a profile's plugins, and the consent that each has.
const PluginLedger Stored = "plugins.json"

// What a restore has left out of a profile's files is kept beside them, where it has no effect.
const (
	ArchivedConfig Stored = "config.yaml.archived" // the whole file, as the archive had it
	WithheldEnv    Stored = ".env.withheld"        // the variables that were left out
)

// LedgerFile has each profile's uids, and marks a state directory as hermesd's.
const LedgerFile = "uids"
