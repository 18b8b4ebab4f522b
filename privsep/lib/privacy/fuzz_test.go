package privacy

import (
	"cmp"
	"testing"
)

// A platform chooses the ids. A person's spending is counted by what is read back from their scope.
func FuzzScopeNamesOnePerson(f *testing.F) {
	f.Add("-100", "7")
	f.Add(`a" "b`, "\\\n\xff")
	f.Add("channel", "")
	f.Fuzz(func(t *testing.T, chat, sender string) {
		const bot = "coder/relay"
		scope := ChatScope(bot, chat, sender)
		if got := scope.Person(); got != bot+":"+cmp.Or(sender, chat) {
			t.Errorf("%s is the scope of %q", scope, got)
		}
		if scope.Sees(ScopeLocal) || chat != sender && scope.Sees(ChatScope(bot, sender, chat)) {
			t.Errorf("%s sees another scope", scope)
		}
	})
}
