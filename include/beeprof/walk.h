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
#define BEE_WALK_LINES 32
#define BEE_WALK_HINTS 256
#define BEE_WALK_DIGESTED_BYTES_A_WORD (8 * BEE_WALK_MAX_DIGESTED_WORDS / BEE_WALK_MAX_WORDS)
#define BEE_WALK_NULL_BYTES 4096 /* what lies this low is a null pointer's field */

/* Set those before the blank line, and call bee_runner_begin(). */
struct bee_walk_runner {
	/* All of the line, or 0. */
	int (*read_line)(struct bee_walk_runner *runner, __u64 address, void *line);
	const __u64 *regs;
	__u64 valid_regs, thread_pointer;
	unsigned int word_bytes;
	unsigned int words_left;

	unsigned int reads_left, digested_bytes_left;
	int is_spent;
	__u64 *at;
	__u64 addresses[BEE_WALK_LINES];
	__u8 hints
		[BEE_WALK_HINTS]; /* where a line was last put, by its address; they may be anything */
	union {
		__u64 wide[BEE_WALK_LINE_BYTES / 8];
		__u32 narrow[BEE_WALK_LINE_BYTES / 4];
	} lines[BEE_WALK_LINES];
};

static inline void bee_runner_begin(struct bee_walk_runner *runner)
{
	unsigned int i;

	runner->reads_left = runner->words_left / 2;
	if (runner->reads_left > BEE_WALK_MAX_READS)
		runner->reads_left = BEE_WALK_MAX_READS;
	runner->digested_bytes_left = runner->words_left * BEE_WALK_DIGESTED_BYTES_A_WORD;
	runner->is_spent = 0;
	for (i = 0; i < BEE_WALK_LINES; i++)
		runner->addresses[i] = 0;
}

static inline __u64 bee_runner_add(const struct bee_walk_runner *runner, __u64 address,
				   __s64 offset)
{
	return runner->word_bytes == 4 ? (__u32)(address + (__u64)offset) : address + (__u64)offset;
}

static inline __u8 *bee_runner_hint(struct bee_walk_runner *runner, __u64 address)
{
	unsigned int line = (unsigned int)address / BEE_WALK_LINE_BYTES;

	/* Pools of objects are aligned, so higher bits must count too. */
	return &runner->hints[(line ^ line / BEE_WALK_HINTS) % BEE_WALK_HINTS];
}

/* The place of the line at @address, or BEE_WALK_LINES. A new line takes that of the oldest. */
static __attribute__((__noinline__, __unused__)) unsigned int bee_runner_fetch_line(
	struct bee_walk_runner *runner, __u64 address)
{
	__u8 *hint = bee_runner_hint(runner, address);
	unsigned int i;

	/* Only if another line has taken its hint can it be here. */
	if (bee_runner_hint(runner, runner->addresses[*hint % BEE_WALK_LINES]) == hint)
		for (i = 0; i < BEE_WALK_LINES; i++)
			if (runner->addresses[i] == address)
				return *hint = (__u8)i;
	runner->is_spent |= !runner->reads_left;
	if (runner->is_spent)
		return BEE_WALK_LINES;
	i = --runner->reads_left % BEE_WALK_LINES;
	*hint = (__u8)i;
	runner->addresses[i] = runner->read_line(runner, address, &runner->lines[i]) ? address : 0;
	return runner->addresses[i] ? i : BEE_WALK_LINES;
}

/* The same, and mostly with no search. */
static inline unsigned int bee_runner_find_line(struct bee_walk_runner *runner, __u64 address)
{
	unsigned int i = *bee_runner_hint(runner, address) % BEE_WALK_LINES;

	return runner->addresses[i] == address ? i : bee_runner_fetch_line(runner, address);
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

static inline __u64 bee_digest_add(__u64 digest, __u64 word)
{
	digest = (digest ^ word) * 0x9e3779b97f4a7c15ULL;
	return digest ^ digest >> 32;
}

/* How many bytes come before the first that is zero; at most @size. */
static inline unsigned int bee_text_bytes(const __u8 *bytes, unsigned int size)
{
	unsigned int length = 0;

	while (length < size && bytes[length])
		length++;
	return length;
}

/* From the start of a 4-byte word. What follows the last byte is left out, since it may change. */
static inline int bee_runner_digest_bytes(struct bee_walk_runner *runner, __u64 address,
					  unsigned int size, int is_text, __u64 *digest)
{
	for (address &= ~3ULL; size;) {
		unsigned int within = (unsigned int)address % BEE_WALK_LINE_BYTES, room, count, i;
		const __u32 *words;

		i = address < BEE_WALK_NULL_BYTES ? BEE_WALK_LINES :
						    bee_runner_find_line(runner, address - within);
		room = size < BEE_WALK_LINE_BYTES - within ? size : BEE_WALK_LINE_BYTES - within;
		runner->is_spent |= runner->digested_bytes_left < room;
		if (runner->is_spent || i == BEE_WALK_LINES)
			return 0;
		words = &runner->lines[i].narrow[within / 4];
		count = is_text ? bee_text_bytes((const __u8 *)words, room) : room;
		runner->digested_bytes_left -= count;
		size = count < room ? 0 : size - room;
		address += room;
		for (; count >= 8; count -= 8, words += 2)
			*digest = bee_digest_add(*digest, (__u64)words[1] << 32 | words[0]);
		if (count)
			*digest = bee_digest_add(*digest, ((count > 4 ? (__u64)words[1] << 32 : 0) |
							   words[0]) &
								  ((1ULL << 8 * count) - 1));
	}
	return 1;
}

static inline int bee_runner_digest_range(struct bee_walk_runner *runner,
					  const struct bee_walk_range *range, __u64 holder,
					  __u64 *digest)
{
	__u64 start, count = 1, size;

	if (!bee_runner_follow(runner, &range->holder, &holder))
		return 0;
	start = holder;
	if (holder && !bee_runner_follow(runner, &range->start, &start))
		return 0;
	if (!start)
		return 1;
	if (range->count_offset) {
		count = holder;
		if (!bee_runner_load(runner, &count, range->count_offset, 4))
			return 0;
	}
	*digest = bee_digest_add(*digest, count);
	size = count * range->unit_bytes;
	if (!range->unit_bytes || size > range->max_bytes)
		size = range->max_bytes;
	return bee_runner_digest_bytes(runner, bee_runner_add(runner, start, range->offset),
				       (unsigned int)size, !range->unit_bytes, digest);
}

/* 0 only if some of it cannot be read. */
static inline __u64 bee_runner_digest(struct bee_walk_runner *runner,
				      const struct bee_walk_digest *digest, __u64 object)
{
	__u64 hash = 1;
	unsigned int i;

	for (i = 0; i < digest->nr_ranges && i < BEE_WALK_MAX_RANGES; i++)
		if (!object || !bee_runner_digest_range(runner, &digest->ranges[i], object, &hash))
			return 0;
	return hash | 1;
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

		if (!bee_runner_follow(runner, &walk->fields[i], &value))
			value = 0;
		else if (walk->digest.nr_ranges && i == walk->digest.field)
			value = bee_runner_digest(runner, &walk->digest, value);
		*at++ = value;
	}
	if (runner->is_spent)
		return 0;
	runner->words_left -= 1 + end - first;
	runner->at = at;
	return 1;
}

static inline int bee_runner_find_root(struct bee_walk_runner *runner, unsigned int base,
				       __u64 start, const struct bee_load_path *path, __u64 *root)
{
	*root = base == BEE_WALK_FROM_THREAD_POINTER ? runner->thread_pointer : 0;
	if (base < BEE_MAX_REGS && !(runner->valid_regs >> base & 1))
		return 0;
	*root = bee_runner_add(runner, base < BEE_MAX_REGS ? runner->regs[base] : *root,
			       (__s64)start);
	return bee_runner_follow(runner, path, root) && *root;
}

/* Where the path ends, or 0. */
static inline __u64 bee_runner_find_end(struct bee_walk_runner *runner,
					const struct bee_pointer_path *path)
{
	__u64 root, end;

	if (!path->end.path.nr_loads ||
	    !bee_runner_find_root(runner, path->base, 0, &path->root, &root) ||
	    !bee_runner_find(runner, &path->end, root, &end))
		return 0;
	return end == bee_runner_add(runner, root, path->end.offset) ? 0 : end;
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
	if (!bee_runner_find_root(runner, walk->base, walk->start, &walk->root, &root))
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
 * words, and gives their end. It stays within that and its other limits whatever @set holds.
 */
static inline void *bee_runner_run(struct bee_walk_runner *runner, const struct bee_walk_set *set,
				   void *out)
{
	unsigned int i;

	runner->at = out;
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
