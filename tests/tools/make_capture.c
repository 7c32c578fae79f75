// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: make_capture OUT.bee <DESCRIPTION
 *
 * Each line of the description is a verb and its "key=value" words. A missing value is 0 or empty,
 * %XX in a text is a byte, and enumerations are numbers. Things are referred to by the "serial" that
 * they were defined with in the same segment. tests/harness/captures.py writes such descriptions.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/map.h"
#include "capture/writer.h"

enum table { FILES, FRAMES, STACKS, PROCESSES, THREADS, WAITS };

struct maker {
	struct bee_writer *writer;
	struct bee_map ids; /* by table and serial */
	char *line;
};

/* Up to a space or the end of the line. */
static const char *value(const struct maker *m, const char *key)
{
	size_t size = strlen(key);

	for (const char *word = strchr(m->line, ' '); word; word = strchr(word + 1, ' '))
		if (!strncmp(word + 1, key, size) && word[1 + size] == '=')
			return word + size + 2;
	return "";
}

static uint64_t number(const struct maker *m, const char *key)
{
	return strtoull(value(m, key), NULL, 0);
}

static uint32_t text(const struct maker *m, const char *key)
{
	struct bee_buf bytes = { 0 };
	uint32_t id;

	for (const char *at = value(m, key); *at && *at != ' '; at++) {
		uint8_t byte = *at;

		if (byte == '%' && at[1] && at[2]) {
			byte = strtoul((char[]){ at[1], at[2], 0 }, NULL, 16);
			at += 2;
		}
		bee_vec_push(&bytes, byte);
	}
	id = bytes.len ? bee_writer_bytes(m->writer, bytes.at, bytes.len) : 0;
	bee_vec_free(&bytes);
	return id;
}

static uint32_t find(const struct maker *m, enum table table, uint32_t serial)
{
	uint32_t id = bee_map_get(&m->ids, bee_pair(table, serial));

	if (serial && !id)
		errx(1, "%u is not defined in this segment: %s", serial, m->line);
	return id;
}

static uint32_t reference(const struct maker *m, enum table table, const char *key)
{
	return find(m, table, number(m, key));
}

static void define(struct maker *m, enum table table, uint32_t id)
{
	bee_map_put(&m->ids, bee_pair(table, number(m, "serial")), id);
}

/* Takes the next of a list of numbers, each followed by a comma. */
static uint32_t take_item(const char **list)
{
	char *end;
	uint32_t item = strtoul(*list, &end, 0);

	*list = end + (*end == ',');
	return item;
}

static bool has_item(const char *list)
{
	return *list >= '0' && *list <= '9';
}

static void on_segment(struct maker *m)
{
	bee_map_free(&m->ids);
	bee_writer_begin_segment(m->writer, number(m, "time"));
}

static void on_flush(struct maker *m)
{
	struct bee_error error;

	if (bee_writer_flush(m->writer, number(m, "time"), &error))
		errx(1, "%s", error.text);
}

static void on_machine(struct maker *m)
{
	struct bee_machine machine = {
		.hostname = text(m, "hostname"),
		.release = text(m, "release"),
		.version = text(m, "version"),
		.arch = text(m, "arch"),
		.recorder = text(m, "recorder"),
		.nr_cpus = number(m, "cpus"),
		.page_size = number(m, "page_size"),
		.start_ns = number(m, "start"),
		.start_boottime_ns = number(m, "boottime"),
		.start_realtime_ns = number(m, "realtime"),
		.recorded = number(m, "recorded"),
		.sample_event = text(m, "event"),
		.sample_hz = number(m, "hz"),
		.stack_bytes = number(m, "stack_bytes"),
		.followed_pid = number(m, "followed"),
		.started_followed = number(m, "started"),
		.counters = { text(m, "counter0"), text(m, "counter1"), text(m, "counter2"),
			      text(m, "counter3") },
	};

	bee_writer_machine(m->writer, &machine);
}

static void on_file(struct maker *m)
{
	struct bee_file_info file = {
		.serial = number(m, "serial"),
		.kind = number(m, "kind"),
		.path = text(m, "path"),
		.build_id = text(m, "build_id"),
		.size = number(m, "size"),
		.mtime_ns = number(m, "mtime"),
		.language = number(m, "language"),
	};

	define(m, FILES, bee_writer_file(m->writer, &file));
}

static void on_frame(struct maker *m)
{
	bool is_new;

	define(m, FRAMES,
	       bee_writer_frame(m->writer, reference(m, FILES, "file"), number(m, "offset"),
				&is_new));
}

static void on_name(struct maker *m)
{
	struct bee_name_info name = {
		.frame = reference(m, FRAMES, "frame"),
		.function = text(m, "function"),
		.source = text(m, "source"),
		.line = number(m, "line"),
		.flags = number(m, "flags"),
	};

	bee_writer_name(m->writer, &name);
}

static void on_stack(struct maker *m)
{
	uint32_t stack = bee_writer_root(m->writer, number(m, "stop"));

	for (const char *list = value(m, "frames"); has_item(list);)
		stack = bee_writer_call(m->writer, stack, find(m, FRAMES, take_item(&list)));
	define(m, STACKS, stack);
}

static void on_wait(struct maker *m)
{
	struct bee_wait_info wait = {
		.serial = number(m, "serial"),
		.kind = number(m, "kind"),
		.flags = number(m, "flags"),
		.call = text(m, "call"),
		.name = text(m, "name"),
		.frame = reference(m, FRAMES, "frame"),
		.peer_pid = number(m, "peer"),
		.identity = number(m, "identity"),
	};

	define(m, WAITS, bee_writer_wait(m->writer, &wait));
}

static void on_process(struct maker *m)
{
	const char *list = value(m, "namespaces");
	struct bee_process_info process = {
		.serial = number(m, "serial"),
		.pid = number(m, "pid"),
		.parent_pid = number(m, "parent"),
		.uid = number(m, "uid"),
		.flags = number(m, "flags"),
		.command_line = text(m, "command"),
		.executable = text(m, "executable"),
		.directory = text(m, "directory"),
		.cgroup = text(m, "cgroup"),
	};

	for (size_t i = 0; i < BEE_NR_NAMESPACES && has_item(list); i++)
		process.namespaces[i] = take_item(&list);
	define(m, PROCESSES, bee_writer_process(m->writer, number(m, "time"), &process));
}

static void on_thread(struct maker *m)
{
	struct bee_thread_info thread = {
		.serial = number(m, "serial"),
		.tid = number(m, "tid"),
		.process = reference(m, PROCESSES, "process"),
		.name = text(m, "name"),
		.priority = (int32_t)number(m, "priority"),
	};

	define(m, THREADS, bee_writer_thread(m->writer, number(m, "time"), &thread));
}

static void fill_source(const struct maker *m, struct bee_event *event)
{
	const char *counts = value(m, "counts");

	switch (event->type) {
	case BEE_EVENT_WAITING:
		event->waiting.waiter = event->thread;
		event->waiting.state = number(m, "state");
		event->waiting.stack = reference(m, STACKS, "stack");
		event->waiting.waited_ns = number(m, "waited");
		event->waiting.wait = reference(m, WAITS, "wait");
		event->waiting.holder = reference(m, THREADS, "holder");
		break;
	case BEE_EVENT_BLOCKED_ON:
		event->blocked_on.waiter = event->thread;
		event->blocked_on.wait = reference(m, WAITS, "wait");
		event->blocked_on.holder = reference(m, THREADS, "holder");
		break;
	case BEE_EVENT_CPU:
		event->online.node = number(m, "node");
		break;
	case BEE_EVENT_SPAN_BEGIN:
	case BEE_EVENT_SPAN_END:
		event->span.kind = number(m, "kind");
		event->span.number = number(m, "number");
		event->span.name = text(m, "name");
		break;
	case BEE_EVENT_IPI_SEND:
		event->ipi.target_cpu = number(m, "target_cpu");
		event->ipi.reason = text(m, "reason");
		break;
	case BEE_EVENT_IDLE:
	case BEE_EVENT_FREQUENCY:
		event->power.target_cpu = event->cpu;
		event->power.value = number(m, "value");
		break;
	case BEE_EVENT_MIGRATE:
		event->migrate.target = reference(m, THREADS, "target");
		event->migrate.from_cpu = number(m, "from_cpu");
		event->migrate.to_cpu = number(m, "to_cpu");
		break;
	case BEE_EVENT_COUNTERS:
		for (size_t i = 0; i < BEE_NR_COUNTERS && has_item(counts); i++)
			event->counters.counts[i] = take_item(&counts);
		break;
	case BEE_EVENT_TRIGGER:
		event->trigger.waiter = event->thread;
		event->trigger.waited_ns = number(m, "waited");
		event->trigger.kind = number(m, "kind");
		event->trigger.request = number(m, "id");
		break;
	case BEE_EVENT_REQUEST:
		event->mark = (struct bee_mark){ .thread = event->thread,
						 .kind = number(m, "kind"),
						 .id = number(m, "id"),
						 .name = text(m, "name") };
		break;
	case BEE_EVENT_THROTTLED:
		event->throttled.waiter = event->thread;
		event->throttled.cgroup = text(m, "cgroup");
		event->throttled.ago_ns = number(m, "ago");
		event->throttled.duration_ns = number(m, "duration");
		break;
	default:
		break;
	}
}

static void fill_event(const struct maker *m, struct bee_event *event)
{
	switch (event->type) {
	case BEE_EVENT_SAMPLE:
		event->sample.stack = reference(m, STACKS, "stack");
		event->sample.period = number(m, "period");
		event->sample.sampler = number(m, "sampler");
		event->sample.slowdown = number(m, "slowdown");
		break;
	case BEE_EVENT_SWITCH:
		event->sched_switch.next = reference(m, THREADS, "next");
		event->sched_switch.state = number(m, "state");
		event->sched_switch.stack = reference(m, STACKS, "stack");
		event->sched_switch.wait = reference(m, WAITS, "wait");
		event->sched_switch.holder = reference(m, THREADS, "holder");
		break;
	case BEE_EVENT_WAKING:
		event->waking.target = reference(m, THREADS, "target");
		event->waking.target_cpu = number(m, "target_cpu");
		event->waking.context = number(m, "context");
		event->waking.stack = reference(m, STACKS, "stack");
		break;
	case BEE_EVENT_FORK:
		event->fork.child = reference(m, THREADS, "child");
		break;
	case BEE_EVENT_LOST:
		event->lost.kind = number(m, "kind");
		event->lost.count = number(m, "count");
		event->lost.duration_ns = number(m, "duration");
		break;
	case BEE_EVENT_RUNTIME_LACK:
		event->runtime_lack.thread = reference(m, THREADS, "lacking");
		event->runtime_lack.language = number(m, "language");
		event->runtime_lack.lack = number(m, "lack");
		break;
	case BEE_EVENT_END:
		event->end.produced = number(m, "produced");
		event->end.delivered = number(m, "delivered");
		event->end.cutoff = number(m, "cutoff");
		break;
	default:
		break;
	}
}

static void on_event(struct maker *m, enum bee_event_type type)
{
	struct bee_event event = {
		.type = type,
		.cpu = number(m, "cpu"),
		.thread = reference(m, THREADS, "thread"),
		.time_ns = number(m, "time"),
	};

	fill_event(m, &event);
	fill_source(m, &event);
	bee_writer_event(m->writer, &event);
}

static const struct verb {
	const char *name;
	void (*handle)(struct maker *m); /* NULL for an event */
	enum bee_event_type type;
} verbs[] = {
	{ "segment", on_segment },
	{ "flush", on_flush },
	{ "machine", on_machine },
	{ "file", on_file },
	{ "frame", on_frame },
	{ "name", on_name },
	{ "stack", on_stack },
	{ "wait", on_wait },
	{ "process", on_process },
	{ "thread", on_thread },
	{ "running", NULL, BEE_EVENT_RUNNING },
	{ "sample", NULL, BEE_EVENT_SAMPLE },
	{ "switch", NULL, BEE_EVENT_SWITCH },
	{ "waking", NULL, BEE_EVENT_WAKING },
	{ "fork", NULL, BEE_EVENT_FORK },
	{ "exec", NULL, BEE_EVENT_EXEC },
	{ "exit", NULL, BEE_EVENT_EXIT },
	{ "lost", NULL, BEE_EVENT_LOST },
	{ "end", NULL, BEE_EVENT_END },
	{ "waiting", NULL, BEE_EVENT_WAITING },
	{ "blocked_on", NULL, BEE_EVENT_BLOCKED_ON },
	{ "online", NULL, BEE_EVENT_CPU },
	{ "span_begin", NULL, BEE_EVENT_SPAN_BEGIN },
	{ "span_end", NULL, BEE_EVENT_SPAN_END },
	{ "ipi", NULL, BEE_EVENT_IPI_SEND },
	{ "idle", NULL, BEE_EVENT_IDLE },
	{ "frequency", NULL, BEE_EVENT_FREQUENCY },
	{ "migrate", NULL, BEE_EVENT_MIGRATE },
	{ "counters", NULL, BEE_EVENT_COUNTERS },
	{ "throttled", NULL, BEE_EVENT_THROTTLED },
	{ "request", NULL, BEE_EVENT_REQUEST },
	{ "trigger", NULL, BEE_EVENT_TRIGGER },
	{ "runtime_lack", NULL, BEE_EVENT_RUNTIME_LACK },
};

static void handle_line(struct maker *m)
{
	size_t size = strcspn(m->line, " ");

	for (const struct verb *verb = verbs; verb < verbs + BEE_ARRAY_LEN(verbs); verb++) {
		if (strlen(verb->name) != size || strncmp(verb->name, m->line, size) != 0)
			continue;
		if (verb->handle)
			verb->handle(m);
		else
			on_event(m, verb->type);
		return;
	}
	errx(1, "unknown verb: %s", m->line);
}

int main(int argc, char **argv)
{
	struct maker m = { 0 };
	size_t room = 0;
	int fd;

	if (argc != 2)
		errx(2, "usage: make_capture OUT.bee <DESCRIPTION");
	fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		err(1, "%s", argv[1]);
	m.writer = bee_writer_create(fd, argv[1]);
	while (getline(&m.line, &room, stdin) > 0) {
		m.line[strcspn(m.line, "\n")] = 0;
		handle_line(&m);
	}
	free(m.line);
	bee_map_free(&m.ids);
	bee_writer_destroy(m.writer);
	return close(fd) != 0;
}
