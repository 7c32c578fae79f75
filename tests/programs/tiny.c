// SPDX-License-Identifier: GPL-2.0-or-later
/* A few kinds of frame in a few kilobytes, with no C library, for the fuzzers to take apart. */
#define KEPT __attribute__((noinline, used))

static volatile long sink;

KEPT void leaf(volatile void *memory)
{
	sink += (long)memory;
}

KEPT long saves_registers(long a, long b, long c)
{
	leaf(0);
	if (sink == a)
		return b;
	leaf(&sink);
	return a * b + c;
}

KEPT void with_alloca(long size)
{
	leaf(__builtin_alloca(size));
}

KEPT void realigned(long size)
{
	__attribute__((aligned(256))) char aligned[8];

	leaf(aligned);
	leaf(__builtin_alloca(size));
}

KEPT double large(double number)
{
	char bytes[5000];

	leaf(bytes);
	return number * number;
}

KEPT void never_returns(void)
{
	for (;;)
		leaf(0);
}

KEPT void _start(void)
{
	leaf(0);
	with_alloca(saves_registers(sink, 2, 3));
	realigned(sink);
	large(1);
	never_returns();
}
