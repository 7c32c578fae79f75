/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Code in C libraries and vDSOs that is known by its bytes, since tables leave it out or mislead. */
#ifndef BEE_UNWIND_KNOWN_STUBS_H
#define BEE_UNWIND_KNOWN_STUBS_H

#include "unwind/arch.h"
#include "unwind/code.h"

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
