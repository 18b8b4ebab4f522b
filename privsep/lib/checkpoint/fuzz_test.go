package checkpoint

import (
	"io"
	"log"
	"os"
	"testing"
)

func FuzzDamagedRecordHidesNoOther(f *testing.F) {
	log.SetOutput(io.Discard)
	f.Add(`{"version":1,"number":2,"id":"b","name":"a","trees":[{"target":"/workspace"}],"after":[{}]}`)
	f.Add(`{"version":1,"number":2,"id":"../a"}`)
	f.Add(`{"version":2,"id":"b"}`)
	f.Add(`null`)
	dir, err := os.OpenRoot(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer dir.Close()
	if err := dir.Mkdir(recordDir, 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for id, text := range map[string]string{"a": `{"version":1,"number":1,"id":"a"}`, "b": text} {
			if err := dir.WriteFile(recordDir+"/"+id, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		c := &Catalog{dir: dir}
		if c.load() != nil { // one from a later version, whose files must not be collected
			return
		}
		found := map[string]int{}
		for _, r := range c.Records {
			found[r.ID]++
		}
		if found["a"] != 1 || len(c.Records) != 1+found["b"] {
			t.Errorf("the files a and b hold the checkpoints %v", found)
		}
	})
}
