// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks in /proc for processes that have ended, and for mappings that have gone. */
#include "record/unmapping.h"

#include <errno.h>

#include "base/clock.h"
#include "base/proxy.h"
#include "process/opener.h"
#include "process/procfs.h"

/* How many drains an exiting process is watched for, to see it end. */
#define MAX_LOOKS 32
/* For what happens between the caller's reading of the clock and our look at the process. */
#define ENDING_MARGIN_NS (50 * BEE_NS_PER_MS)
#define SCAN_EVERY_NS (500 * BEE_NS_PER_MS)
#define CHECK_EVERY_NS (2 * BEE_NS_PER_S)
/* A library on our own root does harm only if it is deleted as well. */
#define CHECK_ON_ROOT_EVERY_NS (10 * BEE_NS_PER_S)
#define MAX_CHECKS_PER_SCAN 128
#define MAX_REREADS_PER_SCAN 8
#define REREAD_AGAIN_NS (10 * BEE_NS_PER_S)
#define MAX_REMEMBERED_REREADS 1024

struct scan {
	struct bee_unmapping *unmapping;
	uint64_t now_ns;
	size_t nr_checks, nr_rereads;
};

void bee_unmapping_free(struct bee_unmapping *unmapping)
{
	bee_vec_free(&unmapping->exiting);
	bee_map_free(&unmapping->reread);
}

void bee_unmapping_note_exit(struct bee_unmapping *unmapping, uint32_t pid)
{
	const struct bee_thread *leader = bee_tasks_find(unmapping->tasks, pid);
	size_t count = unmapping->exiting.len;

	if (!leader || !leader->may_be_gone || !leader->process->space.code.len)
		return;
	/* A process's threads tend to exit in a row, and one entry serves them all. */
	if (count && unmapping->exiting.at[count - 1].serial == leader->process->serial)
		unmapping->exiting.at[count - 1].looks_left = MAX_LOOKS;
	else
		bee_vec_push(&unmapping->exiting, { .pid = pid,
						    .serial = leader->process->serial,
						    .looks_left = MAX_LOOKS });
}

/* Drops the mappings of processes that have ended, without waiting for them to be reaped. */
static void clear_ended(struct bee_unmapping *unmapping, uint64_t handled_ns, uint64_t now_ns)
{
	struct bee_tasks *tasks = unmapping->tasks;
	size_t kept = 0;

	bee_vec_for_each(exiting, &unmapping->exiting) {
		struct bee_process *process = bee_map_get_ptr(&tasks->processes, exiting->pid);

		if (!process || process->serial != exiting->serial)
			continue;
		if (!exiting->ended_ns && bee_proc_has_ended(exiting->pid))
			exiting->ended_ns = now_ns + ENDING_MARGIN_NS;
		if (exiting->ended_ns && exiting->ended_ns < handled_ns)
			bee_space_clear(&process->space, tasks->files);
		else if (exiting->ended_ns || exiting->looks_left--)
			unmapping->exiting.at[kept++] = *exiting;
	}
	unmapping->exiting.len = kept;
}

static bool has_timed_out(const struct bee_file *file)
{
	if (file->elf)
		return bee_elf_has_timed_out(file->elf);
	return file->is_loaded && file->key.kind == BEE_FILE_ELF && file->handle &&
	       bee_file_lack(file) == BEE_LACKS_ANSWER;
}

/* A file that timed out has those failures cached in its rules, which must be made again. */
static void reload_if_it_answers(struct bee_tasks *tasks, struct bee_file *file)
{
	bee_file_set_lack(file, BEE_LACKS_ANSWER);
	if (file->elf ? !bee_elf_retry(file->elf) :
			bee_held_stat(file->handle, &(struct stat){ 0 }) < 0)
		return;
	/* Go by threads: a process whose id has been reused is no longer listed. */
	bee_map_for_each(entry, &tasks->threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		bee_vec_for_each(code, &thread->process->space.code)
			if (code->owner == file)
				code->rules = NULL;
	}
	bee_file_unload(file);
}

/* Only a process that runs can unmap anything. Its clock tells that without waking the proxy. */
static bool may_have_unmapped(const struct bee_process *process, struct bee_file *file)
{
	struct timespec used;
	clockid_t clock;

	if (process->details.flags & BEE_PROCESS_RECORDER)
		return false;
	if (clock_getcpuclockid((pid_t)process->pid, &clock) != 0 ||
	    clock_gettime(clock, &used) < 0)
		return true;

	bool has_run = file->checked_process != process->serial ||
		       file->checked_cpu_ns != bee_timespec_ns(used);

	file->checked_process = process->serial;
	file->checked_cpu_ns = bee_timespec_ns(used);
	return has_run;
}

/* Moved text is never in map_files, so a missing mapping counts only once in REREAD_AGAIN_NS. */
static bool is_unmapped(struct scan *scan, const struct bee_thread *thread,
			const struct bee_code *code)
{
	struct bee_map *reread = &scan->unmapping->reread;
	uint64_t key = bee_hash_u64(code->start) ^
		       bee_pair(thread->process->serial, ((struct bee_file *)code->owner)->serial);

	if (scan->now_ns < bee_map_get(reread, key) ||
	    !may_have_unmapped(thread->process, code->owner) ||
	    !bee_mapping_is_gone(thread->process->pid, thread->tid, code->start, code->end))
		return false;
	if (reread->len == MAX_REMEMBERED_REREADS)
		bee_map_free(reread);
	bee_map_put(reread, key, scan->now_ns + REREAD_AGAIN_NS);
	return true;
}

/* Whether the mappings need reading again. A file is checked in one process, as one holds it. */
static bool is_out_of_date(struct scan *scan, const struct bee_thread *thread,
			   const struct bee_code *code)
{
	struct bee_file *file = code->owner;
	bool is_on_root = file->handle && !file->pins_mount && !has_timed_out(file);

	if (file->key.kind != BEE_FILE_ELF || (!file->handle && !file->stuck_on))
		return false;
	if (file->next_check_ns && scan->now_ns >= file->next_check_ns) {
		scan->nr_checks++;
		if (file->stuck_on ? !bee_proxy_is_stuck_on(file->stuck_on) :
				     is_unmapped(scan, thread, code))
			return true;
		file->next_check_ns = 0;
	}
	if (!file->next_check_ns)
		file->next_check_ns =
			scan->now_ns + (is_on_root ? CHECK_ON_ROOT_EVERY_NS : CHECK_EVERY_NS);
	return false;
}

static void scan_process(struct scan *scan, const struct bee_thread *thread)
{
	bool is_reread = false;

	bee_vec_for_each(code, &thread->process->space.code) {
		if (has_timed_out(code->owner))
			reload_if_it_answers(scan->unmapping->tasks, code->owner);
		if (!is_reread && scan->nr_checks < MAX_CHECKS_PER_SCAN &&
		    scan->nr_rereads < MAX_REREADS_PER_SCAN)
			is_reread = is_out_of_date(scan, thread, code);
	}
	if (!is_reread)
		return;
	scan->nr_rereads++;
	bee_sideband_reread(scan->unmapping->sideband, thread->process->pid, thread->tid);
}

/* Whether /proc shows the mappings under this thread. A leader that has ended is there without. */
static bool can_speak_for_process(const struct bee_thread *thread)
{
	return !thread->may_be_gone ||
	       ((thread->tid != thread->process->pid || thread->process->references == 1) &&
		!bee_proc_is_gone(thread->tid));
}

void bee_unmapping_tend(struct bee_unmapping *unmapping, uint64_t handled_ns, uint64_t now_ns)
{
	struct scan scan = { .unmapping = unmapping, .now_ns = now_ns };
	struct bee_map scanned = { 0 };

	clear_ended(unmapping, handled_ns, now_ns);
	if (now_ns < unmapping->next_scan_ns)
		return;
	unmapping->next_scan_ns = now_ns + SCAN_EVERY_NS;
	bee_map_for_each(entry, &unmapping->tasks->threads) {
		const struct bee_thread *thread = bee_map_pointer(entry->value);

		if (!thread->process->space.code.len ||
		    bee_map_get(&scanned, thread->process->serial) ||
		    !can_speak_for_process(thread))
			continue;
		bee_map_put(&scanned, thread->process->serial, 1);
		scan_process(&scan, thread);
	}
	bee_map_free(&scanned);
}
