// SPDX-License-Identifier: GPL-2.0-or-later
/* Remembers the function of each frame that has been asked about, and bounds the waiting for more. */
#include "record/stack_names.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "symbols/demangle.h"
#include "symbols/kept_names.h"

#define MAX_FRAMES 20 /* of a stack */
#define MAX_FUNCTIONS 8192
#define PATIENCE_MS 1000
#define URGENT_PATIENCE_MS 100
/* The recorder waits for a twentieth of the time, and may save up two seconds. */
#define TIME_PER_WAITING_TIME 20
#define MAX_SAVED_NS (TIME_PER_WAITING_TIME * (2 * BEE_NS_PER_S))
/* The server may hold a debug file open, on any mount. */
#define KEEP_FILES_NS BEE_NS_PER_S

struct function {
	struct bee_path_function place;
	bool takes_lock;
	char name[];
};

void bee_stack_names_start(struct bee_stack_names *names, struct bee_files *files,
			   const struct bee_naming_options *options)
{
	*names = (struct bee_stack_names){ .files = files, .options = options, .urgent_fd = -1 };
	bee_name_server_start(&names->server, options);
}

static void drop_question(struct bee_stack_names *names)
{
	bee_vec_for_each(frame, &names->asked)
		free(frame->path);
	bee_vec_free(&names->asked);
	names->is_busy = false;
}

static void drop_functions(struct bee_stack_names *names)
{
	bee_map_for_each(entry, &names->functions)
		free(bee_map_pointer(entry->value));
	bee_map_free(&names->functions);
}

void bee_stack_names_free(struct bee_stack_names *names)
{
	bee_name_server_stop(&names->server);
	drop_question(names);
	drop_functions(names);
	bee_map_free(&names->open_files);
}

static uint64_t key_of(const struct bee_asked_frame *frame)
{
	return bee_hash_u64(frame->offset) + frame->file;
}

/* With no @symbol, it is known by where it starts. */
static void add_function(struct bee_stack_names *names, const struct bee_asked_frame *frame,
			 const char *symbol, uint64_t start)
{
	char *name = symbol ? bee_demangle_short(symbol) ?: bee_strdup(symbol) :
			      bee_format("%u:%" PRIu64, frame->file, start);
	struct function *function = bee_alloc(1, sizeof(*function) + strlen(name) + 1);

	memcpy(function->name, name, strlen(name));
	function->place =
		(struct bee_path_function){ .name = function->name,
					    .rank = bee_code_rank(name, frame->path ?: "", false),
					    .is_unknown = !symbol };
	function->takes_lock = bee_name_takes_lock(name);
	bee_map_put_ptr(&names->functions, key_of(frame), function);
	free(name);
}

struct answering {
	struct bee_stack_names *names;
	const struct bee_asked_frame *frame;
};

static void add_place(void *context, size_t index, const struct bee_place *place)
{
	const struct answering *answering = context;

	(void)index;
	if (!bee_map_get(&answering->names->functions, key_of(answering->frame)))
		add_function(answering->names, answering->frame,
			     place->nr_functions ? place->functions->symbol : NULL, place->start);
}

/* If the server has died, its frames get no names, so that they cannot kill the next one too. */
static void take_answer(struct bee_stack_names *names)
{
	struct bee_buf answer = { 0 };
	uint64_t cpu_ns;
	int state = names->is_busy ? bee_name_server_poll(&names->server, &answer, &cpu_ns) : 0;
	struct bee_cursor cur = bee_cursor(answer.at, answer.len);

	if (!state)
		return;
	bee_vec_for_each(frame, &names->asked) {
		size_t size = (size_t)bee_take_varint(&cur);
		const struct bee_buf kept = { .at = (uint8_t *)bee_take_bytes(&cur, size),
					      .len = cur.failed ? 0 : size };

		bee_kept_names_answer(&kept, &(struct bee_place_query){
						     .offsets = &frame->offset,
						     .count = 1,
						     .answer = add_place,
						     .context = &(struct answering){
							     .names = names, .frame = frame } });
	}
	if (state < 0)
		bee_name_server_stop(&names->server);
	drop_question(names);
	bee_vec_free(&answer);
}

static void send_question(struct bee_stack_names *names, struct bee_buf *question)
{
	if (!names->server.child.pid)
		bee_name_server_start(&names->server, names->options);
	names->is_busy = names->server.child.pid && bee_name_server_ask(&names->server, question);
	names->asked_ns = bee_clock_ns(CLOCK_MONOTONIC);
	if (!names->is_busy) {
		bee_name_server_stop(&names->server);
		drop_question(names);
	}
	bee_vec_free(question);
}

void bee_stack_names_tend(struct bee_stack_names *names)
{
	struct bee_buf question = { 0 };

	take_answer(names);
	if (names->functions.len > MAX_FUNCTIONS)
		drop_functions(names);
	if (names->is_busy || !names->open_files.len ||
	    bee_clock_ns(CLOCK_MONOTONIC) < names->asked_ns + KEEP_FILES_NS)
		return;
	bee_map_for_each(entry, &names->open_files)
		bee_question_forget(&question, (uint32_t)entry->key);
	bee_map_free(&names->open_files);
	send_question(names, &question);
}

/* Its function, if that is known or cannot be. Otherwise it joins @question, unless that is NULL. */
static const struct function *find_function(struct bee_stack_names *names,
					    struct bee_asked_frame frame, struct bee_buf *question)
{
	const struct function *function = bee_map_get_ptr(&names->functions, key_of(&frame));

	if (function || !question)
		return function;
	pthread_mutex_lock(&names->files->lock);

	const struct bee_file *file = bee_files_by_serial(names->files, frame.file);

	pthread_mutex_unlock(&names->files->lock);
	if (!file || file->is_closed || file->key.kind != BEE_FILE_ELF) {
		add_function(names, &frame, NULL, frame.offset);
		return bee_map_get_ptr(&names->functions, key_of(&frame));
	}
	bee_question_add(question, file, &frame.offset, 1);
	bee_map_put(&names->open_files, frame.file, 1);
	frame.path = bee_strdup(file->path);
	bee_vec_push(&names->asked, frame);
	return NULL;
}

/* False if it lacks some, which the server is then asked for as soon as it is free. */
static bool fill_path(struct bee_stack_names *names, const struct bee_writer *writer,
		      uint32_t stack, struct bee_path *path, bool *takes_lock)
{
	struct bee_asked_frame frame = { 0 };
	struct bee_buf question = { 0 };
	size_t nr_frames = 0;

	path->len = 0;
	*takes_lock = false;
	for (; nr_frames < MAX_FRAMES &&
	       bee_writer_next_user_frame(writer, &stack, &frame.file, &frame.offset);
	     nr_frames++) {
		const struct function *function =
			find_function(names, frame, names->is_busy ? NULL : &question);

		if (!function)
			continue;
		bee_vec_push(path, function->place);
		*takes_lock |= function->takes_lock;
	}
	if (question.len)
		send_question(names, &question);
	return path->len == nr_frames;
}

/* The time that has been paid up to is ahead by MAX_SAVED_NS, so that 0 is a full account. */
static bool await_answer(struct bee_stack_names *names, bool is_last_chance)
{
	struct pollfd fds[] = { { .fd = names->server.socket, .events = POLLIN },
				{ .fd = names->urgent_fd, .events = POLLIN } };
	uint64_t start_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (!names->is_busy)
		return false;
	if (names->paid_ns <= start_ns + MAX_SAVED_NS) {
		if (poll(fds, BEE_ARRAY_LEN(fds), PATIENCE_MS) > 0 && is_last_chance)
			poll(fds, 1, URGENT_PATIENCE_MS);
		names->paid_ns = BEE_MAX(names->paid_ns, start_ns) +
				 (bee_clock_ns(CLOCK_MONOTONIC) - start_ns) * TIME_PER_WAITING_TIME;
	}
	take_answer(names);
	return !names->is_busy;
}

bool bee_stack_names_find(struct bee_stack_names *names, const struct bee_writer *writer,
			  uint32_t stack, bool is_last_chance, struct bee_path *path,
			  bool *takes_lock)
{
	while (!fill_path(names, writer, stack, path, takes_lock))
		if (!await_answer(names, is_last_chance))
			return false;
	return true;
}
