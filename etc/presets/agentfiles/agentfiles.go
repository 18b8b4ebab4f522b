// Package agentfiles holds the settings and scripts that the agents' presets name. sandboxd puts them in
// every sandbox, where they are read-only, so that no agent can change its own set-up.
// They are data, read under the uid of whichever program links them.
package agentfiles

import (
	"embed"
	"os"
)

// Dir is where a sandbox has the files.
const Dir = "/libexec/presets"

//go:embed files
var files embed.FS

// Write puts the files in Dir below root.
func Write(root string) error {
	entries, err := files.ReadDir("files")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(root+Dir, 0o755); err != nil {
		return err
	}
	for _, entry := range entries { // os.CopyFS would take a new buffer of 32 KB for each
		data, err := files.ReadFile("files/" + entry.Name())
		if err != nil {
			return err
		}
		if err := os.WriteFile(root+Dir+"/"+entry.Name(), data, 0o644); err != nil {
			return err
		}
	}
	return os.Chmod(root+Dir+"/codex.sh", 0o755) // the only one that is run with no interpreter named
}
