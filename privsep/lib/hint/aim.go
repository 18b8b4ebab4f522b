package hint

import (
	"slices"
	"strings"
)

// ofOneProfile has the first words of each command of hermesctl's that acts on the profile of -p.
var ofOneProfile = []string{
	"acp", "agent check", "agent run", "approvals", "approve", "attach",
	"audit rotate", "audit show", "audit tail", "audit verify", "chat", "checkpoint", "commands", "config", "cp",
	"cron", "deny", "exec", "forward", "gateway status", "gateway why", "image reset", "kill", "login", "mcp",
	"mounts", "pairing", "plugins", "projects", "redact", "secret", "sessions", "shell",
	"skills install", "skills list", "skills remove", "tirith", "tools", "try diff", "try discard", "try keep",
	"undo", "usage", "why",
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
func Aim(profile, text string) string {
	const program = "hermesctl "
	if profile == "" || !strings.Contains(text, program) {
		return text
	}
	parts := strings.Split(text, program)
	for i := 1; i < len(parts); i++ {
		if suggests(parts[i-1]) && OfOneProfile(parts[i]) {
			parts[i] = "-p " + profile + " " + parts[i]
		}
	}
	return strings.Join(parts, program)
}

// suggests reports whether the command that follows a text is advice, and neither a quotation nor a report.
func suggests(before string) bool {
	beginsWord := before == "" || strings.ContainsAny(before[len(before)-1:], " (\n")
	return beginsWord && !strings.HasSuffix(before, " ran ")
}
