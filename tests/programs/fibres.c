// SPDX-License-Identifier: GPL-2.0-or-later
/* fibres ROUNDS: spins on a fibre of each kind, and then on stacks that only look like one. */
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

#define FRAME __attribute__((noipa))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define STACK_BYTES 65536

static long rounds = 100;

static FRAME void leaf(void)
{
	for (long i = 0; i < rounds; i++)
		KEEP(i);
}

static FRAME void on_ucontext(void)
{
	leaf();
	KEEP(0);
}

static void run_ucontext(void)
{
	static ucontext_t caller, fibre;

	getcontext(&fibre);
	fibre.uc_stack = (stack_t){ .ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES };
	fibre.uc_link = &caller;
	makecontext(&fibre, on_ucontext, 0);
	swapcontext(&caller, &fibre);
}

#ifdef WITH_BOOST
struct transfer {
	void *context, *data;
};

struct transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *top, size_t size, void (*function)(struct transfer));

static FRAME void on_boost(struct transfer from)
{
	leaf();
	jump_fcontext(from.context, NULL);
	abort();
}
#endif

#ifdef __x86_64__
static ucontext_t home;

static FRAME void must_not_return(void)
{
	abort();
}

static FRAME void returns(void)
{
	KEEP(0);
}

#define ENTRY(name)                  \
	static FRAME void name(void) \
	{                            \
		leaf();              \
		setcontext(&home);   \
		abort();             \
	}

ENTRY(above_abort)
ENTRY(above_function)
ENTRY(above_null)

/* As libco starts a fibre: on a stack that holds only a made-up return address. */
static void run_above(void (*planted)(void), void (*function)(void))
{
	uintptr_t *top = (uintptr_t *)((char *)calloc(1, STACK_BYTES) + STACK_BYTES) - 3;
	volatile int has_run = 0;

	*top = (uintptr_t)planted;
	getcontext(&home);
	if (!has_run++)
		__asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(top), "r"(function) : "memory");
}
#endif

int main(int argc, char **argv)
{
	rounds = argc > 1 ? atol(argv[1]) : rounds;
	run_ucontext();
#ifdef WITH_BOOST
	jump_fcontext(make_fcontext((char *)malloc(STACK_BYTES) + STACK_BYTES, STACK_BYTES,
				    on_boost),
		      NULL);
#endif
#ifdef __x86_64__
	run_above(must_not_return, above_abort);
	run_above(returns, above_function);
	run_above(NULL, above_null);
#endif
	return 0;
}
