// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/naming/deferred.h"

#include "base/budget.h"
#include "unwind/copy.h"

#define RULE_BUDGET_BYTES (64 * BEE_MIB)

struct file {
	uint32_t id;
	bool was_sought;
	struct bee_elf *elf;
	struct bee_rules *rules;
};

struct bee_deferred {
	struct bee_capture *capture;
	struct bee_finder *finder;
	struct bee_unwinder *unwinder;
	struct file *files; /* by id */
	size_t nr_files;
	struct bee_map by_serial;
	struct bee_stack_copy copy;
	BEE_VEC(struct bee_code) code;
	struct bee_unwound unwound;
};

static void list_code(struct bee_deferred *deferred)
{
	deferred->code.len = 0;
	bee_vec_for_each(mapping, &deferred->copy.mappings) {
		struct file *file = bee_map_get_ptr(&deferred->by_serial, mapping->file_serial);

		if (file)
			bee_vec_push(&deferred->code,
				     { mapping->start, mapping->end, mapping->file_offset,
				       file->rules,
				       deferred->capture->files.at[file->id].kind == BEE_FILE_JIT,
				       file });
	}
}

/* True if the walk ended in a file that has only now been found. */
static bool open_last_file(struct bee_deferred *deferred)
{
	const struct bee_unwound *unwound = &deferred->unwound;

	if (unwound->stop != BEE_STOP_NO_FILE || !unwound->nr_frames)
		return false;

	struct file *file = unwound->frames[unwound->nr_frames - 1].code->owner;

	if (file->was_sought)
		return false;
	file->was_sought = true;
	file->elf = bee_finder_open(deferred->finder, file->id, BEE_WANT_UNWINDING);
	if (file->elf)
		file->rules = bee_rules_create(deferred->unwinder, file->elf);
	return file->elf;
}

static size_t depth_of(const struct bee_capture *capture, uint32_t stack)
{
	size_t depth = 0;

	for (; capture->stacks.at[stack].caller; stack = capture->stacks.at[stack].caller)
		depth++;
	return depth;
}

static bool is_better(const struct bee_deferred *deferred, uint32_t recorded)
{
	const struct bee_capture *capture = deferred->capture;

	return deferred->unwound.stop == BEE_STOP_ROOT ||
	       (bee_stop_is_cut(capture->stacks.at[recorded].stop) &&
		deferred->unwound.nr_frames >= depth_of(capture, recorded));
}

static uint32_t unwind_copy(void *context, uint32_t recorded, const void *bytes, size_t size)
{
	struct bee_deferred *deferred = context;
	struct bee_unwound *unwound = &deferred->unwound;

	if (!bee_stack_copy_decode(bytes, size, &deferred->copy))
		return recorded;
	do {
		list_code(deferred);
		bee_unwind(deferred->unwinder, &deferred->copy.state, deferred->code.at,
			   deferred->code.len, NULL, unwound);
	} while (open_last_file(deferred));
	if (!is_better(deferred, recorded))
		return recorded;

	uint32_t stack = bee_capture_add_root(deferred->capture, unwound->stop);

	for (size_t i = unwound->nr_frames; i--;) {
		const struct bee_code *code = unwound->frames[i].code;
		const struct file *file = code->owner;

		stack = bee_capture_add_call(deferred->capture, stack, file->id,
					     unwound->frames[i].address - code->start +
						     code->file_offset);
	}
	return stack;
}

struct bee_deferred *bee_deferred_create(struct bee_capture *capture, struct bee_finder *finder)
{
	struct bee_deferred *deferred = bee_new(struct bee_deferred);
	uint64_t room = bee_budget_room(BEE_SHARE_HALF);

	deferred->capture = capture;
	deferred->finder = finder;
	deferred->unwinder = bee_unwinder_create((size_t)BEE_MIN(RULE_BUDGET_BYTES, room / 2));
	bee_unwinder_set_search(deferred->unwinder, &finder->search);
	deferred->nr_files = capture->files.len;
	deferred->files = bee_alloc(deferred->nr_files, sizeof(struct file));
	for (uint32_t id = 1; id < deferred->nr_files; id++) {
		deferred->files[id].id = id;
		bee_map_put_ptr(&deferred->by_serial, capture->files.at[id].serial,
				&deferred->files[id]);
	}
	capture->unwind_copy = unwind_copy;
	capture->unwind_context = deferred;
	bee_capture_rewind(capture);
	while (bee_capture_next(capture))
		continue;
	bee_capture_rewind(capture);
	return deferred;
}

void bee_deferred_destroy(struct bee_deferred *deferred)
{
	if (!deferred)
		return;
	deferred->capture->unwind_copy = NULL;
	for (size_t id = 0; id < deferred->nr_files; id++) {
		bee_rules_destroy(deferred->files[id].rules);
		bee_elf_close(deferred->files[id].elf);
	}
	bee_unwinder_destroy(deferred->unwinder);
	bee_stack_copy_free(&deferred->copy);
	bee_map_free(&deferred->by_serial);
	bee_vec_free(&deferred->code);
	free(deferred->files);
	free(deferred);
}
