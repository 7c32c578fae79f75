// SPDX-License-Identifier: GPL-2.0-or-later
/* The capture that perf.data becomes is small beside it, having no copies of stacks. */
#include "cli/perf_input.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "base/outfile.h"
#include "base/syscalls.h"
#include "import/perf/convert.h"
#include "record/store/capture_file.h"

#define COPIED_BYTES (64 * BEE_KIB)

int bee_perf_input_convert(const struct bee_import *import, int fd)
{
	int capture_fd = bee_memfd_create("capture", MFD_CLOEXEC);

	if (capture_fd < 0)
		return bee_fail(import->err, errno, "cannot convert %s in memory: %s", import->path,
				strerror(errno));
	if (bee_perf_data_convert(import, fd, capture_fd, import->path) == 0)
		return capture_fd;
	close(capture_fd);
	return -1;
}

static int copy_all(int from, int to)
{
	char bytes[COPIED_BYTES];
	ssize_t got;

	for (off_t at = 0; (got = pread(from, bytes, sizeof(bytes), at)) > 0; at += got)
		if (bee_write_all(to, bytes, (size_t)got) < 0)
			return -1;
	return (int)got;
}

int bee_perf_input_save(int capture_fd, const char *path, struct bee_error *err)
{
	struct bee_outfile file;

	if (bee_outfile_open(path, BEE_CAPTURE_MODE, err, &file) < 0)
		return -1;

	int result = copy_all(capture_fd, file.fd) < 0 ? bee_fail_write(err, path, errno) :
							 bee_outfile_publish(&file, err);

	bee_outfile_close(&file);
	return result;
}
