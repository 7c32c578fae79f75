// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/arch.h"

static const struct bee_arch arches[] = {
	[BEE_ABI_X86_64] = { .machine = EM_X86_64,
			     .word_bytes = 8,
			     .nr_regs = 17,
			     .pc = 16,
			     .sp = 7,
			     .fp = 6,
			     .has_frame_records = true,
			     .read_code = bee_x86_read_code },
	[BEE_ABI_I386] = { .machine = EM_386,
			   .word_bytes = 4,
			   .nr_regs = 9,
			   .pc = 8,
			   .sp = 4,
			   .fp = 5,
			   .has_frame_records = true,
			   .read_code = bee_x86_read_code },
	[BEE_ABI_ARM64] = { .machine = EM_AARCH64,
			    .word_bytes = 8,
			    .nr_regs = 33,
			    .pc = 32,
			    .sp = 31,
			    .fp = 29,
			    .has_frame_records = true },
	[BEE_ABI_ARM] = { .machine = EM_ARM,
			  .word_bytes = 4,
			  .nr_regs = 16,
			  .pc = 15,
			  .sp = 13,
			  .fp = 11 },
};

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
