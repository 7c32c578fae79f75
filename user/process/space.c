// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a process's mappings sorted, and loads their files as stacks lead into them. */
#include "process/space.h"

#include "base/search.h"
#include "unwind/generated.h"

size_t bee_space_first_after(const struct bee_space *space, uint64_t address)
{
	return bee_count_leading(i, space->code.len, space->code.at[i].end <= address);
}

static struct bee_code part_of(struct bee_code code, uint64_t start, uint64_t end,
			       struct bee_files *files)
{
	code.file_offset += start - code.start;
	code.start = start;
	code.end = end;
	bee_files_hold(files, code.owner);
	return code;
}

/* A runtime may be mapped after some of its code, in a snapshot. */
static void note_generator(struct bee_space *space, struct bee_file *file)
{
	if (file->key.kind == BEE_FILE_JIT) {
		file->generator = space->generator;
	} else if (file->generator && !space->generator) {
		space->generator = file->generator;
		bee_vec_for_each(code, &space->code)
			if (code->is_anonymous)
				((struct bee_file *)code->owner)->generator = space->generator;
	}
}

void bee_space_map(struct bee_space *space, struct bee_files *files, uint64_t start, uint64_t end,
		   uint64_t file_offset, struct bee_file *file)
{
	size_t first = bee_space_first_after(space, start), last = first, nr_parts = 0;
	bool is_anonymous = file->key.kind == BEE_FILE_JIT;
	struct bee_code parts[3];

	note_generator(space, file);
	while (last < space->code.len && space->code.at[last].start < end)
		last++;
	if (first < last && space->code.at[first].start < start)
		parts[nr_parts++] =
			part_of(space->code.at[first], space->code.at[first].start, start, files);
	parts[nr_parts++] =
		(struct bee_code){ start,	end,	      is_anonymous ? start : file_offset,
				   file->rules, is_anonymous, file };
	if (first < last && space->code.at[last - 1].end > end)
		parts[nr_parts++] =
			part_of(space->code.at[last - 1], end, space->code.at[last - 1].end, files);
	for (size_t i = first; i < last; i++)
		bee_files_release(files, space->code.at[i].owner);

	space->version = ++files->last_space_version;
	space->verdict = BEE_SPACE_UNJUDGED;

	size_t nr_after = space->code.len - last;

	space->code.len = first + nr_parts + nr_after;
	bee_vec_reserve(&space->code, space->code.len);
	memmove(&space->code.at[first + nr_parts], &space->code.at[last],
		nr_after * sizeof(*parts));
	memcpy(&space->code.at[first], parts, nr_parts * sizeof(*parts));
}

void bee_space_copy(struct bee_space *to, const struct bee_space *from, struct bee_files *files)
{
	bee_space_clear(to, files);
	bee_vec_for_each(code, &from->code)
		bee_vec_push(&to->code, part_of(*code, code->start, code->end, files));
	to->version = from->version;
	to->generator = from->generator;
}

void bee_space_clear(struct bee_space *space, struct bee_files *files)
{
	bee_vec_for_each(code, &space->code)
		bee_files_release(files, code->owner);
	bee_vec_free(&space->code);
	space->version = 0;
	space->verdict = BEE_SPACE_UNJUDGED;
	space->generator = BEE_GENERATOR_UNKNOWN;
}

/* True if a frame's mapping has only now got its rules, so that the walk must be made again. */
static bool load_files(struct bee_space *space, struct bee_files *files,
		       const struct bee_unwound *unwound)
{
	const struct bee_user_frame *frame = unwound->frames, *end = frame + unwound->nr_frames;

	for (; unwound->may_lack_rules && frame < end;
	     frame = bee_frame_in_other_code(frame, end)) {
		struct bee_code *code = &space->code.at[frame->code - space->code.at];
		struct bee_file *file = code->owner;

		if (code->rules)
			continue;
		if (!file->is_loaded)
			bee_files_load(files, file);
		code->rules = file->rules;
		if (!code->rules)
			continue;
		space->verdict = BEE_SPACE_UNJUDGED;
		return true;
	}
	return false;
}

void bee_space_unwind(struct bee_space *space, struct bee_files *files,
		      const struct bee_user_state *state, struct bee_unwind_trail *trail,
		      struct bee_unwound *out)
{
	do
		bee_unwind(files->unwinder, state, space->code.at, space->code.len, trail, out);
	while (load_files(space, files, out));
}
