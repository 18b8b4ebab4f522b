// Package man gives hermesctl its own manual, from which it prints its help.
package man

import _ "embed"

// Hermesctl is the source of hermesctl(8). A string is not copied or touched when the program starts.
//
//go:embed hermesctl.8
var Hermesctl string
