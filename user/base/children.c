// SPDX-License-Identifier: MIT
/* Forks and reaps beeread's own children, and adds up their memory and CPU time. */
#include "base/children.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/available.h"

#define MAX_MEMBERS 32
/* Our oom_score_adj. Each generation of children adds a step, so the kernel kills them first. */
#define OOM_SCORE 980
#define OOM_SCORE_STEP 10
#define MAX_OOM_SCORE 1000

/* From /proc/PID/statm, in bytes. */
struct sizes {
	uint64_t mapped, resident, anonymous, data;
};

/* One process. A child shares what it had at the fork, so only its growth counts. */
struct member {
	pid_t pid; /* 0 in a free slot */
	uint64_t inherited_anonymous, inherited_data;
	uint64_t limit_bytes;
};

/* Shared by all members. Each writes only its own slot, which its parent frees. */
struct family {
	pthread_mutex_t turn;
	unsigned long peak_kib;
	struct member members[MAX_MEMBERS];
};

static struct family *family;
static struct member self;
static struct member *own_slot;
static int oom_score = OOM_SCORE;
static uint64_t children_cpu_ns;

static uint64_t growth(uint64_t from, uint64_t to)
{
	return to - BEE_MIN(from, to);
}

/* All 0 for a process that has ended. */
static struct sizes sizes_of(pid_t pid)
{
	enum { MAPPED, RESIDENT, SHARED, TEXT, LIBRARY, DATA, NR_FIELDS };
	char path[32] = "/proc/self/statm", text[128], *at = text;
	uint64_t bytes[NR_FIELDS];

	if (pid != self.pid)
		snprintf(path, sizeof(path), "/proc/%d/statm", (int)pid);
	bee_read_kernel_text(path, text, sizeof(text));
	for (size_t i = 0; i < NR_FIELDS; i++)
		bytes[i] = strtoull(at, &at, 10) * (uint64_t)getpagesize();
	return (struct sizes){ .mapped = bytes[MAPPED],
			       .resident = bytes[RESIDENT],
			       .anonymous = growth(bytes[SHARED], bytes[RESIDENT]),
			       .data = bytes[DATA] };
}

static void join(void)
{
	own_slot = NULL;
	for (size_t i = 0; family && !own_slot && i < MAX_MEMBERS; i++)
		if (__sync_bool_compare_and_swap(&family->members[i].pid, 0, self.pid))
			own_slot = &family->members[i];
	if (own_slot)
		*own_slot = self;
}

void bee_children_start(void)
{
	void *shared = mmap(NULL, sizeof(*family), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;

	if (shared == MAP_FAILED)
		return;
	family = shared;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&family->turn, &attributes);
	pthread_mutexattr_destroy(&attributes);
	self.pid = getpid();

	/*
	 * Memory that is mapped but untouched by now, such as a sanitizer's shadow, is not counted.
	 */
	struct sizes sizes = sizes_of(self.pid);

	self.inherited_data = growth(sizes.anonymous, sizes.data);
	join();
}

void bee_offer_to_oom_killer(void)
{
	static const char path[] = "/proc/self/oom_score_adj";
	char text[16];

	bee_read_kernel_text(path, text, sizeof(text));
	if (strtol(text, NULL, 10) >= oom_score)
		return;

	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	dprintf(fd, "%d", oom_score);
	close(fd);
}

pid_t bee_peer_fork(void)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	self = (struct member){ .pid = getpid() };

	struct sizes sizes = sizes_of(self.pid);

	self.inherited_anonymous = sizes.anonymous;
	self.inherited_data = sizes.data;
	join();
	return 0;
}

pid_t bee_child_fork(void)
{
	pid_t pid = bee_peer_fork();

	if (pid != 0)
		return pid;
	oom_score = BEE_MIN(oom_score + OOM_SCORE_STEP, MAX_OOM_SCORE);
	bee_offer_to_oom_killer();
	return 0;
}

void bee_child_be_nice(int niceness)
{
	if (getpriority(PRIO_PROCESS, 0) < niceness)
		setpriority(PRIO_PROCESS, 0, niceness);
}

/* The address space is limited, and not the data, which leaves mmap() out before Linux 4.7. */
void bee_child_limit(uint64_t bytes)
{
	uint64_t mapped = sizes_of(self.pid).mapped;
	struct rlimit limit;

	if (!mapped || getrlimit(RLIMIT_AS, &limit) != 0)
		return;
	if (bytes < growth(mapped, limit.rlim_cur)) {
		limit.rlim_cur = mapped + bytes;
		setrlimit(RLIMIT_AS, &limit);
	}
	if (own_slot)
		own_slot->limit_bytes = bytes;
}

void *bee_child_map_file(int fd, size_t bytes)
{
	struct rlimit before = { RLIM_INFINITY, RLIM_INFINITY }, widened;

	getrlimit(RLIMIT_AS, &before);
	widened = before;
	widened.rlim_cur += (rlim_t)BEE_MIN(bytes, growth(before.rlim_cur, before.rlim_max));
	setrlimit(RLIMIT_AS, &widened);

	void *pages = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0);

	if (pages != MAP_FAILED)
		return pages;
	setrlimit(RLIMIT_AS, &before);
	return NULL;
}

uint64_t bee_resident_file_bytes(void)
{
	struct sizes sizes = sizes_of(self.pid);

	return sizes.resident - sizes.anonymous;
}

static struct bee_held_memory held_by(const struct member *member, struct sizes sizes)
{
	uint64_t resident = growth(member->inherited_anonymous, sizes.anonymous);
	uint64_t claimed = BEE_MAX(resident, growth(member->inherited_data, sizes.data));

	return (struct bee_held_memory){
		.resident_bytes = resident,
		.claimed_bytes = sizes.mapped ? BEE_MAX(claimed, member->limit_bytes) : 0,
	};
}

struct bee_held_memory bee_held_by_self(void)
{
	return held_by(&self, sizes_of(self.pid));
}

void bee_trim_heap(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

/* @more_bytes is what a child that has just ended held at its peak. */
static struct bee_held_memory measure_all(uint64_t more_bytes)
{
	struct bee_held_memory all = { 0 };

	for (size_t i = 0; family && i < MAX_MEMBERS; i++) {
		struct member member = family->members[i];

		if (!member.pid)
			continue;

		struct sizes sizes = sizes_of(member.pid);
		struct bee_held_memory held = held_by(&member, sizes);

		all.resident_bytes += held.resident_bytes;
		all.claimed_bytes += held.claimed_bytes;
		/* The program's own pages count once. */
		if (i == 0)
			more_bytes += sizes.resident - sizes.anonymous;
	}

	unsigned long kib = (unsigned long)((all.resident_bytes + more_bytes) / BEE_KIB), peak;

	while (family && (peak = family->peak_kib) < kib &&
	       !__sync_bool_compare_and_swap(&family->peak_kib, peak, kib))
		continue;
	return all;
}

struct bee_held_memory bee_held_by_all(void)
{
	return measure_all(0);
}

static uint64_t cpu_ns_of(const struct rusage *usage)
{
	return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * BEE_NS_PER_S +
	       (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * BEE_NS_PER_US;
}

pid_t bee_child_wait(pid_t pid, int *status, int options)
{
	struct rusage usage;
	pid_t ended;

	while ((ended = wait4(pid, status, options, &usage)) < 0 && errno == EINTR)
		continue;
	if (ended > 0)
		children_cpu_ns += cpu_ns_of(&usage);
	for (size_t i = 0; ended > 0 && family && i < MAX_MEMBERS; i++)
		if (family->members[i].pid == pid)
			measure_all(growth(family->members[i].inherited_anonymous,
					   (uint64_t)usage.ru_maxrss * BEE_KIB));
	if (ended)
		bee_child_forget(pid);
	return ended;
}

bool bee_is_ours(pid_t pid)
{
	for (size_t i = 0; family && i < MAX_MEMBERS; i++)
		if (family->members[i].pid == pid)
			return true;
	return pid == getpid();
}

void bee_child_forget(pid_t pid)
{
	for (size_t i = 0; family && i < MAX_MEMBERS; i++) {
		struct member *member = &family->members[i];

		if (member->pid != pid)
			continue;
		member->limit_bytes = 0;
		__atomic_store_n(&member->pid, 0, __ATOMIC_RELEASE);
	}
}

void bee_turn_take(void)
{
	if (family && pthread_mutex_lock(&family->turn) == EOWNERDEAD)
		pthread_mutex_consistent(&family->turn);
}

void bee_turn_end(void)
{
	if (family)
		pthread_mutex_unlock(&family->turn);
}

struct bee_cost bee_cost_so_far(void)
{
	uint64_t peak_kib = family ? family->peak_kib : 0;
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (struct bee_cost){
		.cpu_ns = cpu_ns_of(&usage) + children_cpu_ns,
		.peak_bytes = BEE_MAX(peak_kib, (uint64_t)usage.ru_maxrss) * BEE_KIB,
	};
}
