// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/names_lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "symbols/symbolizer.h"

static int compare_frames(const void *left, const void *right, void *frames)
{
	const struct bee_frame *a = (const struct bee_frame *)frames + *(const uint32_t *)left;
	const struct bee_frame *b = (const struct bee_frame *)frames + *(const uint32_t *)right;

	return BEE_COMPARE(a->file, b->file) ?: BEE_COMPARE(a->offset, b->offset);
}

void bee_name_lookup_start(struct bee_name_lookup *lookup)
{
	const struct bee_capture *capture = lookup->capture;

	for (uint32_t frame = 1; frame < capture->frames.len; frame++)
		if (!capture->frame_names.at[frame].count)
			bee_vec_push(&lookup->unnamed, frame);
	if (lookup->unnamed.len)
		qsort_r(lookup->unnamed.at, lookup->unnamed.len, sizeof(uint32_t), compare_frames,
			capture->frames.at);
}

static size_t count_frames_before(const struct bee_name_lookup *lookup, uint32_t file)
{
	size_t low = 0;

	for (size_t high = lookup->unnamed.len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (lookup->capture->frames.at[lookup->unnamed.at[middle]].file < file)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t bee_name_lookup_span(const struct bee_name_lookup *lookup, uint32_t file, size_t *first)
{
	*first = count_frames_before(lookup, file);
	return count_frames_before(lookup, file + 1) - *first;
}

static bool is_recorded_file(const struct bee_capture *capture, const struct bee_file_info *info,
			     const struct bee_elf *elf)
{
	const struct bee_elf_facts *facts = bee_elf_facts(elf);
	const uint8_t *id;
	size_t size = bee_elf_build_id(elf, &id);

	if (!info->build_id)
		return facts->size == info->size && facts->mtime_ns == info->mtime_ns;
	return size == bee_intern_size(&capture->texts, info->build_id) &&
	       memcmp(id, bee_capture_text(capture, info->build_id), size) == 0;
}

static int open_recorded_file(const struct bee_capture *capture, const struct bee_file_info *info,
			      struct bee_error *err, struct bee_elf **out)
{
	const char *path = bee_capture_text(capture, info->path);
	int fd = bee_open_regular(AT_FDCWD, path);
	struct bee_elf *elf;

	if (fd < 0)
		return bee_fail(err, errno, "cannot open %s: %s", path, strerror(errno));
	if (bee_elf_open(fd, path, err, &elf) != 0)
		return -1;
	if (!is_recorded_file(capture, info, elf)) {
		bee_elf_close(elf);
		return bee_fail(err, ESTALE, "%s is not the build that was recorded", path);
	}
	*out = elf;
	return 0;
}

static char *format_unknown(const struct bee_capture *capture, const struct bee_file_info *info,
			    uint64_t start)
{
	const char *path = bee_capture_text(capture, info->path), *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	/* These have no function bounds to go by, and a box for each address would say nothing. */
	if (info->kind == BEE_FILE_JIT)
		return bee_strdup("[jit]");
	if (info->kind == BEE_FILE_KERNEL && !start)
		return bee_strdup("[kernel]");
	return *name ? bee_format("%s+0x%" PRIx64, name, start) : bee_strdup("[unknown]");
}

static void name_frame(const struct bee_name_lookup *lookup, struct bee_symbolizer *symbolizer,
		       uint32_t id)
{
	const struct bee_capture *capture = lookup->capture;
	const struct bee_frame *frame = &capture->frames.at[id];
	struct bee_place place = { NULL, frame->offset };
	char *unknown = NULL;

	if (symbolizer)
		place = bee_symbolize(symbolizer, frame->offset);
	if (!place.symbol)
		unknown = format_unknown(capture, &capture->files.at[frame->file], place.start);
	lookup->found(lookup->context, &(struct bee_found_name){
					       .frame = id,
					       .symbol = unknown ?: place.symbol,
					       .source = "",
					       .flags = unknown ? BEE_NAME_UNKNOWN : 0,
				       });
	free(unknown);
}

void bee_name_lookup_file(const struct bee_name_lookup *lookup, uint32_t file,
			  const struct bee_held_file *held)
{
	const struct bee_file_info *info = &lookup->capture->files.at[file];
	const struct bee_debug_search search = { lookup->options->debug_dirs.at,
						 lookup->options->debug_dirs.len,
						 held ? held->root_fd : -1 };
	struct bee_elf *elf = held ? held->elf : NULL, *opened = NULL;
	size_t first, count = bee_name_lookup_span(lookup, file, &first);
	struct bee_error err;

	if (!elf && info->kind == BEE_FILE_ELF && info->path) {
		if (open_recorded_file(lookup->capture, info, &err, &opened) != 0 && !held)
			bee_warn("%s; the capture holds no names for it, so its frames have none",
				 err.text);
		elf = opened;
	}

	struct bee_symbolizer *symbolizer = elf ? bee_symbolizer_create(elf, &search) : NULL;

	for (size_t i = first; i < first + count; i++)
		name_frame(lookup, symbolizer, lookup->unnamed.at[i]);
	bee_symbolizer_destroy(symbolizer);
	bee_elf_close(opened);
}
