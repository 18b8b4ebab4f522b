package msg

// Argv gives words as a message carries them.
func Argv(words ...string) (raw [][]byte) {
	for _, word := range words {
		raw = append(raw, []byte(word))
	}
	return raw
}
