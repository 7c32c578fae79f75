/* SPDX-License-Identifier: MIT */
/* What newer kernels have, but the headers of glibc 2.17 and of musl may lack. */
#ifndef BEE_BASE_SYSCALLS_H
#define BEE_BASE_SYSCALLS_H

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef MFD_CLOEXEC
#define MFD_CLOEXEC 1
#define MFD_ALLOW_SEALING 2
#endif

#ifndef F_ADD_SEALS
#define F_ADD_SEALS 1033
#define F_GET_SEALS 1034
#define F_SEAL_SEAL 1
#define F_SEAL_SHRINK 2
#define F_SEAL_GROW 4
#endif

#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

#ifndef FALLOC_FL_PUNCH_HOLE
#define FALLOC_FL_KEEP_SIZE 1
#define FALLOC_FL_PUNCH_HOLE 2
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#ifndef TRACEFS_MAGIC
#define TRACEFS_MAGIC 0x74726163
#endif

static inline bool bee_is_in_memory(const struct statfs *fs)
{
	return (uint32_t)fs->f_type == TMPFS_MAGIC || (uint32_t)fs->f_type == RAMFS_MAGIC;
}

static inline int bee_memfd_create(const char *name, unsigned int flags)
{
	return (int)syscall(__NR_memfd_create, name, flags);
}

/* As pread(), but only what the page cache has. It fails before Linux 4.14. */
static inline ssize_t bee_pread_cached(int fd, void *bytes, size_t size, uint64_t offset)
{
#ifdef SYS_preadv2
	const long no_wait = 8; /* RWF_NOWAIT */

	return syscall(SYS_preadv2, fd, &(struct iovec){ .iov_base = bytes, .iov_len = size }, 1L,
		       (unsigned long)offset, (unsigned long)(offset >> 32), no_wait);
#else
	(void)fd, (void)bytes, (void)size, (void)offset;
	return -1;
#endif
}

#endif
