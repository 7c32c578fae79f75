// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocates known amounts, in MiB as the functions' names say. With -DMARKS it has a pool too. */
#include <stdlib.h>

#ifndef MARKS
#define BEE_DISABLE
#endif
#include <beeprof/scope.h>

#define MIB (1024 * 1024)
#define SITE static __attribute__((noipa)) void

static void *volatile sink;

SITE churn_512(void)
{
	BEE_FUNCTION();
	for (int i = 0; i < 512 * MIB / 64; i++)
		free(sink = malloc(64));
}

/* In step with the sampling interval, which would fool a sampler with a fixed stride. */
SITE large_part_768(void)
{
	free(sink = malloc(192 * 1024));
	sink = NULL;
}

SITE small_part_256(void)
{
	free(sink = calloc(64, 1024));
	sink = NULL;
}

SITE keep_64(void)
{
	BEE_FUNCTION();
	for (int i = 0; i < 64 * MIB / 16384; i++)
		sink = i % 2 ? aligned_alloc(64, 16384) : realloc(malloc(1), 16384);
}

SITE spike_100(void)
{
	free(sink = malloc(100 * MIB));
	sink = NULL;
}

SITE pool_32(void)
{
	for (size_t i = 1; i <= 32 * MIB / 128; i++) {
		BEE_HEAP_ALLOC((void *)(i * 128), 128);
		if (i <= 16 * MIB / 128)
			BEE_HEAP_FREE((void *)(i * 128));
	}
}

int main(void)
{
	churn_512();
	for (int i = 0; i < 4096; i++) {
		large_part_768();
		small_part_256();
	}
	keep_64();
	spike_100();
	pool_32();
	return 0;
}
