// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/arch.h"

#include "unwind/follow.h"

/* On Arm the ABI asks for 8-byte alignment at calls, but GCC skips that for its own helpers. */
/* clang-format off */
static const struct bee_arch arches[] = {
	/*		     machine	 word regs pc  sp  fp  return align callee-saved records */
	[BEE_ABI_X86_64] = { EM_X86_64,  8,   17,  16, 7,  6,  16,    16,   0x0000f048,  true,  &bee_x86_isa },
	[BEE_ABI_I386]   = { EM_386,     4,   9,   8,  4,  5,  8,     16,   0x000000e8,  true,  &bee_x86_isa },
	[BEE_ABI_ARM64]  = { EM_AARCH64, 8,   33,  32, 31, 29, 30,    16,   0x3ff80000,  true,  &bee_arm64_isa },
	[BEE_ABI_ARM]    = { EM_ARM,     4,   17,  15, 13, 11, 14,    4,    0x00000ff0,  false, &bee_arm_isa },
};
/* clang-format on */

const struct bee_arch *bee_arch_of_abi(enum bee_user_abi abi)
{
	return abi != BEE_ABI_NONE && (size_t)abi < BEE_ARRAY_LEN(arches) ? &arches[abi] : NULL;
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
