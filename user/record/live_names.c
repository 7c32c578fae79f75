// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects the frames that lack names, asks the name server, and writes what it answers. */
#include "record/live_names.h"

#include "analysis/naming/lookup.h"
#include "base/cursor.h"
#include "process/jit_files.h"
#include "record/encode/stacks.h"
#include "symbols/kept_names.h"

struct offsets {
	uint64_t *at;
	size_t len, cap;
};

struct asked_file {
	struct bee_file *file;
	struct offsets noted; /* and not yet in a batch */
	uint32_t last_batch;
	bool is_urgent;
};

struct batched_file {
	struct bee_file *file;
	struct offsets offsets;
};

struct bee_name_batch {
	uint32_t number;
	BEE_VEC(struct batched_file) files;
	struct bee_buf answer;
};

void bee_live_names_start(struct bee_live_names *names, struct bee_files *files,
			  const struct bee_naming_options *options)
{
	*names = (struct bee_live_names){ .files = files, .options = options };
	bee_name_server_start(&names->server, options);
}

static void drop_batch(struct bee_live_names *names, size_t index)
{
	struct bee_name_batch *batch = names->batches.at[index];

	bee_vec_for_each(file, &batch->files)
		free(file->offsets.at);
	free(batch->files.at);
	free(batch->answer.at);
	free(batch);
	names->batches.len--;
	memmove(names->batches.at + index, names->batches.at + index + 1,
		(names->batches.len - index) * sizeof(struct bee_name_batch *));
	names->last_done = names->batches.len ? names->batches.at[0]->number - 1 :
						names->last_batch;
}

void bee_live_names_free(struct bee_live_names *names)
{
	bee_name_server_stop(&names->server);
	while (names->batches.len)
		drop_batch(names, 0);
	bee_map_for_each(entry, &names->asked_files) {
		struct asked_file *asked = bee_map_pointer(entry->value);

		free(asked->noted.at);
		free(asked);
	}
	bee_map_free(&names->asked_files);
	free(names->batches.at);
	free(names->forgettings.at);
	*names = (struct bee_live_names){ 0 };
}

static void note_frame(struct bee_live_names *names, uint32_t serial, uint64_t offset)
{
	struct asked_file *asked = bee_map_get_ptr(&names->asked_files, serial);

	if (!asked) {
		pthread_mutex_lock(&names->files->lock);

		struct bee_file *file = bee_files_by_serial(names->files, serial);

		pthread_mutex_unlock(&names->files->lock);
		/* A thread's last stack can outlive its files, which may be closed by now. */
		if (!file || file->is_closed)
			return;
		asked = bee_new(struct asked_file);
		asked->file = file;
		bee_map_put_ptr(&names->asked_files, serial, asked);
	}
	bee_vec_push(&asked->noted, offset);
}

void bee_live_names_note(struct bee_live_names *names, const struct bee_writer *writer)
{
	uint32_t serial;
	uint64_t offset;

	if (!names->files)
		return;
	if (names->segment != bee_writer_segment(writer))
		names->nr_frames = 0;
	names->segment = bee_writer_segment(writer);
	while (bee_writer_next_unnamed(writer, &names->nr_frames, &serial, &offset))
		note_frame(names, serial, offset);
}

/* A server that has died is replaced. If that fails, the batch is answered with no names. */
static void send_first(struct bee_live_names *names)
{
	struct bee_buf *question = &names->forgettings;

	bee_vec_for_each(batched, &names->batches.at[0]->files) {
		if (batched->file->key.kind == BEE_FILE_JIT)
			bee_open_jit_map(batched->file);
		bee_question_add(question, batched->file, batched->offsets.at,
				 batched->offsets.len);
	}
	if (!names->server.child.pid)
		bee_name_server_start(&names->server, names->options);
	names->is_answered = !names->server.child.pid ||
			     !bee_name_server_ask(&names->server, question);
	if (names->is_answered)
		bee_name_server_stop(&names->server);
	bee_vec_free(question);
}

/* Each segment lists its frames anew, so an offset may have been noted twice. */
static struct offsets take_noted(struct asked_file *asked)
{
	struct offsets offsets = asked->noted;
	size_t kept = 0;

	bee_vec_sort(&offsets, bee_compare_u64);
	for (size_t i = 0; i < offsets.len; i++)
		if (!kept || offsets.at[i] != offsets.at[kept - 1])
			offsets.at[kept++] = offsets.at[i];
	offsets.len = kept;
	asked->noted = (struct offsets){ 0 };
	asked->is_urgent = false;
	return offsets;
}

static void add_batch(struct bee_live_names *names, bool takes_all)
{
	struct bee_name_batch batch = { .number = names->last_batch + 1 };

	bee_map_for_each(entry, &names->asked_files) {
		struct asked_file *asked = bee_map_pointer(entry->value);

		if (!asked->noted.len || !(takes_all || asked->is_urgent))
			continue;
		asked->last_batch = batch.number;
		bee_vec_push(&batch.files, { .file = asked->file, .offsets = take_noted(asked) });
	}
	names->has_urgent = false;
	if (!batch.files.len && !names->forgettings.len)
		return;
	names->last_batch++;
	bee_vec_push(&names->batches, bee_memdup(&batch, sizeof(batch)));
	if (names->batches.len == 1)
		send_first(names);
}

uint32_t bee_live_names_ask(struct bee_live_names *names)
{
	add_batch(names, true);
	return names->last_batch;
}

bool bee_live_names_release(struct bee_live_names *names, const struct bee_file *file)
{
	struct asked_file *asked = bee_map_get_ptr(&names->asked_files, file->serial);

	if (!asked)
		return true;
	names->has_urgent = asked->is_urgent = true;
	if (asked->noted.len || asked->last_batch > names->last_done)
		return false;
	bee_question_forget(&names->forgettings, file->serial);
	bee_map_remove(&names->asked_files, file->serial);
	free(asked);
	return true;
}

int bee_live_names_fd(const struct bee_live_names *names)
{
	return names->batches.len && !names->is_answered ? names->server.socket : -1;
}

uint32_t bee_live_names_poll(struct bee_live_names *names)
{
	if (!names->batches.len && (names->has_urgent || names->forgettings.len))
		add_batch(names, false);
	if (!names->batches.len)
		return 0;

	struct bee_name_batch *first = names->batches.at[0];

	if (!names->is_answered) {
		int state = bee_name_server_poll(&names->server, &first->answer, &names->cpu_ns);

		if (state < 0)
			bee_name_server_stop(&names->server);
		names->is_answered = state;
	}
	return names->is_answered ? first->number : 0;
}

struct writing {
	struct bee_writer *writer;
	const struct batched_file *batched;
	uint32_t file; /* in the writer's segment */
	enum bee_lack lack;
	uint64_t unknown_start; /* of the last function with no name */
	uint32_t unknown_text; /* or 0 */
};

/* Offsets rise, so the frames of one function come in a row. */
static uint32_t write_unknown(struct writing *writing, uint64_t start)
{
	const struct bee_file *file = writing->batched->file;

	if (writing->unknown_text && writing->unknown_start == start)
		return writing->unknown_text;

	char *text = bee_unknown_name(file->key.kind, file->path, start);

	writing->unknown_start = start;
	writing->unknown_text = bee_writer_text(writing->writer, text);
	free(text);
	return writing->unknown_text;
}

static void write_place(void *context, size_t index, const struct bee_place *place)
{
	struct writing *writing = context;
	struct bee_name_info name = {
		.frame = bee_writer_frame(writing->writer, writing->file,
					  writing->batched->offsets.at[index], NULL),
		.function = place->nr_functions ?
				    bee_writer_text(writing->writer, place->functions->symbol) :
				    write_unknown(writing, place->start),
		.flags = BEE_NAME_PROVISIONAL,
	};

	if (!place->nr_functions)
		name.flags |= BEE_NAME_UNKNOWN | bee_flags_of_lack(place->lack ?: writing->lack);
	bee_writer_name(writing->writer, &name);
}

void bee_live_names_write(struct bee_live_names *names, struct bee_writer *writer)
{
	const struct bee_name_batch *batch = names->batches.at[0];
	struct bee_cursor cur = bee_cursor(batch->answer.at, batch->answer.len);

	bee_vec_for_each(batched, &batch->files) {
		size_t size = (size_t)bee_take_varint(&cur);
		struct bee_buf kept = { .at = (uint8_t *)bee_take_bytes(&cur, size), .len = size };
		/* As a rule it is for want of memory that a server dies. */
		struct writing writing = { .writer = writer,
					   .batched = batched,
					   .file = bee_describe_file(writer, batched->file),
					   .lack = cur.failed ? BEE_LACKS_ROOM_FOR_SYMBOLS :
								bee_file_lack(batched->file) };

		bee_kept_names_answer(&kept,
				      &(struct bee_place_query){ .offsets = batched->offsets.at,
								 .count = batched->offsets.len,
								 .answer = write_place,
								 .context = &writing });
	}
	drop_batch(names, 0);
	if (names->batches.len)
		send_first(names);
}

void bee_live_names_give_up(struct bee_live_names *names, uint32_t number)
{
	while (names->batches.len > 1 && names->batches.at[1]->number <= number)
		drop_batch(names, 1);
}
