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

static uint64_t size_of(const struct bee_stored_segment *segment)
{
	return (uint64_t)lseek(segment->fd, 0, SEEK_CUR);
}

static void drop_oldest(struct bee_segment_store *store, size_t count)
{
	for (size_t i = 0; i < count; i++)
		close(store->segments.at[i].fd);
	store->segments.len -= count;
	if (count)
		memmove(store->segments.at, store->segments.at + count,
			store->segments.len * sizeof(*store->segments.at));
}

void bee_segment_store_free(struct bee_segment_store *store)
{
	drop_oldest(store, store->segments.len);
	bee_vec_free(&store->segments);
	free(store->capture_path);
}

void bee_segment_store_drop(struct bee_segment_store *store)
{
	drop_oldest(store, store->segments.len - 1);
}

static void trim(struct bee_segment_store *store, uint64_t time_ns)
{
	const struct bee_window_config *config = store->config;
	uint64_t limit_bytes = config->keep_bytes ? config->keep_bytes : MAX_WINDOW_BYTES;
	size_t first = store->segments.len - 1;
	uint64_t bytes = size_of(&store->segments.at[first]);

	while (first &&
	       (!config->keep_ns || (store->pinned_ns ?: time_ns) <
					    store->segments.at[first].start_ns + config->keep_ns) &&
	       (bytes += size_of(&store->segments.at[first - 1])) <=
		       BEE_MIN(limit_bytes, store->disk_bytes))
		first--;
	if (first && bytes > store->disk_bytes && !store->has_been_clipped) {
		bee_say("note: the disk has room for only %.1f s of the window; name another with -D",
			(double)(time_ns - store->segments.at[first].start_ns) / BEE_NS_PER_S);
		store->has_been_clipped = true;
	}
	drop_oldest(store, first);
}

int bee_segment_store_add(struct bee_segment_store *store, uint64_t time_ns, struct bee_error *err)
{
	if (store->segments.len && !store->config->every_ns)
		trim(store, time_ns);

	int fd = bee_outfile_create_nameless(store->capture_path, err);

	if (fd >= 0)
		bee_vec_push(&store->segments, (struct bee_stored_segment){ fd, time_ns });
	return fd;
}

uint64_t bee_segment_store_bytes(const struct bee_segment_store *store)
{
	uint64_t bytes = 0;

	bee_vec_for_each(segment, &store->segments)
		bytes += size_of(segment);
	return bytes;
}

bool bee_segment_store_wants_cut(const struct bee_segment_store *store, uint64_t time_ns)
{
	const struct bee_stored_segment *last = &store->segments.at[store->segments.len - 1];

	return store->config->keep_ns &&
	       time_ns - last->start_ns >= store->config->keep_ns / BEE_PARTS_OF_WINDOW;
}

int bee_segment_store_copy(const struct bee_segment_store *store, int fd, bool consumes)
{
	void *block = bee_alloc(COPY_BYTES, 1);
	int result = 0;

	for (size_t i = 0; i + 1 < store->segments.len; i++) {
		uint64_t size = size_of(&store->segments.at[i]);

		for (uint64_t done = 0; done < size && result == 0; done += COPY_BYTES) {
			size_t part = (size_t)BEE_MIN(COPY_BYTES, size - done);

			result = bee_read_at(store->segments.at[i].fd, block, part, done);
			if (consumes)
				fallocate(store->segments.at[i].fd,
					  FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)done,
					  COPY_BYTES);
			if (result == 0)
				result = bee_write_all(fd, block, part);
		}
	}
	free(block);
	return result;
}
