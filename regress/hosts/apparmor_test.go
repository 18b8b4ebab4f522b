package hosts

import "testing"

// TestAppArmor boots Debian 13's kernel, whose AppArmor mediates user namespaces. It lacks Ubuntu's sysctls, so
// the guest enters by hand the profiles into which those would put a process.
func TestAppArmor(t *testing.T) {
	t.Parallel()
	const packages = source + "/obj/apparmor"
	dir := scratch(t)
	sh(t, `
		cp -a obj/hosts/debian "$1/root"
		cp -a regress/hosts/testdata "$1/root/test"
		cp -a "$2" "$1/root/test/parser"
		make -s install OBJ="$1/obj" PREFIX=/usr DESTDIR="$1/root"
		sed -n '/^capability,$/,/^\.Ed$/{/^\./!p}' man/hermesd.8 >"$1/root/test/rules"`,
		dir, only(t, packages+"/parser"))
	passed(t, bootKernel(t, packages+"/kernel", dir+"/root", "next=/test/apparmor", false), "apparmor")
}
