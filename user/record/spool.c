// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "record/capture_file.h"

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
	       (!config->keep_ns ||
		time_ns - spool->segments.at[first].start_ns < config->keep_ns) &&
	       (bytes += size_of(&spool->segments.at[first - 1])) <= limit_bytes)
		first--;
	drop_oldest(spool, first);
}

int bee_spool_add(struct bee_spool *spool, uint64_t time_ns, struct bee_error *err)
{
	struct bee_outfile file;

	if (spool->segments.len && !spool->config->every_ns)
		trim(spool, time_ns);
	if (bee_outfile_open(spool->capture_path, BEE_CAPTURE_MODE, err, &file) < 0)
		return -1;

	/* Closing it unpublished removes its name, so nothing is left however we end. */
	int fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		bee_fail_write(err, spool->capture_path, errno);
	else
		bee_vec_push(&spool->segments, (struct bee_spooled){ fd, time_ns });
	bee_outfile_close(&file);
	return fd;
}

bool bee_spool_wants_cut(const struct bee_spool *spool, uint64_t time_ns)
{
	const struct bee_spooled *last = &spool->segments.at[spool->segments.len - 1];

	return spool->config->keep_ns &&
	       time_ns - last->start_ns >= spool->config->keep_ns / BEE_PARTS_OF_WINDOW;
}

int bee_spool_copy(const struct bee_spool *spool, int fd)
{
	void *block = bee_alloc(COPY_BYTES, 1);
	int result = 0;

	for (size_t i = 0; i + 1 < spool->segments.len; i++) {
		uint64_t size = size_of(&spool->segments.at[i]);

		for (uint64_t done = 0; done < size && result == 0; done += COPY_BYTES) {
			size_t part = (size_t)BEE_MIN(COPY_BYTES, size - done);

			if (bee_read_at(spool->segments.at[i].fd, block, part, done) < 0 ||
			    bee_write_all(fd, block, part) < 0)
				result = -1;
		}
	}
	free(block);
	return result;
}
