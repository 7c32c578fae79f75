// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/store/segment_store.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/falloc.h>
#include <unistd.h>

#include "base/io.h"
#include "base/outfile.h"

/* For a window that is given as a time, on a very busy machine. */
#define MAX_WINDOW_BYTES (1024 * BEE_MIB)
#define COPY_BYTES ((size_t)256 * 1024)

static uint64_t size_of(const struct bee_spooled *segment)
{
	return (uint64_t)lseek(segment->fd, 0, SEEK_CUR);
}

static void drop_oldest(struct bee_spool *spool, size_t count)
{
	for (size_t i = 0; i < count; i++)
		close(spool->segments.at[i].fd);
	spool->segments.len -= count;
	if (count)
		memmove(spool->segments.at, spool->segments.at + count,
			spool->segments.len * sizeof(*spool->segments.at));
}

void bee_spool_free(struct bee_spool *spool)
{
	drop_oldest(spool, spool->segments.len);
	bee_vec_free(&spool->segments);
	free(spool->capture_path);
}

void bee_spool_drop(struct bee_spool *spool)
{
	drop_oldest(spool, spool->segments.len - 1);
}

static void trim(struct bee_spool *spool, uint64_t time_ns)
{
	const struct bee_window_config *config = spool->config;
	uint64_t limit_bytes = config->keep_bytes ? config->keep_bytes : MAX_WINDOW_BYTES;
	size_t first = spool->segments.len - 1;
	uint64_t bytes = size_of(&spool->segments.at[first]);

	while (first &&
	       (!config->keep_ns || (spool->pinned_ns ?: time_ns) <
					    spool->segments.at[first].start_ns + config->keep_ns) &&
	       (bytes += size_of(&spool->segments.at[first - 1])) <=
		       BEE_MIN(limit_bytes, spool->disk_bytes))
		first--;
	if (first && bytes > spool->disk_bytes && !spool->has_been_clipped) {
		bee_say("note: the disk has room for only %.1f s of the window; name another with -D",
			(double)(time_ns - spool->segments.at[first].start_ns) / BEE_NS_PER_S);
		spool->has_been_clipped = true;
	}
	drop_oldest(spool, first);
}

int bee_spool_add(struct bee_spool *spool, uint64_t time_ns, struct bee_error *err)
{
	if (spool->segments.len && !spool->config->every_ns)
		trim(spool, time_ns);

	int fd = bee_outfile_create_nameless(spool->capture_path, err);

	if (fd >= 0)
		bee_vec_push(&spool->segments, (struct bee_spooled){ fd, time_ns });
	return fd;
}

uint64_t bee_spool_bytes(const struct bee_spool *spool)
{
	uint64_t bytes = 0;

	bee_vec_for_each(segment, &spool->segments)
		bytes += size_of(segment);
	return bytes;
}

bool bee_spool_wants_cut(const struct bee_spool *spool, uint64_t time_ns)
{
	const struct bee_spooled *last = &spool->segments.at[spool->segments.len - 1];

	return spool->config->keep_ns &&
	       time_ns - last->start_ns >= spool->config->keep_ns / BEE_PARTS_OF_WINDOW;
}

int bee_spool_copy(const struct bee_spool *spool, int fd, bool consumes)
{
	void *block = bee_alloc(COPY_BYTES, 1);
	int result = 0;

	for (size_t i = 0; i + 1 < spool->segments.len; i++) {
		uint64_t size = size_of(&spool->segments.at[i]);

		for (uint64_t done = 0; done < size && result == 0; done += COPY_BYTES) {
			size_t part = (size_t)BEE_MIN(COPY_BYTES, size - done);

			result = bee_read_at(spool->segments.at[i].fd, block, part, done);
			if (consumes)
				fallocate(spool->segments.at[i].fd,
					  FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)done,
					  COPY_BYTES);
			if (result == 0)
				result = bee_write_all(fd, block, part);
		}
	}
	free(block);
	return result;
}
