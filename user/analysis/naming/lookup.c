// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/naming/lookup.h"

#include <inttypes.h>

#include "base/search.h"
#include "symbols/jit_map.h"
#include "symbols/kept_names.h"
#include "symbols/symbolizer.h"

/* Other kernel offsets stand for frames that are unknown, missing, or known only by name. */
#define FIRST_KERNEL_OFFSET 2
#define LAST_KERNEL_OFFSET INT32_MAX

/* One file's frames. */
struct batch {
	const struct bee_name_lookup *lookup;
	const struct bee_frame_table *table;
	const struct bee_file_info *file;
	const uint32_t *frames;
	uint64_t *offsets;
	size_t count;
	uint32_t lacks; /* name flags */
	enum bee_lack file_lack;
	bool has_improved;
};

static const uint32_t flags_by_lack[BEE_NR_LACKS] = {
	[BEE_LACKS_SPLIT_DWARF] = BEE_NAME_SPLIT_DWARF_MISSING,
	[BEE_LACKS_ROOM_FOR_SYMBOLS] = BEE_NAME_SYMBOLS_TOO_LARGE,
	[BEE_LACKS_ROOM_FOR_DWARF] = BEE_NAME_DWARF_TOO_LARGE,
	[BEE_LACKS_SOUND_DWARF] = BEE_NAME_DWARF_UNREADABLE,
	[BEE_LACKS_FILE] = BEE_NAME_FILE_GONE,
	[BEE_LACKS_ANSWER] = BEE_NAME_FILE_UNANSWERED,
	[BEE_LACKS_PERMISSION] = BEE_NAME_FILE_FORBIDDEN,
	[BEE_LACKS_DESCRIPTORS] = BEE_NAME_OUT_OF_DESCRIPTORS,
	[BEE_LACKS_ROOM_TO_KEEP] = BEE_NAME_NO_ROOM_TO_KEEP,
	[BEE_LACKS_NEW_JIT_MAP] = BEE_NAME_JIT_MAP_OLD,
	[BEE_LACKS_NEW_LIBDW] = BEE_NAME_LIBDW_OLD,
	[BEE_LACKS_BUILD] = BEE_NAME_BUILD_MISSING,
};

uint32_t bee_flags_of_lack(enum bee_lack lack)
{
	return flags_by_lack[lack];
}

static int compare_frames(const void *left, const void *right, void *frames)
{
	const struct bee_frame *a = (const struct bee_frame *)frames + *(const uint32_t *)left;
	const struct bee_frame *b = (const struct bee_frame *)frames + *(const uint32_t *)right;

	return BEE_COMPARE(a->file, b->file) ?: BEE_COMPARE(a->offset, b->offset);
}

bool bee_has_more_files(const struct bee_finder *finder)
{
	return finder->options->symfs || finder->search.nr_dirs || finder->search.may_download;
}

/* NULL if the frame came unnamed. */
static const struct bee_name_info *stored_name(const struct bee_frame_table *table, uint32_t frame)
{
	struct bee_name_range range = bee_stored_names(table, frame);

	return range.count ? &table->names[range.first] : NULL;
}

static bool needs_lookup(const struct bee_finder *finder, uint32_t id)
{
	const struct bee_frame_table *table = &finder->table;
	const struct bee_name_info *name = stored_name(table, id);
	uint32_t kind = table->files[table->frames[id].file].kind;

	if (name && name->flags & BEE_NAME_PROVISIONAL)
		return kind == BEE_FILE_ELF && !finder->options->opens_no_files;
	if (!name || (name->source && !(name->flags & BEE_NAME_LACKS)))
		return !name;
	return kind == BEE_FILE_KERNEL ? !!finder->options->vmlinux :
					 kind == BEE_FILE_ELF && bee_has_more_files(finder);
}

void bee_name_lookup_start(struct bee_name_lookup *lookup)
{
	const struct bee_frame_table *table = &lookup->finder.table;

	for (uint32_t frame = 1; frame < table->nr_frames; frame++) {
		const struct bee_name_info *name = stored_name(table, frame);

		if (name && name->flags & BEE_NAME_LACKS)
			*bee_vec_slot(&lookup->lacks, table->frames[frame].file) |= name->flags &
										    BEE_NAME_LACKS;
		if (needs_lookup(&lookup->finder, frame))
			bee_vec_push(&lookup->frames, frame);
	}
	if (lookup->frames.len)
		qsort_r(lookup->frames.at, lookup->frames.len, sizeof(uint32_t), compare_frames,
			(void *)table->frames);
}

void bee_name_lookup_free(struct bee_name_lookup *lookup)
{
	bee_finder_free(&lookup->finder);
	bee_vec_free(&lookup->frames);
	bee_vec_free(&lookup->lacks);
}

static size_t count_frames_before(const struct bee_name_lookup *lookup, uint32_t file)
{
	return bee_count_leading(i, lookup->frames.len,
				 lookup->finder.table.frames[lookup->frames.at[i]].file < file);
}

bool bee_name_lookup_wants(const struct bee_name_lookup *lookup, uint32_t file)
{
	return count_frames_before(lookup, file + 1) > count_frames_before(lookup, file);
}

char *bee_unknown_name(uint64_t file_kind, const char *path, uint64_t start)
{
	const char *name = basename(path);

	/* These have no function bounds to go by, and a box for each address would say nothing. */
	if (file_kind == BEE_FILE_JIT)
		return bee_strdup("[jit]");
	if (file_kind == BEE_FILE_KERNEL && !start)
		return bee_strdup("[kernel]");
	return *name ? bee_format("%s+0x%" PRIx64, name, start) : bee_strdup("[unknown]");
}

static bool is_improvement(const struct batch *batch, size_t index, const struct bee_place *place)
{
	const struct bee_name_info *stored = stored_name(batch->table, batch->frames[index]);

	if (!stored)
		return true;
	if (batch->file->kind == BEE_FILE_KERNEL && (batch->offsets[index] < FIRST_KERNEL_OFFSET ||
						     batch->offsets[index] > LAST_KERNEL_OFFSET))
		return false;
	return place->nr_functions &&
	       (stored->flags & BEE_NAME_UNKNOWN || *place->functions->source);
}

static void take_place(void *context, size_t index, const struct bee_place *place)
{
	struct batch *batch = context;
	const struct bee_name_lookup *lookup = batch->lookup;
	uint32_t frame = batch->frames[index];
	bool is_hidden = batch->file->kind == BEE_FILE_KERNEL && !batch->offsets[index];
	uint32_t lack = flags_by_lack[place->lack] | flags_by_lack[batch->file_lack];

	batch->lacks |= lack;
	if (!is_improvement(batch, index, place))
		return;
	batch->has_improved |= stored_name(batch->table, frame) != NULL;
	if (!place->nr_functions || is_hidden) {
		char *name = bee_unknown_name(batch->file->kind,
					      bee_frame_table_text(batch->table, batch->file->path),
					      is_hidden ? 0 : place->start);

		lookup->found(lookup->context, &(struct bee_found_name){ frame, name, "", 0,
									 BEE_NAME_UNKNOWN | lack });
		free(name);
		return;
	}
	for (size_t i = 0; i < place->nr_functions; i++) {
		const struct bee_source_function *function = &place->functions[i];

		lookup->found(lookup->context,
			      &(struct bee_found_name){ frame, function->symbol, function->source,
							function->line,
							i ? BEE_NAME_INLINED : lack });
	}
}

static enum bee_want want_of(const struct batch *batch, const struct bee_held_file *held)
{
	for (size_t i = 0; !held && i < batch->count; i++)
		if (!stored_name(batch->table, batch->frames[i]))
			return BEE_WANT_NAMES;
	return BEE_WANT_QUIETLY;
}

static void name_batch(struct bee_finder *finder, uint32_t file, const struct bee_held_file *held,
		       struct batch *batch)
{
	const struct bee_place_query query = { batch->offsets, batch->count, take_place, batch };
	struct bee_symbol_options options = { finder->search, finder->options->no_inlines,
					      batch->file->kind == BEE_FILE_KERNEL };
	const struct bee_held_file *have = held ?: &(const struct bee_held_file){ 0 };
	bool is_settled = have->lack == BEE_LACKS_ANSWER ||
			  ((have->elf || have->names) && !finder->options->symfs);
	struct bee_elf *opened = is_settled ? NULL :
					      bee_finder_open(finder, file, want_of(batch, held));
	char *root = have->root ? bee_held_path(have->root) : NULL;

	options.search.root = options.search.root ?: root;
	batch->file_lack = opened ? BEE_LACKS_NOTHING : have->lack;
	if (opened || have->elf)
		bee_symbolize_all(opened ?: have->elf, &options, &query);
	else if (have->names)
		bee_kept_names_answer(have->names, &query);
	else if (have->jit_map)
		bee_jit_map_name_all(have->jit_map,
				     bee_frame_table_text(batch->table, batch->file->path), &query);
	else
		for (size_t i = 0; i < batch->count; i++)
			take_place(batch, i, &(struct bee_place){ batch->offsets[i] });
	bee_elf_close(opened);
	free(root);
}

void bee_name_lookup_file(struct bee_name_lookup *lookup, uint32_t file,
			  const struct bee_held_file *held)
{
	const struct bee_frame_table *table = &lookup->finder.table;
	size_t first = count_frames_before(lookup, file);
	size_t count = count_frames_before(lookup, file + 1) - first;

	if (!count)
		return;

	struct batch batch = { .lookup = lookup,
			       .table = table,
			       .file = &table->files[file],
			       .frames = lookup->frames.at + first,
			       .offsets = bee_alloc(count, sizeof(uint64_t)),
			       .count = count };

	for (size_t i = 0; i < count; i++)
		batch.offsets[i] = table->frames[batch.frames[i]].offset;
	name_batch(&lookup->finder, file, held, &batch);

	/* What the stored names lack stands, unless better ones were found. */
	uint32_t *lacks = bee_vec_slot(&lookup->lacks, file);

	*lacks = batch.lacks | (batch.has_improved ? 0 : *lacks);
	free(batch.offsets);
}
