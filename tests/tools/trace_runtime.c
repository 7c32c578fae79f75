// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: trace_runtime [-F HZ] [-d MS] [-i COUNT] [-r] [-s SEED] CAPTURE {-p PID | -- COMMAND...}
 *
 * Records with ptrace in place of the module, so that runtimes can be tested with no guest. It stops
 * each thread of a process and its descendants, copies its stack, runs the module's own walk, and
 * gives the module's kind of record to a real session, as late as beeread would. For x86-64.
 *
 * Each thread gets a sample, whether it runs or not; with -r, only if it does. -i ends with one at
 * each of so many instructions, once walks are under way. -s also writes what the decoders were told,
 * as a seed for their fuzz targets, and ends once it has enough.
 */
#include <beeprof/walk.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/proxy.h"
#include "process/procfs.h"
#include "record/encode/naming.h"
#include "record/module/decoder.h"
#include "record/session.h"

#ifdef __x86_64__
#include "runtime_seed.h"

#define DRAIN_EVERY_NS (125 * BEE_NS_PER_MS)
#define COPY_BYTES (256 * BEE_KIB)
#define RED_ZONE_BYTES 128
#define CODE_BYTES 512
#define CODE_BYTES_BEFORE_PC 128
#define NR_REGS 17
#define WALKS_BEFORE_STEPS 100 /* Lua's are learnt from stacks */

static struct tracer {
	struct bee_live_source live;
	struct bee_walk_source walk_source;
	struct bee_ring_decoder decoder;
	struct bee_queue queue;
	struct bee_buf records;
	size_t nr_drained_bytes;
	struct bee_map sets; /* by id and whether that is a thread's; an empty one is none */
	struct bee_walk_runner runner;
	pid_t root, stopped;
	uint64_t period_ns, nr_steps, nr_walked;
	bool takes_only_running, has_stepped, has_ended;
	int status;
} tracer = { .period_ns = BEE_NS_PER_S / 499 };

static size_t read_memory(uint64_t address, void *bytes, size_t size)
{
	const struct iovec local = { bytes, size }, remote = { bee_map_pointer(address), size };
	ssize_t got = process_vm_readv(tracer.stopped, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

static int read_bytes(struct bee_walk_runner *runner, __u64 address, void *to, unsigned int bytes)
{
	(void)runner;
	return read_memory(address, to, bytes) == bytes;
}

static void note_end(pid_t tid, int status)
{
	if (tid == tracer.root && !WIFSTOPPED(status)) {
		tracer.has_ended = true;
		tracer.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
}

/* Gives the signal to pass on when the thread is let go, or -1 if it has not stopped. */
static int await_stop(pid_t tid, struct user_regs_struct *regs)
{
	int status;

	if (waitpid(tid, &status, __WALL) != tid)
		return -1;
	note_end(tid, status);
	if (!WIFSTOPPED(status))
		return -1;
	tracer.stopped = tid;
	if (ptrace(PTRACE_GETREGS, tid, NULL, regs) != 0)
		*regs = (struct user_regs_struct){ 0 };
	return status >> 16 || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

static int stop_thread(pid_t tid, struct user_regs_struct *regs)
{
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
		return -1;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return await_stop(tid, regs);
}

static void let_go(pid_t tid, int signal)
{
	int status;

	/* One that has been killed meanwhile keeps its process from ending, until it is reaped. */
	if (ptrace(PTRACE_DETACH, tid, NULL, bee_map_pointer((uint64_t)signal)) != 0 &&
	    waitpid(tid, &status, __WALL) == tid)
		note_end(tid, status);
}

static uint64_t thread_pointer(struct bee_walk_source *source, uint32_t tid)
{
	struct user_regs_struct regs;
	int signal = stop_thread((pid_t)tid, &regs);

	(void)source;
	if (signal < 0)
		return 0;
	let_go((pid_t)tid, signal);
	return regs.fs_base;
}

static bool set_walks(struct bee_walk_source *source, const struct bee_walk_set *set)
{
	uint64_t key = bee_pair(set->tid, set->is_for_thread);

	(void)source;
	free(bee_map_get_ptr(&tracer.sets, key));
	bee_map_put_ptr(&tracer.sets, key, bee_memdup(set, sizeof(*set)));
	return true;
}

static const struct bee_walk_set *find_set(uint32_t id, bool is_thread)
{
	const struct bee_walk_set *set = bee_map_get_ptr(&tracer.sets, bee_pair(id, is_thread));

	return set && set->number ? set : NULL;
}

static void inherit_sets(uint32_t child, uint32_t pid, uint32_t tid)
{
	for (uint8_t is_thread = 0; is_thread < 2; is_thread++) {
		const struct bee_walk_set *from = find_set(is_thread ? tid : pid, is_thread);
		struct bee_walk_set set = from ? *from : (struct bee_walk_set){ 0 };

		set.tid = child;
		set.is_for_thread = is_thread;
		if (!bee_map_get(&tracer.sets, bee_pair(child, is_thread)))
			set_walks(NULL, &set);
	}
}

static uint8_t *add_piece(struct bee_stack *stack, uint8_t *at, uint64_t address, size_t size)
{
	struct bee_piece *piece = (void *)at;

	*piece = (struct bee_piece){ .address = address };
	piece->size_bytes = (uint32_t)read_memory(address, piece + 1, size);
	stack->nr_pieces++;
	return (uint8_t *)(piece + 1) + ((piece->size_bytes + 7) & ~7U);
}

static uint8_t *add_stack(const struct bee_task *task, const struct user_regs_struct *r,
			  struct bee_stack *stack)
{
	const __u64 values[NR_REGS] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
					r->rbp, r->rsp, r->r8,	r->r9,	r->r10, r->r11,
					r->r12, r->r13, r->r14, r->r15, r->rip };
	const struct bee_walk_set *set = find_set(task->tid, true) ?: find_set(task->pid, false);
	uint8_t *at = mempcpy(stack + 1, values, sizeof(values));

	*stack = (struct bee_stack){ .abi = BEE_ABI_X86_64,
				     .copy_end = BEE_COPY_LIMIT,
				     .flags = set ? BEE_STACK_WALKED : 0,
				     .nr_regs = NR_REGS,
				     .valid_regs = (1 << NR_REGS) - 1 };
	at = add_piece(stack, at, (r->rsp - RED_ZONE_BYTES) & ~7ULL, COPY_BYTES);
	at = add_piece(stack, at, (r->rip - CODE_BYTES_BEFORE_PC) & ~7ULL, CODE_BYTES);
	tracer.runner.read = read_bytes;
	tracer.runner.regs = values;
	tracer.runner.valid_regs = stack->valid_regs;
	tracer.runner.thread_pointer = r->fs_base;
	tracer.runner.word_bytes = sizeof(uint64_t);
	tracer.runner.words_left = BEE_WALK_MAX_WORDS;
	bee_runner_begin(&tracer.runner);
	tracer.nr_walked += set != NULL;
	return set ? bee_runner_run(&tracer.runner, set, at) : at;
}

static void add_sample(uint32_t pid, uint32_t tid, const struct bee_proc_stat *stat,
		       const struct user_regs_struct *regs)
{
	struct bee_buf *records = &tracer.records;

	bee_vec_reserve(records, records->len + 2 * COPY_BYTES);

	struct bee_sample_record *record = (void *)(records->at + records->len);

	*record = (struct bee_sample_record){
		.header = { .type = BEE_RECORD_SAMPLE, .time_ns = bee_clock_ns(CLOCK_MONOTONIC) },
		.task = { .tid = tid,
			  .pid = pid,
			  .priority = BEE_DEFAULT_PRIORITY,
			  .flags = BEE_TASK_FOLLOWED },
		.period = tracer.period_ns,
	};
	memcpy(record->task.name, stat->name, sizeof(record->task.name));
	record->header.size_bytes =
		(uint32_t)(add_stack(&record->task, regs, (void *)(record + 1)) -
			   (uint8_t *)record);
	records->len += regs->rip ? record->header.size_bytes : 0;
}

static void sample_thread(uint32_t pid, uint32_t tid)
{
	struct user_regs_struct regs;
	struct bee_proc_stat stat;
	int signal;

	if (!bee_proc_stat(tid, &stat) ||
	    !strchr(tracer.takes_only_running ? "R" : "RS", stat.state) ||
	    (signal = stop_thread((pid_t)tid, &regs)) < 0)
		return;
	add_sample(pid, tid, &stat, &regs);
	tracer.has_stepped = tracer.nr_steps && tracer.nr_walked >= WALKS_BEFORE_STEPS;
	for (uint64_t left = tracer.nr_steps; tracer.has_stepped && left && !signal; left--) {
		ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL);
		if ((signal = await_stop((pid_t)tid, &regs)) < 0)
			return;
		add_sample(pid, tid, &stat, &regs);
	}
	let_go((pid_t)tid, signal);
}

static void sample_family(uint32_t pid) /* NOLINT(misc-no-recursion) */
{
	struct bee_ids tids = { 0 };
	struct bee_buf children = { 0 };

	bee_proc_list(pid, &tids);
	bee_vec_for_each(tid, &tids) {
		char *path = bee_format("/proc/%u/task/%u/children", pid, *tid), *at;

		sample_thread(pid, *tid);
		children.len = 0;
		bee_read_file(AT_FDCWD, path, BEE_MIB, &children);
		at = bee_buf_text(&children);
		for (uint32_t child; (child = (uint32_t)strtoul(at, &at, 10));) {
			inherit_sets(child, pid, *tid);
			sample_family(child);
		}
		free(path);
	}
	bee_vec_free(&children);
	bee_vec_free(&tids);
}

static const struct bee_record *next_record(void)
{
	const struct bee_record *record = NULL;

	if (tracer.nr_drained_bytes < tracer.records.len)
		record = (const void *)(tracer.records.at + tracer.nr_drained_bytes);
	else
		tracer.nr_drained_bytes = tracer.records.len = 0;
	tracer.queue.next_ns = record ? record->time_ns : BEE_NEVER_NS;
	return record;
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *error)
{
	const struct bee_record *record = next_record();

	(void)queue, (void)until_ns, (void)error;
	if (!bee_decode_record(&tracer.decoder, 0, record))
		errx(1, "a record makes no sense");
	tracer.nr_drained_bytes += record->size_bytes;
	next_record();
	return 1;
}

static int look(struct bee_record_source *source, struct bee_look *found, struct bee_merge *merge,
		struct bee_error *error)
{
	(void)source, (void)error;
	found->now_ns = found->complete_ns = bee_clock_ns(CLOCK_MONOTONIC);
	tracer.queue = (struct bee_queue){ .rank = BEE_RANK_KERNEL, .drain = drain };
	next_record();
	bee_merge_add(merge, &tracer.queue);
	return 0;
}

static int set_up(struct bee_live_source *live, const struct bee_record_config *config,
		  uint32_t followed_pid, struct bee_error *error)
{
	static const struct bee_cpu_set none;

	(void)config, (void)followed_pid, (void)error;
	live->rule_bytes = 20 * BEE_MIB;
	live->sideband_bytes = 256 * BEE_KIB;
	live->omits_kernel = live->follows_only = true;
	live->spared = &none;
	return 0;
}

static int start(struct bee_live_source *live, struct bee_encoder *encoder, struct bee_error *error)
{
	(void)live, (void)error;
	bee_ring_decoder_init(&tracer.decoder, encoder, UINT64_MAX);
	tracer.walk_source = (struct bee_walk_source){ .set_walks = set_walks,
						       .thread_pointer = thread_pointer };
	bee_runtimes_set_source(encoder->stacks.runtime_frames.runtimes, &tracer.walk_source);
	return 0;
}

static int stop(struct bee_live_source *live, struct bee_error *error)
{
	(void)live, (void)error;
	return 0;
}

static void do_nothing(struct bee_live_source *live)
{
	(void)live;
}

/* The command waits for a byte on the descriptor that this gives. */
static int fork_command(char **command)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC) != 0 || (tracer.root = fork()) < 0)
		err(1, "cannot fork");
	if (tracer.root)
		return ends[1];
	close(ends[1]);
	if (read(ends[0], &byte, 1) == 1)
		execvp(command[0], command);
	err(127, "cannot run %s", command[0]);
}

static void record(struct bee_session *session, uint64_t end_ns, bool is_our_child)
{
	uint64_t drain_ns = 0, now_ns;
	struct bee_error error;
	int status;

	while (!tracer.has_ended && !tracer.has_stepped && seed.nr_stacks < SEED_STACKS &&
	       (now_ns = bee_clock_ns(CLOCK_MONOTONIC)) < end_ns) {
		if (now_ns >= drain_ns) {
			if (bee_session_drain(session, UINT64_MAX, &error) < 0)
				errx(1, "%s", error.text);
			drain_ns = now_ns +
				   BEE_MIN(DRAIN_EVERY_NS,
					   bee_runtimes_patience_ns(bee_session_runtimes(session)));
		}
		sample_family((uint32_t)tracer.root);
		usleep((useconds_t)(tracer.period_ns / BEE_NS_PER_US));
		if (!is_our_child)
			tracer.has_ended = bee_proc_has_ended((uint32_t)tracer.root);
		else if (waitpid(tracer.root, &status, WNOHANG) == tracer.root)
			note_end(tracer.root, status);
	}
}

int main(int argc, char **argv)
{
	static const struct bee_live_ops ops = { .set_up = set_up,
						 .start = start,
						 .stop = stop,
						 .close = do_nothing,
						 .destroy = do_nothing };
	static struct bee_record_config config = {
		.features = BEE_SOURCE_SAMPLES,
		.stack_bytes = COPY_BYTES,
		.from = BEE_FROM_MODULE,
		.nr_samplers = 1,
		.samplers = { { .name = "cpu-clock",
				.event = { .type = PERF_TYPE_SOFTWARE,
					   .flags = BEE_EVENT_BY_RATE } } },
	};
	static const struct bee_naming_options naming = { .no_inlines = true };
	static struct bee_session session = { .source = &tracer.live, .naming = &naming };
	uint64_t duration_ns = 3600 * BEE_NS_PER_S;
	const char *seed_path = NULL;
	struct bee_error error;

	for (int option; (option = getopt(argc, argv, "F:d:i:p:rs:")) != -1;) {
		if (option == 'F')
			tracer.period_ns = BEE_NS_PER_S / BEE_MAX(strtoull(optarg, NULL, 10), 1);
		else if (option == 'd')
			duration_ns = strtoull(optarg, NULL, 10) * BEE_NS_PER_MS;
		else if (option == 'i')
			tracer.nr_steps = strtoull(optarg, NULL, 10);
		else if (option == 'p')
			tracer.root = (pid_t)strtol(optarg, NULL, 10);
		else if (option == 's')
			seed_path = optarg;
		else if (option == 'r')
			tracer.takes_only_running = true;
		else
			return 2;
	}
	if (optind == argc || !tracer.root == (optind + 1 == argc))
		errx(2, "see the top of tests/tools/trace_runtime.c");

	const char *path = argv[optind];
	int gate = tracer.root ? -1 : fork_command(argv + optind + 1);
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0)
		err(1, "%s", path);
	seed.is_wanted = seed_path;
	config.sample_hz = (uint32_t)(BEE_NS_PER_S / tracer.period_ns);
	tracer.live =
		(struct bee_live_source){ .source = { .fd = -1, .look = look },
					  .ops = &ops,
					  .nr_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_CONF) };
	if (bee_session_prepare(&session, &config, (uint32_t)tracer.root, path, &error) < 0 ||
	    bee_session_start(&session, fd, &error) < 0)
		errx(1, "%s", error.text);
	bee_runtimes_expect(bee_session_runtimes(&session));
	if (gate >= 0 && write(gate, "", 1) != 1)
		err(1, "cannot start the command");
	fputs("recording\n", stderr);
	record(&session, bee_clock_ns(CLOCK_MONOTONIC) + duration_ns, gate >= 0);
	if (bee_session_finish(&session, UINT64_MAX, &error) < 0 ||
	    bee_name_recording(fd, path, &naming, &session.files, session.encoder.writer, &error) <
		    0)
		errx(1, "%s", error.text);
	if (gate >= 0 && !tracer.has_ended)
		kill(tracer.root, SIGKILL);
	if (seed_path)
		write_seed(seed_path);
	bee_session_free(&session);
	bee_proxy_stop();
	return tracer.status;
}
#else
int main(void)
{
	errx(1, "only x86-64 is supported");
}
#endif
