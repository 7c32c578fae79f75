// SPDX-License-Identifier: GPL-2.0-or-later
/* Knows the runtimes by their files, and by their functions' names where they are linked in. */
#include "analysis/profile/own_code.h"

#include <string.h>

static const char *const scheduler_prefixes[] = {
	"__schedule", "schedule", "context_switch", "io_schedule", "preempt_schedule", NULL,
};

static const char *const runtime_file_prefixes[] = {
	"libc.",   "libc-",   "libpthread", "librt.",	  "librt-",   "libdl.",	   "libdl-",
	"ld-",	   "ld.so",   "libstdc++",  "libc++",	  "libgcc_",  "libuClibc", "libgomp",
	"libaio.", "[vdso]",  "liburing",   "libbeeprof", "libjvm.",  "libpython", "python2",
	"python3", "libruby", "libphp",	    "liblua",	  "libperl.", NULL,
};

/* C reserves the first two for its library. The rest are C++'s, Rust's and Go's. */
static const char *const runtime_prefixes[] = {
	"__",	  "_IO_",    "pthread_", "futex_",   "lll_",	 "std::",     "core::",
	"<std::", "<core::", "runtime.", "runtime/", "syscall.", "internal/", "sync.",
	"os.",	  "net.",    "time.",	 "io.",	     "bufio.",	 NULL,
};

/* What a static program has of the C library's calls that wait. */
static const char *const library_calls[] = {
	"accept",
	"accept4",
	"clock_nanosleep",
	"close",
	"connect",
	"epoll_pwait",
	"epoll_wait",
	"fcntl",
	"fcntl64",
	"fdatasync",
	"fflush",
	"fgets",
	"flock",
	"fork",
	"fread",
	"fsync",
	"fwrite",
	"ioctl",
	"lockf",
	"msync",
	"nanosleep",
	"open",
	"open64",
	"openat",
	"pause",
	"poll",
	"ppoll",
	"pread",
	"pread64",
	"pselect",
	"pwrite",
	"pwrite64",
	"read",
	"readv",
	"recv",
	"recvfrom",
	"recvmsg",
	"sched_yield",
	"select",
	"sem_timedwait",
	"sem_wait",
	"send",
	"sendmsg",
	"sendto",
	"sigsuspend",
	"sigwait",
	"sigtimedwait",
	"sleep",
	"syscall",
	"usleep",
	"wait",
	"wait4",
	"waitid",
	"waitpid",
	"write",
	"writev",
	"do_futex_wait",
	NULL,
};

static bool has_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (!strncmp(text, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

static bool is_library_call(const char *name)
{
	for (const char *const *call = library_calls; *call; call++)
		if (!strcmp(name, *call))
			return true;
	return false;
}

enum bee_code_rank bee_code_rank(const char *name, const char *path, bool is_kernel)
{
	const char *slash = strrchr(path, '/');

	if (is_kernel)
		return has_prefix(name, scheduler_prefixes) ? BEE_CODE_SCHEDULER : BEE_CODE_KERNEL;
	if (has_prefix(slash ? slash + 1 : path, runtime_file_prefixes) ||
	    has_prefix(name, runtime_prefixes) || is_library_call(name))
		return BEE_CODE_RUNTIME;
	return BEE_CODE_OWN;
}
