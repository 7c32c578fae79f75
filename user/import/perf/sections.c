// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads what perf.data tells besides its records: the machine, build IDs and tracepoint formats. */
#include "import/perf/file.h"

#define MISC_MODE_MASK 7
#define MISC_BUILD_ID_SIZE (1 << 15)
#define TRACING_MAGIC "\x17\x08\x44tracing"
#define MAX_FORMAT_BYTES (64 * BEE_KIB)

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NR_CPUS = 7,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_CLOCK = 29,
};

/* After a size of @size_bytes. */
static struct bee_cursor take_sized(struct bee_cursor *cur, size_t size_bytes)
{
	uint64_t size = bee_take_le(cur, size_bytes);
	const void *bytes = bee_take_bytes(cur, size);

	return bee_cursor(bytes, bytes ? (size_t)size : 0);
}

static uint32_t take_string(struct bee_perf_file *file, struct bee_cursor *cur)
{
	struct bee_cursor text = take_sized(cur, 4);

	return bee_intern_text(&file->texts, bee_take_text(&text));
}

struct bee_perf_build_id bee_perf_build_id_of(struct bee_cursor bytes)
{
	struct bee_perf_build_id id = { .size = (uint32_t)BEE_MIN(bee_cursor_left(&bytes),
								  BEE_PERF_BUILD_ID_BYTES) };

	if (id.size)
		memcpy(id.bytes, bytes.at, id.size);
	return id;
}

struct bee_perf_build_id bee_perf_file_build_id(const struct bee_perf_file *file, const char *path)
{
	uint32_t text = bee_intern_find(&file->texts, path, strlen(path));

	return text && text < file->build_ids.len ? file->build_ids.at[text] :
						    (struct bee_perf_build_id){ 0 };
}

bool bee_perf_is_build(const struct bee_perf_build_id *id, const void *bytes, size_t size)
{
	struct bee_perf_build_id other = bee_perf_build_id_of(bee_cursor(bytes, size));

	return id->size && size && !memcmp(id->bytes, other.bytes, sizeof(other.bytes));
}

bool bee_perf_read_build_ids(struct bee_perf_file *file, struct bee_cursor cur)
{
	for (struct bee_cursor entry; bee_perf_take_record(&cur, &entry);) {
		uint64_t misc = bee_take_le(&entry, BEE_PERF_HEADER_BYTES) >> 32;

		bee_take_le(&entry, 4); /* which machine */

		const void *id = bee_take_bytes(&entry, BEE_PERF_BUILD_ID_BYTES);
		size_t size = bee_take_le(&entry, 4) & 0xff;
		uint32_t path = bee_intern_text(&file->texts, bee_take_text(&entry));

		if (entry.failed)
			return false;
		if ((misc & MISC_MODE_MASK) < BEE_PERF_MODE_GUEST_KERNEL)
			*bee_vec_slot(&file->build_ids, path) = bee_perf_build_id_of(
				bee_cursor(id, misc & MISC_BUILD_ID_SIZE ?
						       BEE_MIN(size, BEE_PERF_BUILD_ID_BYTES) :
						       BEE_PERF_BUILD_ID_BYTES));
	}
	return !cur.failed && !bee_cursor_left(&cur);
}

static void read_formats(struct bee_perf_file *file, struct bee_cursor *cur)
{
	for (uint64_t left = bee_take_le(cur, 4); left && !cur->failed; left--) {
		struct bee_cursor bytes = take_sized(cur, 8);

		if (!bee_cursor_left(&bytes) || file->formats.len >= file->events.len)
			continue;

		char *text =
			bee_memdup(bytes.at, BEE_MIN(bee_cursor_left(&bytes), MAX_FORMAT_BYTES));
		size_t index = file->formats.len;

		bee_sched_format_parse(text, bee_vec_slot(&file->formats, index));
		free(text);
	}
}

/* As trace-cmd lays it out. It has the format of each tracepoint that was recorded. */
bool bee_perf_read_tracing_data(struct bee_perf_file *file, struct bee_cursor cur)
{
	const void *magic = bee_take_bytes(&cur, strlen(TRACING_MAGIC));

	if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		return false;
	bee_take_text(&cur); /* the version */
	bee_take_bytes(&cur, 6); /* the byte order, and the sizes of a long and a page */
	for (int header = 0; header < 2; header++) {
		bee_take_text(&cur);
		take_sized(&cur, 8);
	}
	read_formats(file, &cur); /* ftrace's own */
	for (uint64_t systems = bee_take_le(&cur, 4); systems && !cur.failed; systems--) {
		bee_take_text(&cur);
		read_formats(file, &cur);
	}
	return !cur.failed;
}

/* They are in the order of the events. */
static void read_event_names(struct bee_perf_file *file, struct bee_cursor *cur)
{
	uint64_t count = bee_take_le(cur, 4);
	uint64_t attr_bytes = bee_take_le(cur, 4);

	for (size_t i = 0; i < count && i < file->events.len; i++) {
		bee_take_bytes(cur, attr_bytes);

		uint64_t nr_ids = bee_take_le(cur, 4);

		file->events.at[i].name = take_string(file, cur);
		bee_take_bytes(cur, 8 * nr_ids);
	}
}

bool bee_perf_is_wanted_feature(uint64_t feature)
{
	return feature <= FEATURE_NR_CPUS || feature == FEATURE_EVENT_NAMES ||
	       feature == FEATURE_CLOCK;
}

bool bee_perf_read_feature(struct bee_perf_file *file, uint64_t feature, struct bee_cursor cur)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		return bee_perf_read_tracing_data(file, cur);
	case FEATURE_BUILD_ID:
		return bee_perf_read_build_ids(file, cur);
	case FEATURE_HOSTNAME:
		file->hostname = take_string(file, &cur);
		break;
	case FEATURE_RELEASE:
		file->release = take_string(file, &cur);
		break;
	case FEATURE_ARCH:
		file->arch = take_string(file, &cur);
		break;
	case FEATURE_NR_CPUS:
		file->nr_cpus = (uint32_t)bee_take_le(&cur, 4);
		file->nr_online_cpus = (uint32_t)bee_take_le(&cur, 4);
		break;
	case FEATURE_EVENT_NAMES:
		read_event_names(file, &cur);
		break;
	case FEATURE_CLOCK:
		bee_take_bytes(&cur, 8); /* a version, and the clock's id */
		file->realtime_offset_ns = bee_take_le(&cur, 8);
		file->realtime_offset_ns -= bee_take_le(&cur, 8);
		break;
	default:
		break;
	}
	return !cur.failed;
}
