// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/events/spool.h"

#include <errno.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/outfile.h"

/* Each run holds up to this much in memory, and there may be one for each of many threads. */
#define TAIL_BYTES (4 * BEE_KIB)

static void fail(struct bee_spool *spool, int code)
{
	spool->to->has_failed = true;
	bee_fail_write(&spool->to->failure, spool->path, code);
}

static void create_file(struct bee_spool *spool)
{
	spool->path = spool->to->path ? bee_strdup(spool->to->path) :
					bee_format("%s/beeprof-spool", bee_temp_folder("/tmp"));
	spool->fd = bee_outfile_create_nameless(spool->path, &spool->to->failure);
	spool->to->has_failed = spool->fd < 0;
}

/* Gives where in the file they went. */
static uint64_t store(struct bee_spool *spool, const struct bee_buf *bytes)
{
	if (!spool->path)
		create_file(spool);
	if (spool->to->has_failed)
		return 0;
	if (bee_disk_room(spool->fd) < bytes->len)
		fail(spool, ENOSPC);
	else if (bee_write_all(spool->fd, bytes->at, bytes->len) < 0)
		fail(spool, errno);
	spool->size += bytes->len;
	return spool->size - bytes->len;
}

static void add_extent(struct bee_spool_run *run, uint64_t offset, uint64_t size)
{
	bee_vec_push(&run->extents, (struct bee_spool_extent){ .offset = offset, .size = size });
}

/* Each open hole cuts the tail, and becomes an extent that is empty for now. */
static void store_long_tail(struct bee_spool *spool, struct bee_spool_run *run)
{
	uint64_t offset;
	size_t done = 0;

	if (run->tail.len < TAIL_BYTES)
		return;
	offset = store(spool, &run->tail);
	for (; run->nr_stored_holes < run->holes.len; run->nr_stored_holes++) {
		size_t *hole = &run->holes.at[run->nr_stored_holes];

		add_extent(run, offset + done, *hole - done);
		done = *hole;
		*hole = run->extents.len;
		add_extent(run, 0, 0);
	}
	add_extent(run, offset + done, run->tail.len - done);
	bee_vec_free(&run->tail);
}

static void insert(struct bee_spool *spool, struct bee_spool_run *run, size_t at,
		   const struct bee_buf *bytes)
{
	struct bee_buf *tail = &run->tail;

	bee_vec_reserve(tail, tail->len + bytes->len);
	memmove(tail->at + at + bytes->len, tail->at + at, tail->len - at);
	memcpy(tail->at + at, bytes->at, bytes->len);
	tail->len += bytes->len;
	run->size += bytes->len;
	store_long_tail(spool, run);
}

void bee_spool_append(struct bee_spool *spool, struct bee_spool_run *run,
		      const struct bee_buf *bytes)
{
	insert(spool, run, run->tail.len, bytes);
}

void bee_spool_leave_hole(struct bee_spool_run *run)
{
	bee_vec_push(&run->holes, run->tail.len);
}

void bee_spool_fill_hole(struct bee_spool *spool, struct bee_spool_run *run,
			 const struct bee_buf *bytes)
{
	size_t hole = run->holes.at[--run->holes.len];

	if (run->holes.len >= run->nr_stored_holes) {
		insert(spool, run, hole, bytes);
		return;
	}
	run->nr_stored_holes--;
	run->extents.at[hole] =
		(struct bee_spool_extent){ .offset = store(spool, bytes), .size = bytes->len };
	run->size += bytes->len;
}

void bee_spool_write(struct bee_spool *spool, struct bee_spool_run *run)
{
	struct bee_buf bytes = { 0 };

	bee_vec_for_each(extent, &run->extents) {
		if (spool->to->has_failed || ferror(spool->to->out))
			break;
		bee_vec_reserve(&bytes, (size_t)extent->size + 1);
		if (bee_read_at(spool->fd, bytes.at, (size_t)extent->size, extent->offset) < 0)
			fail(spool, errno);
		else
			fwrite(bytes.at, 1, (size_t)extent->size, spool->to->out);
	}
	if (run->tail.len && !spool->to->has_failed)
		fwrite(run->tail.at, 1, run->tail.len, spool->to->out);
	bee_vec_free(&bytes);
	bee_vec_free(&run->extents);
	bee_vec_free(&run->tail);
	bee_vec_free(&run->holes);
}

void bee_spool_close(struct bee_spool *spool)
{
	if (spool->path && spool->fd >= 0)
		close(spool->fd);
	free(spool->path);
}
