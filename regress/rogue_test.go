package regress

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"go/ast"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hermesd/privsep/proto/toparent"
	"hermesd/regress/clouds"
	"hermesd/regress/platforms"
)

// An offence is an order for testdata/rogue, and the cause that must then be named.
type offence struct {
	After, Peer, Profile string
	Frame                []byte
	Descriptors          int
	Stubborn             bool
	says                 string
}

// The kinds of frame.
const callFrame, noteFrame, replyFrame = 1, 2, 3

func rawFrame(kind byte, present uint64, name, body string) []byte {
	header := binary.LittleEndian.AppendUint64(nil, uint64(len(body))) // and an id of 0
	header = binary.LittleEndian.AppendUint64(header, present)
	header = append(header, kind, byte(len(name)))
	return append(header, name+body...)
}

// sendable leaves out the types that are only replies, or parts of a message.
func sendable(t *testing.T, types map[string]bool) map[string]bool {
	notes := map[string]bool{}
	for _, pattern := range []string{"*/*.go", "*/*/*.go", "*/*/*/*.go", "*/*/*/*/*.go"} {
		inspectSource(t, pattern, func(node ast.Node) {
			if f, ok := node.(*ast.FuncType); ok && f.Results == nil && len(f.Params.List) == 2 {
				if from, ok := f.Params.List[0].Type.(*ast.StarExpr); ok && lastName(from.X) == "Chan" {
					notes[lastName(f.Params.List[1].Type)] = true
				}
			}
		})
	}
	types = maps.Clone(types)
	maps.DeleteFunc(types, func(name string, isCall bool) bool { return !isCall && !notes[name] })
	return types
}

// offences returns every message that a table does not list, and frames that none could.
func offences(types map[string]bool, listed []string) (unlisted, malformed []offence) {
	kind := func(name string) byte { return map[bool]byte{true: callFrame, false: noteFrame}[types[name]] }
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !slices.Contains(listed, name) {
			says := fmt.Sprintf("%q is not a message", name)
			unlisted = append(unlisted, offence{Frame: rawFrame(kind(name), 0, name, "{}"), says: says})
		}
	}
	malformed = []offence{
		{Frame: []byte("GET / HTTP/1.1\r\nHost: x\r\n\r\n"), says: "the limit is"},
		{Frame: rawFrame(9, 0, "Hello", "{}"), says: "is not a message"},
		{Frame: rawFrame(replyFrame, 1, "OK", "{}"), Descriptors: 1, says: "an answer to no call"},
		{Frame: rawFrame(callFrame, 3, "Hello", "{}"), Descriptors: 1, says: "declares 2 descriptors and came with 1"},
		{Frame: rawFrame(callFrame, 0, "Hello", "{}"), Descriptors: 3, says: "declares 0 descriptors and came with 3"},
		{Frame: rawFrame(callFrame, 0, "Hello", "{}"), Descriptors: 200, says: "too many descriptors"},
	}
	if len(listed) > 0 {
		name := listed[0]
		malformed = append(malformed,
			offence{Frame: rawFrame(kind(name), 0, name, "{"), says: "malformed"},
			offence{Frame: rawFrame(kind(name), 0, name, `{"NoSuchField":1}`), says: "malformed"},
			offence{Frame: rawFrame(kind(name), 1<<63, name, "{}"), Descriptors: 1, says: "stray descriptor"},
			offence{Frame: rawFrame(callFrame+noteFrame-kind(name), 0, name, "{}"), says: "is not a message"},
		)
	}
	return unlisted, malformed
}

func sample(r *rand.Rand, n int, all []offence) []offence {
	r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(n, len(all))]
}

// A part is a program that the rogue plays.
type part struct {
	program string
	after   string              // the message that ends its start
	tables  map[string][]string // what each peer accepts from it; under "" is whoever started it
	prepare func(victim profile)
	rearm   func(victim profile) // before each summons
	summon  []string             // the command that has it started; a shared child is killed instead
	// stubborn is for a part that is ended at once, so that ignoring the hang-up costs no time.
	stubborn bool
}

func isShared(role string) bool { return role == "audit" || role == "control" || role == "board" }

// parts returns every program that is given a channel. The other jobs have only their standard streams.
func parts(t *testing.T, types map[string]bool) map[string]part {
	all := daemonParts(t, types)
	maps.Copy(all, helperParts(t))
	maps.Copy(all, sandboxParts(t, types))
	return all
}

var anyCommand = []string{"exec", "true"}

// daemonParts are the shared children, and a profile's own.
func daemonParts(t *testing.T, types map[string]bool) map[string]part {
	all := map[string]part{}
	for role, after := range map[string]string{
		"audit": "Connect", "control": "Begin", "board": "Dispatch",
		"worker": "Listen", "secretd": "Connect", "egressd": "Connect", "sandboxd": "Connect",
	} {
		all[role] = part{program: role, after: after, tables: map[string][]string{}, summon: anyCommand}
	}
	for peer, dir := range map[string]string{
		"":         "hermesd/parent",
		"audit":    "hermesd/shared/audit",
		"control":  "hermesd/shared/control",
		"board":    "hermesd/shared/board",
		"worker":   "hermesd/worker",
		"secretd":  "secretd",
		"egressd":  "egressd",
		"sandboxd": "sandboxd",
	} {
		for role, listed := range tablesIn(t, types, dir+"/main.go") {
			if p, ok := all[role]; ok {
				p.tables[peer] = listed
			}
		}
	}
	return all
}

// helperParts are the programs that the parent starts for one task of control's.
func helperParts(t *testing.T) map[string]part {
	all := map[string]part{}
	skill := t.TempDir() + "/notes"
	writeFile(t, skill+"/SKILL.md", skillText("notes", "Notes."))
	for role, summon := range map[string][]string{
		"tree":   {"profile", "export", "-o", "-"},
		"image":  {"image", "list"},
		"verify": {"audit", "verify"},
		"import": {"skills", "install", skill},
		"pull":   {"image", "import", "pulled", importServe(t, http.NotFound) + "/none"},
	} {
		tables := map[string][]string{"": nil, "control": nil}
		all[role] = part{program: role, after: "Connect", summon: summon, tables: tables}
	}
	all["tree"].tables["control"] = []string{"ListKept", "OpenKept", "Freeze"}
	all["metrics"] = part{
		program: "metrics", after: "Connect", summon: []string{"reload"},
		tables: map[string][]string{"": nil, "control": {"ReadMetrics"}},
		rearm:  func(p profile) { writeFile(p.t, p.managed, listenSetting(metricsAddress())) },
	}
	return all
}

// sandboxParts are init, the checkpoint program and the jobs.
func sandboxParts(t *testing.T, types map[string]bool) map[string]part {
	exits := map[string][]string{"": {"Exited"}}
	connect := []string{"mcp", "check", "--connect"}
	withServer := func(p profile) { p.set("mcp_servers.one", "{command: cat}") }
	withSSH := func(p profile) {
		p.set("terminal.backend", "ssh").loadEnv("TERMINAL_SSH_HOST=box.test", "TERMINAL_SSH_USER=worker").ok()
		key := egressShell(p.daemon, `ssh-keygen -q -t ed25519 -N '' -f id; cat id`).ok().stdout
		p.secret("TERMINAL_SSH_KEY", key)
	}
	withModal := func(p profile) {
		p.set("terminal.backend", "modal")
		p.loadEnv("MODAL_TOKEN_ID="+clouds.TokenID, "MODAL_TOKEN_SECRET="+clouds.Token).ok()
	}
	withBot := func(p profile) { p.ownBot(platforms.Relay(), "RELAY_TRUSTED=true") }
	fromBot := tablesIn(t, types, "hermesd/worker/bots/bot.go")[""]
	return map[string]part{
		"init": {program: "init", after: "Run", tables: exits, summon: anyCommand, stubborn: true},
		"init-of-job": {
			program: "init", after: "Run", tables: exits, summon: connect, prepare: withServer, stubborn: true,
		},
		"checkpoint": {
			program: "checkpoint", after: "Compare", summon: []string{"checkpoint", "diff"},
			tables: map[string][]string{"": {"Progress"}},
		},
		"job-mcp": {
			program: "job-mcp", after: "OpenMCP", summon: connect, prepare: withServer,
			tables: map[string][]string{"": {"MCPChanged"}},
		},
		"job-remote": {
			program: "job-remote", after: "OpenRemote", summon: anyCommand, prepare: withSSH, stubborn: true,
			tables: exits,
		},
		"job-modal": {
			program: "job-modal", after: "OpenRemote", summon: anyCommand, prepare: withModal, stubborn: true,
			tables: exits,
		},
		"job-gateway": {
			program: "job-gateway", after: "StartBot", summon: []string{"sessions", "list"}, prepare: withBot,
			tables:   map[string][]string{"": fromBot, "route": {"Deliver"}},
			stubborn: true,
		},
	}
}

// A stage is an installation in which the rogue stands before one program.
type stage struct {
	*daemon
	part
	victim     profile
	orders     *os.File // a pipe, so that each is obeyed once
	bystanders []toparent.Process
}

func newStage(t *testing.T, p part, rogue string) *stage {
	s := &stage{daemon: newDaemon(t, "daemon: {idle_timeout: 0}\n"), part: p}
	s.prefix = s.dir + "/prefix"
	// Links are quick, and no file here is written in place.
	run(t, exec.Command("sh", "-euc", `cp -al "$0" "$1" || cp -a --remove-destination "$0/." "$1"
		cd "$1/libexec/hermesd"; mkdir -m 755 job-honest; mkfifo -m 644 job-orders; mv "$2" job-honest; ln "$3" "$2"`,
		prefix, s.prefix, p.program, rogue)).ok()
	var err error
	s.orders, err = os.OpenFile(s.prefix+"/libexec/hermesd/job-orders", os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { s.orders.Close() })
	s.victim = s.start().profile("victim")
	if !isShared(p.program) {
		s.ctl("exec", "true").ok()
		s.bystanders = decode[[]toparent.Process](s.ctl("-j", "ps"))
	}
	if p.prepare != nil {
		p.prepare(s.victim)
	}
	return s
}

// tail returns a function that gives all that the daemon's log, and the victim's, have gained since.
func (s *stage) tail() (gained func() string) {
	var text string
	ends := map[string]int64{s.dir + "/log": 0, s.victim.path("logs/audit.jsonl"): 0}
	gained = func() string {
		for name, end := range ends {
			if f, err := os.Open(name); err == nil {
				more, _ := io.ReadAll(io.NewSectionReader(f, end, 1<<40))
				text, ends[name] = text+string(more), end+int64(len(more))
				f.Close()
			}
		}
		return strings.ReplaceAll(text, `\"`, `"`)
	}
	for name := range ends {
		if info, err := os.Stat(name); err == nil {
			ends[name] = info.Size()
		}
	}
	return gained
}

func (s *stage) order(batch ...offence) {
	for _, o := range batch {
		text, err := json.Marshal(o)
		check(s.t, err)
		_, err = fmt.Fprintf(s.orders, "%-512s", text)
		check(s.t, err)
	}
}

// awaitNamed waits until each offence has been named, in order.
func (s *stage) awaitNamed(said func() string, batch ...offence) {
	at := 0
	for _, o := range batch {
		what := fmt.Sprintf("%q is named, after %s sent %q to %q", o.says, s.program, o.Frame, o.Peer)
		eventually(s.t, what, func() bool {
			before, _, found := strings.Cut(said()[at:], o.says)
			if found {
				at += len(before) + len(o.says)
			}
			return found
		})
	}
}

// awaitEnd sees that the rogue ends, and nothing else.
func (s *stage) awaitEnd(last offence) {
	what := fmt.Sprintf("%s sent %q to %q", s.program, last.Frame, last.Peer)
	eventually(s.t, "it has ended and its descriptors are closed, after "+what, func() bool {
		return unix.Flock(int(s.orders.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
	})
	check(s.t, unix.Flock(int(s.orders.Fd()), unix.LOCK_UN))
	for _, p := range s.bystanders {
		if !alive(p.PID) {
			s.t.Fatalf("%s, and %s %s ended", what, p.Profile, p.Role)
		}
	}
}

// play has a process of the victim's, or a helper, commit one offence.
func (s *stage) play(o offence) {
	s.victim.ctl("profile", "stop").ok() // which also forgets the back-off
	ledger, _ := filepath.Glob(s.victim.path("db/remote.db*"))
	for _, name := range ledger { // or a job that sweeps up after the last offence could take the order
		check(s.t, os.Remove(name))
	}
	gained := s.tail()
	if s.rearm != nil {
		s.rearm(s.victim)
	}
	s.order(o)
	r := s.victim.ctl(s.summon...)
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%q said: %s%s", s.summon, r.stdout, r.stderr)
		}
	}()
	s.awaitNamed(func() string { return r.stdout + r.stderr + gained() }, o)
	s.awaitEnd(o)
}

// playShared has a shared child commit offences against one peer, each in a new life or on a new channel.
func (s *stage) playShared(batch []offence) {
	s.victim.sh("true").ok()
	last := batch[len(batch)-1]
	own := s.processes("")[s.program].PID
	everyone := decode[[]toparent.Process](s.ctl("-j", "ps"))
	s.bystanders = slices.DeleteFunc(everyone, func(p toparent.Process) bool { return p.PID == own })
	gained := s.tail()
	s.order(batch...)
	check(s.t, unix.Kill(own, unix.SIGKILL))
	s.awaitNamed(gained, batch...)
	if last.Profile != "" { // if a profile's word could end a shared child, any could end them all
		rogueEnded := unix.Flock(int(s.orders.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
		if rogueEnded || strings.Count(gained(), "restarting") != 1 {
			s.t.Fatalf("%s's word against %s ended one of them", last.Peer, s.program)
		}
		s.kill(s.program, 0)
		eventually(s.t, "the profile works on", func() bool { return s.victim.sh("true").status == 0 })
	}
	s.awaitEnd(last)
	s.stop() // to forget the back-off
	s.start()
}

// playChannel commits offences against one peer.
func (s *stage) playChannel(peer string, all []offence) {
	for i := range all {
		all[i].After, all[i].Peer, all[i].Stubborn = s.after, peer, s.stubborn && peer == ""
		if isShared(s.program) && peer != "" && !isShared(peer) {
			all[i].Profile = "victim"
		}
	}
	if s.program == "worker" && peer == "" { // in the midst of its profile's start
		all[0].After, all[0].Stubborn = "Connect", true
	} else if s.program == "tree" && peer == "control" {
		all[0].Stubborn = true
	}
	if !isShared(s.program) {
		for _, o := range all {
			s.play(o)
		}
		return
	}
	size := 3 // the back-off doubles with each
	if all[0].Profile != "" {
		size = 8 // as many new channels as a profile gets
	}
	for batch := range slices.Chunk(all, size) {
		s.playShared(batch)
	}
	if s.program == "board" && peer == "worker" { // one more, and the profile has had its share
		s.victim.sh("true").ok()
		gained := s.tail()
		s.order(slices.Repeat(all[:1], size+1)...)
		s.kill(s.program, 0)
		eventually(s.t, "the profile is restarted", func() bool {
			return strings.Contains(gained(), "restarting the profile")
		})
		s.kill(s.program, 0)
	}
}

// TestRogueChildren plays each child gone wrong, on each of its channels.
func TestRogueChildren(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "")
	check(t, err)
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s",
		"-o", dir+"/rogue", "./testdata/rogue")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	run(t, build).ok()
	check(t, os.Chmod(dir+"/rogue", 0o755))
	types := sendable(t, messageTypes(t))
	for name, p := range parts(t, types) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, r, played := newStage(t, p, dir+"/rogue"), seeded(name), 0
			for _, peer := range slices.Sorted(maps.Keys(p.tables)) {
				unlisted, malformed := offences(types, p.tables[peer])
				all := append(sample(r, *faultFrames, unlisted), sample(r, *faultFrames, malformed)...)
				s.playChannel(peer, all)
				played += len(all)
			}
			t.Logf("%d offences on %d channels", played, len(p.tables))
			if played == 0 {
				t.Error("no table names this role")
			}
			_, isDaemon := s.processes("default")[name]
			endsAlone := !isDaemon && name != "board" || name == "init"
			if endsAlone && s.victim.state().Restarts > 0 {
				t.Error("it brought its profile down")
			}
			s.victim.set("terminal.backend", "sandbox")
			eventually(t, "the profile works again", func() bool { return s.victim.sh("true").status == 0 })
			s.ctl("exec", "true").ok()
			s.victim.ctl("audit", "verify").ok()
		})
	}
}
