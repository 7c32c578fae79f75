// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocates from known functions, and dumps jemalloc's heap profile to each of two paths. */
#include <jemalloc/jemalloc.h>
#include <stdlib.h>

#define OWN_FRAME __attribute__((noipa))

static void *volatile kept;
static void *big_blocks[16];

static OWN_FRAME void small_objects(int count)
{
	while (count--)
		kept = malloc(64);
}

static OWN_FRAME void odd_objects(int count)
{
	while (count--)
		kept = calloc(1, 4100);
}

static OWN_FRAME void big_objects(void)
{
	for (int i = 0; i < 16; i++)
		big_blocks[i] = malloc(1 << 20);
}

static OWN_FRAME void short_lived(void)
{
	for (int i = 0; i < 2000; i++)
		free(kept = malloc(8192));
}

static OWN_FRAME void recursive(int depth)
{
	kept = malloc(1 << 20);
	if (depth)
		recursive(depth - 1);
	small_objects(10000);
	kept = NULL;
}

static int dump(const char *path)
{
	return mallctl("prof.dump", NULL, NULL, &path, sizeof(path));
}

int main(int argc, char **argv)
{
	small_objects(100000);
	big_objects();
	short_lived();
	if (argc != 3 || dump(argv[1]))
		return 1;
	for (int i = 0; i < 16; i++)
		free(big_blocks[i]);
	odd_objects(2000);
	recursive(4);
	return dump(argv[2]) != 0;
}
