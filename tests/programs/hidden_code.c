// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hidden_code copy | mremap | other | archive FILE OFFSET... | jit closed|open | clock
 *
 * Runs code that no plain mapping of a file shows, and says "ready" once that is in place. It ends at
 * a signal. Built with -DLIBRARY=name, it is a library for "archive" that needs no relocation.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void inlined(void)
{
	for (volatile int i = 0; i < 50000;)
		i++;
}

#ifdef LIBRARY

void LIBRARY(void)
{
	inlined();
}

#else

#define PAGE 4096
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* A loop in a frame: push %rbp; mov %rsp, %rbp; mov $0x100000, %ecx; 1: dec %ecx; jnz 1b; pop; ret */
static const char generated[] = "\x55\x48\x89\xe5\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\x5d\xc3";

/* It has a page to itself. */
extern char __start_hot[];
__asm__(".pushsection hot, \"ax\"\n.subsection 1\n.balign 4096\n.popsection");

__attribute__((noipa, section("hot"), aligned(PAGE))) void moved(void)
{
	inlined();
}

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void move_text(const char *how)
{
	char *copy = mmap(NULL, PAGE, RWX, ANONYMOUS, -1, 0);

	memcpy(copy, __start_hot, PAGE);
	if (strcmp(how, "other") == 0)
		memcpy(copy, generated, sizeof(generated));
	if (strcmp(how, "mremap") == 0) {
		mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __start_hot);
		return;
	}
	memcpy(mmap(__start_hot, PAGE, RWX, ANONYMOUS | MAP_FIXED, -1, 0), copy, PAGE);
	mprotect(__start_hot, PAGE, PROT_READ | PROT_EXEC);
}

/* As a loader would. Gives the library's entry point. */
static void *load(int fd, off_t offset)
{
	char *base = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, fd, offset);
	Elf64_Ehdr *header = (void *)base;
	Elf64_Phdr *segment = (void *)(base + header->e_phoff);

	for (int i = 0; i < header->e_phnum; i++, segment++)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			mmap(base + segment->p_vaddr, segment->p_filesz, PROT_READ | PROT_EXEC,
			     MAP_PRIVATE | MAP_FIXED, fd, offset + (off_t)segment->p_offset);
	return base + header->e_entry;
}

static void *generate(int closes_map)
{
	void *code = mmap(NULL, PAGE, RWX, ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	dprintf(fd, "%lx %zx generated\n", (unsigned long)code, sizeof(generated));
	if (closes_map)
		close(fd);
	return memcpy(code, generated, sizeof(generated));
}

static __attribute__((noipa)) void read_clock(void)
{
	struct timespec now;

	for (int i = 0; i < 100; i++)
		clock_gettime(i % 2 ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE, &now);
}

int main(int argc, char **argv)
{
	void (*volatile functions[2])(void) = { moved, moved };

	pthread_setname_np(pthread_self(), getenv("NAME") ?: argv[1]);
	if (strcmp(argv[1], "archive") == 0)
		for (int i = 3; i < argc; i++)
			functions[i - 3] = load(open(argv[2], O_RDONLY), atol(argv[i]));
	else if (strcmp(argv[1], "jit") == 0)
		functions[0] = functions[1] = generate(strcmp(argv[2], "closed") == 0);
	else if (strcmp(argv[1], "clock") == 0)
		functions[0] = functions[1] = read_clock;
	else
		move_text(argv[1]);
	say_ready();
	for (unsigned int i = 0;; i++)
		functions[i % 2]();
}

#endif
