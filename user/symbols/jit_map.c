// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks up addresses in a runtime's perf-PID.map or jitdump file. */
#include "symbols/jit_map.h"

#include <ctype.h>
#include <errno.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/search.h"
#include "base/text.h"
#include "symbols/jitdump.h"

#define MAX_MAP_BYTES (1024 * BEE_MIB)
#define BLOCK_BYTES (64 * BEE_KIB)
#define MAX_FUNCTION_BYTES (64 * BEE_MIB)

struct reader {
	const struct bee_place_query *query;
	struct bee_intern names;
	const char **name_by_index; /* interned, so that equal names are one pointer */
	size_t nr_bad_lines;
	bool has_timed_out, is_damaged;
};

static void name_range(struct reader *reader, uint64_t start, uint64_t size, const char *name)
{
	const struct bee_place_query *query = reader->query;
	const char *kept = NULL;
	size_t i = bee_count_leading(at, query->count, query->offsets[at] < start);

	for (; i < query->count && query->offsets[i] - start < size; i++) {
		const char **known = &reader->name_by_index[i];

		kept = kept  ?:
			       bee_intern_get(&reader->names,
					      bee_intern_text(&reader->names, name));
		/* A map does not say when code was replaced, so of two names neither is used. */
		*known = !*known || *known == kept ? kept : "";
	}
}

static bool take_number(char **at, uint64_t *out)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*out = strtoull(*at, at, 16);

	size_t blanks = strspn(*at, " \t");

	*at += blanks;
	return blanks;
}

/* "START SIZE name", in hexadecimal. */
static void read_line(struct reader *reader, char *line, char *end)
{
	uint64_t start, size;

	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	*end = 0;
	line += bee_bom_bytes(line);
	line += strspn(line, " \t");
	if (line == end)
		return;
	if (take_number(&line, &start) && take_number(&line, &size) && size <= MAX_FUNCTION_BYTES)
		name_range(reader, start, size, line);
	else
		reader->nr_bad_lines++;
}

static void read_lines(struct reader *reader, bee_handle map, uint64_t file_bytes)
{
	char *block = bee_alloc(BLOCK_BYTES + 1, 1);
	bool is_in_long_line = false;
	int64_t got = 0;
	struct stat st;

	for (uint64_t at = 0;
	     at < file_bytes && (got = bee_held_read(map, block, BLOCK_BYTES, at, &st)) > 0;) {
		char *line = block, *end = block + got;

		for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
		     line = newline + 1, is_in_long_line = false)
			if (!is_in_long_line)
				read_line(reader, line, newline);
		/* The last line, or the first part of one that is too long to matter. */
		if (line == block) {
			if (!is_in_long_line)
				read_line(reader, line, end);
			is_in_long_line = true;
			line = end;
		}
		at += (uint64_t)(line - block);
	}
	reader->has_timed_out = got < 0 && errno == ETIMEDOUT;
	free(block);
}

static void name_dumped(void *reader, uint64_t start, uint64_t size, const char *name)
{
	if (size <= MAX_FUNCTION_BYTES)
		name_range(reader, start, size, name);
}

static void read_names(struct reader *reader, bee_handle map, uint64_t file_bytes)
{
	char magic[BEE_JITDUMP_MAGIC_BYTES] = "";

	bee_held_read(map, magic, sizeof(magic), 0, &(struct stat){ 0 });
	if (memcmp(magic, BEE_JITDUMP_MAGIC, sizeof(magic)) != 0) {
		read_lines(reader, map, file_bytes);
		return;
	}

	enum bee_jitdump_end end = bee_jitdump_read(map, file_bytes, name_dumped, reader);

	reader->has_timed_out = end == BEE_JITDUMP_UNANSWERED;
	reader->is_damaged = end == BEE_JITDUMP_DAMAGED;
}

void bee_jit_map_name_all(bee_handle map, const char *path, const struct bee_place_query *query)
{
	struct reader reader = { query, .name_by_index = bee_alloc(query->count, sizeof(char *)) };
	struct stat st;

	int result = bee_held_stat(map, &st);

	if (result < 0 && errno == ETIMEDOUT)
		reader.has_timed_out = true;
	else if (result < 0 || (uint64_t)st.st_size > MAX_MAP_BYTES)
		bee_warn("%s is over 1 GiB or cannot be read, so its code has no names", path);
	else
		read_names(&reader, map, (uint64_t)st.st_size);
	if (reader.is_damaged)
		bee_warn("the jitdump file that stands for %s is damaged, so its code has no names",
			 path);
	if (reader.nr_bad_lines)
		bee_warn(
			"%s has lines that are not 'START SIZE name' (%zu); their code has no names",
			path, reader.nr_bad_lines);
	for (size_t i = 0; i < query->count; i++) {
		/* The part that was not read may give a second name. */
		const char *name =
			reader.has_timed_out || reader.is_damaged ? NULL : reader.name_by_index[i];
		const struct bee_source_function function = { name ?: "", "" };

		query->answer(query->context, i,
			      &(struct bee_place){ .start = query->offsets[i],
						   .nr_functions = *function.symbol != 0,
						   .functions = &function,
						   .lack = reader.has_timed_out ?
								   BEE_LACKS_ANSWER :
								   BEE_LACKS_NOTHING });
	}
	bee_intern_free(&reader.names);
	free(reader.name_by_index);
}
