// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks a stall when it ends, and now and then while it lasts. */
#include "record/encode/triggers.h"

#include "base/cgroup_name.h"
#include "capture/ordinary_wait.h"

#define MAX_OPEN_REQUESTS 65536
/* The judge of sleeps is spared those that are shorter than the limit divided by this. */
#define SEEN_SHARE_OF_LIMIT 16
#define RETRY_NS BEE_NS_PER_MS

struct open_request {
	uint32_t process_serial, pid, tid;
	bool has_tripped;
	uint64_t id, since_ns;
};

static bool is_in_wanted_cgroup(const struct bee_record_config *config, const char *cgroup)
{
	bee_vec_for_each(pattern, &config->cgroups)
		if (cgroup && bee_cgroup_matches(cgroup, *pattern))
			return true;
	return !config->cgroups.len;
}

static bool is_watched(const struct bee_encoder *encoder, const struct bee_process *process)
{
	uint32_t flags = process->details.flags;

	return flags & BEE_PROCESS_FOLLOWED && !(flags & BEE_PROCESS_RECORDER) &&
	       is_in_wanted_cgroup(encoder->config, process->details.cgroup);
}

/* Any thread may be running unseen on a CPU that loses switches. */
static bool any_cpu_loses_switches(const struct bee_encoder *encoder)
{
	for (uint32_t cpu = 0; cpu < encoder->machine.nr_cpus; cpu++)
		if (encoder->cpus[cpu].gap_start_ns[BEE_LOSS_SCHED])
			return true;
	return false;
}

static uint64_t length_ns(const struct bee_encoder *encoder, uint64_t since_ns, uint64_t time_ns)
{
	return time_ns - BEE_MIN(BEE_MAX(since_ns, encoder->machine.start_ns), time_ns);
}

static void trip(struct bee_encoder *encoder, struct bee_thread *thread, struct bee_trip what)
{
	struct bee_event event = { .type = BEE_EVENT_TRIGGER, .time_ns = what.tripped_ns };

	event.trigger.waiter = bee_thread_id(encoder, thread, what.tripped_ns);
	event.trigger.waited_ns = length_ns(encoder, what.since_ns, what.tripped_ns);
	event.trigger.kind = what.kind;
	event.trigger.request = what.request;
	bee_writer_event(encoder->writer, &event);
	encoder->trigger = what;
	encoder->trigger.tid = thread->tid;
	encoder->trigger.process_serial = thread->process->serial;
	encoder->trigger_from_ns = UINT64_MAX;
}

/* The kernel's own threads wait for work in ways that cannot be told from a stall. */
static bool is_held_up(const struct bee_thread *thread)
{
	const struct bee_wait *wait = &thread->wait;
	const struct bee_wait_object *on = wait->on ?: &(struct bee_wait_object){ 0 };

	if (thread->process->details.flags & BEE_PROCESS_KERNEL || thread->gone_ns ||
	    wait->state == BEE_THREAD_DEAD || wait->state == BEE_THREAD_ZOMBIE)
		return false;
	/* What has been stopped or connected since before the recording may well be unused. */
	if (!wait->since_ns &&
	    (wait->state == BEE_THREAD_STOPPED || wait->state == BEE_THREAD_TRACED ||
	     (on->kind == BEE_WAIT_SOCKET && !(on->flags & BEE_WAIT_WRITES))))
		return false;
	return !bee_wait_is_ordinary(wait->state, on->kind, on->flags, on->name ?: "");
}

/* A lock's waiter may wake now and then to look for a deadlock, as PostgreSQL's do, and sleep on. */
static uint64_t start_of_wait(const struct bee_encoder *encoder, const struct bee_thread *thread)
{
	const struct bee_wait *wait = &thread->wait;
	bool is_retry = wait->state == BEE_THREAD_SLEEPING && wait->stack &&
			wait->stack == thread->tried.stack &&
			thread->tried.segment == encoder->segment &&
			wait->since_ns - thread->tried.ran_ns < RETRY_NS &&
			(!is_held_up(thread) || wait->on->kind == BEE_WAIT_MUTEX);

	return is_retry ? thread->tried.since_ns : wait->since_ns;
}

static bool is_stalled(const struct bee_encoder *encoder, struct bee_thread *thread,
		       uint64_t time_ns, bool has_ended)
{
	const struct bee_sleep_judge *judge = &encoder->sleep_judge;

	if (!judge->is_held_up || thread->wait.state != BEE_THREAD_SLEEPING ||
	    !thread->wait.stack || thread->gone_ns ||
	    thread->process->details.flags & BEE_PROCESS_KERNEL)
		return is_held_up(thread);
	return judge->is_held_up(judge->context, thread, time_ns, is_held_up(thread), has_ended);
}

/* The trigger that @thread's wait is too long for, or BEE_NR_TRIGGERS. */
static enum bee_trigger judge_wait(const struct bee_encoder *encoder, struct bee_thread *thread,
				   uint64_t time_ns, bool has_ended)
{
	const struct bee_wait *wait = &thread->wait;
	enum bee_trigger kind = wait->state > BEE_THREAD_RUNNABLE ? BEE_TRIGGER_BLOCKED :
								    BEE_TRIGGER_LATENCY;
	uint64_t limit_ns = encoder->config->windows.trigger_ns[kind];

	if (!limit_ns || !wait->is_known || wait->has_tripped ||
	    length_ns(encoder, start_of_wait(encoder, thread), time_ns) <= limit_ns ||
	    !is_watched(encoder, thread->process) || any_cpu_loses_switches(encoder) ||
	    (kind == BEE_TRIGGER_BLOCKED && !is_stalled(encoder, thread, time_ns, has_ended)))
		return BEE_NR_TRIGGERS;
	return kind;
}

static bool is_overdue(const struct bee_encoder *encoder, const struct open_request *request,
		       uint64_t time_ns)
{
	return !request->has_tripped &&
	       length_ns(encoder, request->since_ns, time_ns) >
		       encoder->config->windows.trigger_ns[BEE_TRIGGER_REQUEST];
}

/* One window shows all that are stalled, so a deadlock is written once, however long it lasts. */
static void mark_all_stalled(struct bee_encoder *encoder, uint64_t time_ns)
{
	bee_map_for_each(entry, &encoder->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		if (judge_wait(encoder, thread, time_ns, false) != BEE_NR_TRIGGERS)
			thread->wait.has_tripped = true;
	}
	bee_map_for_each(entry, &encoder->requests) {
		struct open_request *request = bee_map_pointer(entry->value);

		request->has_tripped |= is_overdue(encoder, request, time_ns);
	}
}

static void check_wait(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns,
		       bool has_ended)
{
	enum bee_trigger kind = judge_wait(encoder, thread, time_ns, has_ended);

	if (kind == BEE_NR_TRIGGERS)
		return;
	trip(encoder, thread,
	     (struct bee_trip){ .kind = kind,
				.since_ns = start_of_wait(encoder, thread),
				.tripped_ns = time_ns });
	/* Its own verdict may have been one that only an ended wait gets. */
	thread->wait.has_tripped = true;
	mark_all_stalled(encoder, time_ns);
}

void bee_check_waking(struct bee_encoder *encoder, struct bee_thread *thread,
		      enum bee_wake_context context, uint64_t time_ns)
{
	const struct bee_sleep_judge *judge = &encoder->sleep_judge;
	uint64_t limit_ns = encoder->config->windows.trigger_ns[BEE_TRIGGER_BLOCKED];

	if (judge->see_end &&
	    length_ns(encoder, thread->wait.since_ns, time_ns) > limit_ns / SEEN_SHARE_OF_LIMIT)
		judge->see_end(judge->context, thread, time_ns);
	check_wait(encoder, thread, time_ns, true);
	if (!judge->see_end || !bee_is_asleep(thread))
		return;
	thread->tried.since_ns = start_of_wait(encoder, thread);
	thread->tried.stack = context == BEE_WAKE_HARDIRQ ? thread->wait.stack : 0;
	thread->tried.segment = encoder->segment;
	thread->tried.ran_ns = 0;
}

void bee_check_wait(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns)
{
	check_wait(encoder, thread, time_ns, true);
	thread->tried.ran_ns = thread->tried.ran_ns ?: time_ns;
}

static uint64_t key_of(uint32_t process_serial, uint64_t id)
{
	return bee_hash_u64(id) + process_serial * 0x9e3779b97f4a7c15;
}

/* The thread that had it last, or else its process's first. NULL if both have ended. */
static struct bee_thread *find_owner(const struct bee_encoder *encoder,
				     const struct open_request *request)
{
	const uint32_t tids[] = { request->tid, request->pid };

	for (size_t i = 0; i < BEE_ARRAY_LEN(tids); i++) {
		struct bee_thread *thread = bee_tasks_find(&encoder->tasks, tids[i]);

		if (thread && thread->process->serial == request->process_serial &&
		    !thread->gone_ns && !thread->has_exited)
			return thread;
	}
	return NULL;
}

static void check_request(struct bee_encoder *encoder, const struct open_request *request,
			  struct bee_thread *thread, uint64_t time_ns)
{
	if (time_ns < encoder->trigger_from_ns || !is_overdue(encoder, request, time_ns) ||
	    !is_watched(encoder, thread->process))
		return;
	trip(encoder, thread,
	     (struct bee_trip){ .kind = BEE_TRIGGER_REQUEST,
				.request = request->id,
				.since_ns = request->since_ns,
				.tripped_ns = time_ns });
	mark_all_stalled(encoder, time_ns);
}

static void drop_request(struct bee_encoder *encoder, uint64_t key)
{
	free(bee_map_get_ptr(&encoder->requests, key));
	bee_map_remove(&encoder->requests, key);
}

void bee_check_stalls(struct bee_encoder *encoder, uint64_t time_ns)
{
	BEE_VEC(uint64_t) orphans = { 0 };

	bee_map_for_each(entry, &encoder->tasks.threads)
		if (time_ns >= encoder->trigger_from_ns)
			check_wait(encoder, bee_map_pointer(entry->value), time_ns, false);
	bee_map_for_each(entry, &encoder->requests) {
		const struct open_request *request = bee_map_pointer(entry->value);
		struct bee_thread *owner = find_owner(encoder, request);

		if (owner)
			check_request(encoder, request, owner, time_ns);
		else
			bee_vec_push(&orphans, entry->key);
	}
	bee_vec_for_each(key, &orphans)
		drop_request(encoder, *key);
	free(orphans.at);
}

static void open_request(struct bee_encoder *encoder, uint64_t key, const struct open_request *made)
{
	if (encoder->requests.len < MAX_OPEN_REQUESTS) {
		bee_map_put_ptr(&encoder->requests, key, bee_memdup(made, sizeof(*made)));
	} else if (!encoder->has_told_of_requests) {
		encoder->has_told_of_requests = true;
		bee_warn(
			"%d requests are open, and --trigger-request cannot watch more; have the program end each one",
			MAX_OPEN_REQUESTS);
	}
}

void bee_watch_request(struct bee_encoder *encoder, struct bee_thread *thread,
		       const struct bee_mark *mark, uint64_t time_ns)
{
	if (!thread || !encoder->config->windows.trigger_ns[BEE_TRIGGER_REQUEST])
		return;

	uint64_t key = key_of(thread->process->serial, mark->id);
	struct open_request *request = bee_map_get_ptr(&encoder->requests, key);

	if (request && mark->kind == BEE_PHASE_STEP)
		request->tid = thread->tid;
	if (request && mark->kind == BEE_PHASE_END)
		check_request(encoder, request, thread, time_ns);
	if (request && (mark->kind == BEE_PHASE_END || mark->kind == BEE_PHASE_BEGIN))
		drop_request(encoder, key);
	if (mark->kind == BEE_PHASE_BEGIN && time_ns > encoder->requests_lost_until_ns)
		open_request(encoder, key,
			     &(struct open_request){ .process_serial = thread->process->serial,
						     .pid = thread->process->pid,
						     .tid = thread->tid,
						     .id = mark->id,
						     .since_ns = time_ns });
}

void bee_forget_requests(struct bee_encoder *encoder, uint64_t until_ns)
{
	encoder->requests_lost_until_ns = BEE_MAX(encoder->requests_lost_until_ns, until_ns);
	bee_map_for_each(entry, &encoder->requests)
		free(bee_map_pointer(entry->value));
	bee_map_free(&encoder->requests);
}

/* Whether @thread has only woken to sleep on in a lock of the program's own. */
static bool has_retried(const struct bee_encoder *encoder, struct bee_thread *thread)
{
	if (encoder->trigger.kind != BEE_TRIGGER_BLOCKED || is_held_up(thread) ||
	    !is_stalled(encoder, thread, thread->wait.since_ns, false))
		return false;
	thread->wait.has_tripped = true;
	return true;
}

bool bee_trigger_goes_on(const struct bee_encoder *encoder)
{
	const struct bee_trip *what = &encoder->trigger;
	struct bee_thread *thread = bee_tasks_find(&encoder->tasks, what->tid);
	const struct open_request *request =
		bee_map_get_ptr(&encoder->requests, key_of(what->process_serial, what->request));

	if (what->kind == BEE_TRIGGER_REQUEST)
		return request && request->since_ns == what->since_ns;
	return thread && thread->wait.is_known &&
	       (thread->wait.since_ns < what->tripped_ns || has_retried(encoder, thread));
}

const char *bee_trigger_cause(const struct bee_encoder *encoder)
{
	static const char *const causes[BEE_NR_TRIGGERS] = {
		[BEE_TRIGGER_LATENCY] = "a thread waited for a CPU longer than --trigger-latency",
		[BEE_TRIGGER_BLOCKED] = "a thread was blocked for longer than --trigger-blocked",
		[BEE_TRIGGER_REQUEST] = "a request took longer than --trigger-request",
	};

	return causes[encoder->trigger.kind];
}
