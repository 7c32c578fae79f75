// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the child process that reads one file's DWARF, and collects its answers. */
#include "symbols/dwarf_worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/buf.h"
#include "base/children.h"
#include "base/cursor.h"
#include "base/detached.h"
#include "symbols/dwarf.h"

#define MAX_TEXT_BYTES (16 * BEE_KIB)
#define MAX_ANSWER_BYTES (32 * BEE_MIB)
#define BATCH_BYTES (16 * BEE_KIB)
#define ALARM_SECONDS 300

struct bee_dwarf_worker {
	struct bee_elf *elf;
	struct bee_detached child;
	bool is_stuck;
	uint64_t room_bytes;
	enum bee_lack failure;
	FILE *answers; /* NULL after a failure */
	struct bee_buf answer;
	BEE_VEC(struct bee_source_function) functions;
};

static void add_text(struct bee_buf *answer, const char *text)
{
	bee_buf_add(answer, text, strnlen(text, MAX_TEXT_BYTES));
	bee_buf_add(answer, "", 1);
}

/* An answer is its size, what it lacks, and then each function's symbol, source and line. */
static void add_answer(struct bee_buf *answers, struct bee_dwarf *dwarf, uint64_t address)
{
	const struct bee_source_function *functions = NULL;
	enum bee_lack lack = BEE_LACKS_SOUND_DWARF;
	size_t count = dwarf ? bee_dwarf_find(dwarf, address, &functions, &lack) : 0;
	size_t start = answers->len, size = 0;

	/* libdw passes over much that it cannot allocate, and then answers in part. */
	if (errno == ENOMEM)
		bee_out_of_memory();
	bee_buf_add(answers, &size, sizeof(size));
	bee_buf_varint(answers, lack);
	for (size_t depth = 0; depth < count; depth++) {
		add_text(answers, functions[depth].symbol);
		add_text(answers, functions[depth].source);
		bee_buf_varint(answers, functions[depth].line);
	}
	size = answers->len - start - sizeof(size);
	memcpy(answers->at + start, &size, sizeof(size));
}

static void work(const struct bee_dwarf_source *source, const uint64_t *addresses, size_t count,
		 FILE *out)
{
	errno = 0;

	struct bee_dwarf *dwarf = bee_dwarf_create(source);
	struct bee_buf answers = { 0 };

	for (size_t sent = 0, made; sent < count;) {
		alarm(ALARM_SECONDS);
		answers.len = 0;
		for (made = sent; made < count && answers.len < BATCH_BYTES; made++)
			add_answer(&answers, dwarf, addresses[made]);
		if (dwarf && !bee_dwarf_is_unchanged(dwarf)) {
			bee_dwarf_destroy(dwarf);
			dwarf = NULL;
			continue;
		}
		fwrite(answers.at, 1, answers.len, out);
		sent = made;
	}
	fflush(out);
	bee_vec_free(&answers);
	bee_dwarf_destroy(dwarf);
}

static void become_worker(uint64_t room_bytes)
{
	sigset_t alarm_only;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	bee_elf_allow_blocking();
	bee_budget_confine(room_bytes);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
	alarm(ALARM_SECONDS);
}

struct bee_dwarf_worker *bee_dwarf_worker_start(const struct bee_dwarf_source *source,
						const uint64_t *addresses, size_t count)
{
	struct bee_dwarf_worker *worker = bee_new(struct bee_dwarf_worker);
	struct bee_elf *elf = source->elf;
	int ends[2];

	worker->elf = elf;
	/* Each worker may take all of the room, so only one runs at a time. */
	bee_turn_take();
	worker->room_bytes = bee_budget_room(BEE_SHARE_HALF);
	if (pipe2(ends, O_CLOEXEC) != 0)
		return worker;

	const int kept[] = { ends[1], bee_elf_fd(elf), bee_elf_fd(source->program) };
	pid_t pid = bee_detached_fork(kept, BEE_ARRAY_LEN(kept), &worker->child);

	if (pid == 0) {
		FILE *out = fdopen(ends[1], "w");

		become_worker(worker->room_bytes);
		if (out)
			work(source, addresses, count, out);
		_exit(0);
	}
	if (pid < 0 && errno == ENOMEM)
		worker->failure = BEE_LACKS_ROOM_FOR_DWARF;
	close(ends[1]);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	worker->answers = fdopen(ends[0], "r");
	return worker;
}

/* Gives the child's status. */
static int end_child(struct bee_dwarf_worker *worker, int signal_number)
{
	if (worker->answers)
		fclose(worker->answers);
	worker->answers = NULL;
	return bee_detached_end(&worker->child, signal_number);
}

void bee_dwarf_worker_end(struct bee_dwarf_worker *worker)
{
	if (!worker)
		return;
	end_child(worker, SIGKILL);
	bee_turn_end();
	bee_vec_free(&worker->answer);
	bee_vec_free(&worker->functions);
	free(worker);
}

static bool receive(struct bee_dwarf_worker *worker, void *bytes, size_t size)
{
	FILE *in = worker->answers;

	for (size_t done = 0; done < size; clearerr(in)) {
		done += fread((char *)bytes + done, 1, size - done, in);
		if (done == size)
			break;
		if (feof(in) || errno != EAGAIN)
			return false;
		worker->is_stuck = !bee_detached_await(&worker->child, fileno(in));
		if (worker->is_stuck)
			return false;
	}
	return true;
}

static bool receive_answer(struct bee_dwarf_worker *worker)
{
	size_t size;

	if (!worker->answers || !receive(worker, &size, sizeof(size)) || size > MAX_ANSWER_BYTES)
		return false;
	bee_vec_reserve(&worker->answer, size);
	worker->answer.len = size;
	return receive(worker, worker->answer.at, size);
}

static enum bee_lack explain_failure(struct bee_dwarf_worker *worker)
{
	/* End the child by SIGALRM, so that death by SIGKILL can only be the kernel's doing. */
	int status = end_child(worker, SIGALRM);

	if (worker->is_stuck) {
		bee_elf_complain(worker->elf,
				 "has debug information on a mount that does not answer");
		return BEE_LACKS_ANSWER;
	}
	if (WIFEXITED(status) ? WEXITSTATUS(status) != BEE_STATUS_NO_MEMORY :
				WTERMSIG(status) != SIGKILL) {
		if (bee_elf_is_unchanged(worker->elf))
			bee_elf_complain(worker->elf,
					 "has debug information that is damaged or too large");
		return BEE_LACKS_SOUND_DWARF;
	}
	bee_warn(
		"%s has debug information that does not fit in memory (the budget leaves %.1f MB); "
		"its inlined functions and lines are given up",
		bee_elf_facts(worker->elf)->path, (double)worker->room_bytes / 1e6);
	return BEE_LACKS_ROOM_FOR_DWARF;
}

size_t bee_dwarf_worker_next(struct bee_dwarf_worker *worker, struct bee_source_function **out,
			     enum bee_lack *lack)
{
	if (!worker->failure && !receive_answer(worker))
		worker->failure = explain_failure(worker);
	*lack = worker->failure;
	if (worker->failure)
		return 0;

	struct bee_cursor cur = bee_cursor(worker->answer.at, worker->answer.len);

	*lack = (enum bee_lack)(bee_take_varint(&cur) % BEE_NR_LACKS);
	worker->functions.len = 0;
	while (bee_cursor_left(&cur)) {
		const char *symbol = bee_take_text(&cur), *source = bee_take_text(&cur);

		bee_vec_push(&worker->functions,
			     { symbol, source, (uint32_t)bee_take_varint(&cur) });
	}
	*out = worker->functions.at;
	return worker->functions.len;
}
