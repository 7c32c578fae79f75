// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the child that names retired files, and collects its answers. */
#include "record/early_names.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/children.h"
#include "base/io.h"
#include "base/proxy.h"
#include "symbols/jit_map.h"
#include "symbols/kept_names.h"
#include "symbols/symbolizer.h"

/* The pipe is emptied only once for each drain of the rings. */
#define PIPE_BYTES (1024 * 1024)

struct answers {
	const uint64_t *offsets;
	struct bee_buf names;
	enum bee_lack lack; /* the file's own */
};

static void keep_place(void *context, size_t index, const struct bee_place *found)
{
	struct answers *answers = context;
	struct bee_place place = *found;

	place.lack = answers->lack ?: place.lack;
	bee_kept_names_add(&answers->names, answers->offsets[index], &place);
}

/* A descriptor of our own would outlive the recorder's, and keep the file's space and its mount. */
static bool let_go_and_check(const struct bee_file *file)
{
	bee_held_rest();

	bool is_held = bee_held_stat(file->handle, &(struct stat){ 0 }) == 0 || errno != EBADF;

	bee_held_rest();
	return is_held;
}

static struct bee_buf name_file(struct bee_file *file, const struct bee_naming_options *options)
{
	BEE_VEC(uint64_t) offsets = { 0 };

	bee_map_for_each(entry, &file->offsets)
		bee_vec_push(&offsets, entry->key);
	bee_vec_sort(&offsets, bee_compare_u64);

	struct bee_elf *elf = bee_file_elf_for_naming(file);
	char *root = file->root ? bee_held_path(file->root) : NULL;
	struct answers answers = { .offsets = offsets.at, .lack = bee_file_lack(file) };
	struct bee_place_query query = { .offsets = offsets.at,
					 .count = offsets.len,
					 .answer = keep_place,
					 .context = &answers };
	struct bee_symbol_options symbol_options = {
		.search = { .dirs = options->debug_dirs.at,
			    .nr_dirs = options->debug_dirs.len,
			    .root = options->symfs ?: root },
		.skips_dwarf = options->no_inlines,
	};

	if (elf)
		bee_symbolize_all(elf, &symbol_options, &query);
	else if (file->key.kind == BEE_FILE_JIT)
		bee_jit_map_name_all(file->handle, file->path, &query);
	/* A file that the recorder has closed meanwhile, for want of room, may be half read. */
	if (!let_go_and_check(file) && elf)
		answers.names.len = 0;
	free(root);
	free(offsets.at);
	return answers.names;
}

/* Each answer is its size, and then a file's names. */
static void work(const struct bee_file_list *files, const struct bee_naming_options *options,
		 size_t max_bytes, int fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	bee_child_be_nice(0);
	bee_proxy_set_patience(BEE_PATIENCE_MS, -1);
	bee_vec_for_each(file, files) {
		struct bee_buf names = name_file(*file, options);
		size_t size = names.len <= max_bytes ? names.len : 0;

		if (bee_write_all(fd, &size, sizeof(size)) < 0 ||
		    bee_write_all(fd, names.at, size) < 0)
			return;
		free(names.at);
	}
}

static void start_child(struct bee_early_namer *namer, const struct bee_naming_options *options,
			size_t max_bytes)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);

	pid_t pid = bee_detached_fork(&ends[1], 1, &namer->child);

	if (pid == 0) {
		work(&namer->waiting, options, max_bytes, ends[1]);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return;
	}
	namer->answers_fd = ends[0];
	namer->nr_given = namer->waiting.len;
}

static void end_child(struct bee_early_namer *namer)
{
	if (namer->child.pid)
		close(namer->answers_fd);
	bee_detached_end(&namer->child, SIGKILL);
	bee_vec_free(&namer->answers);
	namer->nr_given = 0;
}

static void finish_first(struct bee_early_namer *namer, size_t count, struct bee_file_list *done)
{
	for (size_t i = 0; i < count; i++)
		bee_vec_push(done, namer->waiting.at[i]);
	namer->waiting.len -= count;
	memmove(namer->waiting.at, namer->waiting.at + count,
		namer->waiting.len * sizeof(struct bee_file *));
}

static void take_answers(struct bee_early_namer *namer, struct bee_file_list *done)
{
	struct bee_buf *answers = &namer->answers;
	size_t used = 0, count = 0, size;
	ssize_t got;

	do {
		bee_vec_reserve(answers, answers->len + 4096);
		got = read(namer->answers_fd, answers->at + answers->len,
			   answers->cap - answers->len);
		answers->len += got > 0 ? (size_t)got : 0;
	} while (got > 0);
	for (; answers->len - used >= sizeof(size); used += sizeof(size) + size) {
		memcpy(&size, answers->at + used, sizeof(size));
		if (size > answers->len - used - sizeof(size))
			break;
		bee_buf_add(&namer->waiting.at[count++]->names, answers->at + used + sizeof(size),
			    size);
	}
	answers->len -= used;
	memmove(answers->at, answers->at + used, answers->len);
	/* If the child has died, the file that it was reading is not tried again. */
	count += got == 0 && count < namer->nr_given;
	finish_first(namer, count, done);
	namer->nr_given -= count;
	if (got == 0 || !namer->nr_given)
		end_child(namer);
}

void bee_early_namer_poll(struct bee_early_namer *namer, const struct bee_naming_options *options,
			  size_t max_bytes, struct bee_file_list *done)
{
	if (namer->child.pid)
		take_answers(namer, done);
	if (namer->child.pid || !namer->waiting.len)
		return;
	start_child(namer, options, max_bytes);
	if (!namer->child.pid)
		finish_first(namer, namer->waiting.len, done);
}

void bee_early_namer_free(struct bee_early_namer *namer)
{
	end_child(namer);
	bee_vec_free(&namer->waiting);
}
