// SPDX-License-Identifier: GPL-2.0-or-later
/* Has the decoders work on a made-up process, as runtime_input.h describes it. */
#include "runtimes/runtimes.h"

#include <errno.h>

#include "fuzz.h"
#include "runtime_input.h"

#define PID 100
#define MAX_IMAGES 16
#define MAX_STACKS 16
#define MAX_THREADS 4
#define MAX_WALKER_TRIES 3

struct part {
	enum fuzz_part kind;
	struct bee_cursor content;
	size_t image; /* for an export */
};

static struct process {
	struct bee_runtime_host host;
	struct bee_walk_source source;
	BEE_VEC(struct part) parts;
	BEE_VEC(struct bee_memory) memory;
	BEE_VEC(struct fuzz_register) registers;
	uint64_t thread_pointer;
	size_t nr_images;
	struct bee_image images[MAX_IMAGES];
	struct bee_code code[MAX_IMAGES];
	struct bee_unwound native;
} process;

static const struct bee_code anonymous = { .end = UINT64_MAX, .is_anonymous = true };

static bool take(struct bee_cursor *content, void *to, size_t size)
{
	const void *bytes = bee_take_bytes(content, size);

	if (bytes)
		memcpy(to, bytes, size);
	return bytes;
}

static bool read_memory(struct bee_runtime_host *host, uint32_t pid, uint32_t tid, uint64_t address,
			void *bytes, size_t size)
{
	bool is_mapped = false;

	(void)host, (void)pid, (void)tid;
	memset(bytes, 0, size);
	bee_vec_for_each(piece, &process.memory) {
		uint64_t start = BEE_MAX(piece->address, address);
		uint64_t end = BEE_MIN(piece->address + piece->size, address + size);

		if (start >= end)
			continue;
		memcpy((char *)bytes + (start - address), piece->bytes + (start - piece->address),
		       (size_t)(end - start));
		is_mapped = true;
	}
	errno = EFAULT;
	return is_mapped;
}

static size_t list_code(struct bee_runtime_host *host, void *unused, const struct bee_code **out)
{
	(void)host, (void)unused;
	*out = process.code;
	return process.nr_images;
}

static const char *path_of(struct bee_runtime_host *host, const struct bee_code *code)
{
	(void)host;
	return process.images[code - process.code].path;
}

static bool open_image(struct bee_runtime_host *host, const struct bee_code *code,
		       struct bee_image *out)
{
	(void)host;
	*out = process.images[code - process.code];
	return true;
}

static bool find_export(struct bee_runtime_host *host, const struct bee_image *image,
			const char *name, struct bee_exported *out)
{
	(void)host;
	bee_vec_for_each(part, &process.parts) {
		struct bee_cursor content = part->content;
		struct fuzz_export found;

		if (part->kind != FUZZ_EXPORT || process.images[part->image].path != image->path ||
		    !take(&content, &found, sizeof(found)) ||
		    bee_cursor_left(&content) != strlen(name) ||
		    memcmp(content.at, name, strlen(name)) != 0)
			continue;
		*out = (struct bee_exported){ .address = found.address,
					      .size = found.size,
					      .is_thread_local = found.is_thread_local };
		return true;
	}
	return false;
}

/* Whatever a process holds, the module must be able to take its walks. */
static bool set_walks(struct bee_walk_source *source, const struct bee_walk_set *set)
{
	(void)source;
	FUZZ_CHECK(set->number <= BEE_MAX_WALK_SETS && set->nr_walks <= BEE_MAX_WALKS);
	for (const struct bee_frame_walk *walk = set->walks; walk < set->walks + set->nr_walks;
	     walk++)
		FUZZ_CHECK(walk->nr_root_fields + walk->nr_node_fields <= BEE_WALK_MAX_FIELDS &&
			   walk->root.nr_loads <= BEE_WALK_MAX_LOADS);
	return true;
}

static uint64_t thread_pointer(struct bee_walk_source *source, uint32_t tid)
{
	(void)source, (void)tid;
	return process.thread_pointer;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
bool __wrap_bee_stack_register(struct bee_runtime_stack *stack, size_t native, unsigned int number,
			       uint64_t *out);
bool __wrap_bee_stack_register(struct bee_runtime_stack *stack, size_t native, unsigned int number,
			       uint64_t *out)
{
	(void)stack;
	bee_vec_for_each(saved, &process.registers) {
		*out = saved->value;
		if (saved->native == native && saved->number == number)
			return true;
	}
	return false;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* An image may come up again, for more of its exports. */
static size_t add_image(struct bee_cursor content)
{
	struct fuzz_image facts = { 0 };
	size_t index = 0;

	take(&content, &facts, sizeof(facts));
	while (index < process.nr_images && process.images[index].start != facts.start)
		index++;
	if (index < process.nr_images || index == MAX_IMAGES)
		return index % MAX_IMAGES;
	process.images[index] = (struct bee_image){
		.path = bee_memdup(content.at, bee_cursor_left(&content)),
		.arch = bee_arch_of_abi((uint8_t)facts.abi) ?: bee_arch_of_abi(BEE_ABI_X86_64),
		.bias = facts.bias,
		.start = facts.start,
		.end = facts.end,
	};
	process.code[index] = (struct bee_code){ .start = facts.start, .end = facts.end };
	return process.nr_images++;
}

static void take_parts(struct bee_cursor input)
{
	for (size_t image = 0; bee_cursor_left(&input) > 3;) {
		enum fuzz_part kind = bee_take_le(&input, 1) % FUZZ_NR_PARTS;
		size_t size = (size_t)bee_take_le(&input, 2);

		size = BEE_MIN(size, bee_cursor_left(&input));

		struct bee_cursor content = bee_cursor(bee_take_bytes(&input, size), size);
		uint64_t address;

		if (kind == FUZZ_IMAGE)
			image = add_image(content);
		else if (kind == FUZZ_THREAD_POINTER)
			take(&content, &process.thread_pointer, sizeof(address));
		else if (kind != FUZZ_MEMORY)
			bee_vec_push(&process.parts, { kind, content, image });
		else if (take(&content, &address, sizeof(address)) && address + size > address)
			bee_vec_push(&process.memory,
				     { address, bee_cursor_left(&content), content.at });
	}
}

static void add_frame(struct bee_cursor content)
{
	struct bee_user_frame frame = { .code = &anonymous, .address = bee_take_le(&content, 8) };

	frame.sp = bee_take_le(&content, 8);
	frame.runtime_frame = (uint32_t)bee_take_le(&content, 8);
	for (size_t i = 0; i < process.nr_images; i++)
		if (frame.address >= process.code[i].start && frame.address < process.code[i].end)
			frame.code = &process.code[i];
	if (process.native.nr_frames < BEE_MAX_FRAMES)
		process.native.frames[process.native.nr_frames++] = frame;
}

static bool check_routine(const struct bee_routine *routine)
{
	FUZZ_CHECK(!routine || (strlen(routine->function) <= BEE_MAX_ROUTINE_TEXT &&
				strlen(routine->source) <= BEE_MAX_ROUTINE_TEXT));
	return routine;
}

/* Gives how many frames of @language it got, with their names. */
static size_t check_splice(const struct bee_splice *splice, enum bee_language language)
{
	size_t native = 0, nr_named = 0;

	FUZZ_CHECK(splice->nr_native <= process.native.nr_frames &&
		   splice->nr_native + splice->frames.len <= BEE_MAX_FRAMES);
	bee_vec_for_each(spliced, &splice->frames) {
		FUZZ_CHECK(spliced->native >= native && spliced->native <= splice->nr_native);
		native = spliced->native;
		nr_named += check_routine(spliced->frame.routine) && spliced->language == language;
	}
	for (size_t i = 0; i < splice->nr_native; i++) {
		uint32_t id = process.native.frames[i].runtime_frame;

		nr_named += splice->fates[i] == BEE_FATE_REPLACED &&
			    check_routine(splice->replacements[id].frame.routine) &&
			    splice->replacing_language == language;
	}
	return nr_named;
}

/* A runtime that has a walker makes its own frames, from the innermost one's registers. */
static void run_walker(struct bee_target *target, struct bee_user_state state)
{
	const struct bee_arch *arch = bee_arch_of_abi(state.abi);

	bee_vec_for_each(saved, &process.registers)
		if (!saved->native && saved->number < BEE_MAX_REGS)
			state.regs[saved->number] = saved->value;
	for (unsigned int tries = 0; state.regs[arch->pc] && tries < MAX_WALKER_TRIES; tries++) {
		state.walker =
			bee_target_begin_walk(target, bee_target_now_ns(target), &(size_t){ 0 });
		if (!state.walker)
			return;
		bee_unwind(NULL, &state, &anonymous, 1, NULL, &process.native);
		if (bee_target_end_walk(target))
			return;
	}
}

/* Each stack comes twice: with its own words, and as a sleeper's, walked in the made-up memory. */
static size_t splice_stack(struct bee_target *target, struct bee_cursor content,
			   enum bee_language language)
{
	struct fuzz_stack facts = { 0 };
	struct bee_user_state copy = { .abi = process.images[0].arch->abi,
				       .valid_regs = UINT64_MAX,
				       .pieces = process.memory.at,
				       .nr_pieces = process.memory.len };

	take(&content, &facts, sizeof(facts));
	process.native.stop = facts.stop % BEE_NR_STOPS;
	run_walker(target, copy);

	void *words = bee_memdup(content.at, bee_cursor_left(&content));
	struct bee_splice_input input = { .tid = PID + facts.thread % MAX_THREADS,
					  .copy = &copy,
					  .native = &process.native,
					  .words = { words, bee_cursor_left(&content) } };
	size_t nr_named = check_splice(bee_target_splice(target, &input), language);

	input.words = bee_target_walk(target, input.tid, &copy, process.thread_pointer);
	check_splice(bee_target_splice(target, &input), language);
	free(words);
	return nr_named;
}

static size_t splice_stacks(struct bee_runtimes *runtimes, struct bee_target *parent,
			    enum bee_language language)
{
	size_t nr_stacks = 0, nr_named = 0;
	struct fuzz_register saved;

	bee_vec_for_each(part, &process.parts) {
		if (part->kind == FUZZ_FRAME)
			add_frame(part->content);
		if (part->kind == FUZZ_REGISTER && take(&part->content, &saved, sizeof(saved)))
			bee_vec_push(&process.registers, saved);
		if (part->kind != FUZZ_STACK || !process.native.nr_frames ||
		    nr_stacks++ >= MAX_STACKS)
			continue;
		bee_runtimes_begin_round(runtimes);
		nr_named += splice_stack(parent, part->content, language);

		struct bee_target *child = bee_target_fork(parent, PID, PID, NULL, 0);

		splice_stack(child, part->content, language);
		bee_target_destroy(child);
		process.native.nr_frames = process.registers.len = 0;
	}
	return nr_named;
}

void fuzz_runtime(struct bee_cursor input, enum bee_language language)
{
	process.host = (struct bee_runtime_host){ .read = read_memory,
						  .code = list_code,
						  .path = path_of,
						  .open_image = open_image,
						  .find_export = find_export };
	process.source = (struct bee_walk_source){ .set_walks = set_walks,
						   .thread_pointer = thread_pointer };

	struct bee_runtimes *runtimes = bee_runtimes_create(&process.host, 0);
	struct bee_target *target = bee_target_create(runtimes, PID, NULL);

	bee_runtimes_set_source(runtimes, &process.source);
	take_parts(input);
	for (size_t i = 0; i < process.nr_images; i++)
		bee_target_examine(target, &process.code[i]);
	bee_runtimes_tend(runtimes);
	/* The tests look for this, to be sure that the seeds reach the decoder's depths. */
	if (bee_target_has_runtime(target) && splice_stacks(runtimes, target, language))
		warnx("named frames of %s", bee_language_name(language));
	bee_target_destroy(target);
	bee_runtimes_destroy(runtimes);
	while (process.nr_images)
		free((void *)process.images[--process.nr_images].path);
	bee_vec_free(&process.parts);
	bee_vec_free(&process.memory);
	bee_vec_free(&process.registers);
	process.thread_pointer = process.native.nr_frames = 0;
}
