// SPDX-License-Identifier: MIT
/* Reads the program's own memory in a way that cannot fault, nor touch a mapped device. */
#include <errno.h>
#include <sys/uio.h>

#include "scope/walk.h"

bool bee_peek(struct bee_walker *walker, uintptr_t address, void *out, size_t size)
{
	if (!walker)
		return memcpy(out, bee_pointer(address), size);

	const struct iovec from = { .iov_base = bee_pointer(address), .iov_len = size };
	const struct iovec to = { .iov_base = out, .iov_len = size };
	/* By thread, since the process's id has no memory once its first thread has ended. */
	ssize_t copied = process_vm_readv(walker->tid, &to, 1, &from, 1, 0);

	walker->is_refused |= copied < 0 && errno != EFAULT;
	return copied == (ssize_t)size;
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
