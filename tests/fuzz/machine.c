// SPDX-License-Identifier: GPL-2.0-or-later
/* A made-up machine, with one file and a small kernel. mk/fuzz.mk links the reader's calls to it. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "import/import.h"
#include "record/module/device.h"
#include "symbols/kallsyms.h"
#include "symbols/unloads.h"

#define GZIP_FIRST_BYTE 0x1f
#define OWN_FDS "/proc/self/fd/"
#define WRAP(function) __typeof__(function) __wrap_##function, __real_##function

WRAP(bee_open_regular);
WRAP(bee_import_read);
WRAP(bee_kallsyms_create);
WRAP(bee_unloads_open);
WRAP(bee_device_add_memo);

int fuzz_file(struct bee_cursor bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	FUZZ_CHECK(fd >= 0 && bee_write_all(fd, bytes.at, bee_cursor_left(&bytes)) == 0 &&
		   lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}

/* Where the build has put the machine's files. */
static const char *folder(void)
{
	static char *path;

	return path = path ?: dirname(realpath("/proc/self/exe", NULL));
}

int __wrap_bee_open_regular(int dir_fd, const char *path)
{
	static int program_fd = -1;

	/* Only a history's files are opened by way of a folder. */
	if (dir_fd != AT_FDCWD || strncmp(path, OWN_FDS, strlen(OWN_FDS)) == 0)
		return __real_bee_open_regular(dir_fd, path);
	if (program_fd < 0)
		program_fd = openat(open(folder(), O_PATH), "program", O_RDONLY);
	FUZZ_CHECK(program_fd >= 0);
	errno = ENOENT;
	return strcmp(path, FUZZ_PROGRAM) == 0 ? dup(program_fd) : -1;
}

/* The real one leaves a megabyte spare, which is slow and would hide a read past the end. */
int __wrap_bee_import_read(struct bee_import *import, int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	uint8_t *bytes = bee_alloc(size + 1, 1);

	FUZZ_CHECK(bee_read_at(fd, bytes, size, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	import->bytes = (struct bee_buf){ bytes, size, size + 1 };
	if (bytes[0] != GZIP_FIRST_BYTE)
		return 0;
	import->bytes.len = 0;
	return __real_bee_import_read(import, fd);
}

struct bee_kallsyms *__wrap_bee_kallsyms_create(const char *proc_path,
						const struct bee_symbol_finder *finder)
{
	(void)proc_path;
	return __real_bee_kallsyms_create(folder(), finder);
}

int __wrap_bee_unloads_open(void)
{
	return -1;
}

bool __wrap_bee_device_add_memo(const struct bee_device *device, const struct bee_memo *memo)
{
	(void)device;
	FUZZ_CHECK(memo->size <= sizeof(*memo) && memo->way < BEE_MEMO_WAYS);
	return true;
}
