package floor

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestRoom(t *testing.T) {
	const gb = 1 << 30
	disk := unix.Statfs_t{Bsize: 4096, Blocks: 100 * gb / 4096, Bavail: 50 * gb / 4096}
	if r := Of(disk, gb); r.Near() || r.Pause() != 10*time.Second {
		t.Errorf("a half-empty disk that counts no inodes has %+v", r)
	}
	if r := Of(disk, 0); r.Near() {
		t.Errorf("no floor gives %+v", r)
	}
	if r := Of(disk, 90*gb); r.Floor != 25*gb {
		t.Errorf("the floor is more than a quarter: %+v", r)
	}
	if r := (Room{Free: 1 << 20, Floor: gb}); r.Step() > r.Free {
		t.Errorf("the last room can be taken within a step of %d", r.Step())
	}
	disk.Files, disk.Ffree = 1000, 5
	if r := Of(disk, gb); !r.Short() || r.Critical() {
		t.Errorf("a disk with few inodes has %+v", r)
	}
}

func TestBlame(t *testing.T) {
	suspects := []Suspect{{"small", 20, 1, false}, {"large", 40, 2, false}, {"shrinks", -500, 3, false}}
	if order, sure := Blame(suspects, 100); !sure || len(order) != 1 || order[0].Name != "large" {
		t.Errorf("got %v, %v", order, sure)
	}
	if order, sure := Blame(suspects, 200); sure || len(order) != 3 || order[0].Name != "shrinks" {
		t.Errorf("for a loss that is not theirs: %v, %v", order, sure)
	}
	suspects[0].Hidden = true
	for lost, want := range map[int64]string{100: "large", 200: "small"} {
		if order, sure := Blame(suspects, lost); !sure || len(order) != 1 || order[0].Name != want {
			t.Errorf("when one hides its files and %d are lost: %v, %v", lost, order, sure)
		}
	}
	if order, sure := Blame(nil, 0); sure || len(order) != 0 {
		t.Errorf("with no profile: %v, %v", order, sure)
	}
}

func TestBlameAfter(t *testing.T) {
	if touched := Ahead(Suspect{Name: "neighbour", Growth: 40}, 3, 5); touched.Growth != 0 {
		t.Errorf("a file that was only touched leaves %+v", touched)
	}
	ahead, suspects := Ahead(Suspect{Name: "quick", Growth: 83}, 23, 60), []Suspect{{"neighbour", 0, 9, false}, {"quick", 0, 1, false}}
	if order, sure := BlameAfter(ahead, suspects, 60); !sure || len(order) != 1 || order[0].Name != "quick" {
		t.Errorf("for what it wrote while it was weighed: %v, %v", order, sure)
	}
	suspects[0].Growth = 40
	if order, sure := BlameAfter(ahead, suspects, 60); !sure || order[0].Name != "neighbour" {
		t.Errorf("when another's growth explains the loss: %v, %v", order, sure)
	}
	if order, sure := BlameAfter(ahead, suspects, 600); sure {
		t.Errorf("for a loss that neither explains: %v", order)
	}
}
