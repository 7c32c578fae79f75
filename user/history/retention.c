// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out how old each file is, whatever was done to the clock, and how much the disk can spare. */
#include "history/retention.h"

#include <sys/statvfs.h>

#include "base/disk.h"

#define DEFAULT_KEEP_NS (BEE_NS_PER_S * 3600 * 24 * 7)
#define DEFAULT_KEEP_BYTES (200 * BEE_MIB)
#define DEFAULT_SHARE_OF_DISK 10
#define MAX_FILE_NS (3600 * BEE_NS_PER_S)
#define MAX_FILE_BYTES (8 * BEE_MIB)
#define FILES_PER_AGE 8
#define FILES_PER_SIZE 8
#define INCIDENTS_SHARE 4
/* A new file starts a block, and the folder takes some too. */
#define SLACK_BYTES (8 * BEE_KIB)
/* The start of 2020. A clock that shows less has not been set. */
#define EARLIEST_REALTIME_NS ((int64_t)1577836800 * (int64_t)BEE_NS_PER_S)

struct bee_retention bee_retention_for(const struct bee_history_folder *folder, uint64_t keep_ns,
				       uint64_t keep_bytes)
{
	struct bee_retention made = { .keep_ns = keep_ns ?: DEFAULT_KEEP_NS,
				      .keep_bytes = keep_bytes ?: DEFAULT_KEEP_BYTES };
	struct statvfs disk;

	if (!keep_bytes && fstatvfs(folder->fd, &disk) == 0 && disk.f_blocks)
		made.keep_bytes = BEE_MIN(made.keep_bytes, (uint64_t)disk.f_blocks * disk.f_frsize /
								   DEFAULT_SHARE_OF_DISK);
	return made;
}

uint64_t bee_retention_file_ns(const struct bee_retention *retention)
{
	return BEE_MIN(retention->keep_ns / FILES_PER_AGE, MAX_FILE_NS);
}

uint64_t bee_retention_file_bytes(const struct bee_retention *retention)
{
	return BEE_MIN(retention->keep_bytes / FILES_PER_SIZE, MAX_FILE_BYTES);
}

uint64_t bee_retention_incident_bytes(const struct bee_retention *retention)
{
	return retention->keep_bytes / INCIDENTS_SHARE;
}

/* Within a boot, the clock is not asked: setting it ages nothing. */
static uint64_t time_between(const struct bee_stamp *earlier, const struct bee_stamp *later)
{
	int64_t ns = later->boottime_ns - earlier->boottime_ns;

	if (bee_is_same_boot(earlier, later))
		return (uint64_t)BEE_MAX(ns, 0);
	ns = earlier->realtime_ns < EARLIEST_REALTIME_NS ?
		     0 :
		     later->realtime_ns - earlier->realtime_ns;
	return (uint64_t)BEE_MAX(ns, later->boottime_ns);
}

void bee_retention_expire(const struct bee_retention *retention, struct bee_history_folder *folder,
			  const struct bee_stamp *now)
{
	/* A file's last step may be this much younger than its first. */
	uint64_t limit_ns = retention->keep_ns + bee_retention_file_ns(retention), age_ns = 0;
	size_t nr_expired = folder->files.len;
	const struct bee_stamp *later = now;

	for (; nr_expired; nr_expired--) {
		const struct bee_history_file *file = &folder->files.at[nr_expired - 1];

		if (!file->version)
			continue;
		age_ns += time_between(&file->start, later);
		later = &file->start;
		if (age_ns > limit_ns)
			break;
	}
	/* An incident goes with the steps that it lies in. */
	while (nr_expired && nr_expired < folder->files.len &&
	       !folder->files.at[nr_expired].version)
		nr_expired++;
	while (nr_expired--)
		bee_history_folder_remove(folder, 0);
}

static void remove_oldest_incident(struct bee_history_folder *folder)
{
	size_t index = 0;

	while (!folder->files.at[index].is_incident)
		index++;
	bee_history_folder_remove(folder, index);
}

/*
 * On a disk that others have filled, the history keeps its size and no longer grows. To shrink would
 * be to give up the very hours in which that happened.
 */
static uint64_t limit_bytes(struct bee_retention *retention,
			    const struct bee_history_folder *folder)
{
	uint64_t used = bee_history_folder_bytes(folder, false);
	uint64_t room = BEE_MIN(bee_disk_room(folder->mark_fd), retention->keep_bytes);

	retention->most_bytes = BEE_MAX(retention->most_bytes, used);
	return BEE_MIN(BEE_MAX(retention->most_bytes, used + room), retention->keep_bytes);
}

bool bee_retention_make_room(struct bee_retention *retention, struct bee_history_folder *folder,
			     uint64_t bytes, bool is_incident, uint32_t open_number)
{
	uint64_t limit = limit_bytes(retention, folder);
	struct bee_history_folder open = *folder;

	bytes += SLACK_BYTES;
	for (; open.files.len && open.files.at->number < open_number; open.files.len--)
		open.files.at++;
	if (bytes + bee_history_folder_bytes(&open, false) - bee_history_folder_bytes(&open, true) >
		    limit ||
	    (is_incident && bytes > limit / INCIDENTS_SHARE))
		return false;
	while (is_incident &&
	       bee_history_folder_bytes(folder, true) + bytes > limit / INCIDENTS_SHARE)
		remove_oldest_incident(folder);
	while (bee_history_folder_bytes(folder, false) + bytes > limit) {
		if (folder->files.at->number < open_number)
			bee_history_folder_remove(folder, 0);
		else
			remove_oldest_incident(folder);
	}
	return true;
}
