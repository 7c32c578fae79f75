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

#define HAS_NEXT(function) (__builtin_expect(!!next.function, 1) || (find_next(), next.function))

static inline __attribute__((always_inline)) void *noted(void *memory, size_t bytes)
{
	bee_heap_note_alloc((uintptr_t)memory, bytes);
	return memory;
}

EXPORTED void *malloc(size_t bytes)
{
	return HAS_NEXT(malloc) ? noted(next.malloc(bytes), bytes) : NULL;
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return HAS_NEXT(calloc) ? noted(next.calloc(count, size), count * size) : NULL;
}

/* The free is noted first, since another thread may get the old address at once. */
EXPORTED void *realloc(void *old, size_t bytes)
{
	bee_heap_note_free((uintptr_t)old);
	return HAS_NEXT(realloc) ? noted(next.realloc(old, bytes), bytes) : NULL;
}

EXPORTED void free(void *memory)
{
	bee_heap_note_free((uintptr_t)memory);
	if (HAS_NEXT(free))
		next.free(memory);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t bytes)
{
	int code = HAS_NEXT(posix_memalign) ? next.posix_memalign(out, alignment, bytes) : ENOMEM;

	if (!code)
		noted(*out, bytes);
	return code;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
	return HAS_NEXT(aligned_alloc) ? noted(next.aligned_alloc(alignment, bytes), bytes) : NULL;
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
	return HAS_NEXT(memalign) ? noted(next.memalign(alignment, bytes), bytes) : NULL;
}

EXPORTED void *valloc(size_t bytes)
{
	return HAS_NEXT(valloc) ? noted(next.valloc(bytes), bytes) : NULL;
}

EXPORTED void *pvalloc(size_t bytes)
{
	return HAS_NEXT(pvalloc) ? noted(next.pvalloc(bytes), bytes) : NULL;
}
