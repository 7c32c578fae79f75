// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins under a function whose frame only its unwind tables can tell: its jumps are computed. */
#include <time.h>

static __attribute__((noipa)) void leaf(volatile char *bytes)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
		for (int i = 0; i < 100000; i++)
			*bytes = 0;
}

static __attribute__((noipa)) void opaque(void)
{
	void *volatile next = &&call;
	volatile char bytes[40];

	goto *next;
call:
	leaf(bytes);
	next = &&done;
	goto *next;
done:
	bytes[0] = 1;
}

int main(void)
{
	opaque();
	return 0;
}
