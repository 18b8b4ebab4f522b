package hint

import (
	"slices"
	"strings"
)

// ofOneProfile has the first words of each command of hermesctl's that acts on the profile of -p.
// A test in ctl holds the table of commands to it.
var ofOneProfile = []string{
	"acp", "agent check", "agent run", "approvals", "approve", "attach",
	"audit deps", "audit rotate", "audit show", "audit tail", "audit verify",
	"chat", "checkpoint", "commands", "config", "cp", "cron", "deny", "exec", "forward",
	"gateway pairing", "gateway status", "gateway why", "image reset", "kill", "login", "mcp",
	"mounts", "pairing", "plugins", "projects", "redact", "secret", "sessions", "shell",
	"skills install", "skills list", "skills remove", "skills uninstall", "tirith", "tools",
	"try diff", "try discard", "try keep", "undo", "usage", "why",
}

// OfOneProfile reports whether a command acts on the profile of -p. command is what follows hermesctl.
func OfOneProfile(command string) bool {
	if end := strings.IndexAny(command, ",;:)\n"); end >= 0 {
		command = command[:end]
	}
	words := strings.Fields(command)
	if len(words) == 0 || slices.Contains(words, "--root") {
		return false
	}
	return slices.Contains(ofOneProfile, words[0]) ||
		len(words) > 1 && slices.Contains(ofOneProfile, words[0]+" "+words[1])
}

// Aim adds -p to the commands in a message about one profile. Without it, they would act on the profile default.
// It leaves alone what is between quotation marks. It must not be given a program's output, which has none.
func Aim(profile, text string) string {
	const program = "hermesctl "
	if profile == "" || !strings.Contains(text, program) {
		return text
	}
	var aimed strings.Builder
	for at := 0; at < len(text); {
		size := max(1, quotationAt(text, at))
		command, found := strings.CutPrefix(text[at:], program)
		if found && suggests(text[:at]) && OfOneProfile(upTo(command, program)) {
			aimed.WriteString(program + "-p " + profile + " ")
			size = len(program)
		} else {
			aimed.WriteString(text[at : at+size])
		}
		at += size
	}
	return aimed.String()
}

func upTo(text, end string) string {
	before, _, _ := strings.Cut(text, end)
	return before
}

// quotationAt returns the length of the quotation that begins at a place, or 0.
// One that is never closed has been cut short, and takes the rest of the text.
func quotationAt(text string, at int) int {
	mark := text[at]
	if mark != '"' && mark != '\'' && mark != '`' {
		return 0
	}
	if at > 0 && !strings.ContainsAny(text[at-1:at], " \t\n([{=:,'") { // such as an apostrophe
		return 0
	}
	for end := at + 1; end < len(text); end++ {
		if text[end] == mark {
			return end + 1 - at
		}
		if mark == '"' && text[end] == '\\' {
			end++
		}
	}
	return len(text) - at
}

// suggests reports whether the command that follows a text is advice, and neither a quotation nor a report.
func suggests(before string) bool {
	beginsWord := before == "" || strings.ContainsAny(before[len(before)-1:], " (\n")
	return beginsWord && !strings.HasSuffix(before, " ran ")
}
