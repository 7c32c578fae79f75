// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins at the end of stacks that are hard to copy, and then under generated code. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static FRAME void leaf(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
		for (int i = 0; i < 100000; i++)
			KEEP(i);
}

static FRAME void deep(int more)
{
	if (more)
		deep(more - 1);
	else
		leaf();
	KEEP(more);
}

/* Its pages are never touched, so they are not there to copy. */
static FRAME void huge_frame(void)
{
	char bytes[300 * 1024];

	KEEP(bytes);
	leaf();
	KEEP(bytes);
}

static FRAME void handler(int signal)
{
	leaf();
	KEEP(signal);
}

static FRAME void on_alternate_stack(void)
{
	const stack_t stack = { malloc(65536), 0, 65536 };
	const struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	KEEP(raise(SIGUSR1));
}

/* Each calls its argument: the first keeps a frame record, and the second is Python's stub. */
#if defined(__x86_64__)
static const unsigned char with_record[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static const unsigned char without[] = {
	0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3
};
#ifdef AS_PYTHON
char runtime __attribute__((section(".PyRuntime")));
#define CODE without
#else
#define CODE with_record
#endif
#elif defined(__aarch64__)
static const unsigned int with_record[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					    0xd65f03c0 };
#define CODE with_record
#endif

static FRAME void through_generated_code(void)
{
#ifdef CODE
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	fprintf(map, "%lx %zx made <at> \"run\" & time\n", (unsigned long)code, sizeof(CODE));
	fclose(map);
	memcpy(code, CODE, sizeof(CODE));
	__builtin___clear_cache(code, code + sizeof(CODE));
	((void (*)(void (*)(void)))code)(leaf);
	KEEP(code);
#endif
}

int main(int argc, char **argv)
{
	if (argc < 2 || strcmp(argv[1], "generated") != 0) {
		huge_frame();
		deep(1000);
		on_alternate_stack();
	}
	through_generated_code();
	return 0;
}
