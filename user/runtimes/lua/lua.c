// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts the frames of Lua 5.1 to 5.4 among the native ones. A state is running on a thread exactly
 * when its jump buffer is on that thread's stack. The interpreter's loop is not exported, so frames
 * are placed by the stretches of Lua's own native frames, which other code's frames part.
 */
#include "runtimes/lua/lua.h"

#include <stdio.h>

#include "runtimes/decoders.h"
#include "runtimes/loops.h"

#define IDENT_BYTES 40
#define MAX_CORE_BYTES (512 * BEE_KIB)
#define MAX_STACK_BYTES (8 * BEE_MIB)
#define MIN_JUMP_BUFFER_BYTES 200
#define MAX_FRAMES_TO_PROTECTION 3
#define INSTRUCTION_BYTES 4
#define NO_INDEX UINT64_MAX

static struct bee_lua *lua_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct bee_lua, runtime);
}

static bool is_luas_own(const char *path)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	return strncmp(name, "liblua", 6) == 0 ||
	       (strncmp(name, "lua", 3) == 0 && !name[3 + strspn(name + 3, "-.0123456789")]);
}

/* A linker keeps a library's files together, and these are in the first and the last of Lua's. */
static void find_core(struct bee_lua *lua, struct bee_target *target, const struct bee_image *image)
{
	static const char *const names[] = {
		"lua_checkstack", "lua_atpanic",   "lua_resume",	"lua_newstate",
		"luaL_error",	  "luaopen_base",  "luaopen_coroutine", "luaopen_debug",
		"luaopen_io",	  "luaopen_math",  "luaopen_os",	"luaopen_package",
		"luaopen_string", "luaopen_table", "luaopen_utf8",
	};
	struct bee_exported found;

	lua->core_start = UINT64_MAX;
	for (size_t i = 0; i < BEE_ARRAY_LEN(names); i++) {
		if (!bee_image_export(target, image, names[i], &found))
			continue;
		lua->core_start = BEE_MIN(lua->core_start, found.address);
		lua->core_end = BEE_MAX(lua->core_end, found.address + found.size);
	}
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	static const char *const calls[] = { "lua_pcall", "lua_pcallk", "lua_cpcall" };
	uint64_t ident = bee_image_address(target, image, "lua_ident");
	struct bee_exported resume;

	/* A program that uses a shared Lua may have a copy of the first. */
	if (!ident || !bee_image_export(target, image, "lua_resume", &resume))
		return NULL;

	struct bee_lua *lua = bee_new(struct bee_lua);

	*lua = (struct bee_lua){ .word = image->arch->word_bytes,
				 .ident = ident,
				 .resume = resume,
				 .slot_offset = -1,
				 .jump_offset = -1 };
	for (size_t i = 0; i < BEE_ARRAY_LEN(calls); i++)
		if (!bee_image_export(target, image, calls[i], &lua->protected_calls[i]))
			lua->protected_calls[i].size = 0;
	if (is_luas_own(image->path)) {
		lua->core_start = image->start;
		lua->core_end = image->end;
	} else {
		find_core(lua, target, image);
	}
	return &lua->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	free(lua_of(runtime));
}

/* There are no walks until a stack has shown a state. */
static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	struct bee_lua *lua = lua_of(runtime);
	char ident[IDENT_BYTES + 1] = "", *end;

	(void)tid;
	if (!bee_peek(target, lua->ident, ident, IDENT_BYTES))
		return BEE_RUNTIME_STARTING;

	const char *version = ident + strcspn(ident, "0123456789");
	bool is_scattered = lua->core_end - lua->core_start > MAX_CORE_BYTES &&
			    lua->core_start != runtime->start;

	snprintf(runtime->version, sizeof(runtime->version), "%.*s%s",
		 (int)BEE_MIN(strspn(version, ".0123456789"), 12), version,
		 is_scattered ? " of this build" : "");
	if (is_scattered || strncmp(version, "5.", 2) != 0)
		return BEE_RUNTIME_UNSUPPORTED;
	lua->minor = (unsigned int)strtoul(version + 2, &end, 10);

	unsigned int release = *end == '.' ? (unsigned int)strtoul(end + 1, NULL, 10) : 0;

	if (!bee_lua_find_layout(lua->minor, release, runtime->arch, &lua->at))
		return BEE_RUNTIME_UNSUPPORTED;
	lua->digest = bee_lua_choose_digest(lua);
	return BEE_RUNTIME_READY;
}

/* A state that is running. */
struct state {
	const struct bee_nodes *calls;
	size_t jump; /* the native frame of its innermost protected call, or the number of frames */
};

/* One stack. Native frames are given by their indices, and are dealt with from the innermost out. */
struct job {
	struct bee_lua_reader reader;
	const struct bee_user_frame *frames;
	size_t nr_frames, next;
	size_t nr_states, nr_placed;
	struct state states[BEE_MAX_WALKS];
	bool has_missed, is_cut;
	bool awaits_resume; /* the last state placed may have been resumed beyond the stack's cut */
};

static bool is_in_core(const struct bee_lua *lua, uint64_t address)
{
	return address >= lua->core_start && address < lua->core_end;
}

static bool is_core(const struct job *job, size_t frame)
{
	return is_in_core(job->reader.lua, job->frames[frame].address);
}

/* The first frame from @frame on that is not of the kind, or @end. */
static size_t skip(const struct job *job, size_t frame, size_t end, bool core)
{
	while (frame < end && is_core(job, frame) == core)
		frame++;
	return frame;
}

/* Where the stretch of Lua's frames after that of @frame begins, or @end. */
static size_t next_stretch(const struct job *job, size_t frame, size_t end)
{
	return skip(job, skip(job, frame, end, true), end, false);
}

static bool has_room_to_jump(const struct job *job, size_t frame)
{
	return frame && frame + 1 < job->nr_frames && is_core(job, frame) &&
	       job->frames[frame + 1].sp - job->frames[frame].sp >= MIN_JUMP_BUFFER_BYTES;
}

/* The frame with the jump buffer of a call that began in @entry; 0 if it has yet to run anything. */
static size_t protection_of(const struct job *job, size_t entry)
{
	for (size_t depth = 1; depth <= BEE_MIN(entry, MAX_FRAMES_TO_PROTECTION); depth++)
		if (has_room_to_jump(job, entry - depth))
			return entry - depth;
	return 0;
}

/* The next frame that is in one of the @functions and has begun a protected call, or @end. */
static size_t find_entry(const struct job *job, size_t frame, size_t end,
			 const struct bee_exported *functions, size_t count)
{
	for (; frame < end; frame++)
		for (size_t i = 0; i < count; i++)
			if (bee_exported_holds(&functions[i], job->frames[frame].address) &&
			    protection_of(job, frame))
				return frame;
	return end;
}

static size_t find_protected_call(const struct job *job, size_t frame, size_t end)
{
	const struct bee_lua *lua = job->reader.lua;

	return find_entry(job, frame, end, lua->protected_calls,
			  BEE_ARRAY_LEN(lua->protected_calls));
}

/*
 * Whether a jump buffer beyond the end of a cut stack is still on that stack. Another thread's may
 * begin just above it, beyond the thread pointer, which lies at the top of every stack but the first.
 */
static bool is_beyond_cut(const struct job *job, uint64_t jump)
{
	struct bee_runtime_stack *stack = job->reader.stack;
	uint64_t sp = job->frames[job->nr_frames - 1].sp, pointer, word;

	if (!bee_stop_lacks_root(stack->native->stop) || jump - sp > MAX_STACK_BYTES)
		return false;
	pointer = bee_lua_thread_pointer(&job->reader);
	return pointer ? pointer < sp || jump < pointer : bee_stack_word(stack, jump, &word);
}

static void add_state(struct job *job, const struct bee_nodes *walked)
{
	const struct bee_runtime_stack *stack = job->reader.stack;
	uint64_t jump = walked->root[BEE_LUA_JUMP];
	struct state state = { .calls = walked, .jump = bee_stack_frame_holding(stack, jump) };
	size_t place = job->nr_states;

	if (state.jump < job->nr_frames ? !has_room_to_jump(job, state.jump) :
					  !is_beyond_cut(job, jump))
		return;
	for (size_t i = 0; i < job->nr_states; i++)
		if (job->states[i].calls->root[BEE_LUA_JUMP] == jump)
			return;
	for (; place && job->states[place - 1].calls->root[BEE_LUA_JUMP] > jump; place--)
		job->states[place] = job->states[place - 1];
	job->states[place] = state;
	job->nr_states++;
}

/* One call of a state. It is of neither kind while its function's place holds something else. */
struct call {
	uint64_t c_function;
	bool is_lua, has_own_caller; /* whose instruction names it */
	struct bee_lua_proto proto;
	uint64_t index; /* of the instruction that it runs */
};

/* A pc is that of the next instruction. */
static uint64_t index_at(const struct bee_lua_proto *proto, uint64_t pc)
{
	uint64_t count = (pc - proto->code) / INSTRUCTION_BYTES;

	return pc % INSTRUCTION_BYTES || count > proto->nr_code ? NO_INDEX : count - !!count;
}

/* Not so after a tail call; nor for a finaliser or a hook, which enters the loop anew. */
static bool has_own_caller(const struct bee_lua *lua, const uint64_t *words, bool is_lua)
{
	static const struct {
		uint32_t tail, entry, entry_if_called;
	} bits[] = { { UINT32_MAX, 0, 0 }, { 64, 4, 4 }, { 32, 8, 0 }, { 32, 4, 0 } };
	uint32_t status = bee_lua_part(lua, words[BEE_LUA_STATUS], lua->at.call.status);

	return !is_lua || (status & (bits[lua->minor - 1].tail | bits[lua->minor - 1].entry)) ==
				  bits[lua->minor - 1].entry_if_called;
}

static struct call call_at(const struct bee_lua *lua, const struct bee_nodes *calls, size_t depth)
{
	enum { OF_LUA, LIGHT, OF_C };
	struct call call = { 0 };

	if (depth >= calls->nr_nodes)
		return call;

	const uint64_t *words = bee_node_words(calls, depth);
	uint64_t tag = words[BEE_LUA_TAG];
	uint64_t variant = lua->minor > 1 ? tag >> 4 & 3 : tag >> 16 & 1 ? OF_C : OF_LUA;

	if ((tag & BEE_LUA_TYPE_MASK) != BEE_LUA_FUNCTION)
		return call;
	call.has_own_caller = has_own_caller(lua, words, variant == OF_LUA);
	if (variant != OF_LUA) {
		call.c_function = words[variant == LIGHT ? BEE_LUA_VALUE : BEE_LUA_BODY];
		return call;
	}
	call.proto = bee_lua_proto_of(lua, words);
	call.index = index_at(&call.proto, lua->minor == 1 && !depth ?
						   calls->root[BEE_LUA_STATE_PC] :
						   words[BEE_LUA_PC]);
	call.is_lua = call.proto.code && call.index != NO_INDEX;
	return call;
}

/* 5.1 and 5.4 store the pc only before they may need it, and otherwise keep it in a register. */
static uint64_t running_index(const struct job *job, const struct call *call)
{
	unsigned int minor = job->reader.lua->minor;
	uint64_t code = call->proto.code, pc;

	if (minor == 2 || minor == 3 || !is_core(job, 0))
		return call->index;
	return bee_loop_find_pc(job->reader.stack, code + INSTRUCTION_BYTES,
				code + call->proto.nr_code * INSTRUCTION_BYTES, &pc) ?
		       index_at(&call->proto, pc) :
		       NO_INDEX;
}

static bool is_extension(const struct job *job, const struct call *call)
{
	return call->c_function && !is_in_core(job->reader.lua, call->c_function);
}

/* Whether the frames that the stretch at @stretch has called may be those of the call. */
static bool runs_under(const struct job *job, size_t stretch, const struct call *call)
{
	const struct bee_code *code = stretch ? job->frames[stretch - 1].code : NULL;

	return code && call->c_function >= code->start && call->c_function < code->end;
}

/*
 * Where the stretch begins that runs the innermost call. Those within it were called by an
 * extension, a hook or an allocator. There is one more for each other call of an extension.
 */
static size_t find_first_stretch(const struct job *job, const struct state *state, size_t end,
				 bool is_whole)
{
	const struct bee_lua *lua = job->reader.lua;
	struct call top = call_at(lua, state->calls, 0);
	size_t first = skip(job, job->next, end, false), second = next_stretch(job, first, end);
	size_t nr_stretches = 0, nr_needed = 1;
	bool is_tops = is_extension(job, &top) && second < end && runs_under(job, second, &top) &&
		       !(first > job->next && runs_under(job, first, &top));
	uint64_t caller = is_tops ? job->frames[second - 1].address : 0;

	for (size_t depth = 1; depth < state->calls->nr_nodes; depth++) {
		struct call call = call_at(lua, state->calls, depth);

		if (!is_extension(job, &call))
			continue;
		nr_needed++;
		if (caller - call.c_function <= caller - top.c_function)
			is_tops = false;
	}
	if (!is_whole)
		return is_tops ? second : first;
	for (size_t stretch = first; stretch < end; stretch = next_stretch(job, stretch, end))
		nr_stretches++;
	if (is_tops && nr_stretches <= nr_needed)
		return second;
	for (; nr_stretches > nr_needed; nr_stretches--) {
		if (!is_extension(job, &top) && skip(job, first, end, true) > state->jump)
			break;
		first = next_stretch(job, first, end);
	}
	return first;
}

/* False if it is not shown. */
static bool describe(const struct bee_lua_reader *reader, const struct call *call,
		     const struct call *caller, struct bee_runtime_frame *out)
{
	uint64_t callee = call->c_function ?:
					     call->proto.source_hash << 32 | call->proto.first_line;
	const char *name =
		call->has_own_caller && caller->is_lua ?
			bee_lua_callee_name(reader, &caller->proto, caller->index, callee) :
			"";

	*out = (struct bee_runtime_frame){ 0 };
	if (call->is_lua)
		*out = bee_lua_frame(reader, &call->proto, name, call->index);
	else if (*name)
		out->routine = bee_routine_named(reader->target, name, NULL);
	return call->is_lua || *name || !call->c_function;
}

static bool is_recursion(const struct call *call, const struct call *caller)
{
	return call->is_lua && caller->is_lua && call->index == caller->index &&
	       call->has_own_caller == caller->has_own_caller &&
	       memcmp(&call->proto, &caller->proto, sizeof(call->proto)) == 0;
}

/* The state's native frames are before @end. Its last call stands for the host, and is not shown. */
static void place_state(struct job *job, size_t end, bool is_resumed)
{
	const struct bee_lua *lua = job->reader.lua;
	const struct state *state = &job->states[job->nr_placed++];
	const struct bee_nodes *calls = state->calls;
	bool is_whole = calls->end == BEE_WALK_DONE;
	bool has_root = is_resumed || !bee_stop_lacks_root(job->reader.stack->native->stop);
	size_t stretch = find_first_stretch(job, state, end, is_whole && has_root);
	struct call call = call_at(lua, calls, 0), caller;
	struct bee_runtime_frame frame = { 0 };
	bool was_recursion = false;

	if (call.is_lua && !job->next)
		call.index = running_index(job, &call);
	for (size_t depth = 0; depth + is_whole < calls->nr_nodes; depth++, call = caller) {
		size_t outer = depth && is_extension(job, &call) ? next_stretch(job, stretch, end) :
								   0;

		/* One that has yielded since it was called has no native frames. */
		if (outer && (outer < end ? runs_under(job, outer, &call) : !has_root))
			stretch = outer;
		caller = call_at(lua, calls, depth + 1);
		/* The innermost call is of neither kind as it begins and as it returns. */
		if (!depth && !call.is_lua && !call.c_function)
			continue;

		bool recurses = is_recursion(&call, &caller), repeats = was_recursion && recurses;

		was_recursion = recurses;
		if (repeats || describe(&job->reader, &call, &caller, &frame))
			bee_splice_add(job->reader.stack,
				       stretch < end ? skip(job, stretch, end, true) - 1 : end,
				       frame);
	}
	job->next = is_resumed ? end : BEE_MAX(skip(job, stretch, end, true), job->next);
	job->is_cut = !is_whole;
	job->awaits_resume = !is_resumed;
	bee_lua_note_hit(&job->reader, calls, state->jump, is_resumed);
}

static void miss_state(struct job *job, size_t entry, size_t end, bool is_resumed)
{
	bee_splice_add(job->reader.stack, end - 1, (struct bee_runtime_frame){ 0 });
	bee_lua_note_miss(&job->reader, protection_of(job, entry), is_resumed);
	job->next = end;
	job->has_missed = true;
}

/*
 * Beyond the end of a cut stack, only its return address shows a coroutine that no walk has found.
 * A jump buffer may have stale ones in its unused parts, so those that lie close count as one.
 */
static void check_for_coroutine(struct job *job, const struct state *state)
{
	uint64_t start = job->frames[job->nr_frames - 1].sp + MIN_JUMP_BUFFER_BYTES;
	uint64_t end = state->calls->root[BEE_LUA_JUMP];

	if (state->jump < job->nr_frames || call_at(job->reader.lua, state->calls, 0).is_lua)
		return;
	if (job->nr_placed)
		start = BEE_MAX(start, state[-1].calls->root[BEE_LUA_JUMP]);

	uint64_t resume = bee_lua_find_resume(&job->reader, start, end);

	if (resume && job->awaits_resume)
		resume = bee_lua_find_resume(&job->reader, resume + BEE_LUA_MAX_PROTECTION_BYTES,
					     end);
	if (!resume)
		return;
	bee_splice_add(job->reader.stack, job->nr_frames, (struct bee_runtime_frame){ 0 });
	bee_lua_note_cut_resume(&job->reader, resume);
	job->next = job->nr_frames;
	job->has_missed = true;
}

/* Just past the outermost call into Lua before @end. */
static size_t find_end(const struct job *job, size_t end)
{
	size_t last = end;

	if (end == job->nr_frames && bee_stop_lacks_root(job->reader.stack->native->stop))
		return end;
	for (size_t frame = job->next; (frame = find_protected_call(job, frame, end)) < end;)
		last = ++frame;
	return last;
}

/* Deals with the next state out, and gives false if there is none. */
static bool step(struct job *job)
{
	size_t count = job->nr_frames, left = job->nr_states - job->nr_placed;
	const struct state *state = &job->states[job->nr_placed];
	size_t resume = find_entry(job, job->next, count, &job->reader.lua->resume, 1);
	size_t entry = find_protected_call(job, job->next, count);
	size_t end = find_end(job, left > 1 ? BEE_MIN(state[1].jump, resume) : resume);

	if (left && resume == count && entry == count)
		check_for_coroutine(job, state);
	if (resume < count && (!left || state->jump > resume))
		miss_state(job, resume, resume + 1, true);
	else if (resume < count && (left == 1 || state[1].jump > resume))
		place_state(job, resume + 1, true);
	else if (left && (resume < count || entry == count || state->jump < entry))
		place_state(job, end, false);
	else if (entry < count)
		miss_state(job, entry, find_end(job, skip(job, entry + 1, count, true)), false);
	else
		return false;
	return !job->is_cut;
}

static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	struct job job = {
		.reader = { .lua = lua_of(runtime), .target = stack->target, .stack = stack },
		.frames = stack->native->frames,
		.nr_frames = stack->native->nr_frames
	};
	bool has_room = !stack->nr_walked || stack->walked[0].end != BEE_WALK_NO_ROOM;

	if (!has_room || skip(&job, 0, job.nr_frames, false) == job.nr_frames)
		return;
	for (const struct bee_nodes *walked = stack->walked;
	     walked < stack->walked + stack->nr_walked; walked++)
		if (walked->nr_root_words == 1 + bee_lua_state_fields(job.reader.lua) &&
		    walked->nr_node_words == 1 + bee_lua_call_fields(job.reader.lua) &&
		    walked->nr_nodes && walked->end != BEE_WALK_FAULT)
			add_state(&job, walked);
	while (step(&job))
		;
	if (!job.nr_states && bee_stop_lacks_root(stack->native->stop) &&
	    is_core(&job, job.nr_frames - 1)) {
		bee_lua_note_cut(&job.reader);
		job.has_missed = true;
	}
	bee_lua_renew_walks(&job.reader);
	if (job.has_missed)
		(job.nr_placed ? bee_splice_lack : bee_splice_give_up)(stack,
								       BEE_RUNTIME_LACKS_START);
	if (job.is_cut)
		bee_splice_cut(stack);
	for (size_t i = 0;
	     job.nr_placed && i + !bee_stop_lacks_root(stack->native->stop) < job.nr_frames; i++)
		if (is_core(&job, i))
			bee_splice_fold(stack, i);
}

const struct bee_runtime_ops bee_lua_ops = {
	.language = BEE_LANGUAGE_LUA,
	.needs_walks = true,
	.learns_from_stacks = true,
	.file_prefixes = (const char *const[]){ "lua", "liblua", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.splice = splice,
};
