// SPDX-License-Identifier: MIT
/*
 * Reads the program's own memory without a fault. The kernel copies it, unless a seccomp filter
 * might kill the program for that call. Then we copy it, once the kernel has found it readable.
 */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "scope/walk.h"

#ifdef __mips__
#define KERNEL_SIGSET_BYTES 16
#else
#define KERNEL_SIGSET_BYTES 8
#endif
#define NO_SUCH_OPERATION (-1)

/* Never cleared, as no filter is ever taken off. */
static bool must_copy_directly;

void bee_choose_peek(struct bee_walker *walker)
{
	if (!BEE_LOAD(must_copy_directly) && prctl(PR_GET_SECCOMP) != 0 && errno != EINVAL)
		BEE_STORE(must_copy_directly, true);
	walker->tid = BEE_LOAD(must_copy_directly) ? 0 : (pid_t)syscall(SYS_gettid);
}

/*
 * Tests @page by passing it to rt_sigprocmask as the mask, which is read before the other arguments
 * are checked. The C library needs that call, so seccomp filters allow it.
 */
static bool is_readable(struct bee_walker *walker, uintptr_t page)
{
	if (!page)
		return false;
	errno = 0;
	syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, page, NULL, KERNEL_SIGSET_BYTES);
	walker->is_refused |= errno != EINVAL && errno != EFAULT;
	return errno == EINVAL;
}

/* Copies byte by byte, since a sanitizer would check memcpy(). */
static bool copy_directly(struct bee_walker *walker, uintptr_t address, uint8_t *out, size_t size)
{
	for (uintptr_t at = address; size--; at++) {
		if ((at == address || at % BEE_PAGE_BYTES == 0) &&
		    !is_readable(walker, at - at % BEE_PAGE_BYTES))
			return false;
		*out++ = *(const volatile uint8_t *)bee_pointer(at);
	}
	return true;
}

bool bee_peek(struct bee_walker *walker, uintptr_t address, void *out, size_t size)
{
	if (!walker)
		return memcpy(out, bee_pointer(address), size);
	if (BEE_LOAD(must_copy_directly))
		return copy_directly(walker, address, out, size);

	const struct iovec from = { .iov_base = bee_pointer(address), .iov_len = size };
	const struct iovec to = { .iov_base = out, .iov_len = size };
	/* Name the thread, since the pid has no memory once the first thread has ended. */
	ssize_t copied = process_vm_readv(walker->tid, &to, 1, &from, 1, 0);

	if (copied >= 0 || errno != ENOSYS) {
		walker->is_refused |= copied < 0 && errno != EFAULT;
		return copied == (ssize_t)size;
	}
	BEE_STORE(must_copy_directly, true);
	return copy_directly(walker, address, out, size);
}

bool bee_peek_near(struct bee_walker *walker, uintptr_t address, void *out, size_t size)
{
	uintptr_t offset = address % BEE_PAGE_BYTES, page = address - offset;

	if (!walker || offset + size > BEE_PAGE_BYTES)
		return bee_peek(walker, address, out, size);
	if (walker->page_address != page) {
		walker->page_address = 1;
		if (!bee_peek(walker, page, walker->page, BEE_PAGE_BYTES))
			return false;
		walker->page_address = page;
	}
	memcpy(out, walker->page + offset, size);
	return true;
}
