// SPDX-License-Identifier: MIT
/* Works out how much beeread may still write to a disk. */
#include "base/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/vec.h"

#define SPARED_SHARE 20
#define MAX_SPARED_BYTES (1024 * BEE_MIB)

struct spared {
	dev_t device;
	uint64_t bytes;
};

/*
 * The space to leave free. It is fixed once for each disk, or each new file would take half of what
 * the last one left.
 */
static uint64_t spared_bytes(dev_t device, uint64_t size_bytes, uint64_t free_bytes)
{
	static BEE_VEC(struct spared) disks;
	uint64_t bytes = BEE_MIN(size_bytes / SPARED_SHARE, MAX_SPARED_BYTES);

	bee_vec_for_each(disk, &disks)
		if (disk->device == device)
			return disk->bytes;
	bytes = BEE_MIN(bytes, free_bytes / 2);
	bee_vec_push(&disks, (struct spared){ .device = device, .bytes = bytes });
	return bytes;
}

uint64_t bee_disk_room(int fd)
{
	struct statvfs disk;
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
		return UINT64_MAX;

	uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
	uint64_t spared =
		spared_bytes(st.st_dev, (uint64_t)disk.f_blocks * disk.f_frsize, free_bytes);

	return free_bytes - BEE_MIN(spared, free_bytes);
}
