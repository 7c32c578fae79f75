// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Threads and processes. The importer knows them only by number, so a number is freed before it is
 * used again. It also takes a process that is described with another parent for a new one. So each
 * is described just once: when it is over, with the time at which it first showed.
 */
#include "analysis/timeline/arguments.h"
#include "export/perfetto/trace.h"

#define KTHREADD_PID 2

static const struct bee_thread_info *info_of(const struct bee_trace *trace, uint32_t thread)
{
	return &trace->capture->threads.at[thread];
}

static uint32_t pid_of(const struct bee_trace *trace, uint32_t thread)
{
	return trace->capture->processes.at[info_of(trace, thread)->process].pid;
}

static struct bee_trace_process *process_of(struct bee_trace *trace, uint32_t thread)
{
	return bee_vec_slot(&trace->processes, info_of(trace, thread)->process);
}

static void describe_thread(struct bee_trace *trace, uint32_t thread)
{
	const struct bee_trace_thread *shown = &trace->threads.at[thread];
	size_t packet = bee_trace_begin_packet(trace, shown->since_ns);
	size_t tree = bee_proto_begin(&trace->buf, PACKET_PROCESS_TREE);
	size_t entry = bee_proto_begin(&trace->buf, TREE_THREAD);

	bee_proto_int(&trace->buf, THREAD_TID, shown->tid);
	if (shown->name)
		bee_proto_text(&trace->buf, THREAD_NAME,
			       bee_capture_text(trace->capture, shown->name));
	bee_proto_int(&trace->buf, THREAD_TGID, pid_of(trace, thread));
	bee_proto_end(&trace->buf, entry);
	bee_proto_end(&trace->buf, tree);
	bee_trace_end_packet(trace, packet);
}

/* The importer skips a process that has no arguments. */
static void add_arguments(struct bee_trace *trace, uint32_t process)
{
	struct bee_words words = bee_shown_arguments(trace->timeline, process, trace->is_private);
	const char *at = words.first;

	if (!*at)
		bee_proto_text(&trace->buf, PROCESS_CMDLINE,
			       bee_timeline_process_name(trace->timeline, process));
	for (; at < words.end; at += strlen(at) + 1)
		if (*at)
			bee_proto_text(&trace->buf, PROCESS_CMDLINE, at);
}

static uint32_t parent_pid(const struct bee_trace_process *shown,
			   const struct bee_process_info *info)
{
	if (shown->was_forked)
		return shown->forker_pid;
	/* The UI groups kernel threads by this parent. */
	if ((info->flags & (BEE_PROCESS_KERNEL | BEE_PROCESS_OUTSIDER)) == BEE_PROCESS_KERNEL)
		return info->pid == KTHREADD_PID ? 0 : KTHREADD_PID;
	return info->parent_pid;
}

static void describe_process(struct bee_trace *trace, uint32_t process)
{
	const struct bee_process_info *info = &trace->capture->processes.at[process];
	const struct bee_trace_process *shown = &trace->processes.at[process];
	size_t packet = bee_trace_begin_packet(trace, shown->since_ns);
	size_t tree = bee_proto_begin(&trace->buf, PACKET_PROCESS_TREE);
	size_t entry = bee_proto_begin(&trace->buf, TREE_PROCESS);

	bee_proto_int(&trace->buf, PROCESS_PID, info->pid);
	bee_proto_int(&trace->buf, PROCESS_PPID, parent_pid(shown, info));
	add_arguments(trace, process);
	if (info->flags & BEE_PROCESS_HAS_UID)
		bee_proto_int(&trace->buf, PROCESS_UID, (int32_t)info->uid);
	bee_proto_end(&trace->buf, entry);
	bee_proto_end(&trace->buf, tree);
	bee_trace_end_packet(trace, packet);
}

static void add_free(struct bee_trace *trace, uint64_t time_ns, uint32_t tid, const char *name)
{
	struct bee_ftrace_event made = bee_ftrace_begin(trace, 0, time_ns, 0, FTRACE_PROCESS_FREE);

	bee_proto_text(made.buf, EXIT_COMM, name);
	bee_proto_int(made.buf, EXIT_PID, tid);
	bee_ftrace_end(trace, &made);
}

/* @end_ns is 0 for one that outlives the trace. */
static void withdraw_process(struct bee_trace *trace, uint32_t process, uint64_t end_ns)
{
	uint32_t pid = trace->capture->processes.at[process].pid;

	describe_process(trace, process);
	if (end_ns)
		add_free(trace, end_ns, pid, bee_timeline_process_name(trace->timeline, process));
	bee_map_remove(&trace->pid_owners, pid);
	trace->processes.at[process] = (struct bee_trace_process){ 0 };
}

/* Freeing a main thread's number would end its process, so that is left to the process. */
static void withdraw_thread(struct bee_trace *trace, uint32_t thread, uint64_t end_ns)
{
	struct bee_trace_thread *shown = &trace->threads.at[thread];
	struct bee_trace_process *process = process_of(trace, thread);

	describe_thread(trace, thread);
	if (shown->tid == pid_of(trace, thread))
		process->is_headless = true;
	else if (end_ns)
		add_free(trace, end_ns, shown->tid, bee_trace_thread_name(trace, thread));
	process->last_exit_ns = BEE_MAX(process->last_exit_ns, end_ns);
	process->has_survivor |= !end_ns;
	bee_map_remove(&trace->tid_owners, shown->tid);
	shown->tid = 0;
}

/* Whoever still has @number in the trace, other than @process, has ended unseen. */
static void claim(struct bee_trace *trace, uint32_t number, uint32_t process)
{
	uint32_t old = (uint32_t)bee_map_get(&trace->tid_owners, number);
	uint64_t end_ns;

	if (old) {
		end_ns = trace->threads.at[old].exited_ns;
		withdraw_thread(trace, old, end_ns ? end_ns : bee_trace_tick_before(trace));
	}
	old = (uint32_t)bee_map_get(&trace->pid_owners, number);
	if (old && old != process) {
		const struct bee_trace_process *shown = &trace->processes.at[old];

		withdraw_process(trace, old,
				 shown->is_headless ? shown->last_exit_ns :
						      bee_trace_tick_before(trace));
	}
	bee_map_put(&trace->used_numbers, number, true);
}

static void claim_numbers(struct bee_trace *trace, uint32_t thread)
{
	const struct bee_thread_info *info = info_of(trace, thread);

	if (!process_of(trace, thread)->since_ns)
		claim(trace, pid_of(trace, thread), info->process);
	claim(trace, info->tid, info->process);
}

static void enter(struct bee_trace *trace, uint32_t thread, uint64_t since_ns)
{
	const struct bee_thread_info *info = info_of(trace, thread);
	struct bee_trace_thread *shown = bee_vec_slot(&trace->threads, thread);
	struct bee_trace_process *process = process_of(trace, thread);

	if (!process->since_ns && info->process) {
		process->since_ns = since_ns;
		bee_map_put(&trace->pid_owners, pid_of(trace, thread), info->process);
	}
	if (info->tid == pid_of(trace, thread))
		process->is_headless = false;
	bee_map_put(&trace->tid_owners, info->tid, thread);
	shown->tid = info->tid;
	shown->name = info->name;
	shown->since_ns = since_ns;
	shown->exited_ns = 0;
	shown->own_track = shown->wait_track = shown->counter_track = 0;
	shown->is_working = false;
}

uint32_t bee_trace_show_thread(struct bee_trace *trace, uint32_t thread)
{
	claim_numbers(trace, thread);
	enter(trace, thread, bee_trace_tick_before(trace));
	return trace->threads.at[thread].tid;
}

/* A thread that execs takes over the number of its process. */
static void renumber(struct bee_trace *trace, uint32_t thread)
{
	uint32_t cpu = trace->threads.at[thread].cpu;
	uint32_t name = trace->threads.at[thread].name;
	bool is_running = trace->cpus[cpu].thread == thread;

	if (is_running)
		bee_trace_release_cpu(trace, cpu);
	withdraw_thread(trace, thread, bee_trace_tick(trace));
	bee_trace_show_thread(trace, thread);
	/* A new name must still be told as a rename, which also renames the process. */
	trace->threads.at[thread].name = name;
	if (is_running)
		bee_trace_hold_cpu(trace, cpu, thread);
}

void bee_trace_update_thread(struct bee_trace *trace, uint32_t thread)
{
	const struct bee_thread_info *info = info_of(trace, thread);
	struct bee_trace_thread *shown = bee_vec_slot(&trace->threads, thread);
	struct bee_ftrace_event made;

	shown->is_defined = true;
	if (shown->tid && shown->tid != info->tid)
		renumber(trace, thread);
	if (!shown->tid || shown->name == info->name)
		return;
	made = bee_ftrace_begin(trace, shown->cpu, bee_trace_tick(trace), shown->tid,
				FTRACE_TASK_RENAME);
	bee_proto_int(made.buf, RENAME_PID, shown->tid);
	bee_proto_text(made.buf, RENAME_OLD_COMM, bee_capture_text(trace->capture, shown->name));
	bee_proto_text(made.buf, RENAME_NEW_COMM, bee_trace_thread_name(trace, thread));
	bee_ftrace_end(trace, &made);
	shown->name = info->name;
}

void bee_trace_fork(struct bee_trace *trace, const struct bee_event *event)
{
	uint32_t child = event->fork.child, forker_tid = bee_trace_tid(trace, event->thread);
	bool is_thread = info_of(trace, child)->tid != pid_of(trace, child);
	struct bee_ftrace_event made;

	if (!child || bee_vec_slot(&trace->threads, child)->tid)
		return;
	claim_numbers(trace, child);
	made = bee_ftrace_begin(trace, event->cpu, bee_trace_tick(trace), forker_tid,
				FTRACE_TASK_NEWTASK);
	bee_proto_int(made.buf, NEWTASK_PID, info_of(trace, child)->tid);
	bee_proto_text(made.buf, NEWTASK_COMM, bee_trace_thread_name(trace, child));
	bee_proto_uint(made.buf, NEWTASK_CLONE_FLAGS, is_thread ? NEWTASK_CLONE_THREAD : 0);
	bee_ftrace_end(trace, &made);
	enter(trace, child, bee_trace_tick(trace));
	if (!is_thread) {
		process_of(trace, child)->was_forked = true;
		process_of(trace, child)->forker_pid = pid_of(trace, event->thread);
	}
}

void bee_trace_exec(struct bee_trace *trace, const struct bee_event *event)
{
	const struct bee_capture *capture = trace->capture;
	uint32_t path = capture->processes.at[info_of(trace, event->thread)->process].executable;
	uint32_t tid = bee_trace_tid(trace, event->thread);
	struct bee_ftrace_event made = bee_ftrace_begin(trace, event->cpu, bee_trace_tick(trace),
							tid, FTRACE_PROCESS_EXEC);

	bee_proto_text(made.buf, EXEC_FILENAME, bee_capture_text(capture, path));
	bee_proto_int(made.buf, EXEC_PID, tid);
	bee_ftrace_end(trace, &made);
}

void bee_trace_exit(struct bee_trace *trace, const struct bee_event *event)
{
	uint32_t tid = bee_trace_tid(trace, event->thread);
	struct bee_ftrace_event made = bee_ftrace_begin(trace, event->cpu, bee_trace_tick(trace),
							tid, FTRACE_PROCESS_EXIT);

	bee_proto_text(made.buf, EXIT_COMM, bee_trace_thread_name(trace, event->thread));
	bee_proto_int(made.buf, EXIT_PID, tid);
	bee_ftrace_end(trace, &made);
	/* Where there are switches, one of them tells when it is really gone. */
	if (tid && !(trace->capture->machine.recorded & BEE_RECORDED_SCHED))
		trace->threads.at[event->thread].exited_ns = bee_trace_tick(trace);
}

void bee_trace_bury(struct bee_trace *trace, uint32_t thread)
{
	if (trace->threads.at[thread].tid)
		withdraw_thread(trace, thread, bee_trace_tick(trace));
}

/* Those that did nothing still belong in the tree, unless another took their number. */
static void enter_bystanders(struct bee_trace *trace)
{
	uint64_t start_ns = trace->timeline->start_ns + trace->to_boottime_ns;

	for (uint32_t thread = 1; thread < trace->threads.len; thread++) {
		uint32_t tid = info_of(trace, thread)->tid;
		uint64_t since_ns;

		if (!trace->threads.at[thread].is_defined ||
		    bee_map_get(&trace->used_numbers, tid) ||
		    !bee_timeline_shows_thread(trace->timeline, thread))
			continue;
		since_ns = process_of(trace, thread)->since_ns;
		if (since_ns || !bee_map_get(&trace->used_numbers, pid_of(trace, thread))) {
			bee_map_put(&trace->used_numbers, tid, true);
			enter(trace, thread, BEE_MAX(since_ns, start_ns));
		}
	}
}

void bee_trace_finish_tasks(struct bee_trace *trace)
{
	enter_bystanders(trace);
	for (uint32_t thread = 1; thread < trace->threads.len; thread++)
		if (trace->threads.at[thread].tid)
			withdraw_thread(trace, thread, trace->threads.at[thread].exited_ns);
	for (uint32_t id = 1; id < trace->processes.len; id++) {
		const struct bee_trace_process *process = &trace->processes.at[id];
		bool is_over = process->is_headless && !process->has_survivor;

		if (process->since_ns)
			withdraw_process(trace, id, is_over ? process->last_exit_ns : 0);
	}
	bee_vec_free(&trace->threads);
	bee_vec_free(&trace->processes);
	bee_map_free(&trace->tid_owners);
	bee_map_free(&trace->pid_owners);
	bee_map_free(&trace->used_numbers);
}
