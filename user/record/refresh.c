// SPDX-License-Identifier: GPL-2.0-or-later
/* Polls /proc, at a rate that is bounded however many processes run. */
#include "record/refresh.h"

#include "process/procfs.h"

#define ROUND_NS (100 * BEE_NS_PER_MS)
#define READS_PER_ROUND 32
/* Moves are rare, so they are worth a read in every round only under --cgroup. */
#define USUAL_ROUNDS 5
/* A daemon that only wakes now and then must not keep an idle machine busy. */
#define CALM_ROUNDS 50

static bool may_read(const struct bee_encoder *encoder, const struct bee_process *process)
{
	const struct bee_thread *first = bee_tasks_find(&encoder->tasks, process->pid);

	/* Version 1 shows a thread that has exited in the root cgroup. */
	return first && first->process == process && !first->may_be_gone &&
	       !(process->details.flags &
		 (BEE_PROCESS_KERNEL | BEE_PROCESS_OUTSIDER | BEE_PROCESS_RECORDER));
}

/* A filter at replay may want the threads from here on, and must then be told of them. */
static void list_threads_again(struct bee_encoder *encoder, struct bee_process *process,
			       uint64_t time_ns)
{
	process->capture_id.segment = 0;
	bee_map_for_each(entry, &encoder->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		if (thread->process != process || thread->gone_ns)
			continue;
		thread->capture_id.segment = 0;
		bee_list_thread(encoder->writer, thread, time_ns);
	}
}

static void refresh_cgroup(struct bee_encoder *encoder, struct bee_process *process,
			   uint64_t time_ns)
{
	const char *known = process->details.cgroup;
	char *path = bee_proc_cgroup(process->pid);

	if (path && (!known || strcmp(path, known) != 0) && !bee_proc_has_ended(process->pid)) {
		bee_details_update(&process->details, &(struct bee_details){ .cgroup = path });
		list_threads_again(encoder, process, time_ns);
	}
	free(path);
}

/* Such as "postgres: checkpointer". Other changes are those of an exec that is yet to be handled. */
static void refresh_title(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns)
{
	struct bee_process *process = thread->process;
	struct bee_buf text = { 0 };

	process->title_reads_left--;
	if (bee_proc_read(process->pid, "cmdline", &text) && strpbrk(bee_buf_text(&text), ": ")) {
		bee_details_set_arguments(&process->details, bee_buf_text(&text),
					  BEE_MIN(text.len, BEE_MAX_ARGUMENT_BYTES));
		process->capture_id.segment = 0;
		bee_list_thread(encoder->writer, thread, time_ns);
	}
	free(text.at);
}

void bee_refresh_process(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns)
{
	struct bee_process *process = thread->process;
	bool is_title_due = process->title_reads_left &&
			    time_ns >= process->refreshed_ns + ROUND_NS;

	if (!may_read(encoder, process))
		return;
	process->refreshed_ns = time_ns;
	refresh_cgroup(encoder, process, time_ns);
	/* Only the tables of the scheduler's events show a title. */
	if (is_title_due && process->details.flags & BEE_PROCESS_FOLLOWED &&
	    encoder->machine.recorded & BEE_RECORDED_SCHED)
		refresh_title(encoder, thread, time_ns);
}

static bool has_run_since_refresh(const struct bee_thread *thread)
{
	const struct bee_process *process = thread->process;

	if (process->sampled_ns > process->refreshed_ns)
		return true;
	return thread->has_been_scheduled &&
	       (!thread->wait.is_known || thread->wait.since_ns > process->refreshed_ns);
}

static bool is_calm(const struct bee_encoder *encoder, const struct bee_process *process)
{
	return !encoder->config->cgroups.len && !process->title_reads_left &&
	       process->sampled_ns <= process->refreshed_ns;
}

void bee_refresh_tend(struct bee_refresh *refresh, struct bee_encoder *encoder, uint64_t handled_ns)
{
	uint64_t rounds = BEE_MAX(encoder->config->cgroups.len ? 1U : USUAL_ROUNDS,
				  refresh->nr_active / READS_PER_ROUND);
	struct bee_map active = { 0 };
	size_t nr_read = 0;

	if (handled_ns < refresh->tended_ns + ROUND_NS)
		return;
	refresh->tended_ns = handled_ns;
	bee_map_for_each(entry, &encoder->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		if (!has_run_since_refresh(thread) || !may_read(encoder, thread->process))
			continue;
		bee_map_put(&active, thread->process->serial, 1);

		uint64_t due_rounds =
			is_calm(encoder, thread->process) ? BEE_MAX(rounds, CALM_ROUNDS) : rounds;

		if (handled_ns >= thread->process->refreshed_ns + due_rounds * ROUND_NS &&
		    nr_read++ < 2 * READS_PER_ROUND)
			bee_refresh_process(encoder, thread, handled_ns);
	}
	refresh->nr_active = active.len;
	bee_map_free(&active);
}
