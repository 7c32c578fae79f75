// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of architectures, with one row for each. */
#include "unwind/arch.h"

#include <ctype.h>
#include <linux/perf_event.h>

#include "elf/machines.h"
#include "unwind/follow.h"
#include "unwind/known_stubs.h"
#include "unwind/unwind.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* perf counts ax, bx, cx, dx, si, di, bp, sp and ip from 0, and r8 to r15 from 16. */
static const uint8_t x86_64_perf_regs[] = { 0,	3,  2,	1,  4,	5,  6,	7, 16,
					    17, 18, 19, 20, 21, 22, 23, 8 };
static const uint8_t i386_perf_regs[] = { 0, 2, 3, 1, 7, 6, 4, 5, 8 };
static const uint8_t x86_64_slots[] = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 };
static const uint8_t i386_slots[] = { 7, 6, 5, 4, 3, 2, 1, 0, 10 };
/* With the pc in place of register 0: perf's order on RISC-V and MIPS, and a signal's on RISC-V. */
static const uint8_t pc_first[] = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10,
				    11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				    22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 0 };
/* A signal's context has the pc first, and two words for each register. */
static const uint8_t mips_slots[] = { 2,  4,  6,  8,  10, 12, 14, 16, 18, 20, 22,
				      24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44,
				      46, 48, 50, 52, 54, 56, 58, 60, 62, 64, 0 };

static const struct bee_arch arches[] = {
	[BEE_ABI_X86_64] = {
		.abi = BEE_ABI_X86_64,
		.compat_abi = BEE_ABI_I386,
		.names = NAMES("x86_64"),
		.machine = EM_X86_64,
		.word_bytes = 8,
		.nr_regs = 17,
		.pc = 16,
		.sp = 7,
		.fp = 6,
		.return_reg = 16,
		.call_alignment = 16,
		.callee_saved = 0x0000f048,
		.has_frame_records = true,
		.has_runtimes = true,
		.perf_mask = 0xff01ff,
		.perf_regs = x86_64_perf_regs,
		.context_slots = x86_64_slots,
		.isa = &bee_x86_isa,
		.stubs = bee_x86_64_stubs,
	},
	[BEE_ABI_I386] = {
		.abi = BEE_ABI_I386,
		.names = NAMES("i386", "i486", "i586", "i686"),
		.machine = EM_386,
		.word_bytes = 4,
		.nr_regs = 9,
		.pc = 8,
		.sp = 4,
		.fp = 5,
		.return_reg = 8,
		.call_alignment = 16,
		.callee_saved = 0x000000e8,
		.has_frame_records = true,
		.has_runtimes = true,
		.perf_mask = 0x1ff,
		.perf_regs = i386_perf_regs,
		.context_slots = i386_slots,
		.isa = &bee_x86_isa,
		.stubs = bee_i386_stubs,
	},
	[BEE_ABI_ARM64] = {
		.abi = BEE_ABI_ARM64,
		.compat_abi = BEE_ABI_ARM,
		.names = NAMES("aarch64", "arm64"),
		.machine = EM_AARCH64,
		.word_bytes = 8,
		.nr_regs = 33,
		.pc = 32,
		.sp = 31,
		.fp = 29,
		.return_reg = 30,
		.call_alignment = 16,
		.callee_saved = 0x3ff80000,
		.has_frame_records = true,
		.has_bad_signal_cfi = true,
		.has_runtimes = true,
		.perf_mask = 0x1ffffffff,
		.isa = &bee_arm64_isa,
		.stubs = bee_arm64_stubs,
	},
	/* The ABI asks for 8-byte alignment at calls, but GCC skips that for its own helpers. */
	[BEE_ABI_ARM] = {
		.abi = BEE_ABI_ARM,
		.names = NAMES("arm"),
		.machine = EM_ARM,
		.word_bytes = 4,
		.nr_regs = 17,
		.pc = 15,
		.sp = 13,
		.fp = 11,
		.return_reg = 14,
		.call_alignment = 4,
		.callee_saved = 0x00000ff0,
		.returns_to_labels = true,
		.has_runtimes = true,
		.perf_mask = 0xffff,
		.isa = &bee_arm_isa,
		.stubs = bee_arm_stubs,
	},
	[BEE_ABI_RISCV64] = {
		.abi = BEE_ABI_RISCV64,
		.names = NAMES("riscv64"),
		.machine = EM_RISCV,
		.word_bytes = 8,
		.nr_regs = 33,
		.pc = 32,
		.sp = 2,
		.fp = 8,
		.return_reg = 1,
		.result_reg = 10,
		.call_alignment = 16,
		.callee_saved = 0x0ffc0300,
		.has_bad_signal_cfi = true,
		.has_terse_cfi = true,
		.perf_mask = 0xffffffff,
		.perf_regs = pc_first,
		.context_slots = pc_first,
		.isa = &bee_riscv_isa,
		.stubs = bee_riscv_stubs,
	},
	[BEE_ABI_MIPS] = {
		.abi = BEE_ABI_MIPS,
		.names = NAMES("mips"),
		.machine = EM_MIPS,
		.word_bytes = 4,
		.nr_regs = 33,
		.pc = 32,
		.sp = 29,
		.fp = 30,
		.return_reg = 31,
		.result_reg = 2,
		.call_alignment = 8,
		.callee_saved = 0x40ff0000,
		.unsaved_in_calls = 0x41ffff02,
		.has_bad_signal_cfi = true,
		.has_terse_cfi = true,
		.returns_to_labels = true,
		.perf_mask = 0xf3ffffff, /* the kernel warns of k0 and k1 */
		.perf_regs = pc_first,
		.context_slots = mips_slots,
		.isa = &bee_mips_isa,
		.stubs = bee_mips_stubs,
	},
};

const struct bee_arch *bee_arch_of_abi(enum bee_user_abi abi)
{
	return (size_t)abi < BEE_ARRAY_LEN(arches) && arches[abi].abi ? &arches[abi] : NULL;
}

const struct bee_arch *bee_arch_of_file(const struct bee_elf *elf)
{
	const struct bee_elf_facts *facts = bee_elf_facts(elf);

	for (size_t i = 0; i < BEE_ARRAY_LEN(arches); i++)
		if (arches[i].machine == facts->machine &&
		    arches[i].word_bytes == facts->word_bytes)
			return &arches[i];
	return NULL;
}

const struct bee_arch *bee_arch_of_name(const char *uname_machine)
{
	for (size_t i = 0; i < BEE_ARRAY_LEN(arches); i++)
		for (const char *const *name = arches[i].names; name && *name; name++)
			if (strncmp(uname_machine, *name, strlen(*name)) == 0 &&
			    !isdigit((unsigned char)uname_machine[strlen(*name)]))
				return &arches[i];
	return NULL;
}

void bee_arch_take_perf_regs(const struct bee_arch *kernel, uint64_t perf_abi, uint64_t mask,
			     const void *values, struct bee_user_state *out)
{
	const struct bee_arch *arch = kernel;

	if (arch && arch->compat_abi && perf_abi == PERF_SAMPLE_REGS_ABI_32)
		arch = &arches[arch->compat_abi];
	out->valid_regs = 0;
	out->abi = arch && perf_abi != PERF_SAMPLE_REGS_ABI_NONE ? arch->abi : BEE_ABI_NONE;
	for (unsigned int reg = 0; out->abi && reg < arch->nr_regs; reg++) {
		uint64_t bit = (uint64_t)1 << (arch->perf_regs ? arch->perf_regs[reg] : reg);
		size_t index = (size_t)__builtin_popcountll(mask & (bit - 1));

		if (!(mask & arch->perf_mask & bit))
			continue;
		memcpy(&out->regs[reg], (const char *)values + index * sizeof(uint64_t),
		       sizeof(uint64_t));
		if (arch->word_bytes == sizeof(uint32_t))
			out->regs[reg] &= UINT32_MAX;
		out->valid_regs |= (uint64_t)1 << reg;
	}
}
