// SPDX-License-Identifier: MIT
/* What libbeeheap adds to libbeescope: the malloc family, passed on to the next allocator. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "scope/heap.h"

#define EXPORTED __attribute__((visibility("default")))

static struct {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void (*free)(void *);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
} next;

/* The first allocation precedes any second thread. dlsym() may allocate, and copes with failure. */
static __attribute__((noinline, cold)) void find_next(void)
{
	static volatile bool has_begun;

	if (has_begun)
		return;
	has_begun = true;
	next.free = dlsym(RTLD_NEXT, "free");
	next.malloc = dlsym(RTLD_NEXT, "malloc");
	next.calloc = dlsym(RTLD_NEXT, "calloc");
	next.realloc = dlsym(RTLD_NEXT, "realloc");
	next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
	next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
	next.memalign = dlsym(RTLD_NEXT, "memalign");
	next.valloc = dlsym(RTLD_NEXT, "valloc");
	next.pvalloc = dlsym(RTLD_NEXT, "pvalloc");
}

#define HAS_NEXT(function) (BEE_LIKELY(next.function) || (find_next(), next.function))

static void *noted(void *memory, size_t bytes, const void *return_address)
{
	bee_heap_consider((uintptr_t)memory, bytes, return_address);
	return memory;
}

/* Most calls end in a jump to the next allocator. */
#define ALLOCATE(bytes, function, ...)                                       \
	(!HAS_NEXT(function)	  ? NULL :                                   \
	 bee_heap_is_quiet(bytes) ? next.function(__VA_ARGS__) :             \
				    noted(next.function(__VA_ARGS__), bytes, \
					  __builtin_return_address(0)))

/* Before the free itself, since another thread may get the address at once. */
static inline void note_free(const void *memory)
{
	if (bee_heap_may_be_sampled((uintptr_t)memory))
		bee_heap_forget((uintptr_t)memory);
}

EXPORTED void *malloc(size_t bytes)
{
	return ALLOCATE(bytes, malloc, bytes);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return ALLOCATE(count * size, calloc, count, size);
}

EXPORTED void *realloc(void *old, size_t bytes)
{
	note_free(old);
	return ALLOCATE(bytes, realloc, old, bytes);
}

EXPORTED void free(void *memory)
{
	note_free(memory);
	if (HAS_NEXT(free))
		next.free(memory);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t bytes)
{
	int code = HAS_NEXT(posix_memalign) ? next.posix_memalign(out, alignment, bytes) : ENOMEM;

	if (!code && !bee_heap_is_quiet(bytes))
		noted(*out, bytes, __builtin_return_address(0));
	return code;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
	return ALLOCATE(bytes, aligned_alloc, alignment, bytes);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
	return ALLOCATE(bytes, memalign, alignment, bytes);
}

EXPORTED void *valloc(size_t bytes)
{
	return ALLOCATE(bytes, valloc, bytes);
}

EXPORTED void *pvalloc(size_t bytes)
{
	return ALLOCATE(bytes, pvalloc, bytes);
}
