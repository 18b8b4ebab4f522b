package cli

import (
	"slices"
	"strings"

	"hermesd/privsep/lib/spelling"
	"hermesd/privsep/proto"
)

// maxSuggestions is how many guesses are worth reading.
const maxSuggestions = 4

// likeVerbs are the verbs that other programs use for one purpose.
var likeVerbs = [][]string{
	{"list", "ls"},
	{"show", "get", "info", "inspect", "describe", "status"},
	{"create", "add", "new", "set", "install"},
	{"delete", "remove", "rm", "del", "uninstall", "unset"},
}

// logCommands are what someone wants who types log or logs.
var logCommands = []string{"audit show", "monitor"}

// shortOptions are the long spellings that other programs have for our short options.
var shortOptions = []Option{
	{"--json", "-j"}, {"--profile", "-p"}, {"--rundir", "-s"}, {"--all", "-a"}, {"--quiet", "-q"},
	{"--follow", "-f"}, {"--output", "-o"}, {"--env", "-e"}, {"--tty", "-t"}, {"--dry-run", "-n"},
}

// Unknown returns the error for words that name no command. If they end too soon, it shows what could follow.
func (c *Client) Unknown(words []string) error {
	c.Failure = StatusUsage
	subject, rest := c.subjectOf(words)
	name := strings.Join(subject, " ")
	hint := strings.TrimSpace("hermesctl help " + name)
	if len(rest) == 0 && c.JSON {
		return proto.Usage.Hinted(hint, "the command is incomplete")
	}
	if len(rest) == 0 {
		c.Unasked = true
		if err := c.Explain(subject); err != nil {
			return err
		}
		return ExitStatus(StatusUsage)
	}
	if subject == nil {
		return proto.Usage.Hinted(hint, "unknown command %.40s%s", rest[0], c.suggestCommand(rest))
	}
	if looksLikeOption(rest[0]) {
		return proto.Usage.Hinted(hint, "%s needs a verb, and options come after the verb", name)
	}
	meant := c.meantVerbs(subject, rest[0])
	if meant == nil { // and so the word may be a secret, typed in the wrong place
		return proto.Usage.Hinted(hint, "unknown command: %s has no such verb", name)
	}
	return proto.Usage.Hinted(hint, "unknown command %s %s%s", name, rest[0], didYouMean(meant))
}

// subjectOf splits words after the last one that some verb could follow.
func (c *Client) subjectOf(words []string) (subject, rest []string) {
	for len(subject) < len(words) && c.nextWords(words[:len(subject)+1]) != nil {
		subject = words[:len(subject)+1]
	}
	return subject, words[len(subject):]
}

// suggestCommand guesses at a command line whose first word is unknown. The result is to be appended to a message.
func (c *Client) suggestCommand(words []string) string {
	first, typed := c.nextWords(nil), strings.ToLower(words[0])
	var meant []string
	if len(words) > 1 { // create profile
		for _, subject := range spelling.Nearest(first, words[1]) {
			meant = append(meant, c.meantVerbs([]string{subject}, words[0])...)
		}
	}
	if meant != nil {
		return didYouMean(meant)
	}
	if typed == "log" || typed == "logs" {
		return didYouMean(logCommands)
	}
	meant, subjects := c.withVerb(typed)
	switch {
	case meant == nil || slices.Contains(first, typed):
		return didYouMean(resembling(first, typed))
	case len(meant) > maxSuggestions:
		return "; put one of these before the verb: " + strings.Join(subjects, ", ")
	}
	return didYouMean(meant)
}

// withVerb returns a command of each subject that has the verb, or one that means the same.
func (c *Client) withVerb(verb string) (commands, subjects []string) {
	alike := []string{verb}
	for _, verbs := range likeVerbs {
		if slices.Contains(verbs, verb) {
			alike = verbs
		}
	}
	for _, cmd := range c.commands {
		words := strings.Fields(cmd.Words)
		subject := strings.Join(words[:len(words)-1], " ")
		if subject != "" && slices.Contains(alike, words[len(words)-1]) && !slices.Contains(subjects, subject) {
			commands = append(commands, cmd.Words)
			subjects = append(subjects, subject)
		}
	}
	return commands, subjects
}

// meantVerbs returns the commands of a subject that typed may be a guess at.
func (c *Client) meantVerbs(subject []string, typed string) (meant []string) {
	verbs := c.nextWords(subject)
	for _, alike := range likeVerbs {
		at := slices.IndexFunc(alike, func(verb string) bool { return slices.Contains(verbs, verb) })
		if at >= 0 && slices.Contains(alike, typed) && !slices.Contains(verbs, typed) {
			verbs, typed = alike[at:at+1], alike[at]
		}
	}
	for _, verb := range resembling(verbs, typed) {
		meant = append(meant, strings.Join(subject, " ")+" "+verb)
	}
	return meant
}

// meantOptions returns the options that an unknown one may be a guess at.
func (s Syntax) meantOptions(typed string) (meant []string) {
	for _, known := range shortOptions {
		if known.Name == typed && s.knows(known.Value) {
			return []string{known.Value}
		}
	}
	var names []string
	for option := range s.TakesValue {
		if name, long := strings.CutPrefix(option, "--"); long {
			names = append(names, name)
		}
	}
	for _, name := range resembling(names, strings.TrimLeft(typed, "-")) {
		meant = append(meant, "--"+name)
	}
	return meant
}

// resembling returns the known words that typed misspells or, failing that, abbreviates.
func resembling(known []string, typed string) []string {
	typed = strings.ToLower(typed)
	found := spelling.Nearest(known, typed)
	if found != nil || typed == "" {
		return found
	}
	for _, word := range known {
		if strings.HasPrefix(word, typed) && !slices.Contains(found, word) {
			found = append(found, word)
		}
	}
	slices.Sort(found)
	return found
}

// didYouMean returns a question to append to a message, or "" if there is no good guess.
func didYouMean(meant []string) string {
	if len(meant) == 0 || len(meant) > maxSuggestions {
		return ""
	}
	last := len(meant) - 1
	if last == 0 {
		return "; did you mean " + meant[0] + "?"
	}
	return "; did you mean " + strings.Join(meant[:last], ", ") + " or " + meant[last] + "?"
}
