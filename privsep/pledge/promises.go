package main

import (
	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

// roles lists what each filter allows. Any other system call fails with EPERM.
var roles = map[string][]promise{
	"control": {stdio, channels, accept, seal, pipe, {{names: "fstatfs"}}},
	"audit":   {stdio, channels, sync},
	"board":   {stdio, channels, sync, replace, database, {{names: "mkdirat"}}},
	"worker":  {stdio, channels, accept, sync, database, resize},
	"secretd": {stdio, channels, sync, replace},
	"egressd": {stdio, channels, accept, inet},
	"tree":    {stdio, channels, sync, replace, files, database, {{names: "sync_file_range"}}},
	"image":   {stdio, channels, sync, replace, unpack},
	"verify":  {stdio, channels},
	"metrics": {stdio, answerOnly},
	"import":  {stdio, channels, seal, database},
	"pull":    {stdio, channels, inet, {{names: "getsockopt"}}},
	// sandboxd starts it, so it has that filter too.
	"checkpoint": {stdio, channels, sync, replace, files, reflink, {{names: "fremovexattr"}}},
	// It loads this itself to read an archive or scan, since hermesctl runs it too.
	"job-quarantine": {stdio},
	// A sandbox inherits sandboxd's filter, so sandboxd's must allow all that init's does.
	"sandboxd": {container, build},
	"init":     {container, newProcess},
}

// A promise is a group of system calls. Names that an architecture lacks are skipped.
type promise []rule

// A rule allows system calls, if all its conditions hold.
type rule struct {
	names string
	when  []seccomp.ScmpCondition
}

func equal(arg uint, value uint64) seccomp.ScmpCondition {
	// The kernel ignores the upper half of an int, so the filter must too.
	return masked(arg, 0xffffffff, value)
}

func masked(arg uint, mask, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: arg, Op: seccomp.CompareMaskedEqual, Operand1: mask, Operand2: value}
}

func when(names string, conditions ...seccomp.ScmpCondition) rule { return rule{names, conditions} }

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// stdio is the Go runtime, and reading and writing descriptors. Opening is included
// because Landlock decides which paths there are.
var stdio = promise{
	{names: "brk madvise mincore mmap mprotect munmap"},
	{names: "exit exit_group futex getpid gettid restart_syscall sched_getaffinity sched_yield"},
	{names: "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack tgkill"},
	{names: "clock_gettime clock_nanosleep gettimeofday nanosleep getrandom"},
	{names: "epoll_create1 epoll_ctl epoll_pwait eventfd2 poll ppoll"},
	{names: "close fcntl fstat lseek newfstatat openat pread64 pwrite64 read readv write writev"},
	when("clone", masked(0, unix.CLONE_THREAD|namespaceFlags, unix.CLONE_THREAD)),
	when("prctl", equal(0, unix.PR_SET_VMA)),
}

var channels = promise{
	{names: "recvmsg sendmsg"},
	when("socketpair", equal(0, unix.AF_UNIX), masked(1, 0xf, unix.SOCK_STREAM)),
}

var accept = promise{{names: "accept4 getsockopt"}}

// answerOnly is serving TCP on a listener that was handed over. With MSG_FASTOPEN, sendmsg would connect.
var answerOnly = promise{
	{names: "accept4 getsockname getsockopt recvmsg"},
	when("sendmsg", masked(2, unix.MSG_FASTOPEN, 0)),
	when("setsockopt", equal(1, unix.IPPROTO_TCP), equal(2, unix.TCP_NODELAY)),
}

var seal = promise{{names: "memfd_create"}}

var pipe = promise{{names: "pipe2"}}

// resize is setting the size of a terminal.
var resize = promise{when("ioctl", equal(1, unix.TIOCSWINSZ))}

var sync = promise{{names: "fdatasync fsync ftruncate"}}

// replace is putting a file in another's place, where Landlock allows it.
var replace = promise{{names: "renameat renameat2 unlinkat"}}

// database is what SQLite adds, where Landlock allows it. Its C library prefers the old calls.
var database = promise{{names: "open stat lstat access faccessat unlink unlinkat fchmod geteuid getuid mremap"}}

// files is all that it takes to read, copy or remove a tree, where Landlock allows it.
var files = promise{
	{names: "getdents64 readlinkat fstatfs statx faccessat faccessat2 umask flock syncfs copy_file_range sendfile"},
	{names: "mkdirat mknodat linkat symlinkat fchmod fchmodat fchmodat2 fchown fchownat utimensat openat2"},
	{names: "fgetxattr flistxattr fsetxattr lgetxattr llistxattr lsetxattr getuid geteuid getgid getegid"},
}

// reflink is sharing a file's blocks with another.
var reflink = promise{when("ioctl", equal(1, unix.FICLONERANGE))}

// unpack is the part of files that an image needs: no device node or extended attribute.
var unpack = promise{
	{names: "getdents64 readlinkat fstatfs flock syncfs mkdirat linkat symlinkat fchmodat fchownat utimensat"},
}

// inet is TCP and UDP, with the routing socket that lists the host's own addresses.
var inet = promise{
	{names: "bind connect getpeername getsockname recvfrom sendto setsockopt shutdown pipe2 splice uname"},
	when("socket", equal(0, unix.AF_INET)),
	when("socket", equal(0, unix.AF_INET6)),
	when("socket", equal(0, unix.AF_NETLINK), equal(2, unix.NETLINK_ROUTE)),
}

// newProcess is fork without new namespaces. A filter cannot see clone3's flags, yet
// init needs it to start a command in its cgroup; a sandbox may hold no user namespace
// (user.max_user_namespaces is 0), and the other kinds need a capability.
var newProcess = promise{
	when("clone", masked(0, namespaceFlags, 0)),
	{names: "clone3"},
}

// build is what libcontainer needs to make a sandbox.
var build = promise{
	{names: "clone clone3 unshare setns sethostname chroot pivot_root"},
	{names: "mount umount2 mount_setattr move_mount open_tree fsconfig fsmount fsopen fspick"},
}

// pthreads is what the C library needs to start a thread. No installed filter has it.
var pthreads = promise{{names: "clone3 rseq set_robust_list"}}
