/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In a function with no frame, the frame pointer is still its caller's, so following it would skip
 * that caller. These weigh the evidence for such a function. Each may move any cached rule.
 */
#ifndef BEE_UNWIND_FRAMELESS_H
#define BEE_UNWIND_FRAMELESS_H

#include "unwind/walk.h"

/* As bee_rule_from_next_steps(), from the bytes of generated code that came with the copy. */
void bee_rule_from_copied_code(struct bee_walk *walk, uint64_t pc, struct bee_rule_draft *out);
/* Whether the frame pointer is not this function's, and @rule leads to a return address. */
bool bee_rule_beats_frame_pointer(struct bee_walk *walk, const struct bee_rule *rule, uint64_t sp);
/* Whether interrupted code in @code still has a return address where a call leaves it. */
bool bee_seems_frameless(struct bee_walk *walk, const struct bee_code *code, uint64_t sp);
/* Whether some word in this range of the stack is a return address in a file. */
bool bee_holds_return_to_file(struct bee_walk *walk, uint64_t start, uint64_t end);

#endif
