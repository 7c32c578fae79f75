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
#define BEE_WALK_PAGE_BYTES 4096 /* the least on any machine */
#define BEE_WALK_CHUNK_BYTES 512 /* the most that is read at once, to be hashed */
#define BEE_WALK_TWINS 32 /* one for each bit of a __u32 */
#define BEE_WALK_NULL_BYTES 4096 /* what lies this low is a null pointer's field */

/* What the rest of the work costs, where a load is one step. */
#define BEE_WALK_READ_STEPS 8
#define BEE_WALK_NODE_STEPS 4
#define BEE_WALK_RANGE_STEPS 2
#define BEE_WALK_BYTES_A_STEP 32
#define BEE_WALK_TEXT_BYTES_A_STEP 8
#define BEE_WALK_STEPS_A_WORD 4 /* where there is room for few words, there are few steps too */

/* A node of the walk in hand, which later ones with the same objects can copy. */
struct bee_walk_twin {
	__u64 objects[BEE_WALK_MAX_OBJECTS];
	const __u64 *words;
};

/* Set those before the blank line, and call bee_runner_begin(). */
struct bee_walk_runner {
	/* All of the bytes, which lie in one page; or 0. */
	int (*read)(struct bee_walk_runner *runner, __u64 address, void *to, unsigned int bytes);
	const __u64 *regs;
	__u64 valid_regs, thread_pointer;
	unsigned int word_bytes;
	unsigned int words_left;

	int steps_left; /* once this is negative, nothing more is read or written */
	__u32 valid_twins;
	__u64 address_mask;
	__u64 *at;
	struct {
		__u64 holder, hash;
	} last_ranges[BEE_WALK_MAX_RANGES]; /* neighbours often share a file's name */
	struct bee_walk_twin twins[BEE_WALK_TWINS];
	__u64 addresses[BEE_WALK_LINES];
	union {
		__u64 wide[BEE_WALK_LINES * BEE_WALK_LINE_BYTES / 8];
		__u32 narrow[BEE_WALK_LINES * BEE_WALK_LINE_BYTES / 4];
	} lines;
	__u64 chunk[BEE_WALK_CHUNK_BYTES / 8];
};

static inline void bee_runner_forget_objects(struct bee_walk_runner *runner)
{
	unsigned int i;

	runner->valid_twins = 0;
	for (i = 0; i < BEE_WALK_MAX_RANGES; i++)
		runner->last_ranges[i].holder = 0;
}

static inline void bee_runner_begin(struct bee_walk_runner *runner)
{
	unsigned int i;

	runner->steps_left = runner->words_left < BEE_WALK_MAX_STEPS / BEE_WALK_STEPS_A_WORD ?
				     (int)runner->words_left * BEE_WALK_STEPS_A_WORD :
				     BEE_WALK_MAX_STEPS;
	runner->address_mask = runner->word_bytes == 4 ? 0xffffffffULL : ~0ULL;
	for (i = 0; i < BEE_WALK_LINES; i++)
		runner->addresses[i] = 0;
	bee_runner_forget_objects(runner);
}

/* False if there were not so many. */
static inline int bee_runner_spend(struct bee_walk_runner *runner, unsigned int steps)
{
	return (runner->steps_left -= (int)steps) >= 0;
}

static inline __u64 bee_runner_add(const struct bee_walk_runner *runner, __u64 address,
				   __s64 offset)
{
	return (address + (__u64)offset) & runner->address_mask;
}

static __attribute__((__noinline__, __unused__)) int bee_runner_fetch_line(
	struct bee_walk_runner *runner, __u64 address, unsigned int place)
{
	int is_read = bee_runner_spend(runner, BEE_WALK_READ_STEPS) &&
		      runner->read(runner, address,
				   &runner->lines.wide[place * (BEE_WALK_LINE_BYTES / 8)],
				   BEE_WALK_LINE_BYTES);

	runner->addresses[place] = is_read ? address : 0;
	return is_read;
}

/* Replaces *@value with the 4 or 8 @bytes at that address plus @offset, rounded down to so many. */
static inline __attribute__((__always_inline__)) int bee_runner_load(struct bee_walk_runner *runner,
								     __u64 *value, __s32 offset,
								     unsigned int bytes)
{
	__u64 address = bee_runner_add(runner, *value, offset);
	__u64 line = address & ~(__u64)(BEE_WALK_LINE_BYTES - 1);
	/* Pools of objects are aligned, so higher bits must count too. */
	unsigned int within = ((unsigned int)address ^
			       (unsigned int)address / BEE_WALK_PAGE_BYTES * BEE_WALK_LINE_BYTES) %
			      sizeof(runner->lines);
	unsigned int place = within / BEE_WALK_LINE_BYTES;

	if (*value < BEE_WALK_NULL_BYTES || address < BEE_WALK_NULL_BYTES ||
	    (runner->addresses[place] != line && !bee_runner_fetch_line(runner, line, place)))
		return 0;
	*value = bytes == 4 ? runner->lines.narrow[within / 4] : runner->lines.wide[within / 8];
	return 1;
}

static inline __attribute__((__always_inline__)) int bee_runner_follow(
	struct bee_walk_runner *runner, const struct bee_load_path *path, __u64 *value)
{
	unsigned int count = path->nr_loads % (BEE_WALK_MAX_LOADS + 1), i;

	bee_runner_spend(runner, count);
	for (i = 0; i < count; i++)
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
	return digest << 31 | digest >> 33;
}

static inline __u64 bee_digest_add_words(__u64 digest, const __u64 *words, unsigned int count)
{
	for (; count >= 4; count -= 4, words += 4) {
		digest = bee_digest_add(bee_digest_add(digest, words[0]), words[1]);
		digest = bee_digest_add(bee_digest_add(digest, words[2]), words[3]);
	}
	while (count--)
		digest = bee_digest_add(digest, *words++);
	return digest;
}

/* How many bytes come before the first that is zero; at most @size. */
static inline unsigned int bee_text_bytes(const __u64 *words, unsigned int size)
{
	const __u64 ones = 0x0101010101010101ULL;
	unsigned int length = 0;

	while (length + 8 <= size && !((words[length / 8] - ones) & ~words[length / 8] & ones << 7))
		length += 8;
	while (length < size && ((const __u8 *)words)[length])
		length++;
	return length;
}

/* What follows the last byte is left out, since it may change. */
static inline int bee_runner_digest_bytes(struct bee_walk_runner *runner, __u64 address,
					  unsigned int size, int is_text, __u64 *digest)
{
	unsigned int most = is_text ? BEE_WALK_LINE_BYTES : BEE_WALK_CHUNK_BYTES;

	while (size) {
		unsigned int room =
			BEE_WALK_PAGE_BYTES - (unsigned int)address % BEE_WALK_PAGE_BYTES;
		unsigned int count;

		room = room < most ? room : most;
		count = room = room < size ? room : size;
		if (address < BEE_WALK_NULL_BYTES ||
		    !bee_runner_spend(runner, BEE_WALK_READ_STEPS + BEE_WALK_RANGE_STEPS) ||
		    !runner->read(runner, address, runner->chunk, room))
			return 0;
		if (is_text)
			count = bee_text_bytes(runner->chunk, room);
		bee_runner_spend(runner, is_text ? count / BEE_WALK_TEXT_BYTES_A_STEP :
						   count / BEE_WALK_BYTES_A_STEP);
		size = count < room ? 0 : size - room;
		address += room;
		for (; count % 8; count++)
			((__u8 *)runner->chunk)[count] = 0;
		*digest = bee_digest_add_words(*digest, runner->chunk, count / 8);
	}
	return 1;
}

/* The hash of a range is odd. These stand in its place. */
#define BEE_RANGE_UNREADABLE 0
#define BEE_RANGE_FAILS_TEST 2

static inline __u64 bee_runner_digest_range(struct bee_walk_runner *runner,
					    const struct bee_walk_range *range, __u64 holder)
{
	__u64 tested = holder, start = holder, count = holder, size, hash;

	if (range->test_mask && (!bee_runner_load(runner, &tested, range->test_offset, 4) ||
				 (tested & range->test_mask) != range->test_value))
		return BEE_RANGE_FAILS_TEST;
	if (holder && !bee_runner_follow(runner, &range->start, &start))
		return BEE_RANGE_UNREADABLE;
	if (!start)
		return 1;
	if (!range->count_offset)
		count = 1;
	else if (!bee_runner_load(runner, &count, range->count_offset, 4))
		return BEE_RANGE_UNREADABLE;
	hash = bee_digest_add(1, count);
	size = count * range->unit_bytes;
	if (!range->unit_bytes || size > range->max_bytes)
		size = range->max_bytes;
	if (!bee_runner_digest_bytes(runner, bee_runner_add(runner, start, range->offset),
				     (unsigned int)size, !range->unit_bytes, &hash))
		return BEE_RANGE_UNREADABLE;
	return hash | 1;
}

/* 0 if some of it cannot be read, or if a range and its others all fail their tests. */
static __attribute__((__noinline__, __unused__)) __u64 bee_runner_digest(
	struct bee_walk_runner *runner, const struct bee_walk_digest *digest, __u64 object)
{
	__u64 hash = 1;
	unsigned int i;

	for (i = 0; i < digest->nr_ranges && i < BEE_WALK_MAX_RANGES; i++) {
		const struct bee_walk_range *range = &digest->ranges[i];
		__u64 holder = object, *part = &runner->last_ranges[i].hash;

		bee_runner_spend(runner, 2 * BEE_WALK_RANGE_STEPS);
		if (!object || !bee_runner_follow(runner, &range->holder, &holder))
			return 0;
		if (!holder || holder != runner->last_ranges[i].holder)
			*part = bee_runner_digest_range(runner, range, holder);
		runner->last_ranges[i].holder = holder;
		if (*part == BEE_RANGE_FAILS_TEST && range->nr_others)
			continue;
		if (!(*part & 1))
			return 0;
		hash = bee_digest_add(hash, *part);
		i += range->nr_others;
	}
	return hash | 1;
}

/* A path's end from one of @starts, which are a node's address and its objects; or 0. */
static inline __attribute__((__always_inline__)) __u64 bee_runner_field(
	struct bee_walk_runner *runner, const struct bee_load_path *path, const __u64 *starts)
{
	__u64 value = starts[path->from % 4];

	return bee_runner_follow(runner, path, &value) ? value : 0;
}

/* The words of an earlier node with the same objects. If there is none, this one is noted. */
static inline const __u64 *bee_runner_find_twin(struct bee_walk_runner *runner,
						const __u64 *objects)
{
	unsigned int place = (__u32)(objects[0] + objects[1] * 3) * 0x9e3779b1U /
			     (0xffffffffU / BEE_WALK_TWINS + 1);
	struct bee_walk_twin *twin = &runner->twins[place];

	if (runner->valid_twins >> place & 1 && twin->objects[0] == objects[0] &&
	    twin->objects[1] == objects[1])
		return twin->words;
	runner->valid_twins |= 1U << place;
	twin->objects[0] = objects[0];
	twin->objects[1] = objects[1];
	twin->words = runner->at;
	return (const __u64 *)0;
}

/* Writes @address and its fields from @first up to @end: all of them, or nothing. */
static __attribute__((__noinline__, __unused__)) int bee_runner_put(
	struct bee_walk_runner *runner, const struct bee_frame_walk *walk, __u64 address,
	unsigned int first, unsigned int end, unsigned int nr_objects)
{
	const struct bee_load_path *field = walk->fields + first;
	__u64 starts[4] = { address }, *at = runner->at;
	const __u64 *twin = (const __u64 *)0;
	unsigned int count = 1 + end - first, i;

	if (end > BEE_WALK_MAX_FIELDS || count > runner->words_left)
		return 0;
	for (i = 0; i < nr_objects && i < BEE_WALK_MAX_OBJECTS; i++)
		starts[1 + i] = bee_runner_field(runner, &walk->objects[i], starts);
	if (nr_objects)
		twin = bee_runner_find_twin(runner, starts + 1);
	at[0] = address;
	for (i = 1; i < count; i++, field++) {
		if (twin && field->from) {
			at[i] = twin[i];
			continue;
		}
		at[i] = bee_runner_field(runner, field, starts);
		if (first + i - 1 == walk->digest.field && walk->digest.nr_ranges)
			at[i] = bee_runner_digest(runner, &walk->digest, at[i]);
	}
	if (!bee_runner_spend(runner, BEE_WALK_NODE_STEPS + (twin ? count / 2 : count)))
		return 0;
	runner->words_left -= count;
	runner->at += count;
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
	if (!bee_runner_put(runner, walk, root, 0, split, 0))
		return BEE_WALK_LIMIT;
	result->nr_root_words = (__u8)(1 + split);
	result->nr_node_words = (__u8)(1 + end - split);
	if (!bee_runner_find(runner, &walk->first, root, &node) ||
	    (stride && !bee_runner_find(runner, &walk->last, root, &last)))
		return BEE_WALK_FAULT;
	while (node && (!stride || (stride > 0 ? node <= last : node >= last))) {
		if (result->nr_nodes >= walk->max_nodes ||
		    !bee_runner_put(runner, walk, node, split, end, walk->nr_objects))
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
		bee_runner_forget_objects(runner);
		end = bee_runner_run_one(runner, &set->walks[i], result);
		result->end = runner->steps_left < 0 ? BEE_WALK_LIMIT : end;
	}
	return runner->at;
}

#endif
