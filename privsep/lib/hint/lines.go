package hint

import "hermesd/privsep/proto"

// Lines returns what follows an error on a terminal: its hint and its note, of which either may be empty.
func Lines(cure, note string) (text string) {
	if cure != "" {
		text += "hint: " + proto.Printable(cure) + "\n"
	}
	if note != "" {
		text += "note: " + proto.Printable(note) + "\n"
	}
	return text
}
