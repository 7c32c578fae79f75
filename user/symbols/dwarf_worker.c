// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/dwarf_worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "symbols/dwarf.h"

#define MAX_TEXT_BYTES (16 * BEE_KIB)
#define MAX_ANSWER_BYTES (32 * BEE_MIB)
#define ADDRESSES_PER_ALARM 256
#define ALARM_SECONDS 300

struct bee_dwarf_worker {
	struct bee_elf *elf;
	pid_t pid;
	FILE *answers; /* NULL after a failure */
	struct bee_buf answer;
	BEE_VEC(struct bee_source_function) functions;
};

static void add_text(struct bee_buf *answer, const char *text)
{
	bee_buf_add(answer, text, strnlen(text, MAX_TEXT_BYTES));
	bee_buf_add(answer, "", 1);
}

/* An answer is its size, and then each function's symbol, source and line. */
static void work(struct bee_elf *elf, const struct bee_debug_search *search,
		 const uint64_t *addresses, size_t count, FILE *out)
{
	struct bee_dwarf *dwarf = bee_dwarf_create(elf, search);
	const struct bee_source_function *functions = NULL;
	struct bee_buf answer = { 0 };

	for (size_t i = 0; i < count; i++) {
		size_t nr_functions = dwarf ? bee_dwarf_find(dwarf, addresses[i], &functions) : 0;

		if (i % ADDRESSES_PER_ALARM == 0)
			alarm(ALARM_SECONDS);
		answer.len = 0;
		for (size_t depth = 0; depth < nr_functions; depth++) {
			add_text(&answer, functions[depth].symbol);
			add_text(&answer, functions[depth].source);
			bee_buf_varint(&answer, functions[depth].line);
		}
		fwrite(&answer.len, sizeof(answer.len), 1, out);
		fwrite(bee_buf_text(&answer), 1, answer.len, out);
	}
	fflush(out);
	bee_vec_free(&answer);
	bee_dwarf_destroy(dwarf);
}

static void become_worker(void)
{
	sigset_t alarm_only;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
	alarm(ALARM_SECONDS);
}

struct bee_dwarf_worker *bee_dwarf_worker_start(struct bee_elf *elf,
						const struct bee_debug_search *search,
						const uint64_t *addresses, size_t count)
{
	struct bee_dwarf_worker *worker = bee_new(struct bee_dwarf_worker);
	int ends[2];

	worker->elf = elf;
	if (pipe2(ends, O_CLOEXEC) != 0)
		return worker;
	worker->pid = fork();
	if (worker->pid == 0) {
		FILE *out = fdopen(ends[1], "w");

		close(ends[0]);
		become_worker();
		if (out)
			work(elf, search, addresses, count, out);
		_exit(0);
	}
	close(ends[1]);
	worker->answers = fdopen(ends[0], "r");
	return worker;
}

void bee_dwarf_worker_end(struct bee_dwarf_worker *worker)
{
	if (!worker)
		return;
	if (worker->answers)
		fclose(worker->answers);
	if (worker->pid > 0) {
		kill(worker->pid, SIGKILL);
		while (waitpid(worker->pid, NULL, 0) < 0 && errno == EINTR)
			continue;
	}
	bee_vec_free(&worker->answer);
	bee_vec_free(&worker->functions);
	free(worker);
}

static bool receive(FILE *in, void *bytes, size_t size)
{
	for (size_t done = 0; done < size; clearerr(in)) {
		done += fread((char *)bytes + done, 1, size - done, in);
		if (done < size && (feof(in) || errno != EINTR))
			return false;
	}
	return true;
}

static bool receive_answer(struct bee_dwarf_worker *worker)
{
	size_t size;

	if (!worker->answers || !receive(worker->answers, &size, sizeof(size)) ||
	    size > MAX_ANSWER_BYTES)
		return false;
	bee_vec_reserve(&worker->answer, size);
	worker->answer.len = size;
	return receive(worker->answers, worker->answer.at, size);
}

size_t bee_dwarf_worker_next(struct bee_dwarf_worker *worker, struct bee_source_function **out)
{
	if (!receive_answer(worker)) {
		if (worker->answers)
			fclose(worker->answers);
		worker->answers = NULL;
		bee_elf_complain(worker->elf, "has debug information that is damaged or too large");
		return 0;
	}
	worker->functions.len = 0;
	for (struct bee_cursor cur = bee_cursor(worker->answer.at, worker->answer.len);
	     bee_cursor_left(&cur);) {
		const char *symbol = bee_take_text(&cur), *source = bee_take_text(&cur);

		bee_vec_push(&worker->functions,
			     { symbol, source, (uint32_t)bee_take_varint(&cur) });
	}
	*out = worker->functions.at;
	return worker->functions.len;
}
