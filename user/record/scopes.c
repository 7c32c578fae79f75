// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A new program connects to our socket, and so is recorded from its first mark. Those that cannot,
 * being older or in another network namespace, are found by their mappings.
 */
#include "record/scopes.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "scope/collect/shared.h"
#include "record/encode/capture_ids.h"
#include "process/procfs.h"
#include "record/encode/merge.h"
#include "record/encode/triggers.h"
#include "record/unsampled.h"

#define SEARCH_EVERY_NS (500 * BEE_NS_PER_MS)
/* After each change to its code: the library starts a moment after it is mapped. */
#define SEARCHES 2
/* No kernel gives a thread such an id, and no source makes one up. */
#define FIRST_STAND_IN_ID (BEE_OUTSIDER_ID | 1U << 29)
#define MAPPED_NAME " /memfd:" BEE_SHARED_NAME " (deleted)\n"

static void set_number(const char *name, uint32_t number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	if (number)
		setenv(name, text, true);
}

/* Beside beeread in a build, and under lib/ once installed. */
static char *find_heap_library(void)
{
	static const char *const places[] = { ".", "../lib/beeprof" };
	char *self = realpath("/proc/self/exe", NULL), *found = NULL;
	const char *folder = self ? dirname(self) : NULL;

	for (size_t i = 0; folder && !found && i < BEE_ARRAY_LEN(places); i++) {
		char *path = bee_format("%s/%s/libbeeheap.so", folder, places[i]);

		found = realpath(path, NULL);
		free(path);
	}
	free(self);
	return found;
}

static int preload_heap_library(struct bee_error *err)
{
	const char *others = getenv("LD_PRELOAD");
	char *path, *list;

	if (others && strstr(others, "libbeeheap.so"))
		return 0;
	path = find_heap_library();
	if (!path || strpbrk(path, " :")) {
		free(path);
		return bee_fail(
			err, ENOENT,
			"cannot preload libbeeheap.so: it must be beside beeread or in ../lib/beeprof, on a path with no space or colon; run 'make scope', or name it in LD_PRELOAD");
	}
	list = bee_format("%s%s%s", path, others ? ":" : "", others ? others : "");
	setenv("LD_PRELOAD", list, true);
	free(list);
	free(path);
	return 0;
}

int bee_scope_source_prepare_command(const struct bee_record_config *config, struct bee_error *err)
{
	const struct bee_scope_config *scopes = &config->scopes;
	char *name;

	if (!config->command || !scopes->is_on)
		return 0;
	/* A socket of our own, so that no other program is disturbed. */
	name = bee_format(BEE_SHARED_NAME "-%d-%llx", (int)getpid(),
			  (unsigned long long)bee_clock_ns(CLOCK_MONOTONIC));
	setenv("BEEPROF_SOCKET", name, true);
	free(name);
	set_number("BEEPROF_LEVEL", scopes->level);
	set_number("BEEPROF_HEAP_INTERVAL", scopes->heap_interval_bytes);
	return scopes->preloads_heap ? preload_heap_library(err) : 0;
}

static bool wants(void *context, uint32_t pid)
{
	const struct bee_encoder *encoder = ((struct bee_scope_source *)context)->encoder;
	const struct bee_process *process = bee_map_get_ptr(&encoder->tasks.processes, pid);

	return !encoder->machine.followed_pid ||
	       (process && process->details.flags & BEE_PROCESS_FOLLOWED);
}

static struct bee_thread *thread_of(struct bee_scope_source *source, uint32_t pid, uint32_t tid)
{
	struct bee_thread *thread = bee_tasks_find(&source->encoder->tasks, tid);

	return thread && thread->process->pid == pid ? thread : NULL;
}

static struct bee_thread *thread_in_namespace(struct bee_scope_source *source, uint32_t pid,
					      uint32_t inner_tid)
{
	struct bee_thread *thread = NULL;
	struct bee_ids tids = { 0 };

	bee_proc_list(pid, &tids);
	for (size_t i = tids.len; i-- && !thread;)
		if (bee_proc_inner_ids(tids.at[i]).inner_tid == inner_tid)
			thread = thread_of(source, pid, tids.at[i]);
	free(tids.at);
	return thread;
}

/*
 * A thread for marks whose own is not known: it was in another pid namespace and has ended, or the
 * record of its birth was lost. It stays out of the table, since its id is made up.
 */
static struct bee_thread *stand_in(struct bee_tasks *tasks, uint32_t pid, const char *name)
{
	struct bee_thread *thread = bee_new(struct bee_thread);

	if (!bee_map_get_ptr(&tasks->processes, pid))
		bee_tasks_doubt(tasks, bee_tasks_thread(tasks, pid, pid));
	thread->process = bee_tasks_process(tasks, pid);
	thread->process->references++;
	thread->serial = ++tasks->last_serial;
	thread->tid = FIRST_STAND_IN_ID |
		      (thread->serial & (FIRST_STAND_IN_ID - BEE_OUTSIDER_ID - 1));
	thread->seen.priority = BEE_DEFAULT_PRIORITY;
	memcpy(thread->seen.name, name, strnlen(name, sizeof(thread->seen.name) - 1));
	return thread;
}

static void *hold_thread(void *context, uint32_t pid, uint32_t tid, const char *name)
{
	struct bee_scope_source *source = context;
	struct bee_thread *thread = thread_of(source, pid, tid);
	uint32_t namespace = thread ? thread->process->details.namespaces[BEE_NS_PID] : 0;

	if (!thread || (namespace && namespace != source->pid_namespace))
		thread = thread_in_namespace(source, pid, tid);
	if (!thread)
		thread = stand_in(&source->encoder->tasks, pid, name);
	thread->references++;
	return thread;
}

static void release_thread(void *context, void *thread)
{
	bee_tasks_release(&((struct bee_scope_source *)context)->encoder->tasks, thread);
}

static uint32_t list_thread(void *context, void *thread, uint64_t time_ns)
{
	return bee_list_thread(((struct bee_scope_source *)context)->encoder->writer, thread,
			       time_ns);
}

/* A file that we hold can be named even if it is in a container, or has been deleted since. */
static uint32_t list_file(void *context, uint32_t pid, const char *path)
{
	struct bee_encoder *encoder = ((struct bee_scope_source *)context)->encoder;
	struct bee_process *process = bee_map_get_ptr(&encoder->tasks.processes, pid);
	struct bee_file *found = NULL;

	for (size_t i = 0; process && i < process->space.code.len; i++) {
		struct bee_file *file = process->space.code.at[i].owner;

		if (file->key.kind != BEE_FILE_ELF || strcmp(file->path, path) != 0)
			continue;
		if (found && found != file)
			return 0;
		found = file;
	}
	if (found && !found->is_loaded)
		bee_files_load(encoder->tasks.files, found);
	return found && found->elf ? bee_list_file(encoder->writer, found) : 0;
}

static uint32_t new_file_serial(void *context)
{
	return bee_files_new_serial(((struct bee_scope_source *)context)->encoder->tasks.files);
}

static void see_request(void *context, void *thread, const struct bee_event *event)
{
	bee_watch_request(((struct bee_scope_source *)context)->encoder, thread, &event->mark,
			  event->time_ns);
}

/* From the program's CLOCK_MONOTONIC to the records' clock. One that is gone is taken to have had ours. */
static uint64_t clock_shift_ns(const struct bee_scope_source *source, uint32_t pid)
{
	uint64_t shift_ns = source->source.clock_offset_ns;
	struct bee_buf text = { 0 };
	char *at;

	if (bee_proc_read(pid, "timens_offsets", &text) &&
	    (at = strchr(bee_buf_text(&text), ' '))) {
		shift_ns = -(uint64_t)strtoll(at, &at, 10) * BEE_NS_PER_S;
		shift_ns -= (uint64_t)strtoll(at, NULL, 10);
	}
	free(text.at);
	return shift_ns;
}

/* Closes @fd. */
static void attach(struct bee_scope_source *source, int fd, uint32_t pid)
{
	int code = bee_collector_attach(&source->collector, fd, pid, clock_shift_ns(source, pid));

	close(fd);
	if (!code || code == EINVAL || source->has_warned ||
	    (code == EBUSY && bee_collector_has(&source->collector, pid)))
		return;
	source->has_warned = true;
	bee_warn("the scopes of process %u are left out: %s", pid,
		 code == EBUSY	? "something else records them; end that first" :
		 code == EPROTO ? "its libbeescope is of another version; update beeread" :
				  strerror(code));
}

static void search_process(struct bee_scope_source *source, uint32_t pid, struct bee_buf *maps)
{
	const char *text = bee_proc_read(pid, "maps", maps) ? bee_buf_text(maps) : "";

	for (const char *name = text; (name = strstr(name, MAPPED_NAME)); name++) {
		const char *line = memrchr(text, '\n', (size_t)(name - text));
		char *rest, *path;
		unsigned long long start = strtoull(line ? line : text, &rest, 16);
		unsigned long long end = strtoull(rest + 1, &rest, 16);
		int fd;

		/* A reader maps it in one piece. */
		if (end - start != BEE_SHARED_BLOCKS_OFFSET ||
		    strncmp(rest, " rw-s 00000000 ", 15) != 0)
			continue;
		path = bee_format("/proc/%u/map_files/%llx-%llx", pid, start, end);
		fd = bee_open_regular(AT_FDCWD, path);
		if (fd >= 0)
			attach(source, fd, pid);
		free(path);
	}
}

static void search(struct bee_scope_source *source)
{
	struct bee_map searched = { 0 };
	struct bee_buf maps = { 0 };

	bee_map_for_each(entry, &source->encoder->tasks.processes) {
		const struct bee_process *process = bee_map_pointer(entry->value);
		uint32_t nr_mappings = (uint32_t)process->space.code.len;
		uint64_t last = bee_map_get(&source->searched, process->serial);
		uint32_t count = last >> 32 == nr_mappings ? (uint32_t)last : 0;

		if (!nr_mappings || !wants(source, process->pid))
			continue;
		if (count < SEARCHES) {
			search_process(source, process->pid, &maps);
			count++;
		}
		bee_map_put(&searched, process->serial, bee_pair(nr_mappings, count));
	}
	bee_map_free(&source->searched);
	source->searched = searched;
	free(maps.at);
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct bee_collector *collector =
		&BEE_CONTAINER_OF(queue, struct bee_scope_source, queue)->collector;

	(void)err;
	bee_collector_write_some(collector, until_ns);
	queue->next_ns = bee_collector_next_ns(collector);
	/* The collector does not count, so have the segment checked each time. */
	return BEE_DRAIN_RECORDS;
}

/* Takes in new programs, and finds the marks that they have made. */
static int find_marks(struct bee_record_source *base, struct bee_look *look,
		      struct bee_merge *merge, struct bee_error *err)
{
	struct bee_scope_source *source = BEE_CONTAINER_OF(base, struct bee_scope_source, source);
	uint64_t now_ns = look->now_ns;
	struct bee_connection connection;

	(void)err;
	/* Bounded, since anyone may connect. */
	for (int left = SOMAXCONN; left && bee_listener_next(&source->listener, &connection);
	     left--) {
		if (connection.fd >= 0 && connection.message == BEE_MESSAGE_HELLO && connection.pid)
			attach(source, connection.fd, connection.pid);
		else if (connection.fd >= 0)
			close(connection.fd);
		close(connection.socket);
	}
	if (now_ns - source->searched_ns >= SEARCH_EVERY_NS) {
		source->searched_ns = now_ns;
		search(source);
	}
	bee_collector_look(&source->collector, now_ns);
	if (source->collector.lost[BEE_MARKS_FULL])
		bee_forget_requests(source->encoder, now_ns);
	bee_collector_write_losses(&source->collector, 0);
	source->queue.next_ns = bee_collector_next_ns(&source->collector);
	bee_merge_add(merge, &source->queue);
	return 0;
}

void bee_scope_source_start(struct bee_scope_source *source, struct bee_encoder *encoder,
			    uint64_t clock_offset_ns)
{
	static const struct bee_collector_host host = {
		.wants = wants,
		.hold_thread = hold_thread,
		.release_thread = release_thread,
		.list_thread = list_thread,
		.list_file = list_file,
		.new_file_serial = new_file_serial,
		.see_request = see_request,
	};
	const struct bee_record_config *config = encoder->config;
	const char *socket = config->command ? getenv("BEEPROF_SOCKET") : NULL;
	struct stat st;

	source->encoder = encoder;
	source->source = (struct bee_record_source){ .fd = -1,
						     .clock_offset_ns = clock_offset_ns,
						     .look = find_marks };
	source->queue = (struct bee_queue){ .rank = BEE_RANK_MARKS, .drain = drain };
	source->searched_ns = encoder->machine.start_ns;
	source->pid_namespace = stat("/proc/self/ns/pid", &st) == 0 ? (uint32_t)st.st_ino : 0;
	source->collector = (struct bee_collector){
		.host = &host,
		.context = source,
		.writer = encoder->writer,
		.level = config->scopes.level,
		.heap_interval_bytes = config->scopes.heap_interval_bytes,
	};
	/* If another beeread has the socket, the search still finds new programs. */
	source->listener.fd = bee_listen(socket ? socket : BEE_SHARED_NAME);
	search(source);
}

void bee_scope_source_finish(struct bee_scope_source *source, uint64_t end_ns)
{
	if (!source->encoder)
		return;
	if (!end_ns)
		source->collector.writer = NULL;
	else
		bee_check_samplers(source->encoder, end_ns);
	bee_listener_close(&source->listener);
	bee_collector_finish(&source->collector, end_ns);
	bee_map_free(&source->searched);
	source->encoder = NULL;
}
