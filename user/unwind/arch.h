/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder knows of each architecture. None of it depends on the host's. */
#ifndef BEE_UNWIND_ARCH_H
#define BEE_UNWIND_ARCH_H

#include <beeprof/abi.h>

#include "elf/file.h"
#include "unwind/rule.h"

#define BEE_ARM_CPSR 16
#define BEE_ARM_CPSR_THUMB 0x20

struct bee_user_state;

/* Registers have their DWARF numbers. */
struct bee_arch {
	enum bee_user_abi abi;
	enum bee_user_abi compat_abi; /* of the 32-bit processes that its kernel can run */
	const char *const
		*names; /* how uname's machine begins, if no digit follows; ends with NULL */
	uint16_t machine; /* in an ELF header */
	uint8_t word_bytes;
	uint8_t nr_regs; /* those that rules may speak of */
	uint8_t pc, sp, fp;
	uint8_t return_reg; /* the link register, or the pc if a call pushes its return address */
	uint8_t result_reg; /* of a system call */
	uint8_t call_alignment; /* of the stack pointer */
	uint64_t callee_saved; /* a mask */
	uint64_t unsaved_in_calls; /* what perf gives for these is stale during a system call */
	bool has_frame_records; /* the frame pointer leads to the caller's, and a return address */
	bool has_bad_signal_cfi; /* the vDSO's table for its trampoline is not to be believed */
	/* Tables take the first CFA for granted, and those of assembly may say nothing of a frame. */
	bool has_terse_cfi;
	bool returns_to_labels; /* the kernel's entry code has its callees return to no call */
	bool has_runtimes; /* the decoders know the layouts of runtimes that were built for it */
	uint64_t perf_mask; /* the registers to ask perf for, as sample_regs_user */
	const uint8_t *perf_regs; /* perf's number for each register; NULL if it is the same */
	/* The word of the kernel's struct sigcontext with each register; NULL if it is the same. */
	const uint8_t *context_slots;
	const struct bee_isa *isa;
	const struct bee_stub *stubs;
};

/* These give NULL for an architecture that is not supported. */
const struct bee_arch *bee_arch_of_abi(enum bee_user_abi abi);
const struct bee_arch *bee_arch_of_file(const struct bee_elf *elf);
const struct bee_arch *bee_arch_of_name(const char *uname_machine);

/*
 * Sets the ABI and the registers of @out from a perf sample of a @kernel. @values has a word for
 * each bit of @mask, and @perf_abi is a PERF_SAMPLE_REGS_ABI_ value.
 */
void bee_arch_take_perf_regs(const struct bee_arch *kernel, uint64_t perf_abi, uint64_t mask,
			     const void *values, struct bee_user_state *out);

#endif
