package vault

import (
	"os"
	"testing"
)

func FuzzCacheGivesOnlyWhatWasStored(f *testing.F) {
	dir, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer dir.Close()
	asked, other := newKey("token", "question"), newKey("another token", "question")
	if err := openCache(dir).put(asked, entry{Login: "stored"}); err != nil {
		f.Fatal(err)
	}
	if openCache(dir).get(asked).Login != "stored" {
		f.Fatal("an entry does not read back")
	}
	whole, _ := dir.ReadFile(fileName)
	f.Add(whole)
	f.Add([]byte(`{"version":1,"entries":{"` + other.name + `":"eyJsb2dpbiI6IngifQ=="}}`))
	f.Add([]byte(`{"version":1,"entries":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := dir.WriteFile(fileName, data, 0o600); err != nil {
			t.Fatal(err)
		}
		c := openCache(dir)
		if c.file.Entries == nil {
			t.Error("no entry could be stored")
		}
		if login := c.get(asked).Login; login != "" && login != "stored" || c.get(other).Login != "" {
			t.Errorf("%q gives an entry that was never stored", data)
		}
	})
}
