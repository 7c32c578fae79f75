// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins under a function whose frame only its unwind tables can tell: its jumps are computed. */
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

/* Set by a timer. Asking the clock would lead through the vDSO, which no build can stand in for. */
static volatile sig_atomic_t is_over;

static void end(int number)
{
	is_over = number;
}

static __attribute__((noipa)) void leaf(volatile char *bytes)
{
	while (!is_over)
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
	signal(SIGPROF, end);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 600000 }, NULL);
	opaque();
	return 0;
}
