/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder knows of each architecture. None of it depends on the host's. */
#ifndef BEE_UNWIND_ARCH_H
#define BEE_UNWIND_ARCH_H

#include <beeprof/abi.h>

#include "elf/file.h"
#include "unwind/rule.h"

#define BEE_ARM_CPSR 16
#define BEE_ARM_CPSR_THUMB 0x20

struct bee_arch {
	uint16_t machine;
	uint8_t word_bytes;
	uint8_t nr_regs; /* those that rules may speak of */
	uint8_t pc, sp, fp;
	uint8_t return_reg; /* the link register, or the pc if a call pushes its return address */
	uint8_t call_alignment; /* of the stack pointer */
	uint32_t callee_saved; /* a mask */
	bool has_frame_records; /* the frame pointer leads to the caller's, and a return address */
	const struct bee_isa *isa;
};

/* NULL for one that is not supported. */
const struct bee_arch *bee_arch_of_abi(enum bee_user_abi abi);
const struct bee_arch *bee_arch_of_file(const struct bee_elf *elf);

#endif
