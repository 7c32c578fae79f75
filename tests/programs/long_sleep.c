// SPDX-License-Identifier: GPL-2.0-or-later
/* Sleeps for an hour, under a frame that only the frame pointer can find. */
#include <alloca.h>
#include <unistd.h>

static __attribute__((noipa)) void with_alloca(size_t bytes)
{
	volatile char *room = alloca(bytes);

	room[0] = (char)sleep(3600);
}

int main(void)
{
	with_alloca(100);
	return 0;
}
