/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Knows the instructions with which HotSpot makes frames, removes them, calls and polls. */
#ifndef BEE_RUNTIMES_HOTSPOT_INSTRUCTIONS_H
#define BEE_RUNTIMES_HOTSPOT_INSTRUCTIONS_H

#include "runtimes/hotspot/jvm.h"

/* How much of its frame interrupted code has. */
enum bee_frame_stage {
	BEE_FRAME_NONE, /* the return address is where the call left it */
	BEE_FRAME_RECORD, /* only that and the saved frame pointer */
	BEE_FRAME_UNSAVED, /* all of its room, but the frame pointer is not saved in it yet */
	BEE_FRAME_WHOLE,
};

/* The functions take a loaded blob, and a place in it. */
struct bee_jvm_isa {
	enum bee_frame_stage (*stage)(const struct bee_blob *blob, uint32_t place);
	bool (*follows_call)(const struct bee_blob *blob, uint32_t place);
	/* The bytes that were put on the stack just for the call before this place. */
	uint32_t (*call_padding)(const struct bee_blob *blob, uint32_t place);
	bool (*is_poll)(const struct bee_blob *blob, uint32_t place);
	/* The interpreter's registers. */
	uint8_t bcp, sender_sp, sender_sp_from_21;
	/* The word of an interpreted frame with its bytecode pointer, below the frame pointer. */
	uint8_t bcp_slot_in_8, bcp_slot;
};

/* NULL if HotSpot's frames are not known on this architecture. */
const struct bee_jvm_isa *bee_jvm_isa_of(const struct bee_arch *arch);

#endif
