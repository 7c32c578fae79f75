// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps LuaJIT's native stacks whole on x86-64. Its interpreter, that one's helpers and its traces all
 * run in the frame that was made where C called Lua. Unwind tables describe that frame only for the
 * interpreter, so from the others it is searched for. Lua's own functions are not named.
 */
#include "base/map.h"
#include "runtimes/decoders.h"
#include "unwind/generated.h"
#include "unwind/rules.h"

#define WORD 8
#define FRAME_BYTES 80
#define MAX_TRACE_BYTES 2304 /* its spill slots, and the registers that an exit saves */
#define MAX_OUTER_DISTANCE (8 * BEE_MIB)
#define NR_KNOWN_STATES 8
#define RBX 3
/* Of a lua_State: its type, and then that of a C function. */
#define STATE_TYPE_OFFSET 9
#define STATE_TYPE 0x0106

/* From the frame's low end. */
enum { SAVED_STATE = 16, SAVED_OUTER_FRAME = 32, SAVED_FP = 64, RETURN_ADDRESS = 72 };

struct luajit {
	struct bee_runtime runtime;
	struct bee_walker walker;
	struct bee_target *target;
	uint64_t states
		[NR_KNOWN_STATES]; /* for the stacks that are read once the process has ended */
};

static struct luajit *luajit_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct luajit, runtime);
}

static bool saves_at(const struct bee_rule *rule, unsigned int reg, int32_t offset)
{
	const struct bee_step *step = bee_rule_step_of(rule, reg);

	return step && step->kind == BEE_STEP_AT_CFA && step->offset == offset;
}

/* It has no symbol, but no compiler saves these registers in this order. */
static bool is_interpreter(const struct luajit *luajit, struct bee_walk *walk,
			   const struct bee_code *code, uint64_t pc, bool is_caller)
{
	if (!code->rules || !bee_runtime_holds(&luajit->runtime, pc))
		return false;

	const struct bee_site site = { .offset = pc - code->start + code->file_offset,
				       .is_caller = is_caller };
	const struct bee_rule *rule = bee_rules_find(walk->unwinder, code->rules, walk->arch, site);

	return rule->kind == BEE_RULE_STEPS && rule->cfa.offset == FRAME_BYTES &&
	       saves_at(rule, walk->arch->fp, -2 * WORD) && saves_at(rule, RBX, -3 * WORD) &&
	       saves_at(rule, 15, -4 * WORD) && saves_at(rule, 14, -5 * WORD);
}

static bool is_state(struct luajit *luajit, uint64_t address)
{
	uint64_t *known = &luajit->states[bee_hash_u64(address) % NR_KNOWN_STATES];

	if (*known != address &&
	    bee_peek_number(luajit->target, address + STATE_TYPE_OFFSET, 2) == STATE_TYPE)
		*known = address;
	return address && *known == address;
}

static bool is_frame(struct luajit *luajit, struct bee_walk *walk, uint64_t start, uint64_t pc)
{
	const struct bee_code *code = bee_walk_code(walk, pc - 1);
	uint64_t outer, state;

	/* A resumed coroutine has no outer frame, and the lowest bits of one are flags. */
	return code && !code->is_anonymous &&
	       bee_walk_word(walk, start + SAVED_OUTER_FRAME, &outer) &&
	       (!outer || (outer > start && outer - start < MAX_OUTER_DISTANCE)) &&
	       bee_walk_word(walk, start + SAVED_STATE, &state) && is_state(luajit, state);
}

/* Looks up to @reach above the stack pointer. */
static bool leave_frame(struct luajit *luajit, struct bee_walk *walk, struct bee_frame_site *at,
			uint64_t reach)
{
	uint64_t pc;

	for (uint64_t start = at->sp;
	     start - at->sp <= reach && bee_walk_word(walk, start + RETURN_ADDRESS, &pc);
	     start += WORD) {
		if (!is_frame(luajit, walk, start, pc))
			continue;
		*at = (struct bee_frame_site){ .pc = pc,
					       .sp = start + FRAME_BYTES,
					       .is_caller = true };
		bee_walk_resume(walk, at->sp,
				(struct bee_location){ start + SAVED_FP, BEE_LOCATION_SAVED });
		return true;
	}
	return false;
}

/* A helper has nothing on the stack but its return address. */
static bool leave_helper(const struct luajit *luajit, struct bee_walk *walk,
			 struct bee_frame_site *at)
{
	const struct bee_code *code;
	uint64_t pc;

	if (at->is_caller || !bee_walk_word(walk, at->sp, &pc) ||
	    !(code = bee_walk_code(walk, pc - 1)) ||
	    !(code->is_anonymous || is_interpreter(luajit, walk, code, pc, true)))
		return false;
	*at = (struct bee_frame_site){ .pc = pc, .sp = at->sp + WORD, .is_caller = true };
	bee_walk_resume(walk, at->sp, walk->regs[walk->arch->fp]);
	return true;
}

static enum bee_walked walk_frame(struct bee_walker *walker, struct bee_walk *walk,
				  const struct bee_code *code, struct bee_frame_site *at,
				  struct bee_unwound *out)
{
	struct luajit *luajit = BEE_CONTAINER_OF(walker, struct luajit, walker);
	const struct bee_user_frame frame = { .code = code,
					      .address = at->pc - at->is_caller,
					      .sp = at->sp };

	if (!code->is_anonymous && !is_interpreter(luajit, walk, code, at->pc, at->is_caller))
		return BEE_WALKED_NONE;
	if (!(!code->is_anonymous &&
	      (leave_frame(luajit, walk, at, 0) || leave_helper(luajit, walk, at))) &&
	    !leave_frame(luajit, walk, at, MAX_TRACE_BYTES))
		return BEE_WALKED_NONE;
	return bee_unwound_add(out, walk, frame) ? BEE_WALKED_OUT : BEE_WALKED_TO_STOP;
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	if (image->arch->machine != EM_X86_64 ||
	    !bee_image_address(target, image, "luaJIT_setmode"))
		return NULL;

	struct luajit *luajit = bee_new(struct luajit);

	luajit->walker.walk = walk_frame;
	return &luajit->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	free(luajit_of(runtime));
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	(void)runtime, (void)target, (void)tid;
	return BEE_RUNTIME_READY;
}

static struct bee_walker *begin_walk(struct bee_runtime *runtime, struct bee_target *target,
				     uint64_t time_ns)
{
	(void)time_ns;
	luajit_of(runtime)->target = target;
	return &luajit_of(runtime)->walker;
}

const struct bee_runtime_ops bee_luajit_ops = {
	.language = BEE_LANGUAGE_LUA,
	.file_prefixes = (const char *const[]){ "luajit", "libluajit", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.begin_walk = begin_walk,
};
