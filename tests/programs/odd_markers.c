// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes marks and heap samples from places that are hard to attribute, as its argument names. */
#define _GNU_SOURCE
#include <beeprof/scope.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define MIB (1 << 20)

static void *volatile block;

static __attribute__((noinline)) void keep(void)
{
	block = malloc(2 * MIB);
}

/* As dash does, the child allocates, and its parent frees. */
static void through_vfork(void)
{
	if (!vfork()) {
		block = malloc(MIB);
		execlp("true", "true", NULL);
		_exit(1);
	}
	wait(NULL);
	free(block);
	keep();
}

static void on_fibre(void)
{
	static char stack[1 << 16];
	ucontext_t back, fibre;

	getcontext(&fibre);
	fibre.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fibre.uc_link = &back;
	makecontext(&fibre, keep, 0);
	swapcontext(&back, &fibre);
}

#ifndef BEE_DISABLE
static void too_deep(void)
{
	for (int i = 0; i < 1030; i++)
		bee_scope_begin("level");
	BEE_TAG_INT("of a lost scope", 1);
}
#endif

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";

	if (!strcmp(way, "vfork"))
		through_vfork();
	else if (!strcmp(way, "fibre"))
		on_fibre();
#ifndef BEE_DISABLE
	else if (!strcmp(way, "deep"))
		too_deep();
#endif
	else
		keep();
	return 0;
}
