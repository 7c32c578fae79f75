// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the name server, and carries questions to it and its answers back. */
#include "record/name_server.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/budget.h"
#include "base/children.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/proxy.h"
#include "base/syscalls.h"
#include "symbols/jit_map.h"
#include "symbols/kept_names.h"
#include "symbols/symbolizer.h"

/* Past these, the tables that have been unused for longest go, and so do all kept answers. */
#define MAX_RESIDENT_BYTES (4 * BEE_MIB)
#define MAX_KEPT_BYTES BEE_MIB
/* What a kept answer takes in its map, beside its own bytes. */
#define BYTES_PER_ENTRY (2 * sizeof(struct bee_map_entry))

/* Opens each file's part of a question. Its path, its image and its offsets follow. */
struct subject {
	struct bee_file_key key;
	bee_handle handle, root;
	uint32_t serial, image_bytes;
	uint64_t nr_offsets; /* 0 to have the file forgotten */
};

struct known_file {
	struct bee_file *file; /* its handles are the recorder's, and must not be closed here */
	struct bee_symbols *symbols; /* or NULL */
	uint64_t last_use; /* of @symbols */
	struct bee_buf names;
	struct bee_map spots; /* by offset: where its kept name is in @names, and its size */
};

struct server {
	const struct bee_naming_options *options;
	struct bee_map files; /* by serial */
	uint64_t nr_uses;
};

/* What the search for some of a file's offsets adds to. */
struct finding {
	struct known_file *known;
	const uint64_t *offsets;
	bool has_timed_out;
};

void bee_question_add(struct bee_buf *question, const struct bee_file *file,
		      const uint64_t *rising_offsets, size_t count)
{
	const struct subject subject = { .key = file->key,
					 .handle = file->handle,
					 .root = file->root,
					 .serial = file->serial,
					 .image_bytes = (uint32_t)file->image.len,
					 .nr_offsets = count };

	bee_buf_add(question, &subject, sizeof(subject));
	bee_buf_add(question, file->path, strlen(file->path) + 1);
	bee_buf_add(question, file->image.at, file->image.len);
	bee_buf_add(question, rising_offsets, count * sizeof(*rising_offsets));
}

void bee_question_forget(struct bee_buf *question, uint32_t serial)
{
	bee_buf_add(question, &(struct subject){ .serial = serial }, sizeof(struct subject));
}

static void drop_symbols(struct known_file *known)
{
	bee_symbols_close(known->symbols);
	bee_elf_close(known->file->elf);
	known->symbols = NULL;
	known->file->elf = NULL;
}

static void drop_names(struct known_file *known)
{
	bee_vec_free(&known->names);
	bee_map_free(&known->spots);
}

static void forget(struct server *server, uint32_t serial)
{
	struct known_file *known = bee_map_get_ptr(&server->files, serial);

	if (!known)
		return;
	bee_map_remove(&server->files, serial);
	drop_symbols(known);
	drop_names(known);
	free(known->file->image.at);
	free(known->file->path);
	free(known->file);
	free(known);
}

static struct known_file *take_file(struct server *server, const struct subject *subject,
				    struct bee_cursor *cur)
{
	struct known_file *known = bee_map_get_ptr(&server->files, subject->serial);
	const char *path = bee_take_text(cur);
	const void *image = bee_take_bytes(cur, subject->image_bytes);

	if (!known) {
		known = bee_new(struct known_file);
		known->file = bee_file_create(&subject->key, path);
		bee_buf_add(&known->file->image, image, subject->image_bytes);
		bee_map_put_ptr(&server->files, subject->serial, known);
	}
	known->file->handle = subject->handle;
	known->file->root = subject->root;
	return known;
}

static void keep_place(void *context, size_t index, const struct bee_place *place)
{
	struct finding *finding = context;
	struct known_file *known = finding->known;
	size_t start = known->names.len;

	finding->has_timed_out |= place->lack == BEE_LACKS_ANSWER;
	bee_kept_names_add(&known->names, finding->offsets[index], place);
	bee_map_put(&known->spots, finding->offsets[index],
		    bee_pair((uint32_t)start, (uint32_t)(known->names.len - start)));
}

static int compare_uses(const void *left, const void *right)
{
	return BEE_COMPARE((*(struct known_file *const *)left)->last_use,
			   (*(struct known_file *const *)right)->last_use);
}

static bool is_large(void)
{
	if (bee_held_by_self().resident_bytes <= MAX_RESIDENT_BYTES)
		return false;
	bee_trim_heap();
	return bee_held_by_self().resident_bytes > MAX_RESIDENT_BYTES;
}

/* A quarter of the tables go at a time. The latest stays, however large it is. */
static void drop_old_symbols(const struct server *server)
{
	BEE_VEC(struct known_file *) loaded = { 0 };

	bee_map_for_each(entry, &server->files) {
		struct known_file *known = bee_map_pointer(entry->value);

		if (known->symbols)
			bee_vec_push(&loaded, known);
	}
	bee_vec_sort(&loaded, compare_uses);
	for (size_t i = 0; i + 1 < loaded.len && is_large();)
		for (size_t end = i + 1 + (loaded.len - 1 - i) / 4; i < end; i++)
			drop_symbols(loaded.at[i]);
	free(loaded.at);
}

static void open_symbols(const struct server *server, struct known_file *known)
{
	const struct bee_naming_options *options = server->options;
	struct bee_file *file = known->file;

	bee_file_open_elf(file);
	if (!file->elf)
		return;

	char *root = file->root ? bee_held_path(file->root) : NULL;

	known->symbols = bee_symbols_open(
		file->elf, &(struct bee_debug_search){ .dirs = options->debug_dirs.at,
						       .nr_dirs = options->debug_dirs.len,
						       .root = options->symfs ?: root });
	free(root);
}

/* False if what was found may not hold next time. */
static bool find_names(struct server *server, struct known_file *known, const uint64_t *offsets,
		       size_t count)
{
	struct finding finding = { .known = known, .offsets = offsets };
	const struct bee_place_query query = {
		.offsets = offsets, .count = count, .answer = keep_place, .context = &finding
	};
	bool is_first = !known->symbols;

	/* A runtime may put other code at the same address. */
	if (known->file->key.kind == BEE_FILE_JIT) {
		if (known->file->handle)
			bee_jit_map_name_all(known->file->handle, known->file->path, &query);
		return false;
	}
	known->last_use = ++server->nr_uses;
	if (is_first)
		open_symbols(server, known);
	if (known->symbols)
		bee_symbols_name(known->symbols, &query);
	if (finding.has_timed_out)
		drop_symbols(known);
	if (is_first)
		drop_old_symbols(server);
	return !finding.has_timed_out;
}

static void answer_file(struct server *server, struct known_file *known, struct bee_cursor offsets,
			struct bee_buf *answer)
{
	BEE_VEC(uint64_t) all = { 0 }, missing = { 0 };
	struct bee_buf names = { 0 };

	while (bee_cursor_left(&offsets)) {
		uint64_t offset;

		memcpy(&offset, bee_take_bytes(&offsets, sizeof(offset)), sizeof(offset));
		bee_vec_push(&all, offset);
		if (!bee_map_get(&known->spots, offset))
			bee_vec_push(&missing, offset);
	}

	bool will_hold = !missing.len || find_names(server, known, missing.at, missing.len);

	bee_vec_for_each(offset, &all) {
		uint64_t spot = bee_map_get(&known->spots, *offset);

		if (spot)
			bee_buf_add(&names, known->names.at + (spot >> 32), (uint32_t)spot);
	}
	bee_buf_varint(answer, names.len);
	bee_buf_add(answer, names.at, names.len);
	if (!will_hold)
		drop_names(known);
	free(names.at);
	free(missing.at);
	free(all.at);
}

static void keep_memory_level(struct server *server)
{
	size_t kept_bytes = 0;

	bee_map_for_each(entry, &server->files) {
		const struct known_file *known = bee_map_pointer(entry->value);

		kept_bytes += known->names.len + known->spots.len * BYTES_PER_ENTRY;
	}
	if (kept_bytes > MAX_KEPT_BYTES)
		bee_map_for_each(entry, &server->files)
			drop_names(bee_map_pointer(entry->value));
	drop_old_symbols(server);
}

static void answer_question(struct server *server, const struct bee_buf *question,
			    struct bee_buf *answer)
{
	struct bee_cursor cur = bee_cursor(question->at, question->len);
	struct subject subject;

	while (bee_cursor_left(&cur)) {
		memcpy(&subject, bee_take_bytes(&cur, sizeof(subject)), sizeof(subject));
		if (!subject.nr_offsets) {
			forget(server, subject.serial);
			continue;
		}

		struct known_file *known = take_file(server, &subject, &cur);
		size_t size = (size_t)subject.nr_offsets * sizeof(uint64_t);

		answer_file(server, known, bee_cursor(bee_take_bytes(&cur, size), size), answer);
	}
	keep_memory_level(server);
	bee_held_rest();
}

/* The two sides share the file's position, and take turns. */
static bool put(int exchange_fd, const struct bee_buf *bytes)
{
	return ftruncate(exchange_fd, 0) == 0 && lseek(exchange_fd, 0, SEEK_SET) == 0 &&
	       bee_write_all(exchange_fd, bytes->at, bytes->len) == 0;
}

static bool get(int exchange_fd, struct bee_buf *bytes)
{
	return lseek(exchange_fd, 0, SEEK_SET) == 0 &&
	       bee_read_all(exchange_fd, SIZE_MAX / 2, bytes) == 0;
}

static void serve(const struct bee_naming_options *options, int socket, int exchange_fd)
{
	struct server server = { .options = options };
	struct bee_buf question = { 0 }, answer = { 0 };
	char ready;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "beeread-names");
	/* The recorder, or whoever names the frames at the end, gives the same warnings. */
	dup2(open("/", O_PATH | O_CLOEXEC), STDERR_FILENO);
	bee_child_be_nice(0);
	bee_budget_set_recording(false);
	bee_proxy_set_patience(BEE_PATIENCE_MS, -1);
	while (recv(socket, &ready, 1, 0) == 1 && get(exchange_fd, &question)) {
		uint64_t cpu_ns = bee_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		answer_question(&server, &question, &answer);
		cpu_ns = bee_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
		if (!put(exchange_fd, &answer))
			return;
		send(socket, &cpu_ns, sizeof(cpu_ns), MSG_NOSIGNAL);
		bee_vec_free(&question);
		bee_vec_free(&answer);
	}
}

bool bee_name_server_start(struct bee_name_server *server, const struct bee_naming_options *options)
{
	int exchange_fd = bee_memfd_create("names", MFD_CLOEXEC), ends[2] = { -1, -1 };
	pid_t pid = -1;

	if (exchange_fd >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		pid = bee_detached_fork((int[]){ ends[1], exchange_fd }, 2, &server->child);
	if (pid == 0) {
		serve(options, ends[1], exchange_fd);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		close(exchange_fd);
		return false;
	}
	server->socket = ends[0];
	server->exchange_fd = exchange_fd;
	return true;
}

void bee_name_server_stop(struct bee_name_server *server)
{
	if (!server->child.pid)
		return;
	close(server->socket);
	close(server->exchange_fd);
	bee_detached_end(&server->child, SIGKILL);
}

bool bee_name_server_ask(struct bee_name_server *server, const struct bee_buf *question)
{
	return put(server->exchange_fd, question) && send(server->socket, "", 1, MSG_NOSIGNAL) == 1;
}

int bee_name_server_poll(struct bee_name_server *server, struct bee_buf *answer, uint64_t *cpu_ns)
{
	ssize_t size = recv(server->socket, cpu_ns, sizeof(*cpu_ns), MSG_DONTWAIT);

	if (size < 0 && errno == EAGAIN)
		return 0;
	return size == sizeof(*cpu_ns) && get(server->exchange_fd, answer) ? 1 : -1;
}
