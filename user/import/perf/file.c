// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the parts of a perf.data file, and walks its records. */
#include "import/perf/file.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/io.h"

#define MAGIC_BYTES 8
#define PIPE_HEADER_BYTES 16
#define FILE_HEADER_BYTES 104
#define SECTION_BYTES 16
#define NR_FEATURES 64
#define FEATURE_STAT 19
#define FEATURE_DIRECTORY 24
#define READ_AHEAD_BYTES (64 * BEE_KIB)
/* In time order, records come in turn from each CPU's run of them. */
#define MAX_WINDOWS 64U

#define MAX_EVENTS 4096
#define MAX_SECTION_BYTES (64 * BEE_MIB)

/* The perf tool's own records. */
enum tool_type {
	TOOL_ATTR = 64,
	TOOL_TRACING_DATA = 66,
	TOOL_BUILD_ID = 67,
	TOOL_AUXTRACE_INFO = 70,
	TOOL_AUXTRACE = 71,
	TOOL_THREAD_MAP = 73,
	TOOL_STAT_CONFIG = 75,
	TOOL_FEATURE = 80,
	TOOL_COMPRESSED = 81,
	TOOL_COMPRESSED2 = 83,
};

struct section {
	uint64_t offset, size;
};

int bee_perf_file_fail_damaged(const struct bee_perf_file *file, uint64_t offset)
{
	return bee_import_fail(file->import,
			       "is a perf.data file that is damaged near byte %" PRIu64
			       "; copy or record it again",
			       offset);
}

static int refuse(const struct bee_perf_file *file, const char *kind, const char *remedy)
{
	return bee_import_fail(file->import,
			       "is a perf.data file %s, which beeread does not read; %s", kind,
			       remedy);
}

static int refuse_counts(const struct bee_perf_file *file)
{
	return refuse(file, "of counts from perf stat", "read it with 'perf stat report'");
}

static int refuse_folder(const struct bee_perf_file *file)
{
	return refuse(file, "in the form of a folder, as from --threads or --kcore",
		      "run 'perf script' on the folder, and give the text");
}

static bool holds(const struct bee_perf_window *window, struct section wanted)
{
	uint64_t skipped = wanted.offset - window->offset;

	return skipped < window->bytes.len && wanted.size <= window->bytes.len - skipped;
}

/* Moves to the front the window that has or has just passed @offset, or else the one to give up. */
static struct bee_perf_window *choose_window(struct bee_perf_file *file, uint64_t offset)
{
	size_t index = 0;

	while (index < file->windows.len &&
	       offset - file->windows.at[index].offset > file->windows.at[index].bytes.len)
		index++;
	index = BEE_MIN(index, MAX_WINDOWS - 1);

	struct bee_perf_window *chosen = bee_vec_slot(&file->windows, index), window = *chosen;
	struct bee_perf_window *first = chosen - index;

	memmove(first + 1, first, index * sizeof(window));
	*first = window;
	return first;
}

/* The cursor has failed if the bytes are not all there. It lasts until the next fetch. */
static struct bee_cursor fetch(struct bee_perf_file *file, struct section wanted, size_t ahead)
{
	static const struct bee_cursor nothing = { .failed = true };
	struct bee_perf_window *window = file->windows.at;

	if (wanted.offset > file->size || wanted.size > file->size - wanted.offset ||
	    wanted.size > MAX_SECTION_BYTES)
		return nothing;
	if (file->fd < 0)
		return bee_cursor(file->import->bytes.at + wanted.offset, (size_t)wanted.size);
	/* Only records are read ahead. All else shares one window, since it may be large. */
	if (!file->windows.len || !holds(window, wanted))
		window = ahead ? choose_window(file, wanted.offset) : &file->section;
	if (holds(window, wanted))
		return bee_cursor(window->bytes.at + (wanted.offset - window->offset),
				  (size_t)wanted.size);
	/* A window grows while it is read through, so that little is read in vain. */
	ahead = wanted.offset - window->offset <= window->bytes.len ?
			BEE_MIN(ahead, 2 * window->bytes.len) :
			0;
	window->offset = wanted.offset;
	window->bytes.len = (size_t)BEE_MIN(wanted.size + ahead, file->size - wanted.offset);
	bee_vec_reserve(&window->bytes, window->bytes.len);
	if (bee_read_at(file->fd, window->bytes.at, window->bytes.len, wanted.offset) == 0)
		return bee_cursor(window->bytes.at, (size_t)wanted.size);
	window->bytes.len = 0;
	return nothing;
}

static struct bee_cursor fetch_at(struct bee_perf_file *file, uint64_t offset, uint64_t size)
{
	return fetch(file, (struct section){ .offset = offset, .size = size }, 0);
}

static struct section take_section(struct bee_cursor *cur)
{
	struct section section = { .offset = bee_take_le(cur, 8) };

	section.size = bee_take_le(cur, 8);
	return section;
}

static int add_event(struct bee_perf_file *file, const void *attr, size_t size, uint64_t offset)
{
	struct bee_perf_file_event event = { 0 };

	if (!attr || !bee_perf_attr_decode(attr, size, &event.stream.attr))
		return bee_perf_file_fail_damaged(file, offset);
	if (event.stream.attr.defers_user_chain)
		return refuse(file, "with deferred call chains", BEE_PERF_TO_TEXT);
	if (file->events.len == MAX_EVENTS)
		return bee_import_fail(file->import,
				       "has more than the limit of 4,096 events; record fewer");
	bee_vec_push(&file->events, event);
	return 0;
}

/* They are the latest event's. */
static void add_ids(struct bee_perf_file *file, struct bee_cursor ids)
{
	while (bee_cursor_left(&ids) >= 8) {
		bee_map_put(&file->events_by_id, bee_take_le(&ids, 8), file->events.len);
		file->events.at[file->events.len - 1].nr_ids++;
	}
}

static int read_events(struct bee_perf_file *file, struct section all, uint64_t each_bytes)
{
	uint64_t id_bytes = 0;

	if (each_bytes <= SECTION_BYTES || all.size < each_bytes)
		return bee_perf_file_fail_damaged(file, MAGIC_BYTES);
	for (uint64_t at = all.offset; at - all.offset < all.size; at += each_bytes) {
		struct bee_cursor cur = fetch_at(file, at, each_bytes);
		const void *attr = bee_take_bytes(&cur, each_bytes - SECTION_BYTES);

		if (add_event(file, attr, (size_t)each_bytes - SECTION_BYTES, at) < 0)
			return -1;
		cur = fetch(file, take_section(&cur), 0);
		id_bytes += bee_cursor_left(&cur);
		if (cur.failed || id_bytes > file->size)
			return bee_perf_file_fail_damaged(file, at);
		add_ids(file, cur);
	}
	return 0;
}

/* A table of their sections follows the records. perf writes it last, so a cut file lacks it. */
static int read_features(struct bee_perf_file *file, uint64_t features)
{
	uint64_t at = file->data_end;

	for (unsigned int feature = 0; feature < NR_FEATURES && !file->is_cut; feature++) {
		if (!(features >> feature & 1))
			continue;

		struct bee_cursor cur = fetch_at(file, at, SECTION_BYTES);
		struct section section = take_section(&cur);

		at += SECTION_BYTES;
		file->is_cut = cur.failed || section.offset > file->size ||
			       section.size > file->size - section.offset;
		if (!file->is_cut && bee_perf_is_wanted_feature(feature) &&
		    !bee_perf_read_feature(file, feature, fetch(file, section, 0)))
			return bee_perf_file_fail_damaged(file, section.offset);
	}
	return 0;
}

static int read_file_header(struct bee_perf_file *file)
{
	struct bee_cursor cur =
		fetch_at(file, PIPE_HEADER_BYTES, FILE_HEADER_BYTES - PIPE_HEADER_BYTES);
	uint64_t attr_bytes = bee_take_le(&cur, 8);
	struct section attrs = take_section(&cur);
	struct section data = take_section(&cur);

	take_section(&cur); /* event types, which perf no longer writes */

	uint64_t features = bee_take_le(&cur, 8);

	if (cur.failed || data.offset > file->size)
		return bee_perf_file_fail_damaged(file, file->size);
	if (features >> FEATURE_STAT & 1 && data.size)
		return refuse_counts(file);
	if (features >> FEATURE_DIRECTORY & 1)
		return refuse_folder(file);
	/* The size stays 0 if perf was killed. */
	file->is_cut = !data.size || data.size > file->size - data.offset;
	file->next_offset = data.offset;
	file->data_end = file->is_cut ? file->size : data.offset + data.size;
	return read_events(file, attrs, attr_bytes) < 0 ? -1 : read_features(file, features);
}

int bee_perf_file_open(struct bee_perf_file *file)
{
	struct stat st = { .st_size = (off_t)file->import->bytes.len };

	if (file->fd >= 0 && fstat(file->fd, &st) == 0 && S_ISDIR(st.st_mode))
		return refuse_folder(file);
	file->size = (uint64_t)st.st_size;
	file->mtime_s = file->fd >= 0 ? st.st_mtime : file->import->mtime_s;

	struct bee_cursor cur = fetch_at(file, 0, PIPE_HEADER_BYTES);
	const char *magic = bee_take_bytes(&cur, MAGIC_BYTES);

	if (magic && !memcmp(magic, "2ELIFREP", MAGIC_BYTES))
		return refuse(file, "from a big-endian machine", BEE_PERF_TO_TEXT);
	if (magic && !memcmp(magic, "PERFFILE", MAGIC_BYTES))
		return refuse(file, "from before Linux 3.4", BEE_PERF_TO_TEXT);
	if (bee_take_le(&cur, 8) != PIPE_HEADER_BYTES)
		return read_file_header(file);
	file->next_offset = PIPE_HEADER_BYTES;
	file->data_end = file->size;
	return 0;
}

void bee_perf_file_close(struct bee_perf_file *file)
{
	bee_vec_for_each(window, &file->windows)
		bee_vec_free(&window->bytes);
	bee_vec_free(&file->windows);
	bee_vec_free(&file->section.bytes);
	bee_vec_free(&file->events);
	bee_map_free(&file->events_by_id);
	bee_vec_free(&file->formats);
	bee_intern_free(&file->texts);
	bee_vec_free(&file->build_ids);
}

static int read_piped_event(struct bee_perf_file *file, struct bee_cursor body, uint64_t offset)
{
	struct bee_cursor start = body;
	size_t size = (size_t)(bee_take_le(&start, 8) >> 32);

	if (add_event(file, bee_take_bytes(&body, size), size, offset) < 0)
		return -1;
	add_ids(file, body);
	return 0;
}

/* The data follows its record, outside the size in the header. */
static bool read_piped_tracing_data(struct bee_perf_file *file, struct bee_cursor body)
{
	uint64_t size = bee_take_le(&body, 4), offset = file->next_offset;

	file->next_offset += size;
	return bee_perf_read_tracing_data(file, fetch_at(file, offset, size));
}

static void read_thread_map(struct bee_perf_file *file, struct bee_cursor body)
{
	uint64_t count = bee_take_le(&body, 8);
	uint32_t first = (uint32_t)bee_take_le(&body, 8);

	file->is_system_wide = first == UINT32_MAX;
	file->followed_pid = count == 1 && !file->is_system_wide ? first : 0;
}

static int read_tool_record(struct bee_perf_file *file, struct bee_cursor record, uint64_t offset)
{
	struct bee_cursor body = record;
	bool is_sound = true;

	switch ((uint32_t)bee_take_le(&body, BEE_PERF_HEADER_BYTES)) {
	case TOOL_ATTR:
		return read_piped_event(file, body, offset);
	case TOOL_TRACING_DATA:
		is_sound = read_piped_tracing_data(file, body);
		break;
	case TOOL_BUILD_ID:
		is_sound = bee_perf_read_build_ids(file, record);
		break;
	case TOOL_THREAD_MAP:
		read_thread_map(file, body);
		break;
	case TOOL_FEATURE: {
		uint64_t feature = bee_take_le(&body, 8);

		is_sound = bee_perf_read_feature(file, feature, body);
		break;
	}
	case TOOL_STAT_CONFIG:
		return refuse_counts(file);
	case TOOL_AUXTRACE_INFO:
	case TOOL_AUXTRACE:
		return refuse(file, "with a hardware trace",
			      "run 'perf script --itrace=i100usg' on it, and give the text");
	case TOOL_COMPRESSED:
	case TOOL_COMPRESSED2:
		return refuse(file, "with compressed records",
			      BEE_PERF_TO_TEXT ", or record without -z");
	default:
		break;
	}
	return is_sound ? 0 : bee_perf_file_fail_damaged(file, offset);
}

int bee_perf_file_next(struct bee_perf_file *file, uint64_t *offset, size_t *size)
{
	while (file->next_offset < file->data_end) {
		struct section header = { .offset = file->next_offset,
					  .size = BEE_PERF_HEADER_BYTES };
		struct bee_cursor cur = fetch(file, header, READ_AHEAD_BYTES);
		uint64_t word = bee_take_le(&cur, BEE_PERF_HEADER_BYTES);

		*offset = header.offset;
		*size = cur.failed ? BEE_PERF_HEADER_BYTES : (size_t)(word >> 48);
		/* After the last record of a perf that was killed, there may be zeros. */
		if (*size > file->size - *offset || (file->is_cut && !word)) {
			file->is_cut = true;
			return 0;
		}
		if (cur.failed || *size < BEE_PERF_HEADER_BYTES || *size > file->data_end - *offset)
			return bee_perf_file_fail_damaged(file, *offset);
		file->next_offset += *size;
		if ((uint32_t)word < BEE_PERF_FIRST_TOOL_TYPE)
			return 1;
		if (read_tool_record(file, fetch_at(file, *offset, *size), *offset) < 0)
			return -1;
	}
	return 0;
}

/* What perf makes up has no id, and is laid out as the first event's records are. */
static struct bee_perf_file_event *event_of(const struct bee_perf_file *file,
					    struct bee_cursor record)
{
	if (file->events.len <= 1)
		return file->events.at;

	uint64_t id = bee_perf_record_id(&file->events.at[0].stream.attr, record);
	uint64_t number = id ? bee_map_get(&file->events_by_id, id) : 1;

	if (!number && bee_take_le(&record, 4) == BEE_PERF_SAMPLE)
		return NULL;
	return &file->events.at[number ? number - 1 : 0];
}

struct bee_perf_file_event *bee_perf_file_decode(struct bee_perf_file *file, uint64_t offset,
						 size_t size, struct bee_perf_record *out)
{
	struct bee_cursor record =
		fetch(file, (struct section){ .offset = offset, .size = size }, READ_AHEAD_BYTES);
	struct bee_perf_file_event *event = event_of(file, record);

	if (event && bee_perf_decode(&event->stream.attr, record, out))
		return event;
	bee_perf_file_fail_damaged(file, offset);
	return NULL;
}
