// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins under x86-64 code that cannot be unwound, unless it is built as the summary advises. */
#include <string.h>
#include <sys/mman.h>

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
/* An instruction that the unwinder does not follow: lfence, with an address-size prefix. */
#define OPAQUE ".byte 0x67, 0x0f, 0xae, 0xe8;"

#ifdef KEEPS_FRAME_POINTER
#define CALL "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret;"
#else
#define CALL "push %rbp; xor %ebp, %ebp;" OPAQUE "call *%rdi;" OPAQUE "pop %rbp; ret;"
#endif

void assembly(void (*function)(void));
extern const char assembly_end[];
__asm__(".pushsection .text; .type assembly, @function; assembly:" CALL
	"assembly_end: .size assembly, . - assembly; .popsection");

static __attribute__((noipa)) void leaf(void)
{
	for (long i = 0; i < 100000000; i++)
		KEEP(i);
}

static __attribute__((noipa)) void compiled(void)
{
	__asm__ volatile(OPAQUE "xor %%ebp, %%ebp" : : : "rbp");
	leaf();
	__asm__ volatile(OPAQUE);
}

int main(int argc, char **argv)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, assembly, (size_t)(assembly_end - (const char *)assembly));
	if (argc < 2)
		compiled();
	else if (strcmp(argv[1], "generated") == 0)
		((void (*)(void (*)(void)))code)(leaf);
	else
		assembly(leaf);
	KEEP(code);
	return 0;
}
