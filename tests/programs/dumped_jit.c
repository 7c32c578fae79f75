// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: dumped_jit {none | plain | moved | replaced | unfinished | damaged} [keep]
 *
 * Runs a loop of generated x86-64 code, which it describes in a jitdump file of that kind. It removes
 * the file as it ends, unless it is to keep it.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CODE_LOAD, CODE_MOVE, DEBUG_INFO };

/* push %rbp; mov %rsp,%rbp; 1: dec %edi; jnz 1b; pop %rbp; ret */
static const uint8_t loop[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3 };
static int dump;

static void put(const void *bytes, size_t size)
{
	if (write(dump, bytes, size) != (ssize_t)size)
		err(1, "write");
}

static void begin_record(uint32_t kind, size_t rest_bytes, const void *address)
{
	put((uint32_t[]){ kind, (uint32_t)(32 + rest_bytes), 0, 0, getpid(), getpid() }, 24);
	put(&address, 8);
}

static void load(const void *address, uint64_t index, const char *name)
{
	begin_record(CODE_LOAD, 24 + strlen(name) + 1 + sizeof(loop), address);
	put((uint64_t[]){ (uintptr_t)address, sizeof(loop), index }, 24);
	put(name, strlen(name) + 1);
	put(loop, sizeof(loop));
}

static void describe(const char *kind, const uint8_t *code)
{
	const uint8_t *first = strcmp(kind, "moved") == 0 ? code + 2048 : code;

	put((uint32_t[]){ 0x4a695444, 1, 40, 62, 0, getpid(), 0, 0, 0, 0 }, 40);
	/* Enough for several blocks of the reader's. */
	for (uint64_t index = 1; index < 3000; index++)
		load(code + 1024, index, "never_run");
	begin_record(DEBUG_INFO, 0, first);
	load(first, 5000, "dumped_loop");
	if (first != code) {
		begin_record(CODE_MOVE, 32, code);
		put((uint64_t[]){ (uintptr_t)first, (uintptr_t)code, sizeof(loop), 5000 }, 32);
	}
	if (strcmp(kind, "replaced") == 0)
		load(code, 5001, "another");
	if (strcmp(kind, "unfinished") == 0)
		begin_record(CODE_LOAD, 100, code);
	if (strcmp(kind, "damaged") == 0)
		put((uint32_t[]){ CODE_LOAD, 3, 0, 0 }, 16);
}

int main(int argc, char **argv)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	if (argc > 1 && strcmp(argv[1], "none") != 0) {
		dump = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED)
			err(1, "%s", path);
		describe(argv[1], code);
	}
	memcpy(code, loop, sizeof(loop));
	while (clock() < CLOCKS_PER_SEC / 4)
		((void (*)(int))code)(1000000);
	if (argc < 3)
		unlink(path);
	return 0;
}
