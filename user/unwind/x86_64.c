// SPDX-License-Identifier: GPL-2.0-or-later
/* Rules for the scraps of x86-64 code that C libraries and linkers leave without CFI. */
#include <string.h>

#include "unwind/arch.h"

/* Matches if the address is @before bytes into it. */
struct pattern {
	const char *bytes;
	uint8_t size, before;
	uint8_t pushed_bytes; /* below the return address */
	uint8_t flags;
};

#define BYTES(text) text, sizeof(text) - 1
/* syscall; test %rax,%rax; jl: glibc's CFI ends here, since two threads return from the call. */
#define CLONE_CALL BYTES("\x0f\x05\x48\x85\xc0\x7c")

static const struct pattern patterns[] = {
	{ CLONE_CALL, 0 },
	{ CLONE_CALL, 2, 0, BEE_RULE_AFTER_CLONE },
	{ CLONE_CALL, 5, 0, BEE_RULE_AFTER_CLONE },
	{ CLONE_CALL, 7, 0, BEE_RULE_AFTER_CLONE },
	{ BYTES("\xc3") }, /* ret */
	{ BYTES("\xf3\x0f\x1e\xfa") }, /* endbr64 */
	{ BYTES("\xff\x25") }, /* jmp *slot(%rip), in a PLT */
	{ BYTES("\x55\x48\x89\xe5") }, /* push %rbp; mov %rsp,%rbp */
	{ BYTES("\x55\x48\x89\xe5"), 1, 8 },
	{ BYTES("\x48\x83\xec\x08\x48\x8b\x05") }, /* the start of _init */
	{ BYTES("\x48\x83\xec\x08\x48\x8b\x05"), 4, 8 },
	{ BYTES("\x48\x83\xec\x08\x48\x83\xc4\x08\xc3") }, /* _fini */
	{ BYTES("\x48\x83\xc4\x08\xc3"), 0, 8 }, /* add $8,%rsp; ret */
};

static bool matches(const struct pattern *pattern, const struct bee_code_bytes *code)
{
	return code->at - code->start >= pattern->before &&
	       code->end - code->at >= pattern->size - pattern->before &&
	       memcmp(code->at - pattern->before, pattern->bytes, pattern->size) == 0;
}

bool bee_x86_64_read_code(const struct bee_arch *arch, const struct bee_code_bytes *code,
			  struct bee_rule_draft *out)
{
	for (const struct pattern *pattern = patterns; pattern < patterns + BEE_ARRAY_LEN(patterns);
	     pattern++) {
		if (!matches(pattern, code))
			continue;
		out->rule = (struct bee_rule){
			.kind = BEE_RULE_STEPS,
			.flags = pattern->flags,
			.return_reg = arch->pc,
			.cfa = { .kind = BEE_STEP_IS_REG,
				 .base = arch->sp,
				 .offset = pattern->pushed_bytes + 8 },
		};
		bee_draft_step(out, (struct bee_step){ arch->pc, BEE_STEP_AT_CFA, .offset = -8 });
		return true;
	}
	return false;
}
