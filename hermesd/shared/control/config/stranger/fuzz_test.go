package stranger

import (
	"slices"
	"testing"

	"hermesd/hermesd/shared/control/config/diag"
)

func FuzzPartThatIsLeftOutIsGone(f *testing.F) {
	f.Add("access:\n  group: 7 # ours\negress: {allow: {add: [a.test]}, dns: [192.0.2.1]}\n", uint8(1))
	f.Add("base: &b {mounts: [/srv], image: x}\nterminal:\n  <<: *b\n  timeout: 5\n", uint8(2))
	f.Add("credentials:\n  A:\n    command: {run: [a], env: [B]}\n    hosts: ['${H}']\naccess.group: 7\n", uint8(5))
	f.Add("model: m\nagent: claude\ntelegram: {enabled: true}\n", uint8(3))
	f.Fuzz(func(t *testing.T, text string, chosen uint8) {
		var unwanted, wanted []Part
		for i, part := range Parts([]byte(text), &diag.Report{}) {
			if chosen>>(i%8)&1 == 1 {
				unwanted = append(unwanted, part)
			} else {
				wanted = append(wanted, part)
			}
		}
		screened, err := WithoutParts([]byte(text), unwanted)
		if err != nil {
			return
		}
		left := Parts(screened, &diag.Report{})
		if !slices.Equal(pathsOf(left), pathsOf(wanted)) {
			t.Errorf("%q without %q is %q", text, pathsOf(unwanted), screened)
		}
	})
}

func pathsOf(parts []Part) (paths []string) {
	for _, part := range parts {
		paths = append(paths, pathID(part.path))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
