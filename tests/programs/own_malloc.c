// SPDX-License-Identifier: GPL-2.0-or-later
/* An allocator for one thread that never reuses memory, with a way to free that is its alone. */
#include <stdint.h>
#include <string.h>

static char arena[64 << 20];
static size_t used;

static void *take(size_t alignment, size_t bytes)
{
	uintptr_t start = ((uintptr_t)arena + used + alignment - 1) & -alignment;

	if (bytes > sizeof(arena) / 2)
		return NULL;
	used = start + bytes + 1 - (uintptr_t)arena;
	return (void *)start;
}

void *malloc(size_t bytes)
{
	return take(16, bytes);
}

void *calloc(size_t count, size_t size)
{
	return take(16, count * size);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
	return take(alignment, bytes);
}

void *realloc(void *old, size_t bytes)
{
	void *memory = take(16, bytes);

	return old && memory ? memmove(memory, old, bytes) : memory;
}

void free(void *memory)
{
}

void own_release(void *memory)
{
}
