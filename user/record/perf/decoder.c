// SPDX-License-Identifier: GPL-2.0-or-later
/* The layouts of perf's attributes and records, as linux/perf_event.h gives them. */
#include "record/perf/decoder.h"

#include <linux/perf_event.h>

#define FIRST_ATTR_BYTES 64
#define DEFAULT_MAX_FRAMES 127
#define BRANCH_BYTES 24
#define MAX_BUILD_ID_BYTES 20

/* What the headers of an old system lack. */
#define SAMPLE_IDENTIFIER (1U << 16)
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_MODE_MASK 7U
#define MISC_MMAP_DATA (1U << 13)
#define MISC_COMM_EXEC (1U << 13)
#define MISC_SWITCH_OUT (1U << 13)
#define MISC_SWITCH_OUT_PREEMPT (1U << 14)
#define MISC_MMAP_BUILD_ID (1U << 14)

/* The places of perf_event_attr's one-bit fields. */
enum attr_bit {
	ATTR_FREQ = 10,
	ATTR_SAMPLE_ID_ALL = 18,
	ATTR_EXCLUDE_CALLCHAIN_USER = 22,
	ATTR_USE_CLOCKID = 25,
	ATTR_CONTEXT_SWITCH = 26,
	ATTR_WRITE_BACKWARD = 27,
	ATTR_DEFER_CALLCHAIN = 38,
};

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | SAMPLE_IDENTIFIER)

static inline uint32_t take32(struct bee_cursor *cur)
{
	return (uint32_t)bee_take_le(cur, 4);
}

static inline uint64_t take64(struct bee_cursor *cur)
{
	return bee_take_le(cur, 8);
}

static inline uint64_t take64_if(struct bee_cursor *cur, uint64_t is_there)
{
	return is_there ? take64(cur) : 0;
}

/* Few are set, and without an instruction for it the builtin is a call. */
static inline size_t count_bits(uint64_t bits)
{
	size_t count = 0;

	for (; bits; bits &= bits - 1)
		count++;
	return count;
}

static BEE_ALWAYS_INLINE struct bee_cursor take_array(struct bee_cursor *cur, uint64_t count,
						      size_t item_bytes)
{
	if (count > bee_cursor_left(cur) / item_bytes) {
		bee_cursor_fail(cur);
		count = 0;
	}
	return bee_cursor(bee_take_bytes(cur, count * item_bytes), (size_t)count * item_bytes);
}

static inline struct bee_perf_words take_words(struct bee_cursor *cur, uint64_t count)
{
	struct bee_cursor words = take_array(cur, count, 8);

	return (struct bee_perf_words){ .at = words.at, .len = bee_cursor_left(&words) / 8 };
}

bool bee_perf_attr_decode(const void *bytes, size_t size, struct bee_perf_attr *out)
{
	/* Fields that an older version lacks are read past the end, as zeros. */
	struct bee_cursor cur = bee_cursor(bytes, size);

	*out = (struct bee_perf_attr){ .type = take32(&cur) };
	take32(&cur); /* size */
	out->config = take64(&cur);
	out->period = take64(&cur);
	out->sample_type = take64(&cur);
	out->read_format = take64(&cur);

	uint64_t bits = take64(&cur);

	out->is_by_rate = bits >> ATTR_FREQ & 1;
	out->has_sample_id = bits >> ATTR_SAMPLE_ID_ALL & 1;
	out->omits_user_chain = bits >> ATTR_EXCLUDE_CALLCHAIN_USER & 1;
	out->has_switches = bits >> ATTR_CONTEXT_SWITCH & 1;
	out->writes_backward = bits >> ATTR_WRITE_BACKWARD & 1;
	out->defers_user_chain = bits >> ATTR_DEFER_CALLCHAIN & 1;
	bee_take_bytes(&cur, 24); /* wakeup_events to config2 */
	out->branch_sample_type = take64(&cur);
	out->user_regs = take64(&cur);
	out->stack_bytes = take32(&cur);
	out->clock = (int32_t)take32(&cur);
	if (!(bits >> ATTR_USE_CLOCKID & 1))
		out->clock = -1;
	bee_take_bytes(&cur, 12); /* sample_regs_intr and aux_watermark */
	out->max_frames = (uint32_t)bee_take_le(&cur, 2) ?: DEFAULT_MAX_FRAMES;
	return size >= FIRST_ATTR_BYTES;
}

bool bee_perf_take_record(struct bee_cursor *cur, struct bee_cursor *record)
{
	struct bee_cursor header = *cur;
	size_t size = (size_t)(take64(&header) >> 48);

	if (size < BEE_PERF_HEADER_BYTES || size > bee_cursor_left(cur))
		return false;
	*record = take_array(cur, size, 1);
	return true;
}

uint64_t bee_perf_record_id(const struct bee_perf_attr *attr, struct bee_cursor record)
{
	uint64_t fields = attr->sample_type;
	uint32_t type = (uint32_t)take64(&record);
	size_t nr_words = bee_cursor_left(&record) / 8, skipped = 0;

	if (!(fields & (SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || type >= BEE_PERF_FIRST_TOOL_TYPE)
		return 0;
	/* The identifier is a sample's first word, and any other record's last. */
	if (!(fields & SAMPLE_IDENTIFIER))
		skipped = count_bits(fields & (type == BEE_PERF_SAMPLE ?
						       PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR :
						       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	if (skipped >= nr_words || (type != BEE_PERF_SAMPLE && !attr->has_sample_id))
		return 0;
	take_words(&record, type == BEE_PERF_SAMPLE ? skipped : nr_words - 1 - skipped);
	return take64(&record);
}

static void take_task(struct bee_cursor *cur, struct bee_perf_record *out)
{
	out->pid = take32(cur);
	out->tid = take32(cur);
}

static void skip_counts(struct bee_cursor *cur, uint64_t format)
{
	uint64_t nr_events = format & PERF_FORMAT_GROUP ? take64(cur) : 1;

	take_words(cur, count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
					     PERF_FORMAT_TOTAL_TIME_RUNNING)));
	take_array(cur, nr_events, 8 * (1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void skip_branches(struct bee_cursor *cur, uint64_t branch_type)
{
	uint64_t count = take64(cur);

	take64_if(cur, branch_type & BRANCH_HW_INDEX);
	take_array(cur, count, BRANCH_BYTES + (branch_type & BRANCH_COUNTERS ? 8 : 0));
}

/* A marker comes before each context's frames. Those of guests and hypervisors are left out. */
static void take_chain(struct bee_cursor *cur, uint32_t max_frames, struct bee_perf_sample *out)
{
	struct bee_perf_words chain = take_words(cur, take64(cur)), *part = NULL;
	size_t nr_frames = 0;

	for (size_t i = 0; i < chain.len; i++) {
		uint64_t word = bee_perf_word(chain, i);

		if (word < (uint64_t)PERF_CONTEXT_MAX) {
			nr_frames++;
			if (part)
				part->len++;
			continue;
		}
		part = word == (uint64_t)PERF_CONTEXT_KERNEL ? &out->kernel_chain :
		       word == (uint64_t)PERF_CONTEXT_USER   ? &out->user_chain :
							       NULL;
		if (part)
			*part = (struct bee_perf_words){ .at = chain.at + 8 * (i + 1) };
	}
	out->chain_is_full = nr_frames >= max_frames;
}

static void take_user_regs(struct bee_cursor *cur, uint64_t mask, struct bee_perf_sample *out)
{
	uint64_t abi = take64(cur);

	if (abi > PERF_SAMPLE_REGS_ABI_64)
		bee_cursor_fail(cur);
	else
		out->user_abi = (uint8_t)abi;
	if (out->user_abi)
		out->user_regs = take_words(cur, count_bits(mask));
}

static void take_stack(struct bee_cursor *cur, struct bee_perf_sample *out)
{
	struct bee_cursor room = take_array(cur, take64(cur), 1);
	uint64_t size = take64_if(cur, bee_cursor_left(&room));

	out->stack = take_array(&room, size, 1);
	out->stack_is_full = size && !bee_cursor_left(&room);
	if (room.failed)
		bee_cursor_fail(cur);
}

/* Newer kernels only append fields, and nothing after the stack is of use here. */
static void take_sample(struct bee_cursor *cur, const struct bee_perf_attr *attr,
			struct bee_perf_record *out)
{
	struct bee_perf_sample *sample = &out->sample;
	uint64_t fields = attr->sample_type;

	take64_if(cur, fields & SAMPLE_IDENTIFIER);
	sample->ip = take64_if(cur, fields & PERF_SAMPLE_IP);
	if (fields & PERF_SAMPLE_TID)
		take_task(cur, out);
	out->time_ns = take64_if(cur, fields & PERF_SAMPLE_TIME);
	take_words(cur, count_bits(fields &
				   (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	out->cpu = (uint32_t)take64_if(cur, fields & PERF_SAMPLE_CPU);
	sample->period = fields & PERF_SAMPLE_PERIOD ? take64(cur) :
			 attr->is_by_rate	     ? 1 :
						       attr->period;
	if (fields & PERF_SAMPLE_READ)
		skip_counts(cur, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		take_chain(cur, attr->max_frames, sample);
	if (fields & PERF_SAMPLE_RAW)
		sample->raw = take_array(cur, take32(cur), 1);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(cur, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		take_user_regs(cur, attr->user_regs, sample);
	if (fields & PERF_SAMPLE_STACK_USER)
		take_stack(cur, sample);
}

/* Reads the struct sample_id at the end of @body, and cuts it off. */
static void take_trailer(struct bee_cursor *body, uint64_t fields, struct bee_perf_record *out)
{
	size_t size = 8 * count_bits(fields & TRAILER_FIELDS);

	if (size > bee_cursor_left(body)) {
		bee_cursor_fail(body);
		return;
	}
	body->end -= size;

	struct bee_cursor cur = bee_cursor(body->end, size);

	if (fields & PERF_SAMPLE_TID)
		take_task(&cur, out);
	out->time_ns = take64_if(&cur, fields & PERF_SAMPLE_TIME);
	take_words(&cur, count_bits(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	out->cpu = (uint32_t)take64_if(&cur, fields & PERF_SAMPLE_CPU);
}

static void take_file_identity(struct bee_cursor *cur, unsigned int misc, struct bee_perf_mmap *out)
{
	if (misc & MISC_MMAP_BUILD_ID) {
		size_t size = take32(cur) & 0xff;
		struct bee_cursor room = take_array(cur, MAX_BUILD_ID_BYTES, 1);

		out->build_id = take_array(&room, size, 1);
		return;
	}
	out->major = take32(cur);
	out->minor = take32(cur);
	out->inode = take64(cur);
	out->generation = take64(cur);
}

static void take_mmap(struct bee_cursor *cur, unsigned int misc, struct bee_perf_record *out)
{
	struct bee_perf_mmap *map = &out->mmap;

	take_task(cur, out);
	map->start = take64(cur);
	/* perf has the kernel's own mapping run past the end of memory. */
	map->end = map->start + take64(cur);
	if (map->end < map->start)
		map->end = UINT64_MAX;
	map->file_offset = take64(cur);
	map->is_executable = !(misc & MISC_MMAP_DATA);
	if (out->type == BEE_PERF_MMAP2) {
		take_file_identity(cur, misc, map);
		take64(cur); /* the protection, which old kernels leave 0, and the flags */
	}
	map->path = bee_take_text(cur);
	map->file_offset = bee_perf_file_offset(map->path, map->file_offset);
}

static void take_other(struct bee_cursor *cur, unsigned int misc, struct bee_perf_record *out)
{
	switch (out->type) {
	case BEE_PERF_MMAP:
	case BEE_PERF_MMAP2:
		take_mmap(cur, misc, out);
		break;
	case BEE_PERF_COMM:
		take_task(cur, out);
		out->comm.name = bee_take_text(cur);
		out->comm.is_exec = misc & MISC_COMM_EXEC;
		break;
	case BEE_PERF_FORK:
	case BEE_PERF_EXIT:
		out->pid = take32(cur);
		out->parent.pid = take32(cur);
		out->tid = take32(cur);
		out->parent.tid = take32(cur);
		break;
	case BEE_PERF_LOST:
	case BEE_PERF_LOST_SAMPLES:
		take64_if(cur, out->type == BEE_PERF_LOST); /* an event's id */
		out->nr_lost = take64(cur);
		break;
	case BEE_PERF_SWITCH:
	case BEE_PERF_SWITCH_CPU_WIDE:
		out->context_switch.is_out = misc & MISC_SWITCH_OUT;
		out->context_switch.is_preempted = misc & MISC_SWITCH_OUT_PREEMPT;
		if (out->type == BEE_PERF_SWITCH_CPU_WIDE) {
			out->context_switch.other_pid = take32(cur);
			out->context_switch.other_tid = take32(cur);
		}
		break;
	default:
		break;
	}
}

bool bee_perf_decode(const struct bee_perf_attr *attr, struct bee_cursor record,
		     struct bee_perf_record *out)
{
	uint64_t header = take64(&record);
	unsigned int misc = header >> 32 & 0xffff;

	memset(out, 0, sizeof(*out));
	out->type = (uint32_t)header;
	out->mode = misc & MISC_MODE_MASK;
	out->pid = out->tid = UINT32_MAX;
	if (out->type == BEE_PERF_SAMPLE) {
		take_sample(&record, attr, out);
	} else if (out->type < BEE_PERF_FIRST_TOOL_TYPE) {
		if (attr->has_sample_id)
			take_trailer(&record, attr->sample_type, out);
		take_other(&record, misc, out);
	}
	return !record.failed;
}
