/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Code in C libraries and vDSOs that is known by its bytes, since tables leave it out or mislead. */
#ifndef BEE_UNWIND_KNOWN_STUBS_H
#define BEE_UNWIND_KNOWN_STUBS_H

#include "unwind/arch.h"
#include "unwind/code.h"

enum bee_stub_kind {
	BEE_STUB_NONE, /* ends a list */
	BEE_STUB_SIGNAL_RETURN, /* loads the number of sigreturn or rt_sigreturn, and calls it */
	BEE_STUB_THREAD_EXIT, /* passes what the thread's function returned to the exit call */
	BEE_STUB_FIBRE_EXIT, /* where a function of makecontext() or of Boost's would return to */
	BEE_STUB_CLONE, /* the call, and the test of its result that sets it apart from fork's */
};

struct bee_stub {
	enum bee_stub_kind kind;
	const char *bytes;
	uint8_t size;
	uint8_t first, last; /* a site matches from this far into it, up to this far */
	uint16_t context_offset; /* from the stack pointer to the interrupted registers */
	const char *mask; /* of the bits that must match; NULL for all */
};

#define BEE_BYTES(text) text, sizeof(text) - 1

extern const struct bee_stub bee_x86_64_stubs[], bee_i386_stubs[], bee_arm64_stubs[],
	bee_arm_stubs[], bee_riscv_stubs[], bee_mips_stubs[];

/* For a signal handler's way back, a thread's first frame, or a PLT. @out starts zeroed. */
bool bee_rule_from_known_stub(const struct bee_arch *arch, struct bee_code_reader *code,
			      struct bee_site site, struct bee_rule_draft *out);
/* Whether @site is the code that a library runs when a fibre's function has returned. */
bool bee_is_fibre_exit(const struct bee_arch *arch, struct bee_code_reader *code,
		       struct bee_site site);
/* Whether @site has just made a thread, and has yet to find out which of the two it is. */
bool bee_is_after_clone(const struct bee_arch *arch, struct bee_code_reader *code,
			struct bee_site site);

#endif
