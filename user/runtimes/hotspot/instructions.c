// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognises HotSpot's prologues, epilogues, calls and safepoint polls, on x86-64 and arm64. */
#include "runtimes/hotspot/instructions.h"

#define MAX_PROLOGUE_BYTES 256
#define MAX_RETURN_STEPS 5

static bool is_in_prologue(const struct bee_blob *blob, uint32_t place)
{
	return blob->kind >= BEE_BLOB_COMPILED && place < blob->frame_complete &&
	       place - blob->entry < MAX_PROLOGUE_BYTES;
}

/* x86-64 */

#define HAS(blob, place, bytes) has_bytes(blob, place, bytes, sizeof(bytes) - 1)

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define LEAVE "\xc9"
#define RET "\xc3"
#define JMP "\xe9"
#define MOV_RSP_TO_RBP "\x48\x8b\xec"
#define SUB_RSP_SHORT "\x48\x83\xec"
#define SUB_RSP_LONG "\x48\x81\xec"
#define SUB_RSP_LONG_BYTES 7
#define STORE_EAX_NEAR_RSP "\x89\x84\x24"

static bool has_bytes(const struct bee_blob *blob, uint32_t place, const char *bytes, size_t size)
{
	return place <= blob->size && size <= blob->size - place &&
	       memcmp(blob->bytes + place, bytes, size) == 0;
}

/* What may come between the removal of a frame and the return: a poll, or a test for exceptions. */
static const struct {
	const char *start;
	uint8_t bytes;
} x86_return_steps[] = {
	{ "\x49\x3b\xa7", 7 }, /* cmp rsp, [r15 + N] */
	{ "\x49\x3b\x67", 4 },	   { "\x0f\x87", 6 }, /* ja */
	{ "\x4d\x8b\x97", 7 }, /* mov r10, [r15 + N] */
	{ "\x4d\x8b\x57", 4 },	   { "\x49\xba", 10 }, /* mov r10, N */
	{ "\x41\x85\x02", 3 }, /* test [r10], eax */
	{ "\x85\x05", 6 }, /* test [rip + N], eax */
	{ "\x49\x81\x7f\x08", 8 }, /* cmp qword [r15 + 8], 0 */
	{ "\x49\x83\x7f\x08", 5 }, { "\x0f\x85", 6 }, /* jne */
};

/* Its length, or 0 if it is none of those. */
static uint32_t x86_return_step(const struct bee_blob *blob, uint32_t place)
{
	for (size_t i = 0; place < blob->size && i < BEE_ARRAY_LEN(x86_return_steps); i++) {
		const char *start = x86_return_steps[i].start;

		if (blob->bytes[place] == (uint8_t)*start &&
		    has_bytes(blob, place, start, strlen(start)))
			return x86_return_steps[i].bytes;
	}
	return 0;
}

static bool x86_is_returning(const struct bee_blob *blob, uint32_t place)
{
	for (uint32_t steps = 0, bytes = 1; steps < MAX_RETURN_STEPS && bytes; steps++) {
		bytes = x86_return_step(blob, place);
		place += bytes;
	}
	return HAS(blob, place, RET);
}

static bool x86_makes_room(const struct bee_blob *blob, uint32_t place)
{
	return HAS(blob, place, SUB_RSP_SHORT) || HAS(blob, place, SUB_RSP_LONG);
}

static enum bee_frame_stage x86_stage(const struct bee_blob *blob, uint32_t place)
{
	bool has_pushed = HAS(blob, place - 1, PUSH_RBP) ||
			  HAS(blob, place - 4, PUSH_RBP MOV_RSP_TO_RBP);
	bool has_popped = HAS(blob, place - 1, POP_RBP) || HAS(blob, place - 1, LEAVE);
	/* Before it makes its frame, a method touches the pages far below the stack pointer. */
	bool probes_stack = HAS(blob, place, STORE_EAX_NEAR_RSP) && HAS(blob, place + 6, "\xff");

	if (HAS(blob, place, PUSH_RBP) || probes_stack || x86_is_returning(blob, place) ||
	    (has_popped && HAS(blob, place, JMP)))
		return BEE_FRAME_NONE;
	if (HAS(blob, place, POP_RBP) ||
	    (has_pushed && (x86_makes_room(blob, place) || HAS(blob, place, MOV_RSP_TO_RBP))))
		return BEE_FRAME_RECORD;
	/* mov [rsp + N], rbp */
	if (HAS(blob, place - SUB_RSP_LONG_BYTES, SUB_RSP_LONG) &&
	    (HAS(blob, place, "\x48\x89\x6c\x24") || HAS(blob, place, "\x48\x89\xac\x24")))
		return BEE_FRAME_UNSAVED;
	if (!is_in_prologue(blob, place))
		return BEE_FRAME_WHOLE;
	for (uint32_t earlier = blob->entry; earlier < place; earlier++)
		if (x86_makes_room(blob, earlier))
			return BEE_FRAME_WHOLE;
	return BEE_FRAME_NONE;
}

static bool x86_follows_call(const struct bee_blob *blob, uint32_t place)
{
	return HAS(blob, place - 5, "\xe8") ||
	       (HAS(blob, place - 2, "\xff") && place <= blob->size &&
		(blob->bytes[place - 1] & 0xf8) == 0xd0);
}

static uint32_t x86_call_padding(const struct bee_blob *blob, uint32_t place)
{
	return HAS(blob, place, "\x48\x83\xc4\x08") ? 8 : 0; /* add rsp, 8 */
}

/* test [any], eax */
static bool x86_is_poll(const struct bee_blob *blob, uint32_t place)
{
	place += HAS(blob, place, "\x41");
	return HAS(blob, place, "\x85") && place + 1 < blob->size &&
	       !(blob->bytes[place + 1] & 0xb8);
}

/* arm64 */

struct pattern {
	uint32_t mask, bits;
};

static const struct pattern sub_sp = { 0xff8003ff, 0xd10003ff };
static const struct pattern add_sp = { 0xff8003ff, 0x910003ff };
static const struct pattern store_record = { 0xffc07fff, 0xa9007bfd }; /* stp fp, lr, [sp, #N] */
static const struct pattern load_record = { 0xffc07fff, 0xa9407bfd };
static const struct pattern push_record = { 0xffffffff, 0xa9bf7bfd };
static const struct pattern pop_record = { 0xffffffff, 0xa8c17bfd };
static const struct pattern mov_sp_to_fp = { 0xffffffff, 0x910003fd };
static const struct pattern branch = { 0xfc000000, 0x14000000 };
static const struct pattern branch_to_reg = { 0xff9ffc1f, 0xd61f0000 }; /* br, blr or ret */
static const struct pattern call = { 0xfc000000, 0x94000000 };
static const struct pattern call_reg = { 0xfffffc1f, 0xd63f0000 };
static const struct pattern push_pair = { 0xffff83e0, 0xa9bf03e0 }; /* stp any, any, [sp, #-16]! */
static const struct pattern poll_page = { 0xfffffc1f, 0xb940001f }; /* ldr wzr, [any] */

static bool is(const struct bee_blob *blob, uint32_t place, struct pattern pattern)
{
	struct bee_cursor cur = bee_cursor(blob->bytes, blob->size);

	bee_take_bytes(&cur, place);
	return (bee_take_le(&cur, 4) & pattern.mask) == pattern.bits;
}

/* Only a poll or a test for exceptions comes between the removal of a frame and the return. */
static bool arm64_has_removed_frame(const struct bee_blob *blob, uint32_t place)
{
	for (unsigned int steps = 0; steps < MAX_RETURN_STEPS; steps++) {
		place -= 4;
		if (is(blob, place, branch) || is(blob, place, branch_to_reg))
			return false;
		if (is(blob, place, pop_record) ||
		    (is(blob, place, add_sp) && is(blob, place - 4, load_record)))
			return true;
	}
	return false;
}

static enum bee_frame_stage arm64_stage(const struct bee_blob *blob, uint32_t place)
{
	if (is(blob, place, push_record) || arm64_has_removed_frame(blob, place) ||
	    (is(blob, place, sub_sp) && is(blob, place + 4, store_record)))
		return BEE_FRAME_NONE;
	if (is(blob, place, pop_record) || is(blob, place - 4, push_record) ||
	    (is(blob, place - 4, mov_sp_to_fp) && is(blob, place - 8, push_record)))
		return BEE_FRAME_RECORD;
	if (is(blob, place, store_record) && is(blob, place - 4, sub_sp))
		return BEE_FRAME_UNSAVED;
	if (!is_in_prologue(blob, place))
		return BEE_FRAME_WHOLE;
	for (uint32_t earlier = blob->entry; earlier < place; earlier += 4)
		if (is(blob, earlier, store_record) || is(blob, earlier, push_record))
			return BEE_FRAME_WHOLE;
	return BEE_FRAME_NONE;
}

static bool arm64_follows_call(const struct bee_blob *blob, uint32_t place)
{
	return is(blob, place - 4, call) || is(blob, place - 4, call_reg);
}

/* Some calls of C have a pair pushed before them, and then up to three words load the target. */
static uint32_t arm64_call_padding(const struct bee_blob *blob, uint32_t place)
{
	for (uint32_t back = 8; back <= 20 && !arm64_follows_call(blob, place - back + 4);
	     back += 4)
		if (is(blob, place - back, push_pair) && !is(blob, place - back, push_record))
			return 16;
	return 0;
}

static bool arm64_is_poll(const struct bee_blob *blob, uint32_t place)
{
	return is(blob, place, poll_page);
}

const struct bee_jvm_isa *bee_jvm_isa_of(const struct bee_arch *arch)
{
	static const struct bee_jvm_isa x86_64 = { .stage = x86_stage,
						   .follows_call = x86_follows_call,
						   .call_padding = x86_call_padding,
						   .is_poll = x86_is_poll,
						   .bcp = 13,
						   .sender_sp = 13,
						   .sender_sp_from_21 = 13,
						   .bcp_slot_in_8 = 7,
						   .bcp_slot = 8 };
	static const struct bee_jvm_isa arm64 = { .stage = arm64_stage,
						  .follows_call = arm64_follows_call,
						  .call_padding = arm64_call_padding,
						  .is_poll = arm64_is_poll,
						  .bcp = 22,
						  .sender_sp = 13,
						  .sender_sp_from_21 = 19,
						  .bcp_slot_in_8 = 7,
						  .bcp_slot = 9 };

	return arch->abi == BEE_ABI_X86_64 ? &x86_64 : arch->abi == BEE_ABI_ARM64 ? &arm64 : NULL;
}
