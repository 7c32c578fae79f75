/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Renumbers the user registers of perf's samples for the unwinder. */
#ifndef BEE_RECORD_PERF_USER_REGS_H
#define BEE_RECORD_PERF_USER_REGS_H

#include "record/perf/decoder.h"
#include "unwind/unwind.h"

/* The ABI of the kernel that uname() calls @machine; BEE_ABI_NONE if it is not supported. */
enum bee_user_abi bee_perf_kernel_abi(const char *machine);
/* The sample_regs_user that asks such a kernel for all that the unwinder can use. */
uint64_t bee_perf_regs_mask(enum bee_user_abi kernel);

/*
 * Fills in the ABI and registers of @out, and gives it the stack copy as its one piece, which is
 * kept in @piece. False if @sample has no pc and stack pointer of a supported ABI.
 */
bool bee_perf_user_state(enum bee_user_abi kernel, const struct bee_perf_attr *attr,
			 const struct bee_perf_sample *sample, struct bee_memory *piece,
			 struct bee_user_state *out);

#endif
