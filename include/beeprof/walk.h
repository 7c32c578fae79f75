/* SPDX-License-Identifier: MIT */
/*
 * Runs a struct bee_frame_walk. The module does that in its hooks, and the reader for threads that
 * sleep, so it needs nothing of either.
 */
#ifndef BEEPROF_WALK_H
#define BEEPROF_WALK_H

#include <beeprof/abi.h>

/* Memory is read in aligned lines, so that a node's fields cost one read, and no line spans pages. */
#define BEE_WALK_LINE_BYTES 128
#define BEE_WALK_LINES 16
#define BEE_WALK_NULL_BYTES 4096 /* what lies this low is a null pointer's field */

/* Set those before the blank line, and call bee_runner_run(). */
struct bee_walk_runner {
	/* All of the line, or 0. */
	int (*read_line)(struct bee_walk_runner *runner, __u64 address, void *line);
	const __u64 *regs;
	__u64 valid_regs, thread_pointer;
	unsigned int word_bytes;
	unsigned int words_left;

	unsigned int reads_left;
	int is_spent;
	__u64 *at;
	__u64 addresses[BEE_WALK_LINES];
	union {
		__u64 wide[BEE_WALK_LINE_BYTES / 8];
		__u32 narrow[BEE_WALK_LINE_BYTES / 4];
	} lines[BEE_WALK_LINES];
};

static inline __u64 bee_runner_add(const struct bee_walk_runner *runner, __u64 address,
				   __s64 offset)
{
	return runner->word_bytes == 4 ? (__u32)(address + (__u64)offset) : address + (__u64)offset;
}

/* The place of the line at @address, or BEE_WALK_LINES. A new line takes that of the oldest. */
static inline unsigned int bee_runner_find_line(struct bee_walk_runner *runner, __u64 address)
{
	unsigned int age, i;

	for (age = 0; age < BEE_WALK_LINES; age++) {
		i = (runner->reads_left + age) % BEE_WALK_LINES;
		if (runner->addresses[i] == address)
			return i;
	}
	runner->is_spent |= !runner->reads_left;
	if (runner->is_spent)
		return BEE_WALK_LINES;
	i = --runner->reads_left % BEE_WALK_LINES;
	runner->addresses[i] = runner->read_line(runner, address, &runner->lines[i]) ? address : 0;
	return runner->addresses[i] ? i : BEE_WALK_LINES;
}

/* Replaces *@value with the 4 or 8 @bytes at that address plus @offset, rounded down to so many. */
static inline int bee_runner_load(struct bee_walk_runner *runner, __u64 *value, __s32 offset,
				  unsigned int bytes)
{
	__u64 address = bee_runner_add(runner, *value, offset);
	unsigned int within = (unsigned int)address % BEE_WALK_LINE_BYTES, i;

	if (*value < BEE_WALK_NULL_BYTES || address < BEE_WALK_NULL_BYTES)
		return 0;
	i = bee_runner_find_line(runner, address - within);
	if (i == BEE_WALK_LINES)
		return 0;
	*value = bytes == 4 ? runner->lines[i].narrow[within / 4] :
			      runner->lines[i].wide[within / 8];
	return 1;
}

static inline int bee_runner_follow(struct bee_walk_runner *runner,
				    const struct bee_load_path *path, __u64 *value)
{
	unsigned int i;

	for (i = 0; i < path->nr_loads && i < BEE_WALK_MAX_LOADS; i++)
		if (!bee_runner_load(runner, value, path->offsets[i], runner->word_bytes))
			return 0;
	return 1;
}

static inline int bee_runner_find(struct bee_walk_runner *runner,
				  const struct bee_walk_place *place, __u64 root, __u64 *out)
{
	__u64 index = root;

	*out = root;
	if (!bee_runner_follow(runner, &place->path, out) ||
	    (place->scale && !bee_runner_load(runner, &index, place->index_offset, 4)))
		return 0;
	*out = bee_runner_add(runner, *out, (__s64)(__s32)index * place->scale + place->offset);
	return 1;
}

/* Writes @address and its fields from @first up to @end: all of them, or nothing. */
static inline int bee_runner_put(struct bee_walk_runner *runner, const struct bee_frame_walk *walk,
				 __u64 address, unsigned int first, unsigned int end)
{
	__u64 *at = runner->at;
	unsigned int i;

	if (end > BEE_WALK_MAX_FIELDS || 1 + end - first > runner->words_left)
		return 0;
	*at++ = address;
	for (i = first; i < end; i++) {
		__u64 value = address;

		*at++ = bee_runner_follow(runner, &walk->fields[i], &value) ? value : 0;
	}
	if (runner->is_spent)
		return 0;
	runner->words_left -= 1 + end - first;
	runner->at = at;
	return 1;
}

static inline int bee_runner_find_root(struct bee_walk_runner *runner,
				       const struct bee_frame_walk *walk, __u64 *root)
{
	unsigned int base = walk->base;

	*root = base == BEE_WALK_FROM_THREAD_POINTER ? runner->thread_pointer : 0;
	if (base < BEE_MAX_REGS && !(runner->valid_regs >> base & 1))
		return 0;
	*root = bee_runner_add(runner, base < BEE_MAX_REGS ? runner->regs[base] : *root,
			       (__s64)walk->start);
	return bee_runner_follow(runner, &walk->root, root) && *root;
}

static inline enum bee_walk_end bee_runner_run_one(struct bee_walk_runner *runner,
						   const struct bee_frame_walk *walk,
						   struct bee_walk_result *result)
{
	unsigned int split = walk->nr_root_fields, end = split + walk->nr_node_fields;
	__u64 root, node, last = 0;
	__s32 stride = walk->stride;

	if (!runner->words_left)
		return BEE_WALK_NO_ROOM;
	if (!bee_runner_find_root(runner, walk, &root))
		return BEE_WALK_NO_ROOT;
	if (!bee_runner_put(runner, walk, root, 0, split))
		return BEE_WALK_LIMIT;
	result->nr_root_words = (__u8)(1 + split);
	result->nr_node_words = (__u8)(1 + end - split);
	if (!bee_runner_find(runner, &walk->first, root, &node) ||
	    (stride && !bee_runner_find(runner, &walk->last, root, &last)))
		return BEE_WALK_FAULT;
	while (node && (!stride || (stride > 0 ? node <= last : node >= last))) {
		if (result->nr_nodes >= walk->max_nodes ||
		    !bee_runner_put(runner, walk, node, split, end))
			return BEE_WALK_LIMIT;
		result->nr_nodes++;
		if (stride)
			node = bee_runner_add(runner, node, stride);
		else if (!bee_runner_follow(runner, &walk->next, &node))
			return BEE_WALK_FAULT;
	}
	return BEE_WALK_DONE;
}

/*
 * Writes the results of @set to @out, which has room for BEE_MAX_WALKS headers and @words_left
 * words, and gives their end. It stays within that and BEE_WALK_MAX_READS whatever @set holds.
 */
static inline void *bee_runner_run(struct bee_walk_runner *runner, const struct bee_walk_set *set,
				   void *out)
{
	unsigned int i;

	runner->reads_left = runner->words_left / 2;
	if (runner->reads_left > BEE_WALK_MAX_READS)
		runner->reads_left = BEE_WALK_MAX_READS;
	runner->is_spent = 0;
	runner->at = out;
	for (i = 0; i < BEE_WALK_LINES; i++)
		runner->addresses[i] = 0;
	for (i = 0; i < set->nr_walks && i < BEE_MAX_WALKS; i++) {
		struct bee_walk_result *result = (void *)runner->at;
		enum bee_walk_end end;

		*result = (struct bee_walk_result){ .set_id = set->id, .tag = set->walks[i].tag };
		runner->at = (void *)(result + 1);
		end = bee_runner_run_one(runner, &set->walks[i], result);
		result->end = runner->is_spent ? BEE_WALK_LIMIT : end;
	}
	return runner->at;
}

#endif
