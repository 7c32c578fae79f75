// SPDX-License-Identifier: GPL-2.0-or-later
/* For x86-64. After a fork, parent and child each put code at one address, name it, and run it. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
	/* mov $0x100000, %ecx; 1: dec %ecx; jnz 1b; ret */
	static const char loop[] = "\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\xc3";
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *name = fork() ? "parent" : "child";
	char path[64];

	prctl(PR_SET_NAME, name);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (!map ||
	    fprintf(map, "%lx %zx code_of_%s\n", (unsigned long)code, sizeof(loop), name) < 0 ||
	    fclose(map))
		return 1;
	memcpy(code, loop, sizeof(loop));
	while (clock() < CLOCKS_PER_SEC)
		((void (*)(void))code)();
	wait(NULL);
	return 0;
}
