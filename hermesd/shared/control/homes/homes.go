// Package homes imports the profiles of a Hermes Agent home, and runs under control's uid. hermesctl opens
// the home's files, package hermes decides what becomes of each, and the tree helper writes them.
package homes

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"hermesd/hermesd/shared/control/bots"
	"hermesd/hermesd/shared/control/config/diag"
	"hermesd/hermesd/shared/control/helper"
	"hermesd/hermesd/shared/control/homes/hermes"
	"hermesd/hermesd/shared/control/profile"
	"hermesd/hermesd/shared/control/staging"
	"hermesd/hermesd/shared/control/store"
	"hermesd/privsep"
	"hermesd/privsep/lib/hint"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toaudit"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/tohelper"
	"hermesd/privsep/proto/toparent"
	"hermesd/privsep/proto/toworker"
)

// Bots keeps an imported profile from being a second owner of a bot, and knows who is paired with one.
type Bots interface {
	Yield(name string, f store.Files) (store.Files, []bots.Conflict, error)
	ReadPaired(name string) (toworker.PairedFile, error)
}

// Disk refuses new files for which there is no room.
type Disk interface {
	Admit(sizes []int64) error
}

// An Importer imports homes.
type Importer struct {
	staging *staging.Area
	bots    Bots
	disk    Disk
}

// New returns an importer. It takes no part in a reconcile.
func New(area *staging.Area, bots Bots, disk Disk) *Importer {
	return &Importer{staging: area, bots: bots, disk: disk}
}

// A migration is the import of one profile of a Hermes Agent home.
type migration struct {
	profile.Admin
	*Importer
	home   agentHome // the profile's own directory
	keys   hermes.Keys
	dryRun bool
	// measuring is set in the dry run that only adds up what would be written.
	measuring bool
	losses    []hermes.Loss
	settings  *hermes.Settings
	report    tocontrol.ImportedProfile
	tree      *privsep.Chan // nil in the dry run for a new profile
	size      int64
	written   []int64 // the sizes of the files that it writes, or would
}

// importedDirs are those of a profile's to which an import adds.
var importedDirs = []string{"db", "home", "memories", "skills", "workspace"}

// maxImportItems caps each outcome in the report on a profile.
const maxImportItems = 100

func (m *migration) note(outcome tohelper.Outcome, what, format string, args ...any) {
	safe := func(text string) string { return fmt.Sprintf("%.500s", m.keys.Mask([]byte(text))) }
	detail := hint.Aim(m.report.Name, fmt.Sprintf(format, args...))
	item := tocontrol.ImportItem{Outcome: outcome, What: safe(what), Detail: safe(detail)}
	m.report.Items = append(m.report.Items, item)
}

// unnote takes back what has been said of something.
func (m *migration) unnote(what string) {
	m.report.Items = slices.DeleteFunc(m.report.Items, func(item tocontrol.ImportItem) bool {
		return item.What == what
	})
}

// Import imports each profile of a home, and reports on each.
func (i *Importer) Import(a profile.Admin, req tocontrol.ImportHome) (reports []tocontrol.ImportedProfile, err error) {
	home := agentHome{Chan: privsep.NewChan(req.Source, "hermesctl", "")}
	defer home.Close()
	go func() { _ = home.Serve(nil) }()
	dirs, err := home.profiles()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", req.Dir, err)
	}
	// One profile's history may hold another's key, so all keys are known before any file is copied.
	keys := hermes.Keys{}
	keys.AddEnv(a.Base().Env)
	var migrations []*migration
	for _, dir := range dirs {
		m := &migration{Admin: a, Importer: i, home: agentHome{home.Chan, dir}, keys: keys, dryRun: req.DryRun}
		m.report = tocontrol.ImportedProfile{
			Name:   importedName(dir, req.As),
			From:   path.Join(req.Dir, dir),
			Egress: []string{},
			Allow:  []string{},
		}
		sameName := func(other *migration) bool { return other.report.Name == m.report.Name }
		if err := m.learnTokens(); err != nil { // they might be copied into any profile's sandbox
			return nil, fmt.Errorf("%s: %w; nothing was imported", m.report.From, err)
		}
		if err := m.readSettings(); err != nil {
			m.report.Error = err.Error()
		} else if slices.ContainsFunc(migrations, sameName) {
			m.report.Error = "another directory of the home has the same name; rename one"
		}
		migrations = append(migrations, m)
	}
	names := map[string]string{}
	for _, dir := range dirs {
		names[importedName(dir, "")] = importedName(dir, req.As)
	}
	for _, m := range migrations {
		if m.report.Error == "" {
			m.settings.Reroute(names)
			m.settings.NoteLogins(m.report.Name)
			if err := m.run(); err != nil {
				m.report.Error = string(keys.Mask([]byte(err.Error())))
				m.report.Created = false
			}
		}
		reports = append(reports, m.summary())
	}
	return reports, nil
}

// summary is the report by outcome. Where one has too many items, those deepest in the home give way.
func (m *migration) summary() tocontrol.ImportedProfile {
	report := m.report
	report.Items = nil
	outcomes := []tohelper.Outcome{
		tohelper.Imported, tohelper.Unchanged, tohelper.Unread, tohelper.Noted, tohelper.Kept, tohelper.LeftOut,
		tohelper.Stops,
	}
	byDepth := func(x, y tocontrol.ImportItem) int { return strings.Count(x.What, "/") - strings.Count(y.What, "/") }
	for _, outcome := range outcomes {
		other := func(item tocontrol.ImportItem) bool { return item.Outcome != outcome }
		items := slices.DeleteFunc(slices.Clone(m.report.Items), other)
		slices.SortStableFunc(items, byDepth)
		if more := len(items) - maxImportItems; more > 0 {
			rest := tocontrol.ImportItem{Outcome: outcome, What: fmt.Sprint(more, " more")}
			items = append(items[:maxImportItems], rest)
		}
		report.Items = append(report.Items, items...)
	}
	return report
}

func importedName(dir, as string) string {
	if dir == "." {
		return cmp.Or(as, "default")
	}
	return strings.TrimPrefix(as+"-"+strings.ToLower(path.Base(dir)), "-")
}

// learnTokens adds those of the logins to the keys.
func (m *migration) learnTokens() error {
	logins, _ := m.home.list(hermes.LoginDir)
	for i, name := range logins {
		logins[i] = hermes.LoginDir + "/" + name
	}
	for _, name := range append(logins, hermes.Logins...) {
		data, err := m.home.read(name)
		if err != nil {
			m.note(tohelper.Noted, name, "its tokens were not looked for in other files: %v", err)
		}
		members, err := m.decodeLogins(data)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		m.keys.AddTokens(name, members)
	}
	return nil
}

// readSettings reads the settings, and learns their keys.
func (m *migration) readSettings() error {
	configText, configErr := m.home.read("config.yaml")
	envText, err := m.home.read(".env")
	if err == nil {
		m.settings, err = hermes.Read(configText, envText, m.keys)
	}
	if err == nil {
		m.losses = m.settings.Losses()
	}
	return cmp.Or(configErr, err)
}

func (m *migration) run() error {
	name := m.report.Name
	event := profile.Event("import", name, m.report.From)
	m.report.Created = m.Find(name) == nil
	if m.report.Created {
		return m.create(name, event)
	}
	if _, err := m.LookupPresent(name); err != nil {
		return err
	}
	if !m.dryRun {
		release, err := m.Reserve(name, event)
		if err != nil {
			return err
		}
		defer m.Refresh(name)
		defer release()
	}
	return m.fill(name)
}

func (m *migration) create(name string, event toaudit.Event) error {
	if err := m.Vacant(name); err != nil {
		return fmt.Errorf("%w; rename the directory, or give --as", err)
	}
	if m.dryRun {
		return m.fill("")
	}
	if err := m.Audit("", event, nil); err != nil {
		return err
	}
	_, err := m.staging.Assemble(func(staged string) (string, error) { return name, m.fill(staged) })
	return err
}

// fill adds to a profile or a staged one. With neither, it only reports.
func (m *migration) fill(target string) (err error) {
	var old store.Files
	if target != "" {
		if old, err = m.RecoverFiles(target); err != nil {
			return err
		}
	}
	m.keys.AddEnv(m.ParseEnv(target, old.Env, &diag.Report{}).Values())
	// Before the profile's share is cut from the same settings.
	agentConfig, agentEnv, err := m.settings.ForAgent(m.keys)
	if err != nil {
		return err
	}
	next, err := m.merge(old)
	if err != nil {
		return err
	}
	next, pol, err := m.setPreset(next)
	if err != nil {
		return err
	}
	m.noteLosses()
	paired, err := m.approved(target)
	if err != nil {
		return err
	}
	if target != "" {
		access := toparent.TreeAccess{Dirs: importedDirs, Write: !m.dryRun}
		if m.tree, err = helper.StartTree(m.Proc.Parent, target, access); err != nil {
			return err
		}
		defer m.tree.Close()
	}
	if err := m.admitImport(agentConfig, agentEnv); err != nil {
		return err
	}
	if err := m.copyAll(agentConfig, agentEnv); err != nil {
		return err
	}
	if err := m.importJobs(pol.Cron); err != nil || m.dryRun {
		return err
	}
	if _, err = helper.Await(m.tree, tohelper.Sync{}); err == nil && paired != nil {
		err = m.Commit(target, proto.Pairing, paired)
	}
	if err == nil {
		err = m.StoreFiles(target, old, next)
	}
	return err
}

// admitImport refuses an import that would take the disk below daemon.min_free. It goes through the
// home in a dry run first, so that a refusal leaves a profile that exists as it was.
func (m *migration) admitImport(agentConfig, agentEnv []byte) error {
	if m.dryRun || m.MinFree() == 0 {
		return nil
	}
	trial := *m
	trial.dryRun = true
	trial.measuring = true
	trial.report.Items = nil
	if m.report.Created { // it has no file to compare with
		trial.tree = nil
	}
	if err := trial.copyAll(agentConfig, agentEnv); err != nil {
		return err
	}
	return m.disk.Admit(trial.written)
}
