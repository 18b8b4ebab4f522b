# check.sh program preset node: fail, and name the cure, unless an agent's program can run here.
# node is the oldest version of Node for the preset's packages, or 0 if it has none.
if ! path=$(command -v "$1"); then
	cure="install it, or say where it is in agent.command"
	[ "$3" = 0 ] || cure="install it with: hermesctl agent install $2"
	where="on the sandbox's PATH"
	case $1 in */*)
		where="in the sandbox"
		cure="if it is on the host, add its directory to terminal.mounts; otherwise correct agent.command"
		;;
	esac
	echo "$1 is not found $where; $cure" >&2
	exit 127
fi
[ "$(head -c 19 "$path" 2>/dev/null | tr -d '\0')" = "#!/usr/bin/env node" ] || exit 0
version=$(node --version 2>/dev/null)
major=${version#v}
major=${major%%.*}
if [ "${major:-0}" -lt "$3" ]; then
	echo "$1 needs Node $3 or later, and the sandbox's PATH has ${version:-none};" \
		"put one on terminal.env.PATH, or remove $path and run: hermesctl agent install $2" >&2
	exit 127
fi
