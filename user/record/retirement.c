// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides when a file that nothing maps any more is named and let go. */
#include "record/retirement.h"

#include <sys/resource.h>

#include "base/budget.h"
#include "process/jit_files.h"

/* A program that runs again and again is not named after each run. */
#define IDLE_NS (3 * BEE_NS_PER_S / 2)
/* Most files are deleted just after their use, so the checks for that grow rarer. */
#define MAX_CHECK_INTERVAL_NS (4 * BEE_NS_PER_S)
/* How many retired files on our own root stay open. They do no harm until they are deleted. */
#define MAX_OPEN 512
#define DESCRIPTORS_PER_OPEN 4
#define MAX_KEPT_BYTES (64 * BEE_MIB)
#define KEPT_SHARE_OF_MEMORY 16

void bee_retirement_init(struct bee_retirement *retirement, struct bee_files *files,
			 const struct bee_naming_options *options,
			 struct bee_live_names *live_names, bool keeps_names)
{
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*retirement = (struct bee_retirement){
		.files = files,
		.options = options,
		.live_names = live_names,
		.max_open = (size_t)BEE_MIN(descriptors.rlim_cur / DESCRIPTORS_PER_OPEN, MAX_OPEN),
	};
	if (keeps_names)
		retirement->max_kept_bytes =
			(size_t)BEE_MIN(bee_budget_basis() / KEPT_SHARE_OF_MEMORY, MAX_KEPT_BYTES);
}

void bee_retirement_free(struct bee_retirement *retirement)
{
	bee_early_namer_free(&retirement->namer);
	bee_vec_free(&retirement->closing);
	bee_vec_free(&retirement->closed);
}

static void note_frames(const struct bee_retirement *retirement, const struct bee_writer *writer,
			struct bee_file *file)
{
	if (file->segment != bee_writer_segment(writer) || file->has_too_many_offsets ||
	    !retirement->max_kept_bytes)
		return;
	bee_map_for_each(entry, bee_writer_offsets(writer, file->id))
		bee_map_put(&file->offsets, entry->key, 1);
	if (file->offsets.cap * sizeof(struct bee_map_entry) > retirement->max_kept_bytes) {
		bee_map_free(&file->offsets);
		file->has_too_many_offsets = true;
	}
}

void bee_retirement_note_frames(struct bee_retirement *retirement, const struct bee_writer *writer)
{
	struct bee_files *files = retirement->files;

	pthread_mutex_lock(&files->lock);
	bee_map_for_each(entry, &files->by_serial)
		note_frames(retirement, writer, bee_map_pointer(entry->value));
	pthread_mutex_unlock(&files->lock);
}

static bool is_check_due(struct bee_file *file, uint64_t now_ns)
{
	if (file->key.kind != BEE_FILE_ELF || !file->handle || now_ns < file->next_check_ns)
		return false;
	file->next_check_ns =
		now_ns + BEE_MIN((now_ns - file->idle_since_ns) / 2, MAX_CHECK_INTERVAL_NS);
	return true;
}

/* Gives the set of the serials of those that have been deleted, or that cannot tell. */
static struct bee_map find_deleted(const struct bee_file_list *retired, uint64_t now_ns)
{
	BEE_VEC(bee_handle) handles = { 0 };
	BEE_VEC(uint32_t) serials = { 0 };
	struct bee_map deleted = { 0 };

	bee_vec_for_each(file, retired) {
		(*file)->idle_since_ns = (*file)->idle_since_ns ?: now_ns;
		if (!is_check_due(*file, now_ns))
			continue;
		bee_vec_push(&handles, (*file)->handle);
		bee_vec_push(&serials, (*file)->serial);
	}

	enum bee_links *links = bee_alloc(handles.len + 1, sizeof(*links));

	bee_held_links(handles.at, handles.len, links);
	for (size_t i = 0; i < serials.len; i++)
		if (links[i] != BEE_LINKS_SOME)
			bee_map_put(&deleted, serials.at[i], 1);
	free(links);
	free(serials.at);
	free(handles.at);
	return deleted;
}

static bool is_due(const struct bee_file *file, const struct bee_map *deleted, uint64_t now_ns)
{
	if (file->key.kind == BEE_FILE_VDSO)
		return false;
	/* No other process can come to use a JIT map. */
	if (file->key.kind == BEE_FILE_JIT || !file->handle || bee_map_get(deleted, file->serial))
		return true;
	return file->pins_mount && now_ns - file->idle_since_ns >= IDLE_NS;
}

static void close_soon(struct bee_retirement *retirement, struct bee_file *file)
{
	file->last_borrower = retirement->files->last_borrower;
	bee_vec_push(&retirement->closing, file);
}

static void let_go(struct bee_retirement *retirement, const struct bee_writer *writer,
		   struct bee_file *file)
{
	note_frames(retirement, writer, file);
	/* Some runtimes write their map only as they exit. */
	if (file->key.kind == BEE_FILE_JIT)
		bee_open_jit_map(file);
	if (file->handle && file->has_too_many_offsets)
		bee_file_set_lack(file, BEE_LACKS_ROOM_TO_KEEP);
	/* So that no later segment looks for its frames. */
	file->segment = 0;
	if (file->handle && file->offsets.len && bee_file_lack(file) != BEE_LACKS_ROOM_TO_KEEP)
		bee_vec_push(&retirement->namer.waiting, file);
	else
		close_soon(retirement, file);
}

static void let_go_of_idle(struct bee_retirement *retirement, const struct bee_writer *writer,
			   uint64_t now_ns)
{
	struct bee_file_list retired = { 0 };

	bee_files_list_retired(retirement->files, &retired);

	struct bee_map deleted = find_deleted(&retired, now_ns);

	for (size_t i = 0; i < retired.len; i++) {
		struct bee_file *file = retired.at[i];
		bool is_surplus = i + retirement->max_open < retired.len &&
				  file->key.kind != BEE_FILE_VDSO;

		/* The file's rules may hold a debug file open, on any mount. */
		if (now_ns - file->idle_since_ns >= IDLE_NS) {
			bee_live_names_release(retirement->live_names, file);
			bee_file_unload(file);
		}
		if ((is_surplus || is_due(file, &deleted, now_ns)) &&
		    bee_files_withdraw(retirement->files, file))
			let_go(retirement, writer, file);
	}
	bee_map_free(&deleted);
	free(retired.at);
}

static size_t bytes_of(const struct bee_file *file)
{
	return sizeof(*file) + strlen(file->path) + file->names.cap;
}

static void close_named(struct bee_retirement *retirement)
{
	struct bee_file_list *closing = &retirement->closing, *closed = &retirement->closed;
	size_t kept = 0, nr_discarded = 0;

	bee_files_poll_borrowers(retirement->files);
	bee_vec_for_each(file, closing) {
		if (!bee_live_names_release(retirement->live_names, *file) ||
		    ((*file)->handle && bee_files_is_borrowed(retirement->files, *file))) {
			closing->at[kept++] = *file;
			continue;
		}
		bee_file_close(*file);
		retirement->kept_bytes += bytes_of(*file);
		bee_vec_push(closed, *file);
	}
	closing->len = kept;
	if (retirement->kept_bytes <= retirement->max_kept_bytes)
		return;
	/* Discard an eighth at a time, so that the list is seldom moved. */
	while (retirement->kept_bytes > retirement->max_kept_bytes / 8 * 7) {
		retirement->kept_bytes -= bytes_of(closed->at[nr_discarded]);
		bee_files_discard(retirement->files, closed->at[nr_discarded++]);
	}
	closed->len -= nr_discarded;
	memmove(closed->at, closed->at + nr_discarded, closed->len * sizeof(struct bee_file *));
}

void bee_retirement_tend(struct bee_retirement *retirement, const struct bee_writer *writer,
			 uint64_t now_ns)
{
	struct bee_file_list named = { 0 };

	let_go_of_idle(retirement, writer, now_ns);
	bee_early_namer_poll(&retirement->namer, retirement->options, retirement->max_kept_bytes,
			     &named);
	bee_vec_for_each(file, &named) {
		if (!(*file)->names.len && !bee_file_lack(*file))
			bee_file_set_lack(*file, BEE_LACKS_ROOM_TO_KEEP);
		close_soon(retirement, *file);
	}
	free(named.at);
	close_named(retirement);
}
