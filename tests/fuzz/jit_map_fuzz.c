// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The input is a perf-PID.map or a jitdump file, in which the first FILLER stands for most of a block of
 * the reader's.
 */
#include <unistd.h>

#include "fuzz.h"
#include "symbols/demangle.h"
#include "symbols/jit_map.h"
#include "symbols/jitdump.h"

#define FILLER "<filler>"
#define FILLER_BYTES (64 * BEE_KIB - 64)

struct naming {
	struct bee_buf map;
	size_t nr_answers;
};

static void check_answer(void *context, size_t index, const struct bee_place *place)
{
	struct naming *naming = context;
	const char *name = place->functions->symbol;

	FUZZ_CHECK(index == naming->nr_answers++ && place->nr_functions == !!*name);
	if (!*name)
		return;
	FUZZ_CHECK((!strchr(name, '\n') ||
		    memcmp(naming->map.at, BEE_JITDUMP_MAGIC, BEE_JITDUMP_MAGIC_BYTES) == 0) &&
		   memmem(naming->map.at, naming->map.len, name, strlen(name)));
	free(bee_demangle(name));
	free(bee_demangle_short(name));
}

void fuzz_one(struct bee_cursor input)
{
	static const uint64_t offsets[] = { 0, 0x10, 0x1000, 0x1010, 0x7f0000001000, UINT64_MAX };
	struct bee_cursor start = fuzz_take_until(&input, FILLER);
	struct naming naming = { 0 };
	struct bee_buf *map = &naming.map;

	bee_buf_add(map, start.at, bee_cursor_left(&start));
	if (bee_cursor_left(&input)) {
		bee_vec_reserve(map, map->len + FILLER_BYTES);
		memset(map->at + map->len, 'x', FILLER_BYTES);
		map->len += FILLER_BYTES;
		bee_buf_add(map, input.at, bee_cursor_left(&input));
	}

	int fd = fuzz_file(bee_cursor(map->at, map->len));
	char *path = bee_format("/proc/self/fd/%d", fd);
	bee_handle handle = bee_held_open(&(struct bee_file_path){ .text = path },
					  &(struct bee_held_facts){ 0 });

	bee_jit_map_name_all(handle, "perf-1.map",
			     &(struct bee_place_query){ offsets, BEE_ARRAY_LEN(offsets),
							check_answer, &naming });
	bee_held_close(handle);
	free(path);
	FUZZ_CHECK(naming.nr_answers == BEE_ARRAY_LEN(offsets));
	close(fd);
	free(map->at);
}
