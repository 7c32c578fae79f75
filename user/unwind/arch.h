/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder knows of each architecture. None of it depends on the host's. */
#ifndef BEE_UNWIND_ARCH_H
#define BEE_UNWIND_ARCH_H

#include <beeprof/abi.h>

#include "elf/file.h"
#include "unwind/rule.h"

/* The code on either side of an address. */
struct bee_code_bytes {
	const uint8_t *start, *at, *end;
	bool follows_call;
};

struct bee_arch {
	uint16_t machine;
	uint8_t word_bytes;
	uint8_t nr_regs; /* those that rules may speak of */
	uint8_t pc, sp, fp, syscall_result;
	bool has_frame_records; /* the frame pointer leads to the caller's, and a return address */
	/* Makes a rule from the instructions themselves, where there is no CFI. May be NULL. */
	bool (*read_code)(const struct bee_arch *arch, const struct bee_code_bytes *code,
			  struct bee_rule_draft *out);
};

/* NULL for one that is not supported. */
const struct bee_arch *bee_arch_of_abi(enum bee_user_abi abi);
const struct bee_arch *bee_arch_of_file(const struct bee_elf *elf);

bool bee_x86_read_code(const struct bee_arch *arch, const struct bee_code_bytes *code,
		       struct bee_rule_draft *out);

#endif
