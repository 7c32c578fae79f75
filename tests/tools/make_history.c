// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: make_history DIR KEEP_SECONDS KEEP_BYTES < SCRIPT
 *
 * Plays a machine's periods to the history's keeper, as fast as that takes them. Each line is one of:
 *
 *   boot REALTIME_S       another boot, at this time by its clock; the recording starts 20 s later
 *   clock SECONDS         the clock is set by so much
 *   skip SECONDS          nothing is recorded for so long
 *   plain STEPS FUNCTION  see add_plain()
 *   stall STEPS FUNCTION  the same, and a trigger trips 3 s into the first step
 *   late STEPS FUNCTION   as plain, in drafts that lack the program's names
 *   names 0               the repeats of those drafts
 *   throttled STEPS       as plain, and see add_throttle()
 *   varied STEPS          as plain, and see add_varied()
 *   busy STEPS            two busy CPUs, 300 sleepers, and processes that come and go
 *   empty                 removes all the folder's files
 *   memory                prints the resident kilobytes
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/children.h"
#include "base/language.h"
#include "base/syscalls.h"
#include "history/keeper.h"

#define STEP_NS BEE_MAX_STEP_NS
#define HZ 19
#define BOOT_NS (20 * BEE_NS_PER_S)

static struct bee_keeper keeper;
static struct bee_writer *writer;
static uint64_t now_ns, realtime_of_boot_ns, nr_steps, random_state = 1;
static bool omits_names;
static BEE_VEC(struct bee_period) repeats;

static uint32_t pick(uint32_t limit)
{
	random_state = random_state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(random_state >> 33) % limit;
}

static uint32_t add_thread(uint32_t pid, uint32_t parent_pid, const char *name, const char *cgroup)
{
	struct bee_process_info process = { .serial = pid,
					    .pid = pid,
					    .parent_pid = parent_pid,
					    .flags = BEE_PROCESS_FOLLOWED,
					    .cgroup = bee_writer_text(writer, cgroup) };
	struct bee_thread_info thread = {
		.serial = pid, .tid = pid, .name = bee_writer_text(writer, name), .priority = 120
	};

	thread.process = bee_writer_process(writer, now_ns, &process);
	return bee_writer_thread(writer, now_ns, &thread);
}

static uint32_t add_file(uint32_t serial, const char *path, enum bee_language language)
{
	return bee_writer_file(
		writer, &(struct bee_file_info){ .serial = serial,
						 .kind = language ? BEE_FILE_RUNTIME : BEE_FILE_ELF,
						 .language = language,
						 .path = bee_writer_text(writer, path) });
}

/* With no @name, one is made up, as long and as hard to deflate as a real one. */
static uint32_t call(uint32_t caller, uint32_t file, uint64_t number, const char *name)
{
	bool is_new;
	uint32_t frame = bee_writer_frame(writer, file, number, &is_new);
	char made[40];

	if (is_new && !name)
		snprintf(made, sizeof(made), "module%u_handle_%08" PRIx32,
			 (unsigned int)(number % 50), (uint32_t)bee_hash_u64(number));
	if (is_new && !(omits_names && file == 1))
		bee_writer_name(writer, &(struct bee_name_info){ .frame = frame,
								 .function = bee_writer_text(
									 writer, name ?: made) });
	return bee_writer_call(writer, caller ?: bee_writer_root(writer, BEE_STOP_ROOT), frame);
}

static uint32_t named_call(uint32_t caller, uint32_t file, const char *name)
{
	return call(caller, file, bee_hash_bytes(name, strlen(name)) >> 1, name);
}

static void add(uint64_t after_ns, uint32_t thread, struct bee_event event)
{
	event.time_ns = now_ns + after_ns;
	event.thread = thread;
	bee_writer_event(writer, &event);
}

static void add_samples(uint64_t after_ns, uint32_t thread, uint32_t stack, unsigned int count)
{
	while (count--)
		add(after_ns, thread,
		    (struct bee_event){
			    .type = BEE_EVENT_SAMPLE,
			    .sample = { .stack = stack, .period = BEE_NS_PER_S / HZ } });
}

static uint32_t add_wait(enum bee_wait_kind kind, const char *name)
{
	struct bee_wait_info wait = { .serial = kind, .kind = kind };

	wait.call = bee_writer_text(writer, kind == BEE_WAIT_FILE ? "fsync" : "read");
	wait.name = bee_writer_text(writer, name);
	return bee_writer_wait(writer, &wait);
}

static void add_sleeper(uint32_t thread, uint32_t stack, uint32_t wait)
{
	add(0, 0,
	    (struct bee_event){ .type = BEE_EVENT_WAITING,
				.waiting = { .waiter = thread,
					     .state = BEE_THREAD_SLEEPING,
					     .stack = stack,
					     .wait = wait } });
}

static void add_switch(uint64_t after_ns, uint32_t from, enum bee_thread_state state,
		       uint32_t stack, uint32_t to)
{
	add(after_ns, from,
	    (struct bee_event){ .type = BEE_EVENT_SWITCH,
				.sched_switch = { .next = to, .state = state, .stack = stack } });
}

/* @thread is asleep, and runs on CPU 0, which is idle, for @ns. */
static void add_slice(uint64_t after_ns, uint64_t ns, uint32_t thread, uint32_t stack)
{
	add(after_ns, 0, (struct bee_event){ .type = BEE_EVENT_WAKING, .waking.target = thread });
	add_switch(after_ns, 0, BEE_THREAD_RUNNABLE, 0, thread);
	add_switch(after_ns + ns, thread, BEE_THREAD_SLEEPING, stack, 0);
}

static void add_brief_life(uint64_t after_ns, uint32_t parent, uint32_t child)
{
	add(after_ns, parent, (struct bee_event){ .type = BEE_EVENT_FORK, .fork.child = child });
	add_switch(after_ns, 0, BEE_THREAD_RUNNABLE, 0, child);
	add(after_ns, child, (struct bee_event){ .type = BEE_EVENT_EXIT });
	add_switch(after_ns, child, BEE_THREAD_DEAD, 0, 0);
}

/* db wakes at 7 s, and waits 1 s for a CPU, of which it is throttled for the first 600 ms. */
static void add_throttle(uint32_t db, uint32_t stack)
{
	struct bee_event event = { .type = BEE_EVENT_THROTTLED,
				   .throttled = { .waiter = db,
						  .ago_ns = BEE_NS_PER_S,
						  .duration_ns = 600 * BEE_NS_PER_MS } };

	event.throttled.cgroup = bee_writer_text(writer, "/system.slice/db.service");
	add(7 * BEE_NS_PER_S, 0,
	    (struct bee_event){ .type = BEE_EVENT_WAKING, .waking.target = db });
	add(8 * BEE_NS_PER_S, 0, event);
	add_switch(8 * BEE_NS_PER_S, 0, BEE_THREAD_RUNNABLE, 0, db);
	add_switch(8 * BEE_NS_PER_S, db, BEE_THREAD_SLEEPING, stack, 0);
}

/*
 * api (100) has 30 samples in main;FUNCTION and 5 in Python's main;render, and sleeps in main;poll
 * for all but 2.5003 s. Its child cc, a new one each time, has 2 in compile. db (200) sleeps in
 * main;fsync throughout, on /data/journal. api's first 4 s are on a new socket each time.
 * The idle CPUs have 7 samples.
 */
static void add_plain(const char *function, bool stalls, bool throttles)
{
	uint32_t api = add_thread(100, 1, "api", "/system.slice/api.service");
	uint32_t db = add_thread(200, 1, "db", "/system.slice/db.service");
	uint32_t cc = add_thread(1000 + (uint32_t)nr_steps, 100, "cc", "/system.slice/api.service");
	uint32_t program = add_file(1, "/opt/hive/program", BEE_LANGUAGE_NONE);
	uint32_t script = add_file(2, "/opt/hive/page.py", BEE_LANGUAGE_PYTHON);
	uint32_t in_main = named_call(0, program, "main");
	char port[32];

	snprintf(port, sizeof(port), "port %" PRIu64, nr_steps);
	add_sleeper(api, named_call(in_main, program, "poll"), add_wait(BEE_WAIT_SOCKET, port));
	add_sleeper(db, named_call(in_main, program, "fsync"),
		    add_wait(BEE_WAIT_FILE, "/data/journal"));
	add_samples(1, api, named_call(in_main, program, function), 30);
	add_samples(1, api, named_call(in_main, script, "render"), 5);
	add_samples(1, cc, named_call(0, program, "compile"), 2);
	add_samples(1, 0, 0, 7);
	add_brief_life(2, api, cc);
	if (stalls)
		add(3 * BEE_NS_PER_S, 0,
		    (struct bee_event){ .type = BEE_EVENT_TRIGGER,
					.trigger = { .waiter = db,
						     .waited_ns = 840 * BEE_NS_PER_MS,
						     .kind = BEE_TRIGGER_BLOCKED } });
	add_slice(4 * BEE_NS_PER_S, 2500300 * BEE_NS_PER_US, api,
		  named_call(in_main, program, "poll"));
	if (throttles)
		add_throttle(db, named_call(in_main, program, "fsync"));
}

/* 1,000 samples in each step, whose stacks spell numbers in base 4, and come again after 6 steps. */
static void add_varied(void)
{
	uint32_t thread = add_thread(300, 1, "varied", "/");
	uint32_t file = add_file(1, "/opt/hive/program", BEE_LANGUAGE_NONE);

	for (uint32_t i = 0; i < 1000; i++) {
		uint32_t number = ((uint32_t)nr_steps % 6 * 1000 + i) * 2654435761U, stack = 0;

		for (uint32_t depth = 0; depth < 14; depth++, number /= 4)
			stack = named_call(stack, file, (char[]){ (char)('a' + number % 4), 0 });
		add_samples(0, thread, stack, 1);
	}
}

/* A walk down a fixed tree of calls. At each of its 16 levels, one in eight leaves the usual way. */
static uint32_t busy_stack(uint32_t file, uint32_t service)
{
	uint64_t place = service + 1;
	uint32_t stack = 0;

	for (uint32_t depth = 0, nr_turns = 0; depth < 16; depth++) {
		uint32_t turn = depth >= 4 && nr_turns < 2 && !pick(8) ? 1 + pick(3) : 0;

		nr_turns += turn != 0;
		place = bee_hash_u64(place * 4 + turn);
		stack = call(stack, file, service * 10000 + place % 1500, NULL);
	}
	return stack;
}

/* Of the 300 sleepers, 40 wake in each step, and one is replaced. Ten more come and go within it. */
static void add_busy(void)
{
	enum { SERVICES = 6, SLEEPERS = 300, WOKEN = 40, BRIEF = 10, SAMPLES = 2 * HZ * 10 };
	uint32_t file = add_file(1, "/opt/hive/program", BEE_LANGUAGE_NONE);
	uint32_t threads[SLEEPERS], stacks[SLEEPERS], brief[BRIEF];

	for (uint32_t i = 0; i < SLEEPERS; i++) {
		bool is_replaced = i >= SLEEPERS - 10;
		uint32_t generation = is_replaced ? (uint32_t)(nr_steps + i) / 10 : 0;
		char name[16], cgroup[48];

		snprintf(name, sizeof(name), "daemon%u", is_replaced ? 999 : i);
		snprintf(cgroup, sizeof(cgroup), "/system.slice/%s.service", name);
		threads[i] = add_thread(2 + i + generation * SLEEPERS, 1, name, cgroup);
		stacks[i] = 0;
		for (uint32_t depth = 0; depth < 8; depth++)
			stacks[i] = call(stacks[i], file,
					 100000 + (depth < 3 ? i % 60 : 0) * 8 + depth, NULL);
		add_sleeper(threads[i], stacks[i], 0);
	}
	for (uint32_t i = 0; i < BRIEF; i++) {
		brief[i] = add_thread(4000000 + (uint32_t)nr_steps * BRIEF + i, 2,
				      i % 2 ? "sh" : "convert", "/system.slice/daemon0.service");
		add_brief_life(0, threads[0], brief[i]);
	}
	for (uint32_t i = 0; i < SAMPLES; i++) {
		uint32_t first = pick(SERVICES), second = pick(SERVICES);
		uint32_t service = BEE_MIN(first, second);

		add_samples(1, service == SERVICES - 1 ? brief[pick(BRIEF)] : threads[service],
			    busy_stack(file, service), 1);
	}
	for (uint32_t i = 0; i < WOKEN; i++) {
		uint32_t woken = i < WOKEN / 2 ? i : pick(SLEEPERS);

		add_slice((i + 1) * STEP_NS / (WOKEN + 2), pick(200 * BEE_NS_PER_MS),
			  threads[woken], stacks[woken]);
	}
}

static void begin_segment(void)
{
	struct bee_machine machine = {
		.nr_cpus = 2,
		.start_realtime_ns = realtime_of_boot_ns,
		.recorded = BEE_RECORDED_SAMPLES | BEE_RECORDED_SCHED | BEE_RECORDED_TASKS |
			    BEE_RECORDED_OFFCPU_STACKS,
		.sample_hz = HZ,
		.source = BEE_FROM_MODULE,
	};

	bee_writer_begin_segment(writer, now_ns);
	machine.hostname = bee_writer_text(writer, "hive");
	machine.release = bee_writer_text(writer, "6.1.0");
	machine.recorder = bee_writer_text(writer, "beeread " BEE_VERSION);
	machine.sample_event = bee_writer_text(writer, "cpu-clock");
	bee_writer_machine(writer, &machine);
}

static struct bee_period make_period(enum bee_edition edition, const char *kind,
				     const char *function, bool is_first)
{
	struct bee_period period = { .edition = edition, .fd = bee_memfd_create("period", 0) };
	struct bee_error error;

	omits_names = edition == BEE_DRAFT;
	writer = bee_writer_create(period.fd, "period");
	bee_writer_skip_deflating(writer);
	begin_segment();
	add(0, 0, (struct bee_event){ .type = BEE_EVENT_RUNNING });
	if (!strcmp(kind, "varied"))
		add_varied();
	if (!strcmp(kind, "busy"))
		add_busy();
	else
		add_plain(function, is_first && !strcmp(kind, "stall"), !strcmp(kind, "throttled"));
	now_ns += STEP_NS;
	bee_writer_flush(writer, now_ns, &error);
	period.body_bytes = bee_writer_bytes_written(writer);
	begin_segment();
	add(0, 0, (struct bee_event){ .type = BEE_EVENT_END });
	if (bee_writer_flush(writer, now_ns, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.text);
	bee_writer_destroy(writer);
	now_ns -= STEP_NS;
	return period;
}

static void play_step(const char *kind, const char *function, bool is_first)
{
	bool is_late = !strcmp(kind, "late");

	if (is_late)
		bee_vec_push(&repeats, make_period(BEE_REPEAT, kind, function, is_first));
	bee_keeper_add(&keeper, make_period(is_late ? BEE_DRAFT : BEE_ONLY_EDITION, kind, function,
					    is_first));
	now_ns += STEP_NS;
	nr_steps++;
	bee_keeper_save(&keeper);
}

static void play(const char *word, int64_t number, const char *function)
{
	if (!strcmp(word, "boot")) {
		bee_keeper_break_off(&keeper);
		bee_keeper_save(&keeper);
		realtime_of_boot_ns = (uint64_t)number * BEE_NS_PER_S;
		now_ns = BOOT_NS;
		memset(keeper.boot_id, 0, sizeof(keeper.boot_id));
		memcpy(keeper.boot_id, &number, sizeof(number));
		memcpy(keeper.boot_id + sizeof(number), &nr_steps, sizeof(nr_steps));
	} else if (!strcmp(word, "clock")) {
		realtime_of_boot_ns += (uint64_t)number * BEE_NS_PER_S;
	} else if (!strcmp(word, "skip")) {
		now_ns += (uint64_t)number * BEE_NS_PER_S;
	} else if (!strcmp(word, "empty")) {
		bee_vec_for_each(file, &keeper.folder.files)
			unlinkat(keeper.folder.fd, file->name, 0);
		unlinkat(keeper.folder.fd, "beeprof-history", 0);
	} else if (!strcmp(word, "names")) {
		bee_vec_for_each(repeat, &repeats)
			bee_keeper_add(&keeper, *repeat);
		bee_vec_free(&repeats);
	} else if (!strcmp(word, "memory")) {
		printf("%" PRIu64 "\n", bee_held_by_self().resident_bytes / BEE_KIB);
	} else {
		for (int64_t step = 0; step < number; step++)
			play_step(word, function, !step);
	}
}

int main(int argc, char **argv)
{
	struct bee_error error;
	char line[256];

	if (argc != 4)
		errx(2, "usage: make_history DIR KEEP_SECONDS KEEP_BYTES < SCRIPT");
	bee_children_start();
	if (bee_keeper_open(&(struct bee_history_config){ .path = argv[1],
							  .keep_ns = strtoull(argv[2], NULL, 10) *
								     BEE_NS_PER_S,
							  .keep_bytes = strtoull(argv[3], NULL, 10),
							  .step_ns = STEP_NS,
							  .has_trigger = true },
			    &error, &keeper) < 0)
		errx(EXIT_FAILURE, "%s", error.text);
	while (fgets(line, sizeof(line), stdin)) {
		const char *word = strtok(line, " \n"), *number = strtok(NULL, " \n");

		if (word)
			play(word, number ? strtoll(number, NULL, 10) : 0,
			     strtok(NULL, "\n") ?: "work");
	}
	bee_keeper_break_off(&keeper);
	bee_keeper_save(&keeper);
	bee_keeper_close(&keeper);
	return 0;
}
