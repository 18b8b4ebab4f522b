// Package hint tells a reader who is no administrator which of the commands in a message are not theirs to run.
// Whoever words a message need not know its reader: the program that shows it asks for the [Note].
// Nor need they know its profile, which [Aim] adds.
//
// It runs under the uid of the program that links it, which is never the parent.
package hint

import (
	"slices"
	"strings"
)

// administrative has the first words of each command of hermesctl's that no tenant may run.
// A test in ctl holds the table of commands to it.
var administrative = []string{
	"agent install", "agent list", "agent remove", "apply", "audit deps", "audit rotate", "backup",
	"config add", "config remove", "config set", "config unset", "doctor", "drain", "gateway",
	"image delete", "image import", "image list", "import",
	"kanban boards add", "kanban boards create", "kanban boards delete", "kanban boards remove", "kanban boards rm",
	"kanban init", "kanban members add", "kanban members delete", "kanban members remove",
	"mcp check", "metrics", "pairing", "plugins",
	"profile create", "profile delete", "profile export", "profile list", "profile restore", "profile trash",
	"profile undelete", "ps", "reload", "secret bind", "secret delete", "secret load",
	"skills install", "skills remove", "skills uninstall", "status", "tirith install",
}

// administrativeOptions make an administrator's command of a tenant's.
var administrativeOptions = []string{"--root", "--host", "--refresh"}

// nouns begin the commands that messages also spell with no hermesctl before them.
var nouns = []string{"config", "secret", "profile", "audit"}

// Administrative returns the words that keep a tenant from running a command, or "" if none do.
// words are those that follow hermesctl.
func Administrative(words []string) string {
	for len(words) > 2 && (words[0] == "-p" || words[0] == "-s") {
		words = words[2:]
	}
	for n := 1; n <= min(3, len(words)); n++ {
		if command := strings.Join(words[:n], " "); slices.Contains(administrative, command) {
			return command
		}
	}
	if len(words) < 3 || !slices.Contains(nouns, words[0]) {
		return ""
	}
	for _, word := range words[2:min(4, len(words))] { // before or after an operand
		if slices.Contains(administrativeOptions, word) {
			return words[0] + " " + words[1] + " " + word
		}
	}
	return ""
}

// Note returns the sentence that must go with texts for a tenant or in a sandbox, or "" if they need none.
func Note(texts ...string) string {
	var commands []string
	setsSecret := false
	for _, text := range texts {
		if strings.Contains(text, "administrator") {
			continue // it says so itself
		}
		words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \r\n,;:()", r) })
		for i, word := range words {
			rest := words[i:]
			if word == "hermesctl" {
				rest = rest[1:]
			} else if !slices.Contains(nouns, word) {
				continue
			}
			if command := Administrative(rest); command != "" && !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
		setsSecret = setsSecret || strings.Contains(text, "hermesctl") && strings.Contains(text, " secret set")
	}
	switch {
	case commands != nil:
		return "only an administrator can run hermesctl " + strings.Join(commands, " or ")
	case setsSecret:
		return "an administrator must run hermesctl secret set, unless secret list says that you may set the name"
	}
	return ""
}

// Line is the Note as a last line to add to texts, with the line break before it.
func Line(texts ...string) string {
	if note := Note(texts...); note != "" {
		return "\nnote: " + note
	}
	return ""
}

// Annotate returns a message that must stay on one line, with its Note.
func Annotate(text string) string {
	if note := Note(text); note != "" {
		return text + " (" + note + ")"
	}
	return text
}
