// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes unwind rules from Go's table, and finds the goroutine behind a system stack. */
#include "unwind/go.h"

#include "unwind/follow.h"

/* Offsets in a goroutine's struct g, and words of its gobuf. Go 1.25 moved the link register down. */
enum { G_M = 48, G_SCHED = 56 };
enum { GOBUF_SP, GOBUF_PC, GOBUF_G, GOBUF_NEW_LR = 4, GOBUF_OLD_LR };
enum { ARM64_G = 28 };

/* The runtime's assembly lies together, and each function that is sought is longer than a step. */
#define ASSEMBLY_BYTES (48 * BEE_KIB)
#define SEARCH_STEP_BYTES 64
#define BYTES_READ_OF_FUNCTION 160

enum role {
	ORDINARY,
	SYSTEMSTACK,
	ASMCGOCALL,
	MORESTACK,
	MCALL,
	SIGTRAMP,
	NANOTIME,
	WALLTIME,
	NOW
};

static enum role role_of(const struct bee_go_table *table, const struct bee_go_function *function)
{
	static const char *const names[] = {
		[SYSTEMSTACK] = "runtime.systemstack", [ASMCGOCALL] = "runtime.asmcgocall",
		[MORESTACK] = "runtime.morestack",     [MCALL] = "runtime.mcall",
		[SIGTRAMP] = "runtime.sigtramp",       [NANOTIME] = "runtime.nanotime1",
		[WALLTIME] = "runtime.walltime",       [NOW] = "time.now",
	};
	struct bee_buf name = { 0 };
	enum role role = ORDINARY;

	if ((function->is_outermost || function->switches_stacks) &&
	    bee_go_name(table, function, &name))
		for (size_t i = SYSTEMSTACK; i < BEE_ARRAY_LEN(names); i++)
			if (strcmp(bee_buf_text(&name), names[i]) == 0)
				role = (enum role)i;
	bee_vec_free(&name);
	return role;
}

static void rule_from_frame_size(const struct bee_arch *arch, int32_t bytes,
				 struct bee_rule_draft *out)
{
	int32_t word = arch->word_bytes;
	bool is_pushed = arch->return_reg == arch->pc;

	bee_draft_begin(out, BEE_RULE_GO, arch->return_reg, arch->sp,
			bytes + (is_pushed ? word : 0));
	if (is_pushed || bytes)
		bee_draft_saved(out, arch->return_reg, is_pushed ? -word : -bytes);
	if (bytes && word == 8 && arch->has_frame_records)
		bee_draft_saved(out, arch->fp, is_pushed ? -16 : -bytes - 8);
}

/* On the system stack already, asmcgocall only aligns it, and keeps the old pointer in its frame. */
static bool rule_without_switch(const struct bee_arch *arch, struct bee_code_reader *code,
				struct bee_site site, struct bee_rule_draft *out)
{
	struct bee_rule_draft seen = { 0 };

	if (!bee_rule_from_epilogue(arch, code, site, &seen) || !seen.rule.nr_ops)
		return false;
	*out = seen;
	out->rule.flags &= (uint16_t)~BEE_RULE_INFERRED;
	return true;
}

bool bee_go_rule(const struct bee_arch *arch, const struct bee_go_table *table,
		 struct bee_code_reader *code, struct bee_site site, uint64_t address,
		 struct bee_rule_draft *out)
{
	struct bee_go_function function;
	int32_t bytes;

	if (!bee_go_find(table, address, &function))
		return false;

	enum role role = role_of(table, &function);

	/* mcall puts the goroutine aside, and starts the scheduler on an empty system stack. */
	if ((function.is_outermost && role != SIGTRAMP) || (role == MCALL && site.is_caller)) {
		out->rule.kind = BEE_RULE_ROOT;
	} else if (role == ASMCGOCALL && rule_without_switch(arch, code, site, out)) {
		return true;
	} else if (role == MORESTACK || role == MCALL) {
		out->rule.kind = BEE_RULE_GO_MORESTACK;
	} else if (!bee_go_frame_bytes(table, &function, address, &bytes)) {
		out->rule.kind = BEE_RULE_FRAME_POINTER;
	} else if (role >= NANOTIME && function.switches_stacks && bytes) {
		out->rule = (struct bee_rule){ .kind = BEE_RULE_GO_VDSO,
					       .flags = BEE_RULE_LEAVES_STACK };
	} else if (function.switches_stacks && role == ORDINARY) {
		out->rule = (struct bee_rule){ .kind = BEE_RULE_FRAME_POINTER,
					       .flags = BEE_RULE_LEAVES_STACK };
	} else {
		rule_from_frame_size(arch, bytes, out);
		if (role == SYSTEMSTACK || role == ASMCGOCALL)
			out->rule.kind = BEE_RULE_GO_SWITCH;
	}
	return true;
}

/* The file offset of the runtime's function with @role, sought around @near; or 0. */
static uint64_t find_function(const struct bee_go_table *table, enum role role, uint64_t near)
{
	uint64_t start = near - BEE_MIN(near, ASSEMBLY_BYTES);
	struct bee_go_function function;
	struct bee_extent extent;

	for (uint64_t into = 0; into < 2 * ASSEMBLY_BYTES; into += SEARCH_STEP_BYTES)
		if (bee_go_find(table, start + into, &function) &&
		    role_of(table, &function) == role &&
		    bee_elf_extent_from(table->elf, function.start, &extent))
			return extent.offset;
	return 0;
}

/* The offsets differ from release to release, so they are read from instructions that use them. */
struct pattern {
	uint32_t bits, mask; /* of an instruction's first four bytes */
	uint8_t operand_position; /* on x86 */
};

static const struct pattern x86_tls = { 0x048b4864, ~0U, 5 }; /* mov %fs:N, %rax */
static const struct pattern x86_pie_tls = { 0xc1c748, 0xffffff, 3 }; /* mov $N, %rcx */
static const struct pattern x86_curg = { 0x833b48, 0xffffff, 3 }; /* cmp N(%rbx), %rax */
static const struct pattern x86_vdso_sp = { 0x938b48, 0xffffff, 3 }; /* mov N(%rbx), %rdx */
static const struct pattern arm64_curg = { 0xf9400086, 0xffc003ff }; /* ldr x6, [x4, #N] */
static const struct pattern arm64_vdso_sp = { 0xf94002a3, 0xffc003ff }; /* ldr x3, [x21, #N] */

/* N in the first match of the function at @start, or 0. */
static int32_t operand_of(struct bee_code_reader *code, uint64_t start,
			  const struct pattern *pattern)
{
	for (uint64_t at = start; start && at < start + BYTES_READ_OF_FUNCTION;
	     at += pattern->operand_position ? 1 : 4) {
		uint32_t head = bee_code_number(code, at, 4);

		if ((head & pattern->mask) != pattern->bits)
			continue;
		if (pattern->operand_position)
			return (int32_t)bee_code_number(code, at + pattern->operand_position, 4);
		return (int32_t)bee_bits(head, 10, 12) * 8;
	}
	return 0;
}

size_t bee_go_pointer_paths(const struct bee_arch *arch, const struct bee_go_table *table,
			    uint64_t near, struct bee_pointer_path out[BEE_MAX_PATHS])
{
	if (arch->word_bytes != 8 || !arch->has_runtimes)
		return 0;

	bool is_x86 = arch->machine == EM_X86_64;
	struct bee_code_reader code = { .elf = table->elf };
	uint64_t systemstack = find_function(table, SYSTEMSTACK, near);
	int32_t curg = operand_of(&code, systemstack, is_x86 ? &x86_curg : &arm64_curg);
	int32_t vdso_sp = operand_of(&code, find_function(table, NANOTIME, near),
				     is_x86 ? &x86_vdso_sp : &arm64_vdso_sp);
	struct bee_pointer_path to_g = { .base = ARM64_G };

	if (is_x86) {
		to_g.base = BEE_WALK_FROM_THREAD_POINTER;
		to_g.root.offsets[to_g.root.nr_loads++] =
			operand_of(&code, systemstack, &x86_tls) ?:
				operand_of(&code, systemstack, &x86_pie_tls);
	}
	if (!curg || (is_x86 && !to_g.root.offsets[0]))
		return 0;
	out[0] = out[1] = to_g;
	out[0].end = (struct bee_walk_place){ .path = { .nr_loads = 2, .offsets = { G_M, curg } },
					      .offset = G_SCHED };
	out[1].end = (struct bee_walk_place){ .path = { .nr_loads = 1, .offsets = { G_M } },
					      .offset = vdso_sp };
	return vdso_sp ? 2 : 1;
}

static struct bee_location known(uint64_t value)
{
	return (struct bee_location){ .value = value, .kind = BEE_LOCATION_KNOWN };
}

bool bee_go_resume(struct bee_walk *walk, enum bee_rule_kind kind, uint64_t *pc, uint64_t *sp)
{
	const struct bee_memory *pieces = walk->state->pieces;
	const struct bee_arch *arch = walk->arch;
	uint64_t record[BEE_PATH_END_BYTES / sizeof(uint64_t)];

	/* The end of a path comes just before the stack that it leads to. */
	for (size_t i = 0; arch->word_bytes == 8 && i + 1 < walk->state->nr_pieces; i++) {
		if (pieces[i].size != sizeof(record))
			continue;
		memcpy(record, pieces[i].bytes, sizeof(record));

		bool is_gobuf = record[GOBUF_G] == pieces[i].address - G_SCHED;

		if (record[GOBUF_SP] != pieces[i + 1].address ||
		    is_gobuf == (kind == BEE_RULE_GO_VDSO))
			continue;
		*pc = record[GOBUF_PC];
		*sp = record[GOBUF_SP];
		memset(walk->regs, 0, sizeof(walk->regs));
		walk->regs[arch->sp] = known(*sp);
		if (is_gobuf)
			walk->regs[arch->return_reg] =
				known(record[GOBUF_NEW_LR] ?: record[GOBUF_OLD_LR]);
		bee_walk_spoil_trail(walk);
		return true;
	}
	return false;
}
