// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: same_place ROUNDS [stop]
 *
 * Blocks at one pc and sp under six callers in turn, which is more than a set of memos holds, and
 * under frames that only the frame pointer can find. caller_N() sleeps ROUNDS times. With
 * "stop", the program stops itself halfway.
 */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))

static volatile int sink;

SEPARATE static void nap(void)
{
	usleep(500);
	sink++;
}

SEPARATE static void grow(size_t bytes, size_t then)
{
	volatile char *room = alloca(bytes);

	room[0] = 0;
	if (then)
		grow(then, 0);
	else
		nap();
	sink++;
}

#define CALLER(n)                             \
	SEPARATE static void caller_##n(void) \
	{                                     \
		nap();                        \
		sink++;                       \
	}

CALLER(1)
CALLER(2)
CALLER(3)
CALLER(4)
CALLER(5)
CALLER(6)

int main(int argc, char **argv)
{
	void (*const callers[])(
		void) = { caller_1, caller_2, caller_3, caller_4, caller_5, caller_6 };
	int rounds = argc > 1 ? atoi(argv[1]) : 0;

	for (int round = rounds; round > 0; round--) {
		if (argc > 2 && round == rounds / 2)
			raise(SIGSTOP);
		for (size_t i = 0; i < sizeof(callers) / sizeof(*callers); i++)
			callers[i]();
		/* The same depth in all, shared out in two ways. */
		grow(round % 2 ? 64 : 512, round % 2 ? 512 : 64);
	}
	return argc < 2;
}
