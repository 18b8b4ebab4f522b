package cli

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestParseArguments(t *testing.T) {
	const set, exec = "[-j] [-p profile] [--host host] name [more]", "[-t] [-C dir] [--] command ..."
	const config = "[-j] [-p profile] [--root] key value"
	for _, c := range []struct {
		usage, argv string
		want        Args
		fault       string
	}{
		{set, "A --host x --host=y", Args{[]Option{{"--host", "x"}, {"--host", "y"}}, []string{"A"}}, ""},
		{set, "-jpcoder A -1", Args{[]Option{{"-j", ""}, {"-p", "coder"}}, []string{"A", "-1"}}, ""},
		{set, "-- -j", Args{nil, []string{"-j"}}, ""},
		{exec, "-t ls -t -- x", Args{[]Option{{"-t", ""}}, []string{"ls", "-t", "--", "x"}}, ""},
		{set, "A B secret", Args{}, "too many arguments"},
		{config, "K -O2 --root", Args{[]Option{{"--root", ""}}, []string{"K", "-O2"}}, ""},
		{config, "K --root -pthread", Args{[]Option{{"--root", ""}}, []string{"K", "-pthread"}}, ""},
		{config, "K -j4", Args{nil, []string{"K", "-j4"}}, ""},
		{config, "K -pcoder V", Args{[]Option{{"-p", "coder"}}, []string{"K", "V"}}, ""},
		{config, "K --root", Args{}, "too few arguments"},
		{config, "K --rot V", Args{}, "unknown option --rot; did you mean --root?"},
		{"[-p profile] [--purge] name", "-purge A", Args{}, "unknown option -purge; did you mean --purge?"},
		{set, "", Args{}, "too few arguments"},
		{set, "A --host", Args{}, "--host needs a value"},
		{set, "A --value=secret", Args{}, "unknown option --value"},
	} {
		got, err := ParseArgs(c.usage, strings.Fields(c.argv))
		if err != nil && err.Error() != c.fault || err == nil && (c.fault != "" || !reflect.DeepEqual(got, c.want)) {
			t.Errorf("%q: got %v, %v", c.argv, got, err)
		}
	}
}

// FuzzParseArguments checks that whatever follows -- reaches a command as it was typed.
func FuzzParseArguments(f *testing.F) {
	f.Add("-tC dir --task=a", "ls -l --")
	f.Add("-p= -", "")
	f.Fuzz(func(t *testing.T, options, command string) {
		const usage = "[-t] [-C dir] [--task id] [--] command ..."
		argv := strings.Split(command, " ")
		_, _ = ParseArgs(usage, strings.Split(options, " "))
		got, err := ParseArgs(usage, append([]string{"-t", "--"}, argv...))
		if err != nil || !slices.Equal(got.Operands, argv) {
			t.Errorf("%q became %q, %v", argv, got.Operands, err)
		}
	})
}
