package mistype

import (
	"slices"
	"strings"

	"hermesd/privsep/lib/spelling"
)

// KeyDistance is [spelling.Distance] from the last part of a key, in which container_ may have been left out.
func KeyDistance(part, typed string) int {
	return min(spelling.Distance(part, typed), spelling.Distance(strings.TrimPrefix(part, "container_"), typed))
}

// VariableKey returns the key of terminal.env that a path such as env.NAME is a guess at.
func VariableKey(path []string) (key string, ok bool) {
	last := len(path) - 1
	guesses := []string{"env", "environment", "terminal.environment"}
	return "terminal.env." + path[last], slices.Contains(guesses, strings.Join(path[:last], "."))
}
