// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Walks a JVM's frames. An interpreted one is found by its frame pointer, and a compiled one by its
 * size. The innermost may be half made, so its caller counts only if it is at a call.
 */
#include "runtimes/hotspot/instructions.h"

#define WORD ((uint64_t)8)
#define RECORD_BYTES (2 * WORD) /* a saved frame pointer and a return address */
/* The words of an interpreted frame, below its frame pointer. */
enum { SENDER_SP_SLOT = 1, LAST_SP_SLOT, METHOD_SLOT };
#define MAX_MONITOR_BYTES 4096
#define MAX_ARGUMENT_BYTES (256 * WORD)
#define MAX_STUB_FRAME_BYTES 8192
#define MAX_STRAY_FRAMES 4
#define X86_RAX 0
#define X86_RBX 3

enum callee {
	CALLEE_NONE, /* the frame was interrupted */
	CALLEE_JAVA, /* so it is at a call that its compiler has described */
	CALLEE_STUB,
	CALLEE_NATIVE,
};

struct frame {
	uint64_t pc, sp;
	struct bee_location fp;
	enum callee callee;
};

struct java_walk {
	struct bee_jvm *jvm;
	const struct bee_jvm_isa *isa;
	struct bee_walk *walk;
	const struct bee_code *code;
	struct bee_unwound *out;
	struct frame frame;
};

/* The kinds of call that a return address may belong to. */
enum call { CALL_NONE = 0, CALL_OF_JAVA = 1, CALL_OF_STUB = 2, CALL_FROM_FILE = 4 };

static bool give_up(struct java_walk *java)
{
	return bee_walk_stop(java->walk, BEE_STOP_JIT_FRAME);
}

static bool read_word(struct java_walk *java, uint64_t address, uint64_t *out)
{
	return bee_walk_word(java->walk, address, out);
}

static bool read_fp(struct java_walk *java, uint64_t *out)
{
	struct bee_walk *walk = java->walk;

	walk->regs[walk->arch->fp] = java->frame.fp;
	if (!bee_walk_reg(walk, walk->arch->fp, out))
		return false;
	java->frame.fp = walk->regs[walk->arch->fp];
	return true;
}

/* 0 if it is not known. */
static uint64_t live_reg(struct java_walk *java, unsigned int reg)
{
	uint64_t value;

	return java->frame.callee == CALLEE_NONE && bee_walk_reg(java->walk, reg, &value) ? value :
											    0;
}

static bool has_link_register(const struct java_walk *java)
{
	return java->walk->arch->return_reg != java->walk->arch->pc;
}

static struct bee_blob *loaded_blob_at(struct java_walk *java, uint64_t address)
{
	struct bee_blob *blob = bee_jvm_blob_at(java->jvm, address);

	return blob && bee_jvm_load_blob(java->jvm, blob) ? blob : NULL;
}

static bool is_deoptimised(const struct bee_blob *blob, uint32_t place)
{
	return blob->kind == BEE_BLOB_COMPILED && (place == blob->deopt || place == blob->mh_deopt);
}

static unsigned int call_before(struct java_walk *java, uint64_t pc)
{
	if (pc == java->jvm->call_stub_return)
		return CALL_OF_JAVA;
	if (!bee_jvm_is_in_code_cache(java->jvm, pc)) {
		const struct bee_code *code = bee_walk_code(java->walk, pc - 1);

		return code && !code->is_anonymous ? CALL_FROM_FILE : CALL_NONE;
	}

	const struct bee_blob *blob = loaded_blob_at(java, pc);

	if (!blob)
		return CALL_NONE;

	uint32_t place = (uint32_t)(pc - blob->start);
	bool follows_call = java->isa->follows_call(blob, place);

	/* The interpreter calls Java by jumping, with a return address of its choice. */
	if (is_deoptimised(blob, place) || (blob->kind == BEE_BLOB_INTERPRETER && !follows_call))
		return CALL_OF_JAVA;
	/* Under -XX:+DebugNonSafepoints, a call of a stub may be described too. */
	if (blob->kind >= BEE_BLOB_COMPILED && bee_jvm_is_described(java->jvm, blob, place))
		return bee_jvm_has_variables(java->jvm, blob, place) ? CALL_OF_JAVA :
								       CALL_OF_JAVA | CALL_OF_STUB;
	return follows_call ? CALL_OF_STUB : CALL_NONE;
}

static bool is_interpreter(struct java_walk *java, uint64_t pc)
{
	const struct bee_blob *blob = bee_jvm_blob_at(java->jvm, pc);

	return blob && blob->kind == BEE_BLOB_INTERPRETER;
}

/* The frames in the output */

static inline bool add_frame(struct java_walk *java, uint32_t id)
{
	return bee_unwound_add(java->out, java->walk,
			       (struct bee_user_frame){ .code = java->code,
							.address = java->frame.pc,
							.sp = java->frame.sp,
							.runtime_frame = id });
}

/* With no @method, the frame has no name. */
static bool add_method(struct java_walk *java, const struct bee_jvm_method *method, uint32_t line)
{
	return add_frame(java, bee_jvm_frame_id(java->jvm, method, line, false));
}

/* Callers that have been met in this epoch */

static struct bee_jvm_caller *slot_of(struct bee_jvm *jvm, uint64_t place)
{
	return &jvm->callers[(uint32_t)place * 0x9e3779b1U >> (32 - BEE_JVM_CALLER_BITS)];
}

static const struct bee_jvm_caller *find_caller(struct bee_jvm *jvm, uint64_t place)
{
	const struct bee_jvm_caller *caller = slot_of(jvm, place);

	return caller->place == place && caller->epoch == jvm->lifetimes.epoch ? caller : NULL;
}

/* What is sure for one sample is so for the later ones of its epoch, while the JVM lives. */
static void keep_caller(struct bee_jvm *jvm, struct bee_jvm_caller caller)
{
	caller.epoch = jvm->lifetimes.epoch;
	if (!jvm->lifetimes.is_live && !jvm->lifetimes.is_gone)
		*slot_of(jvm, caller.place) = caller;
}

/* Ways to a caller */

/* For a frame whose record ends at @end. */
static inline bool caller_by_record(struct java_walk *java, uint64_t end, struct frame *out)
{
	*out = (struct frame){ .sp = end, .fp = { end - RECORD_BYTES, BEE_LOCATION_SAVED } };
	if (!read_word(java, end - WORD, &out->pc))
		return false;
	out->pc &= java->walk->pc_mask;
	return true;
}

static bool caller_by_fp(struct java_walk *java, uint64_t max_bytes, struct frame *out)
{
	uint64_t fp;

	if (!read_fp(java, &fp))
		return false;
	if (fp < java->frame.sp || fp - java->frame.sp > max_bytes || fp % WORD)
		return give_up(java);
	return caller_by_record(java, fp + RECORD_BYTES, out);
}

/* For interrupted code that has saved nothing, and has made room for a frame of @bytes, or none. */
static bool caller_by_link(struct java_walk *java, uint64_t bytes, struct frame *out)
{
	const struct frame *frame = &java->frame;

	*out = (struct frame){ .sp = frame->sp + bytes, .fp = frame->fp };
	if (has_link_register(java)) {
		out->pc = live_reg(java, java->walk->arch->return_reg) & java->walk->pc_mask;
		return true;
	}
	out->sp += bytes ? 0 : WORD;
	return read_word(java, out->sp - WORD, &out->pc);
}

static bool caller_at_stage(struct java_walk *java, const struct bee_blob *blob,
			    enum bee_frame_stage stage, struct frame *out)
{
	if (stage == BEE_FRAME_RECORD)
		return caller_by_record(java, java->frame.sp + RECORD_BYTES, out);
	if (stage != BEE_FRAME_WHOLE)
		return caller_by_link(java, stage == BEE_FRAME_NONE ? 0 : blob->frame_bytes, out);
	/* These keep a frame pointer, and move the stack pointer around their slow calls. */
	if (blob->kind != BEE_BLOB_COMPILED)
		return caller_by_fp(java, BEE_MAX_STACK_BYTES, out);
	if (blob->frame_bytes < RECORD_BYTES)
		return give_up(java);
	return caller_by_record(java, java->frame.sp + blob->frame_bytes, out);
}

static bool move_to(struct java_walk *java, struct frame caller, enum callee callee)
{
	if (caller.sp < java->frame.sp ||
	    (caller.sp == java->frame.sp && java->frame.callee != CALLEE_NONE))
		return give_up(java);
	java->frame = caller;
	java->frame.callee = callee;
	return true;
}

/* Compiled methods */

static enum bee_frame_stage stage_of_method(const struct java_walk *java,
					    const struct bee_blob *blob, uint32_t place)
{
	if (java->frame.callee != CALLEE_NONE)
		return BEE_FRAME_WHOLE;
	/* A method handle's linker has no frame at all. */
	if (!blob->frame_bytes || (place <= blob->entry && blob->entry < blob->frame_complete))
		return BEE_FRAME_NONE;
	return java->isa->stage(blob, place);
}

/* Gives the place of a caller's call, or 0 if it cannot be at one. */
static uint32_t find_call(struct java_walk *java, const struct bee_blob *blob, uint32_t place)
{
	struct frame *frame = &java->frame;
	uint64_t pc;

	if (is_deoptimised(blob, place)) {
		if (!read_word(java, frame->sp + (uint64_t)blob->original_pc, &pc))
			return 0;
		place = (uint32_t)((pc & java->walk->pc_mask) - blob->start);
	}

	bool calls_java = frame->callee == CALLEE_JAVA && blob->kind == BEE_BLOB_COMPILED;
	bool calls_other = !calls_java && java->isa->follows_call(blob, place);

	if (!calls_other && !bee_jvm_is_call(java->jvm, blob, place)) {
		give_up(java);
		return 0;
	}
	if (calls_other)
		frame->sp += java->isa->call_padding(blob, place);
	return place;
}

static bool add_site(struct java_walk *java, const struct bee_jvm_site *site)
{
	for (size_t i = 0; i < site->nr_frames; i++)
		if (!add_frame(java, site->frames[i]))
			return false;
	return true;
}

/* Also puts the stack pointer where the frame's size counts from. */
static bool add_whole_frame(struct java_walk *java, struct bee_blob *blob, uint32_t place)
{
	bool is_interrupted = java->frame.callee == CALLEE_NONE;
	const struct bee_jvm_site *site = bee_jvm_site_at(java->jvm, blob, place, is_interrupted);

	if (is_interrupted) {
		java->frame.sp += site->pushed_bytes;
		/* A frame is aligned, so this is a word that the outlook has missed. */
		java->frame.sp += java->frame.sp % RECORD_BYTES;
	}
	if (java->frame.callee == CALLEE_JAVA && java->frame.pc == blob->start + place &&
	    site != &java->jvm->site && blob->frame_bytes >= RECORD_BYTES)
		keep_caller(java->jvm, (struct bee_jvm_caller){ .place = java->frame.pc,
								.frame_bytes = blob->frame_bytes,
								.site = site });
	return add_site(java, site);
}

/* Reads the walk's piece directly, unless @is_careful: that leaves a trail, and goes on to others. */
static BEE_ALWAYS_INLINE size_t walk_known_callers(struct java_walk *java, bool is_careful)
{
	struct bee_unwound *out = java->out;
	struct bee_user_frame *to = out->frames + out->nr_frames;
	const struct bee_user_frame *last = out->frames + BEE_MAX_FRAMES - BEE_JVM_MAX_INLINING;
	const struct bee_memory piece = java->walk->piece;
	struct bee_jvm *jvm = java->jvm;
	const struct bee_jvm_caller *known;
	uint64_t pc = java->frame.pc, sp = java->frame.sp;
	size_t count = 0;

	for (; to <= last && (known = find_caller(jvm, pc)) && known->site; count++) {
		const struct bee_jvm_site *site = known->site;
		uint64_t slot = sp + known->frame_bytes - WORD, word;

		if (is_careful ? !bee_walk_word(java->walk, slot, &word) :
				 !bee_memory_holds(&piece, slot, WORD))
			break;
		if (!is_careful)
			memcpy(&word, piece.bytes + (slot - piece.address), WORD);
		/* A site has at least one frame. */
		to->code = java->code;
		to->address = pc;
		to->sp = sp;
		to->runtime_frame = site->frames[0];
		to++;
		for (size_t i = 1; BEE_UNLIKELY(i < site->nr_frames); i++, to++) {
			*to = to[-1];
			to->runtime_frame = site->frames[i];
		}
		pc = word & java->walk->pc_mask;
		sp = slot + WORD;
	}
	if (count) {
		out->nr_frames = (size_t)(to - out->frames);
		java->frame = (struct frame){ .pc = pc,
					      .sp = sp,
					      .fp = { sp - RECORD_BYTES, BEE_LOCATION_SAVED },
					      .callee = CALLEE_JAVA };
	}
	return count;
}

/*
 * Goes through as many compiled frames as are known, and counts them. A deep stack has little else.
 * A frame at which anything is amiss is left to leave_frame().
 */
static __attribute__((noinline)) size_t leave_known_callers(struct java_walk *java)
{
	const struct bee_walk *walk = java->walk;

	return walk->trail || walk->piece.size <= WORD ? walk_known_callers(java, true) :
							 walk_known_callers(java, false);
}

static bool leave_compiled(struct java_walk *java, struct bee_blob *blob)
{
	uint32_t place = (uint32_t)(java->frame.pc - blob->start);
	bool is_interrupted = java->frame.callee == CALLEE_NONE;
	struct frame caller;

	/* Past its own code are the stubs through which it calls, and then its handlers. */
	if (is_interrupted && blob->kind == BEE_BLOB_COMPILED && place >= blob->call_stubs)
		return place < blob->handlers && caller_by_link(java, 0, &caller) ?
			       move_to(java, caller, CALLEE_STUB) :
			       give_up(java);
	if (!is_interrupted && !(place = find_call(java, blob, place)))
		return false;

	enum bee_frame_stage stage = stage_of_method(java, blob, place);
	bool is_added =
		stage == BEE_FRAME_WHOLE && blob->kind == BEE_BLOB_COMPILED ?
			add_whole_frame(java, blob, place) :
			add_method(java, bee_jvm_method_in(java->jvm, blob, blob->method), 0);

	return is_added && caller_at_stage(java, blob, stage, &caller) &&
	       move_to(java, caller, CALLEE_JAVA);
}

/* The interpreter */

static uint64_t bcp_slot(const struct java_walk *java, uint64_t fp)
{
	return fp -
	       WORD * (java->jvm->version == 8 ? java->isa->bcp_slot_in_8 : java->isa->bcp_slot);
}

static uint64_t live_sender_sp(struct java_walk *java)
{
	return live_reg(java, java->jvm->version < 21 ? java->isa->sender_sp :
							java->isa->sender_sp_from_21);
}

/* The last word of a frame's fixed part points to itself, or below it to the frame's monitors. */
static bool is_interpreted_frame(struct java_walk *java, uint64_t fp)
{
	uint64_t slot = bcp_slot(java, fp) - WORD, monitors;

	return fp % WORD == 0 && slot >= java->frame.sp && slot < fp &&
	       read_word(java, slot, &monitors) && slot - monitors < MAX_MONITOR_BYTES;
}

/*
 * As a method is entered or left, the frame pointer is its caller's. If that is compiled code, the
 * register may still lead to an interpreted frame further out, whose call must not pass for this one.
 */
static bool is_innermost(struct java_walk *java, uint64_t fp)
{
	uint64_t last_sp;

	if (!is_interpreted_frame(java, fp) || !read_word(java, fp - LAST_SP_SLOT * WORD, &last_sp))
		return false;
	if (!last_sp)
		return true;
	if (has_link_register(java))
		return is_interpreter(java, live_reg(java, java->walk->arch->return_reg) &
						    java->walk->pc_mask);
	return last_sp - java->frame.sp <= RECORD_BYTES || last_sp == live_sender_sp(java) ||
	       last_sp == live_reg(java, X86_RBX);
}

/* For the entry of a method, whose caller's stack pointer is in a register. */
static bool try_sender(struct java_walk *java, uint64_t pc, struct bee_location fp)
{
	uint64_t sp = live_sender_sp(java);

	return sp - java->frame.sp <= BEE_MAX_STACK_BYTES && call_before(java, pc) & CALL_OF_JAVA &&
	       move_to(java, (struct frame){ .pc = pc, .sp = sp, .fp = fp }, CALLEE_JAVA);
}

/* An interpreted frame that is not whole tells nothing, so the sample goes to its caller. */
static bool leave_half_made(struct java_walk *java, uint64_t fp)
{
	struct frame caller;

	/* On x86-64 its words are pushed one by one, after the frame pointer has been set. */
	if (!has_link_register(java) && fp >= java->frame.sp &&
	    bcp_slot(java, fp) - WORD <= java->frame.sp) {
		if (!caller_by_record(java, fp + RECORD_BYTES, &caller))
			return false;
		if (fp == java->frame.sp)
			return try_sender(java, caller.pc, caller.fp) || give_up(java);
		return read_word(java, fp - SENDER_SP_SLOT * WORD, &caller.sp) &&
		       move_to(java, caller, CALLEE_JAVA);
	}
	if (caller_by_link(java, 0, &caller) && try_sender(java, caller.pc, caller.fp))
		return true;
	return (!has_link_register(java) &&
		try_sender(java, live_reg(java, X86_RAX), java->frame.fp)) ||
	       give_up(java);
}

static bool add_interpreted(struct java_walk *java, uint64_t fp)
{
	struct bee_jvm_lifetimes *lifetimes = &java->jvm->lifetimes;
	uint64_t address, bcp;

	if (!read_word(java, fp - METHOD_SLOT * WORD, &address) ||
	    !read_word(java, bcp_slot(java, fp), &bcp))
		return false;

	bool is_at_call = java->frame.callee != CALLEE_NONE && bcp > UINT16_MAX;
	const struct bee_jvm_caller *known = is_at_call ? find_caller(java->jvm, bcp) : NULL;

	if (known && !known->site && known->method == address)
		return add_frame(java, known->frame);

	struct bee_jvm_method *method = bee_jvm_method_at(java->jvm, address);

	if (!method || !bee_jvm_had_begun(lifetimes, &method->lifetime))
		return add_method(java, NULL, 0);

	/* The slot is brought up to date only for calls. During a collection, Java 8 has an index. */
	uint64_t live_bci = live_reg(java, java->isa->bcp) - method->bytecode;
	uint64_t bci = !bcp || (java->jvm->version == 8 && bcp <= UINT16_MAX) ?
			       bcp :
			       bcp - method->bytecode;

	if (bci > method->bytecode_bytes) {
		bee_jvm_doubt(lifetimes, &method->lifetime);
		return add_method(java, NULL, 0);
	}
	if (live_bci < method->bytecode_bytes)
		bci = live_bci;

	uint32_t id =
		bee_jvm_frame_id(java->jvm, method, bee_jvm_line_at(method, (int32_t)bci), false);

	if (is_at_call)
		keep_caller(java->jvm, (struct bee_jvm_caller){
					       .place = bcp, .frame = id, .method = address });
	return add_frame(java, id);
}

static bool leave_interpreted(struct java_walk *java)
{
	enum callee callee = java->frame.callee;
	struct frame caller;
	uint64_t fp;

	if (!read_fp(java, &fp))
		return false;
	if ((callee == CALLEE_NONE || callee == CALLEE_NATIVE) && !is_innermost(java, fp)) {
		/* A sleeper's stack is fetched as its words are missed. */
		if (callee == CALLEE_NATIVE)
			return java->walk->missing_address - java->frame.sp < BEE_MAX_STACK_BYTES ?
				       false :
				       give_up(java);
		return leave_half_made(java, fp);
	}
	if (fp <= java->frame.sp || fp - java->frame.sp > BEE_MAX_STACK_BYTES || fp % WORD)
		return give_up(java);
	if (!add_interpreted(java, fp) || !caller_by_record(java, fp + RECORD_BYTES, &caller))
		return false;
	/* Only compiled code needs its stack pointer, and a memo has room for few words. */
	if (caller.pc != java->jvm->call_stub_return && !is_interpreter(java, caller.pc) &&
	    !read_word(java, fp - SENDER_SP_SLOT * WORD, &caller.sp))
		return false;
	return move_to(java, caller, CALLEE_JAVA);
}

/* Stubs */

/* An adapter moves the stack pointer, and for a moment holds the return address in a register. */
static bool leave_adapter(struct java_walk *java)
{
	uint64_t sender_sp = live_sender_sp(java);
	struct frame caller;

	if (!caller_by_link(java, 0, &caller))
		return false;
	if (!has_link_register(java) && !(call_before(java, caller.pc) & CALL_OF_JAVA)) {
		caller.pc = live_reg(java, X86_RAX);
		caller.sp = java->frame.sp;
	}
	if (!(call_before(java, caller.pc) & CALL_OF_JAVA))
		return give_up(java);
	if (sender_sp - caller.sp <= MAX_ARGUMENT_BYTES && !is_interpreter(java, caller.pc))
		caller.sp = sender_sp;
	return move_to(java, caller, CALLEE_JAVA);
}

/* Most stubs keep a frame pointer. If one does not, that leads to a call of Java, not of a stub. */
static bool leave_by_fp(struct java_walk *java, const struct bee_blob *blob)
{
	struct frame caller;

	if (!caller_by_fp(java, MAX_STUB_FRAME_BYTES, &caller))
		return false;

	unsigned int call = call_before(java, caller.pc);
	bool is_within_frame = caller.sp - java->frame.sp <= blob->frame_bytes;

	return call & CALL_OF_STUB || (call & CALL_OF_JAVA && is_within_frame) ?
		       move_to(java, caller, CALLEE_STUB) :
		       give_up(java);
}

/* For a guess. The stack is full of stale return addresses into files, so those do not count. */
static bool try_caller(struct java_walk *java, const struct frame *caller)
{
	return call_before(java, caller->pc) & (CALL_OF_JAVA | CALL_OF_STUB) &&
	       move_to(java, *caller, CALLEE_STUB);
}

static bool leave_interrupted_stub(struct java_walk *java, const struct bee_blob *blob)
{
	enum bee_frame_stage stage =
		blob->kind == BEE_BLOB_DISPATCH ?
			BEE_FRAME_NONE :
			java->isa->stage(blob, (uint32_t)(java->frame.pc - blob->start));
	struct frame caller;

	if (blob->kind == BEE_BLOB_ADAPTERS)
		return leave_adapter(java);
	if (stage != BEE_FRAME_WHOLE)
		return caller_at_stage(java, blob, stage, &caller) && call_before(java, caller.pc) ?
			       move_to(java, caller, CALLEE_STUB) :
			       give_up(java);
	return leave_by_fp(java, blob) ||
	       (caller_by_link(java, 0, &caller) && try_caller(java, &caller)) ||
	       (blob->frame_bytes >= RECORD_BYTES &&
		caller_by_record(java, java->frame.sp + blob->frame_bytes, &caller) &&
		try_caller(java, &caller)) ||
	       give_up(java);
}

/* Only a stub that was interrupted is shown. The others merely lead from Java into the JVM. */
static bool leave_stub(struct java_walk *java, const struct bee_blob *blob)
{
	const struct bee_jvm_frame own = { .function = blob->name };
	struct frame caller;

	if (java->frame.callee == CALLEE_NONE)
		return add_frame(java, bee_intern(&java->jvm->frames, &own, sizeof(own))) &&
		       leave_interrupted_stub(java, blob);
	if (java->frame.callee == CALLEE_JAVA)
		return blob->kind == BEE_BLOB_CONTINUATIONS ?
			       bee_walk_stop(java->walk, BEE_STOP_VIRTUAL_THREAD) :
			       give_up(java);
	if (blob->frame_bytes < RECORD_BYTES)
		return leave_by_fp(java, blob);
	return caller_by_record(java, java->frame.sp + blob->frame_bytes, &caller) &&
	       move_to(java, caller, CALLEE_STUB);
}

/* The JVM enters Java through its call stub. */
static bool leave_call_stub(struct java_walk *java)
{
	struct frame caller;

	return caller_by_fp(java, MAX_STUB_FRAME_BYTES, &caller) &&
	       move_to(java, caller, CALLEE_STUB);
}

static bool leave_frame(struct java_walk *java)
{
	if (java->frame.pc == java->jvm->call_stub_return)
		return leave_call_stub(java);

	struct bee_blob *blob = bee_jvm_blob_at(java->jvm, java->frame.pc);

	if (blob && blob->kind == BEE_BLOB_INTERPRETER)
		return leave_interpreted(java);
	if (!blob || !bee_jvm_load_blob(java->jvm, blob))
		return add_method(java, NULL, 0) && give_up(java);
	return blob->kind >= BEE_BLOB_COMPILED ? leave_compiled(java, blob) :
						 leave_stub(java, blob);
}

static bool leave_frames(struct java_walk *java)
{
	bool is_guess = java->frame.callee == CALLEE_NONE, is_sound = leave_frame(java);
	size_t nr_sure = java->out->nr_frames, nr_callers = 0;

	for (; is_sound; nr_callers++) {
		if (java->frame.callee == CALLEE_JAVA && find_caller(java->jvm, java->frame.pc))
			nr_callers += leave_known_callers(java);
		if (!bee_jvm_is_in_code_cache(java->jvm, java->frame.pc))
			break;
		is_sound = leave_frame(java);
	}
	/* Only stubs are called from outside. */
	if (is_sound && java->frame.callee == CALLEE_JAVA)
		is_sound = give_up(java);
	/* A stale return address can pass for the interrupted frame's, but it soon leads astray. */
	if (!is_sound && is_guess && nr_callers <= MAX_STRAY_FRAMES &&
	    java->walk->stop != BEE_STOP_VIRTUAL_THREAD)
		java->out->nr_frames = nr_sure;
	return is_sound;
}

enum bee_walked bee_jvm_walk(struct bee_walker *walker, struct bee_walk *walk,
			     const struct bee_code *code, struct bee_frame_site *at,
			     struct bee_unwound *out)
{
	struct bee_jvm *jvm = BEE_CONTAINER_OF(walker, struct bee_jvm, walker);
	const struct bee_jvm_isa *isa;

	if (!bee_jvm_is_in_code_cache(jvm, at->pc) || !(isa = bee_jvm_isa_of(walk->arch)))
		return BEE_WALKED_NONE;

	struct java_walk java = {
		.jvm = jvm,
		.isa = isa,
		.walk = walk,
		.code = code,
		.out = out,
		.frame = { .pc = at->pc,
			   .sp = at->sp,
			   .fp = walk->regs[walk->arch->fp],
			   .callee = at->is_caller ? CALLEE_NATIVE : CALLEE_NONE },
	};

	if (!leave_frames(&java)) {
		/* With no copy every guess fails, which is no fault of the frame's. */
		if (!walk->state->nr_pieces && walk->missing_address)
			walk->stop = walk->state->when_missing;
		return BEE_WALKED_TO_STOP;
	}
	bee_walk_resume(walk, java.frame.sp, java.frame.fp);
	*at = (struct bee_frame_site){ .pc = java.frame.pc,
				       .sp = java.frame.sp,
				       .is_caller = true };
	return BEE_WALKED_OUT;
}
