// SPDX-License-Identifier: MIT
/* Opens files safely, and reads and writes them in full. */
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int bee_write_all(int fd, const void *bytes, size_t size)
{
	bee_expect_write(fd, size);
	for (const char *at = bytes; size;) {
		ssize_t written = write(fd, at, size);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return -1;
		at += written;
		size -= (size_t)written;
	}
	return 0;
}

int bee_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));

		if (got < 0 && errno == EINTR)
			continue;
		if (got == 0)
			errno = ENODATA;
		if (got <= 0)
			return -1;
		done += (size_t)got;
	}
	return 0;
}

int bee_read_all(int fd, size_t limit, struct bee_buf *out)
{
	for (out->len = 0; out->len <= limit;) {
		bee_vec_reserve(out, out->len + 4096);
		ssize_t got = read(fd, out->at + out->len, out->cap - out->len);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return (int)got;
		out->len += (size_t)got;
	}
	errno = EFBIG;
	return -1;
}

static void close_keeping_errno(int fd)
{
	int saved = errno;

	close(fd);
	errno = saved;
}

int bee_read_file(int dir_fd, const char *path, size_t limit, struct bee_buf *out)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	out->len = 0;
	if (fd < 0)
		return -1;

	int result = bee_read_all(fd, limit, out);

	close_keeping_errno(fd);
	return result;
}

int bee_open_regular(int dir_fd, const char *path)
{
	/* Merely opening a device can act on it, so look first, through a handle that cannot. */
	int handle = openat(dir_fd, path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat st;

	if (handle < 0)
		return -1;
	if (fstat(handle, &st) == 0 && S_ISREG(st.st_mode)) {
		char *link = bee_format("/proc/self/fd/%d", handle);

		fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		free(link);
	} else {
		errno = EINVAL;
	}
	close_keeping_errno(handle);
	return fd;
}
