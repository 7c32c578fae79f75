// SPDX-License-Identifier: GPL-2.0-or-later
/* Only named, never run. The code at the label "place" is two inlined calls deep. */
#include <stdio.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE void inner(void)
{
	__asm__ volatile(".globl place; place: nop; nop"); /* in inner */
}

INLINE void middle(void)
{
	inner(); /* in middle */
}

static __attribute__((noinline)) void outer(void)
{
	middle(); /* in outer */
}

__attribute__((noinline, section(".far"))) void far_away(const char *text)
{
	printf("%zu\n", strlen(text));
}

int main(int argc, char **argv)
{
	outer();
	far_away(argv[argc - 1]);
	return 0;
}
