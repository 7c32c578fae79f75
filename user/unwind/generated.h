/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets a runtime walk the frames of the code that it has generated, whose layout only it knows.
 *
 * A walker takes registers and stack words only through bee_walk_reg() and bee_walk_word(). All that
 * it looked at, such as the slot with an interpreted frame's method, then joins the trail, and a
 * memo matches only where those words are the same.
 */
#ifndef BEE_UNWIND_GENERATED_H
#define BEE_UNWIND_GENERATED_H

#include "unwind/walk.h"

/* Where a walk stands. The registers of that frame are in the struct bee_walk. */
struct bee_frame_site {
	uint64_t pc, sp;
	bool is_caller; /* the pc is a return address */
};

enum bee_walked {
	BEE_WALKED_NONE, /* the code is not this runtime's, and nothing has been changed */
	BEE_WALKED_OUT, /* to a caller that the unwinder is to go on from */
	BEE_WALKED_TO_STOP, /* for the reason in walk->stop */
};

struct bee_walker {
	/*
	 * Is offered each frame, which lies in @code. Takes as many as it can, adding them with
	 * bee_unwound_add(), and leaves with bee_walk_resume().
	 */
	enum bee_walked (*walk)(struct bee_walker *walker, struct bee_walk *walk,
				const struct bee_code *code, struct bee_frame_site *at,
				struct bee_unwound *out);
	bool leaves_files; /* it takes no frame of a file's code, which so need not be offered */
};

/* False if the stack is full. */
static inline bool bee_unwound_add(struct bee_unwound *out, struct bee_walk *walk,
				   struct bee_user_frame frame)
{
	if (out->nr_frames == BEE_MAX_FRAMES)
		return bee_walk_stop(walk, BEE_STOP_DEPTH);
	out->frames[out->nr_frames++] = frame;
	return true;
}

/* Passes over the frames in @frame's mapping, of which a walker may have added hundreds. */
static inline const struct bee_user_frame *bee_frame_in_other_code(
	const struct bee_user_frame *frame, const struct bee_user_frame *end)
{
	const struct bee_code *code = frame->code;

	while (end - frame > 4 && frame[1].code == code && frame[2].code == code &&
	       frame[3].code == code && frame[4].code == code)
		frame += 4;
	while (frame < end && frame->code == code)
		frame++;
	return frame;
}

/* Gives the caller at @sp its frame pointer. Generated code may have changed every other register. */
static inline void bee_walk_resume(struct bee_walk *walk, uint64_t sp, struct bee_location fp)
{
	memset(walk->regs, 0, walk->arch->nr_regs * sizeof(*walk->regs));
	walk->regs[walk->arch->sp] = (struct bee_location){ sp, BEE_LOCATION_KNOWN };
	walk->regs[walk->arch->fp] = fp;
}

#endif
