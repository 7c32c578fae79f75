// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * frameless ROUNDS: calls code that has no unwind table, and for some or all of its time no frame.
 * Each kind has a caller of its own, which a step by the frame pointer would skip.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FRAME __attribute__((noipa))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define CODE(name, body)                                                                        \
	extern __attribute__((visibility("hidden"))) const char name[], name##_end[];           \
	__asm__(".pushsection .text\n.balign 16\n.type " #name ", %function\n" #name ":\n" body \
		"\n" #name "_end:\n.size " #name ", . - " #name "\n.popsection")

typedef void code_fn(long rounds, void (*next)(long));

#if defined(__x86_64__)
#define LOOP "mov %rdi, %rcx; 1: dec %rcx; jnz 1b;"
CODE(bare, LOOP "ret");
CODE(pushes, "push %rbx; push %r12;" LOOP "pop %r12; pop %rbx; ret");
CODE(jumps_on, LOOP "jmp *%rsi");
/* Its end is out of sight, and its frame holds a stale return address. */
CODE(late_frame, LOOP "push %rbp; mov %rsp, %rbp; push 8(%rbp); push 8(%rbp); call *%rsi;"
		      "jmp 2f; .skip 600, 0xcc; 2: leave; ret");
CODE(calls, "push %rbx; call *%rsi; pop %rbx; ret");
CODE(realigns, "push %rbx; mov %rsp, %rax; sub $512, %rsp; and $-64, %rsp; mov %rax, 8(%rsp);" LOOP
	       "mov 8(%rsp), %rsp; pop %rbx; ret");
#elif defined(__i386__)
#define LOOP(at) "mov " #at ", %ecx; 1: dec %ecx; jnz 1b;"
CODE(bare, LOOP(4(% esp)) "ret");
CODE(pushes, "push %ebx; push %esi;" LOOP(12(% esp)) "pop %esi; pop %ebx; ret");
CODE(jumps_on, LOOP(4(% esp)) "mov 8(%esp), %eax; jmp *%eax");
CODE(late_frame, LOOP(4(% esp)) "push %ebp; mov %esp, %ebp; push 4(%ebp); push 8(%ebp);"
				"call *12(%ebp); jmp 2f; .skip 600, 0xcc; 2: leave; ret");
CODE(calls, "sub $8, %esp; push 12(%esp); call *20(%esp); add $12, %esp; ret");
CODE(realigns, "push %ebx; mov %esp, %eax; sub $512, %esp; and $-64, %esp; mov %eax, 8(%esp);" LOOP(
		       8(% eax)) "mov 8(%esp), %esp; pop %ebx; ret");
#else
#define LOOP "mov x2, x0; 1: subs x2, x2, #1; b.ne 1b;"
CODE(bare, LOOP "ret");
CODE(pushes, "stp x19, x20, [sp, #-16]!;" LOOP "ldp x19, x20, [sp], #16; ret");
CODE(jumps_on, LOOP "br x1");
CODE(late_frame, LOOP "stp x29, x30, [sp, #-32]!; mov x29, sp; blr x1; b 2f; .skip 600;"
		      "2: ldp x29, x30, [sp], #32; ret");
CODE(calls, "str x30, [sp, #-16]!; blr x1; ldr x30, [sp], #16; ret");
CODE(realigns, "mov x3, sp; sub x4, x3, #512; and sp, x4, #-64; str x3, [sp, #8];" LOOP
	       "ldr x3, [sp, #8]; mov sp, x3; ret");
#endif

static FRAME void leaf(long rounds)
{
	while (rounds--)
		KEEP(rounds);
}

static code_fn *generate(const char *start, const char *end)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, start, (size_t)(end - start));
	__builtin___clear_cache(code, code + (end - start));
	return (code_fn *)code;
}

#define CALLER(name)                                            \
	static FRAME void to_##name(code_fn *code, long rounds) \
	{                                                       \
		code(rounds, leaf);                             \
		KEEP(code);                                     \
	}

CALLER(bare)
CALLER(pushes)
CALLER(jumps_on)
CALLER(late_frame)
CALLER(calls)
CALLER(realigns)

#define RUN_GENERATED(name) to_##name(generate(name, name##_end), rounds)

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 100;

	RUN_GENERATED(bare);
	RUN_GENERATED(pushes);
	RUN_GENERATED(jumps_on);
	RUN_GENERATED(late_frame);
	RUN_GENERATED(calls);
	to_realigns((code_fn *)realigns, rounds);
	return 0;
}
