// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: large_frames spin|deep|pause
 *
 * spin:  works under large frames, in the first thread and in another.
 * deep:  works under 150 frames of 1 KiB.
 * pause: waits for ever under a large frame. SIGUSR1 wakes it for a moment.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noipa))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

#define DEFINE_FRAME(name, kib, touched_bytes, call) \
	FRAME void name(void)                        \
	{                                            \
		char bytes[(kib)*1024];              \
		memset(bytes, 1, touched_bytes);     \
		KEEP(bytes);                         \
		call;                                \
		KEEP(bytes);                         \
	}

FRAME void leaf(int milliseconds)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 1000 * milliseconds; clock() < end;)
		for (int i = 0; i < 100000; i++)
			KEEP(i);
}

DEFINE_FRAME(buffer_64k, 64, sizeof(bytes), leaf(60))
DEFINE_FRAME(table_512k, 512, sizeof(bytes), leaf(60))
DEFINE_FRAME(waits_under_512k, 512, sizeof(bytes), pause())
/* Between these two lies a frame that neither end of the stack joins on to. */
DEFINE_FRAME(inner_hole, 16, 1, leaf(400))
DEFINE_FRAME(outer_hole, 16, 1, inner_hole())

static int levels = 150;
DEFINE_FRAME(deep, 1, sizeof(bytes), --levels ? deep() : leaf(300))

FRAME void *in_thread(void *unused)
{
	outer_hole();
	table_512k();
	KEEP(unused);
	return NULL;
}

static void ignore(int number)
{
}

int main(int argc, char **argv)
{
	pthread_t thread;

	signal(SIGUSR1, ignore);
	while (strcmp(argv[1], "pause") == 0)
		waits_under_512k();
	if (strcmp(argv[1], "deep") == 0) {
		deep();
		return 0;
	}
	buffer_64k();
	table_512k();
	pthread_create(&thread, NULL, in_thread, NULL);
	return pthread_join(thread, NULL);
}
