/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzz targets share. Each says at its top what its input is, and seeds.py makes some. */
#ifndef BEE_FUZZ_H
#define BEE_FUZZ_H

#include <err.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/language.h"

#define FUZZ_CHECK(condition)    \
	((condition) ? (void)0 : \
		       (warnx("%s:%d: not so: %s", __FILE__, __LINE__, #condition), abort()))

/* Each target defines this. */
void fuzz_one(struct bee_cursor input);

/* entry.c */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
/* The bytes up to @separator, which is passed over; or all that are left. */
struct bee_cursor fuzz_take_until(struct bee_cursor *input, const char *separator);

/* machine.c */

/* The only file there is: tests/programs/tiny.c. */
#define FUZZ_PROGRAM "/opt/hive/program"

/* A new descriptor of a file with these bytes. */
int fuzz_file(struct bee_cursor bytes);

/* replay.c */

/* Takes four bytes, which stand for a command line: a format, a view, filters and so on. */
static inline uint32_t fuzz_take_options(struct bee_cursor *input)
{
	return (uint32_t)bee_take_le(input, 4);
}

/* Runs beeread on the rest of @input. @make_file gives a descriptor, or -1 to pass it over. */
void fuzz_replay(struct bee_cursor input, int (*make_file)(struct bee_cursor bytes));
/* Checks that a capture that we wrote is whole, replays it, and gives how many events of @type. */
uint64_t fuzz_replay_own(uint32_t options, int fd, uint32_t type);

/* runtimes.c */

void fuzz_runtime(struct bee_cursor input, enum bee_language language);

/* stacks.c */

#define FUZZ_STACK_WORDS 32

/* Unwinds and names stacks in an ELF file. @words has two bytes for each word of the stack. */
void fuzz_stacks(struct bee_cursor words, struct bee_cursor elf_bytes);

#endif
