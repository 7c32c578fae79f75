// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The input is options, and then a history: files with FILE_FOLLOWS between them. One that starts as a
 * real file does is left as it is. Any other is records, with STEP_FOLLOWS between the steps, and is
 * given its header, its deflating and its checksums.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/io.h"
#include "fuzz.h"
#include "history/format.h"

#define FILE_FOLLOWS "\211FILE"
#define STEP_FOLLOWS "\211STEP"
#define REAL_START "\211BEH"
#define MARK "beeprof-history"
#define START_NS ((int64_t)1797897600 * (int64_t)BEE_NS_PER_S)
#define STEP_US 10000000

static const char *const names[] = { "00000001-20261222T000000Z.steps",
				     "00000002-20261222T000100Z.steps",
				     "00000003-20261222T000200Z.steps", MARK };
/* One for the input, and one for its base. */
static char *folders[2];

static void remove_folders(void)
{
	for (size_t i = 0; i < BEE_ARRAY_LEN(folders); i++) {
		int fd = open(folders[i], O_RDONLY | O_DIRECTORY);

		for (size_t name = 0; name < BEE_ARRAY_LEN(names); name++)
			unlinkat(fd, names[name], 0);
		rmdir(folders[i]);
	}
}

static int open_next_folder(void)
{
	static size_t turn;

	if (!*folders) {
		for (size_t i = 0; i < BEE_ARRAY_LEN(folders); i++)
			FUZZ_CHECK(
				mkdtemp(folders[i] = bee_strdup("/dev/shm/beeprof-fuzz-XXXXXX")));
		atexit(remove_folders);
	}
	return open(folders[turn++ % BEE_ARRAY_LEN(folders)], O_RDONLY | O_DIRECTORY);
}

static void add_steps(struct bee_buf *file, struct bee_cursor input)
{
	z_stream stream = { 0 };

	FUZZ_CHECK(deflateInit2(&stream, 1, Z_DEFLATED, -15, 1, Z_DEFAULT_STRATEGY) == Z_OK);
	while (bee_cursor_left(&input)) {
		struct bee_cursor records = fuzz_take_until(&input, STEP_FOLLOWS);
		size_t room = 2 * bee_cursor_left(&records) + 64;
		uint8_t *deflated = bee_alloc(room, 1);

		stream.next_in = (uint8_t *)records.at;
		stream.avail_in = (uInt)bee_cursor_left(&records);
		stream.next_out = deflated;
		stream.avail_out = (uInt)room;
		deflate(&stream, Z_SYNC_FLUSH);
		bee_stored_step_add(
			file, &(struct bee_stored_step){
				      .duration_us = STEP_US,
				      .deflated = bee_cursor(deflated, room - stream.avail_out) });
		free(deflated);
	}
	deflateEnd(&stream);
}

static int make_folder(struct bee_cursor input)
{
	int folder = open_next_folder();

	for (size_t i = 0; i < BEE_ARRAY_LEN(names); i++) {
		struct bee_cursor bytes = fuzz_take_until(&input, FILE_FOLLOWS);
		int fd = openat(folder, names[i], O_WRONLY | O_CREAT | O_TRUNC, 0600);
		int64_t later_ns = (int64_t)(i * 60 * BEE_NS_PER_S);
		struct bee_buf file = { 0 };

		if (!strcmp(names[i], MARK) || bee_cursor_left(&bytes) < strlen(REAL_START) ||
		    !memcmp(bytes.at, REAL_START, strlen(REAL_START))) {
			bee_buf_add(&file, bytes.at, bee_cursor_left(&bytes));
		} else {
			bee_steps_header_add(
				&file, &(struct bee_stamp){ .realtime_ns = START_NS + later_ns,
							    .boottime_ns = later_ns });
			add_steps(&file, bytes);
		}
		FUZZ_CHECK(bee_write_all(fd, file.at, file.len) == 0 && close(fd) == 0);
		free(file.at);
	}
	return folder;
}

void fuzz_one(struct bee_cursor input)
{
	fuzz_replay(input, make_folder);
}
