// SPDX-License-Identifier: MIT
/* Finds the allocators that the hooks cannot follow, and names them to the reader. */
#include <errno.h>

#include "scope/hooks.h"

/* A look at the libraries takes no more than this part of one thread's time. */
#define SHARE_OF_TIME 1000
#define MAX_WAIT_MS 20000

static uint32_t nr_first_images;
static uint32_t due_ms;

void bee_report_bypass(struct bee_walker *walker, const struct bee_image *image,
		       enum bee_shared_bypass kind)
{
	const char *name = program_invocation_name;
	char *copy;

	if (!bee_shared || BEE_LOAD(bee_shared->heap_bypasses[kind]))
		return;
	if (image->name && walker) {
		bee_image_name(walker, image, walker->path, sizeof(walker->path));
		name = walker->path;
	} else if (image->name) {
		name = bee_pointer(image->name);
	}
	name = basename(name);
	copy = bee_memory_take_name(strlen(name) + 1);
	if (copy)
		BEE_RELEASE(bee_shared->heap_bypasses[kind],
			    bee_name_index(memcpy(copy, name, strlen(name) + 1)));
}

void bee_check_image(struct bee_walker *walker, const struct bee_image *image)
{
	static const char *const names[] = { "malloc",	  "je_malloc", "_rjem_malloc",
					     "tc_malloc", "mi_malloc", "scalable_malloc" };
	struct bee_symbols symbols = bee_image_symbols(walker, image);

	for (size_t i = 0; i < BEE_ARRAY_LEN(names); i++)
		if (bee_find_symbol(walker, &symbols, names[i]))
			bee_report_bypass(walker, image, BEE_SHARED_OWN_ALLOCATOR);
}

void bee_watch_libraries(size_t nr_checked)
{
	BEE_STORE(nr_first_images, (uint32_t)nr_checked);
}

/* Checks the libraries loaded since the start. At exit, it runs before the recording is ended. */
static __attribute__((destructor(102))) void check_libraries(void)
{
	int code = errno;
	struct bee_walker *walker = BEE_IS_ON(1) && BEE_LOAD(nr_first_images) ? bee_take_walker() :
										NULL;

	if (walker) {
		struct bee_image image = bee_program_image(walker);
		struct bee_libraries list = bee_list_libraries(walker, &image);

		while (bee_next_library(walker, &list, &image))
			if (list.count > nr_first_images && bee_open_library(walker, &image))
				bee_check_image(walker, &image);
		bee_return_walker(walker);
	}
	errno = code;
}

void bee_check_libraries_if_due(void)
{
	uint64_t start_ns = BEE_IS_ON(1) ? bee_clock_ns(CLOCK_MONOTONIC) : 0, spent_ns;
	uint32_t now_ms = (uint32_t)(start_ns / BEE_NS_PER_MS), wait_ms = BEE_LOAD(due_ms) - now_ms;

	/* If the check is overdue, wait_ms has wrapped around to a large number. */
	if (!start_ns || wait_ms < MAX_WAIT_MS)
		return;
	BEE_STORE(due_ms, now_ms + MAX_WAIT_MS / 2);
	check_libraries();
	spent_ns = bee_clock_ns(CLOCK_MONOTONIC) - start_ns;
	wait_ms = (uint32_t)BEE_MIN(spent_ns * SHARE_OF_TIME / BEE_NS_PER_MS, MAX_WAIT_MS / 2);
	BEE_STORE(due_ms, now_ms + wait_ms);
}
