// Package spelling finds the word that was meant by one that was mistyped.
package spelling

import "slices"

// Tolerance is the greatest distance at which a typed word still counts as a slip. A short word has little.
func Tolerance(typed string) int { return min(2, len(typed)/3) }

// Nearest returns, sorted, the known words that are closest to typed. It returns none if none is close.
func Nearest(known []string, typed string) (nearest []string) {
	least := Tolerance(typed)
	for _, word := range known {
		switch d := Distance(word, typed); {
		case len(typed) > 2*len(word): // where Distance gives up
		case d < least:
			nearest = []string{word}
			least = d
		case d == least:
			nearest = append(nearest, word)
		}
	}
	slices.Sort(nearest)
	return slices.Compact(nearest)
}

// Distance counts the insertions, deletions, changes and swaps that turn a into b.
func Distance(a, b string) int {
	if len(b) > 2*len(a) {
		return len(a)
	}
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
