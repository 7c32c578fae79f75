// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/fresh_files.h"

#include <errno.h>

#include "base/budget.h"
#include "base/clock.h"

#define MAX_WATCHED 64
/* No job writes this much in the moment that it takes to name a file and close it. */
#define AMPLE_BYTES (2048 * BEE_MIB)
/* With room for fewer copies than this, the job's need comes before the file's names. */
#define MIN_ROOM_IN_COPIES 8
#define FRESH_NS (60 * BEE_NS_PER_S)
#define WATCH_NS (2 * BEE_NS_PER_S)
/* Faster than any job writes. The less room a disk has, the more often its files are looked at. */
#define BYTES_PER_NS 16
/* Of what the budget leaves for things that can be done without. */
#define MAX_SHARE_OF_ROOM 2

struct bee_fresh_file {
	struct bee_file_key key;
	uint32_t serial, pid;
	char *link;
	bee_handle handle;
	uint64_t until_ns, interval_ns;
	bool is_pressing;
};

void bee_fresh_files_add(struct bee_fresh_files *fresh, const struct bee_file *file,
			 const struct bee_held_facts *facts, uint32_t pid, const char *link)
{
	bool is_pressing = facts->free_bytes < MIN_ROOM_IN_COPIES * file->key.size;

	if (facts->free_bytes >= AMPLE_BYTES + MIN_ROOM_IN_COPIES * file->key.size ||
	    bee_timespec_ns(facts->st.st_ctim) + FRESH_NS < bee_clock_ns(CLOCK_REALTIME))
		return;
	if (fresh->len == MAX_WATCHED) {
		free(fresh->at[0].link);
		memmove(fresh->at, fresh->at + 1, --fresh->len * sizeof(*fresh->at));
	}
	bee_vec_push(fresh, { .key = file->key,
			      .serial = file->serial,
			      .pid = pid,
			      .link = bee_strdup(link),
			      .handle = file->handle,
			      .interval_ns = is_pressing ? 0 : facts->free_bytes / BYTES_PER_NS,
			      .until_ns = bee_clock_ns(CLOCK_MONOTONIC) + WATCH_NS,
			      .is_pressing = is_pressing });
}

static bool is_unmapped(const struct bee_fresh_file *fresh)
{
	return bee_path_lstat(&(struct bee_file_path){ .text = fresh->link, .pid = fresh->pid },
			      &(struct stat){ 0 }) < 0 &&
	       errno != ETIMEDOUT;
}

static void free_space(const struct bee_fresh_file *fresh, struct bee_file *file)
{
	uint64_t size = (uint64_t)file->key.size;

	if (size <= bee_budget_room(BEE_SHARE_HALF) / MAX_SHARE_OF_ROOM &&
	    bee_held_copy(file->handle) == 0) {
		file->copied_bytes = size;
		bee_budget_count_copy((int64_t)size);
	} else if (fresh->is_pressing) {
		bee_file_set_lack(file, BEE_LACKS_ROOM_TO_KEEP);
		bee_held_close(file->handle);
	}
}

/* False once it needs no more watching. */
static bool tend(const struct bee_fresh_file *fresh, bool is_deleted, struct bee_files *files)
{
	struct bee_file *file = bee_files_find(files, &fresh->key);

	if (!file)
		return false;

	bool is_same = file->serial == fresh->serial;
	bool is_due = is_same && is_deleted && is_unmapped(fresh);

	if (is_due) {
		/* The next file may get its inode's number. */
		bee_files_forget(files, &fresh->key);
		free_space(fresh, file);
	}
	bee_files_release(files, file);
	return is_same && !is_due && bee_clock_ns(CLOCK_MONOTONIC) < fresh->until_ns;
}

static void check(struct bee_fresh_files *fresh, struct bee_files *files)
{
	bee_handle handles[MAX_WATCHED];
	enum bee_links links[MAX_WATCHED];
	size_t kept = 0;

	for (size_t i = 0; i < fresh->len; i++)
		handles[i] = fresh->at[i].handle;
	if (fresh->len)
		bee_held_links(handles, fresh->len, links);
	for (size_t i = 0; i < fresh->len; i++) {
		if (tend(&fresh->at[i], links[i] == BEE_LINKS_NONE, files))
			fresh->at[kept++] = fresh->at[i];
		else
			free(fresh->at[i].link);
	}
	fresh->len = kept;
	fresh->checked_ns = bee_clock_ns(CLOCK_MONOTONIC);
}

void bee_fresh_files_tend(struct bee_fresh_files *fresh, struct bee_files *files)
{
	uint64_t waited_ns = fresh->len ? bee_clock_ns(CLOCK_MONOTONIC) - fresh->checked_ns : 0;
	bool is_due = fresh->len == MAX_WATCHED;

	bee_vec_for_each(file, fresh)
		is_due |= waited_ns >= file->interval_ns;
	if (is_due)
		check(fresh, files);
}

void bee_fresh_files_free(struct bee_fresh_files *fresh)
{
	bee_vec_for_each(file, fresh)
		free(file->link);
	bee_vec_free(fresh);
}
