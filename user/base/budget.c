// SPDX-License-Identifier: MIT
/* Holds beeread and its children to a share of the available memory. */
#include "base/budget.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/available.h"
#include "base/children.h"
#include "base/clock.h"
#include "base/syscalls.h"

#define EIGHTHS 8
/* How much may be allocated, or written, between two looks at this process's size. */
#define STEP_BYTES ((size_t)256 * 1024)
/* A process grows by this part of the room before it asks again, so several cannot overrun it. */
#define GRANTS_PER_ROOM 8
#define MAX_GRANT_BYTES (16 * BEE_MIB)
#define SHORT_BELOW_BYTES (256 * BEE_MIB)
#define OWN_MAPPING_FROM_BYTES (1 << 20)

/* Threads share these. Sizes are in KiB, so that each is one word. */
static struct {
	unsigned long most_available_kib, kernel_kib, copies_kib, granted_kib;
	size_t allocated_bytes, written_bytes; /* since the last look */
	pid_t grantee; /* a child inherits no grant */
	bool is_spent, is_spent_on_tmpfs;
	unsigned long asked_kib, granted_at_s;
} state;

static struct bee_memory_files files;
static unsigned long *written_to_tmpfs_kib; /* shared with children; NULL without a budget */
static uint64_t tmpfs_bytes_at_start;
static pid_t recording_pid;
static int failure_status;
static unsigned int nr_refusals;
static struct bee_cleanup *cleanups;

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

struct account {
	uint64_t basis_bytes, claimed_bytes;
	bool is_cgroup_limit;
};

static uint64_t less(uint64_t bytes, uint64_t taken)
{
	return bytes - BEE_MIN(bytes, taken);
}

static struct account take_account(void)
{
	struct bee_available available = { .bytes = UINT64_MAX };

	if (written_to_tmpfs_kib)
		available = bee_available_now(&files);
	if (available.bytes == UINT64_MAX)
		return (struct account){ .basis_bytes = UINT64_MAX };

	struct bee_held_memory held = bee_held_by_all();
	/* Files that we wrote may be gone again, so they count for no more than tmpfs has grown. */
	uint64_t in_files = BEE_MIN(LOAD(*written_to_tmpfs_kib) * BEE_KIB,
				    less(available.tmpfs_bytes, tmpfs_bytes_at_start));
	uint64_t outside = in_files + (LOAD(state.kernel_kib) + LOAD(state.copies_kib)) * BEE_KIB;
	/* The kernel's figures lag, and a cgroup's omit the rings. Neither may raise the budget. */
	uint64_t most = BEE_MAX(LOAD(state.most_available_kib) * BEE_KIB, available.bytes);

	STORE(state.most_available_kib, (unsigned long)(most / BEE_KIB));
	return (struct account){
		.basis_bytes = BEE_MIN(available.bytes + held.resident_bytes + outside, most),
		.claimed_bytes = held.claimed_bytes + outside,
		.is_cgroup_limit = available.is_cgroup_limit,
	};
}

uint64_t bee_budget_basis(void)
{
	return take_account().basis_bytes;
}

uint64_t bee_budget_room(enum bee_share share)
{
	struct account account = take_account();

	return less(account.basis_bytes / EIGHTHS * share, account.claimed_bytes);
}

bool bee_budget_allows(uint64_t bytes)
{
	bool fits = bytes < STEP_BYTES || bytes <= bee_budget_room(BEE_SHARE_RECORDING);

	nr_refusals += !fits;
	return fits;
}

unsigned int bee_budget_refusals(void)
{
	return nr_refusals;
}

void bee_budget_set_kernel_bytes(uint64_t bytes)
{
	STORE(state.kernel_kib, (unsigned long)(bytes / BEE_KIB));
}

void bee_budget_count_copy(int64_t bytes)
{
	__atomic_add_fetch(&state.copies_kib, (unsigned long)(bytes / (int64_t)BEE_KIB),
			   __ATOMIC_RELAXED);
}

void bee_cleanup_push(struct bee_cleanup *cleanup)
{
	cleanup->outer = cleanups;
	cleanup->pid = getpid();
	cleanups = cleanup;
}

void bee_cleanup_pop(struct bee_cleanup *cleanup)
{
	cleanups = cleanup->outer;
}

static void describe_shortage(struct bee_error *err, enum bee_share share, const char *effect,
			      const char *remedy)
{
	struct account account = take_account();

	bee_error_set(
		err, ENOMEM, false,
		"out of memory: beeread may take %.1f MB of the %.1f MB available %s, %s; %s%s",
		(double)account.basis_bytes / EIGHTHS * share / 1e6,
		(double)account.basis_bytes / 1e6,
		account.is_cgroup_limit ? "in its cgroup" : "on this machine", effect,
		LOAD(state.is_spent_on_tmpfs) ? "write to a disk rather than tmpfs, or " : "",
		remedy);
}

static void __attribute__((noreturn)) stop(const char *message)
{
	bee_alloc_guard = NULL;
	bee_say("%s", message);
	for (; cleanups && cleanups->pid == getpid(); cleanups = cleanups->outer)
		cleanups->run(cleanups->context);
	_exit(failure_status);
}

#define REPLAY_REMEDY "read the input with -i where more is free"

static void stop_as_refused(void)
{
	stop("out of memory: the system refused more, and any capture is kept; "
	     "raise ulimit -v and -d, or " REPLAY_REMEDY);
}

/* Checks that @bytes fit in the budget, and gives the room that is left after them. */
static uint64_t require(uint64_t bytes, bool is_for_tmpfs)
{
	bool is_recording = LOAD(recording_pid) == getpid();
	uint64_t room = bee_budget_room(is_recording ? BEE_SHARE_RECORDING : BEE_SHARE_ALL);
	struct bee_error err;

	if (bytes < room)
		return room - bytes;
	STORE(state.is_spent_on_tmpfs, is_for_tmpfs);
	STORE(state.is_spent, true);
	if (is_recording)
		return 0;
	describe_shortage(&err, BEE_SHARE_ALL, "so it stops, and keeps any capture", REPLAY_REMEDY);
	stop(err.text);
}

/* Adds @bytes to @counter. Once that reaches a step, clears it and gives the sum; else 0. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the builtins write it */
static size_t count_up(size_t *counter, size_t bytes)
{
	if (bytes >= STEP_BYTES)
		return bytes;
	/* Threads may lose an update here, which only delays the next check of the budget. */
	bytes += LOAD(*counter);
	STORE(*counter, bytes < STEP_BYTES ? bytes : 0);
	return bytes < STEP_BYTES ? 0 : bytes;
}

/* A grant lasts for a second, since others may take the room that it came from. */
static uint64_t granted_bytes(unsigned long now_s)
{
	if (LOAD(state.grantee) != getpid())
		return 0;
	return (LOAD(state.granted_at_s) == now_s ? LOAD(state.granted_kib) :
						    LOAD(state.asked_kib)) *
		       BEE_KIB +
	       STEP_BYTES;
}

static void expect_allocation(size_t bytes)
{
	if (!count_up(&state.allocated_bytes, bytes))
		return;

	int saved_errno = errno;
	unsigned long now_s = (unsigned long)(bee_clock_ns(CLOCK_MONOTONIC) / BEE_NS_PER_S);
	uint64_t asked = bee_held_by_self().claimed_bytes + bytes;

	if (asked > granted_bytes(now_s)) {
		uint64_t spare = require(bytes, false) / GRANTS_PER_ROOM;

		STORE(state.asked_kib, (unsigned long)(asked / BEE_KIB));
		STORE(state.granted_kib,
		      (unsigned long)((asked + BEE_MIN(spare, MAX_GRANT_BYTES)) / BEE_KIB));
		STORE(state.granted_at_s, now_s);
		STORE(state.grantee, getpid());
	}
	errno = saved_errno;
}

/* Of many small writes, the file that completes a step is charged with all of it. */
static void expect_write(int fd, size_t bytes)
{
	size_t step = count_up(&state.written_bytes, bytes);
	struct statfs fs;

	if (!step || fstatfs(fd, &fs) != 0 || !bee_is_in_memory(&fs))
		return;
	require(step, true);
	__atomic_add_fetch(written_to_tmpfs_kib, step / BEE_KIB, __ATOMIC_RELAXED);
}

void bee_budget_start(int exit_status)
{
	static const struct bee_alloc_guard guard = { .expect_allocation = expect_allocation,
						      .expect_write = expect_write,
						      .fail = stop_as_refused };
	void *shared = mmap(NULL, sizeof(*written_to_tmpfs_kib), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	failure_status = exit_status;
	if (shared == MAP_FAILED)
		stop_as_refused();
#ifdef M_ARENA_MAX
	/* glibc would reserve 64 MiB for each thread, which a child could fill past its limit. */
	mallopt(M_ARENA_MAX, 1);
	/* glibc would also keep large blocks once they are freed, and copy them as they grow. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM_BYTES);
	mallopt(M_TRIM_THRESHOLD, OWN_MAPPING_FROM_BYTES);
#endif
	files = bee_memory_files_find("");
	tmpfs_bytes_at_start = bee_available_now(&files).tmpfs_bytes;
	written_to_tmpfs_kib = shared;
	bee_children_start();
	take_account();
	bee_alloc_guard = &guard;
}

void bee_budget_wait_if_short(void)
{
	if (bee_budget_room(BEE_SHARE_HALF) < SHORT_BELOW_BYTES)
		bee_turn_take();
}

void bee_budget_set_recording(bool is_recording)
{
	STORE(recording_pid, is_recording ? getpid() : 0);
}

int bee_budget_check(struct bee_error *err)
{
	if (!LOAD(state.is_spent))
		return 0;
	describe_shortage(err, BEE_SHARE_RECORDING, "so it cannot go on recording",
			  "free some memory");
	return -1;
}

static void end_in_silence(void)
{
	_exit(BEE_STATUS_NO_MEMORY);
}

void bee_budget_confine(uint64_t bytes)
{
	static const struct bee_alloc_guard guard = { .fail = end_in_silence };

	bee_alloc_guard = &guard;
	/* A library that runs out of memory may call exit(), which would flush the parent's files. */
	atexit(end_in_silence);
	bee_child_limit(bytes);
}
