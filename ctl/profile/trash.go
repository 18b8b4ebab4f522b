package profile

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hermesd/ctl/cli"
	"hermesd/ctl/cli/steps"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tocontrol"
	"hermesd/privsep/proto/toparent"
)

func profileDelete(c *cli.Client, args cli.Args) error {
	m := tocontrol.DeleteProfile{Profile: strings.ToLower(args.At(0)), Purge: args.Has("--purge")}
	if !args.Has("-y", "--yes") && cli.IsTerminal() {
		if err := confirmDelete(c, m); err != nil {
			return err
		}
	}
	steps.Begin("deleting " + m.Profile)
	return cli.Warn(cli.Ask(c, m))
}

func profileUndelete(c *cli.Client, args cli.Args) error {
	if len(args.Operands) > 1 && args.At(1) == "" {
		return proto.CheckName("")
	}
	m := tocontrol.UndeleteProfile{Profile: strings.ToLower(args.At(0)), As: strings.ToLower(args.At(1))}
	return cli.Warn(cli.Ask(c, m))
}

func profileTrash(c *cli.Client, _ cli.Args) error {
	trash, err := cli.Ask(c, toparent.ListTrash{})
	if err != nil {
		return err
	}
	return cli.Show(c, trash, func(t *cli.Table) {
		t.Row("PROFILE", "DELETED", "EXPIRES", "ID")
		for _, p := range trash {
			expires := "never"
			if !p.Expires.IsZero() {
				expires = p.Expires.Local().Format(time.DateTime)
			}
			note := ""
			if p.Missing {
				note = toparent.Missing
			}
			t.Row(p.Name, p.Deleted.Local().Format(time.DateTime), expires, p.ID, note)
		}
	})
}

// confirmDelete says what would be lost, and returns an error unless the answer is yes.
// It asks nothing of a request that control will refuse.
func confirmDelete(c *cli.Client, m tocontrol.DeleteProfile) error {
	daemon, err := cli.Ask(c, toparent.Status{})
	if err != nil {
		return err
	}
	at := slices.IndexFunc(daemon.Profiles, func(p toparent.Profile) bool { return p.Name == m.Profile })
	if at < 0 {
		return confirmPurgeOfTrash(c, m)
	}
	p := daemon.Profiles[at]
	switch {
	case p.State == toparent.Missing && m.Purge:
		return confirm("Forget " + p.Name + ", which is missing, and give its uids to other profiles?")
	case p.State == toparent.Missing:
		return nil
	}
	describeActivity(c, p)
	if m.Purge {
		return confirm("Remove " + p.Name + " for good, with its files, keys and audit log?")
	}
	return confirm("Move " + p.Name + " to the trash?")
}

func confirmPurgeOfTrash(c *cli.Client, m tocontrol.DeleteProfile) error {
	trash, err := cli.Ask(c, toparent.ListTrash{})
	doomed := tocontrol.Named(trash, m.Profile)
	if doomed == nil || !m.Purge {
		return err
	}
	for _, t := range doomed {
		fmt.Fprintf(os.Stderr, "The trash has %s, deleted on %s.\n", t.Name, t.Deleted.Local().Format(time.DateTime))
	}
	return confirm("Remove that for good, with its files, keys and audit log?")
}

func confirm(question string) error {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return proto.Cancelled.Errorf("nothing was deleted")
	}
	return nil
}

// describeActivity says what deleting a profile would end.
func describeActivity(c *cli.Client, p toparent.Profile) {
	const shown = 10
	if p.State != toparent.Running {
		fmt.Fprintf(os.Stderr, "%s is not running.\n", p.Name)
		return
	}
	var activity []string
	bots, _ := cli.Ask(c, tocontrol.GatewayStatus{}) // the question is asked either way
	for _, bot := range bots {
		if bot.Profile == p.Name {
			activity = append(activity, "the "+bot.Platform+" bot")
		}
	}
	activity = append(activity, sandboxedCommands(c, p)...)
	if activity == nil {
		fmt.Fprintf(os.Stderr, "%s is running.\n", p.Name)
		return
	}
	fmt.Fprintf(os.Stderr, "%s is running, and this would end:\n", p.Name)
	for _, line := range activity[:min(len(activity), shown)] {
		fmt.Fprintf(os.Stderr, "    %s\n", proto.Printable(fmt.Sprintf("%.100s", line)))
	}
	if len(activity) > shown {
		fmt.Fprintf(os.Stderr, "    and %d more\n", len(activity)-shown)
	}
}

// sandboxedCommands lists the command lines that ps(1) would show for a profile's uids, but for hermesd's own.
func sandboxedCommands(c *cli.Client, p toparent.Profile) (lines []string) {
	own, _ := cli.Ask(c, toparent.ListProcesses{})
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		dir := "/proc/" + entry.Name()
		var st unix.Stat_t
		if err != nil || unix.Stat(dir, &st) != nil || int(st.Uid) < p.UID || int(st.Uid) >= p.UID+proto.BlockSize {
			continue
		}
		cmdline, _ := os.ReadFile(dir + "/cmdline") // it may have ended
		line := strings.TrimSpace(strings.ReplaceAll(string(cmdline), "\x00", " "))
		if line != "" && !slices.ContainsFunc(own, func(o toparent.Process) bool { return o.PID == pid }) {
			lines = append(lines, line)
		}
	}
	return lines
}
