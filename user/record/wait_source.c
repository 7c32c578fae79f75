// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/wait_source.h"

#include <unistd.h>

#include "process/procfs.h"
#include "record/encode/merge.h"

#define ASK_EVERY_NS (50 * BEE_NS_PER_MS)
#define MIN_WAIT_NS (10 * BEE_NS_PER_MS)
/* A lock can change hands while a waiter sleeps on. */
#define MIN_LOCK_RECHECK_NS (250 * BEE_NS_PER_MS)
#define MAX_LOCK_RECHECK_NS (4 * BEE_NS_PER_S)
#define INHERITED_NS BEE_NS_PER_S
#define MAX_SLEEPERS 256
#define MAX_PEERS 2048

/* Each kind of question gets a hundredth of a CPU, and may save up two seconds of it. */
#define TIME_PER_CPU_TIME 100
#define MAX_SAVED_NS (TIME_PER_CPU_TIME * (2 * BEE_NS_PER_S))

/* These times are ahead by MAX_SAVED_NS, so that 0 is a full account on a machine just booted. */
static bool can_pay(uint64_t paid_ns, uint64_t now_ns)
{
	return paid_ns <= now_ns + MAX_SAVED_NS;
}

static void pay(uint64_t *paid_ns, uint64_t now_ns, uint64_t cpu_ns)
{
	*paid_ns = BEE_MAX(*paid_ns, now_ns) + cpu_ns * TIME_PER_CPU_TIME;
}

static bool is_due(const struct bee_encoder *encoder, const struct bee_thread *thread,
		   uint64_t now_ns)
{
	const struct bee_wait_object *object = thread->wait.on;
	uint64_t age_ns = now_ns - BEE_MAX(thread->wait.since_ns, encoder->machine.start_ns);
	bool is_first = thread->examined_ns <= thread->wait.since_ns;

	if (thread->wait.since_ns > now_ns || (thread->wait.since_ns && age_ns < MIN_WAIT_NS))
		return false;
	if (is_first &&
	    (!object || object->lacks_path || (object->may_have_holder && !thread->holder_tid)))
		return true;
	return object && object->may_have_holder && !encoder->is_warming_up &&
	       now_ns - BEE_MAX(thread->examined_ns, thread->wait.since_ns) >=
		       BEE_MIN(BEE_MAX(age_ns / 4, MIN_LOCK_RECHECK_NS), MAX_LOCK_RECHECK_NS);
}

static void ask_about_sleeper(struct bee_questions *batch, struct bee_thread *thread,
			      uint64_t now_ns)
{
	thread->examined_ns = now_ns;
	bee_vec_push(&batch->sleepers, { .pid = thread->process->pid,
					 .tid = thread->tid,
					 .serial = thread->serial,
					 .since_ns = thread->wait.since_ns });
}

static void ask_about_peer(struct bee_wait_source *source, struct bee_wait_object *object)
{
	const struct bee_process *process =
		bee_map_get_ptr(&source->encoder->tasks.processes, object->pid);
	struct bee_questions *batch = &source->examiner.batch;

	if (batch->peers.len >= MAX_PEERS)
		return;
	object->lacks_peer = false;
	bee_vec_push(&batch->peers,
		     { .key = object->key,
		       .pid = object->pid,
		       .tid = object->tid,
		       .network = process ? process->details.namespaces[BEE_NS_NET] : 0,
		       .kind = object->kind,
		       .number = object->number,
		       .former_pid = object->peer_pid,
		       .link = object->link ? bee_strdup(object->link) : NULL,
		       .flags = object->flags });
}

/* After a fork, both processes have each descriptor until one closes it. So that peer is sought again. */
static void doubt_peer(const struct bee_tasks *tasks, struct bee_wait_object *object,
		       uint64_t now_ns)
{
	if (!object->peer_found_ns || now_ns < object->peer_found_ns + INHERITED_NS)
		return;

	const struct bee_process *peer = bee_map_get_ptr(&tasks->processes, object->peer_pid);

	object->lacks_peer = !peer || peer->last_fork_ns + INHERITED_NS > object->peer_found_ns;
	object->peer_found_ns = 0;
}

/* When its parent begins to wait, a child often has yet to run its own program. */
static void name_child(struct bee_encoder *encoder, struct bee_wait_object *object)
{
	const struct bee_thread *child = bee_tasks_find(&encoder->tasks, object->peer_pid);

	if (!child || !*child->seen.name)
		return;

	char *name = bee_format("%.*s (%u)", BEE_TASK_NAME_BYTES, child->seen.name, child->tid);
	bool is_new = strcmp(name, object->name) != 0;

	free(object->name);
	object->name = name;
	if (is_new)
		bee_wait_object_write(&encoder->waits.objects, object, NULL);
}

/*
 * Until its release, the command is only a fork of ours that waits for it. And a start that waited
 * for more than the old sleepers would never end on a busy machine.
 */
static bool is_of_interest(const struct bee_encoder *encoder, const struct bee_thread *thread)
{
	uint32_t flags = thread->process->details.flags;

	if (encoder->is_warming_up && thread->wait.since_ns)
		return false;
	if (thread->process->suspected_until_ns > encoder->culprits.sought_ns)
		return bee_is_asleep(thread) && !thread->may_be_gone &&
		       !(flags & BEE_PROCESS_KERNEL);
	return bee_is_asleep(thread) && !thread->may_be_gone && flags & BEE_PROCESS_FOLLOWED &&
	       !(flags & (BEE_PROCESS_KERNEL | BEE_PROCESS_OUTSIDER | BEE_PROCESS_RECORDER)) &&
	       !(encoder->config->command && thread->wait.since_ns <= encoder->machine.start_ns);
}

/* Pipes are many, and their other ends dear to find: only those that a thread is found waiting on. */
static void look_at_threads(struct bee_wait_source *source, uint64_t now_ns)
{
	struct bee_encoder *encoder = source->encoder;
	struct bee_questions *batch = &source->examiner.batch;
	bool asks_sleepers = can_pay(source->sleepers_paid_ns, now_ns);

	bee_map_for_each(entry, &encoder->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);
		struct bee_wait_object *object = thread->wait.on;

		if (!is_of_interest(encoder, thread))
			continue;
		if (asks_sleepers && batch->sleepers.len < MAX_SLEEPERS &&
		    is_due(encoder, thread, now_ns))
			ask_about_sleeper(batch, thread, now_ns);
		if (!object)
			continue;
		doubt_peer(&encoder->tasks, object, now_ns);
		if (object->lacks_peer && can_pay(source->peers_paid_ns, now_ns))
			ask_about_peer(source, object);
		if (object->kind == BEE_WAIT_CHILD && object->peer_pid)
			name_child(encoder, object);
	}
}

static void look_at_objects(struct bee_wait_source *source)
{
	struct bee_wait_objects *objects = &source->encoder->waits.objects;

	objects->lack_peers = false;
	bee_map_for_each(entry, &objects->by_key) {
		struct bee_wait_object *object = bee_map_pointer(entry->value);

		if (!object->lacks_peer || object->kind == BEE_WAIT_PIPE)
			continue;
		ask_about_peer(source, object);
		objects->lack_peers |= object->lacks_peer;
	}
}

static void add_peer(struct bee_wait_objects *objects, struct bee_peer_question *answer,
		     uint64_t now_ns)
{
	struct bee_wait_object *object = bee_map_get_ptr(&objects->by_key, answer->key);

	if (object && !answer->is_settled)
		objects->lack_peers = object->lacks_peer = true;
	if (!object || !answer->name || (object->peer_pid && !answer->peer_pid))
		return;
	if (answer->peer_pid && !object->peer_pid)
		object->peer_found_ns = now_ns;
	free(object->name);
	object->name = answer->name;
	answer->name = NULL;
	object->flags |= answer->flags;
	object->peer_pid = answer->peer_pid;
	object->identity = answer->identity ?: object->identity;
	bee_wait_object_write(objects, object, NULL);
}

/* The examiner must not be busy. */
static void take_answers(struct bee_wait_source *source, uint64_t now_ns)
{
	struct bee_questions *batch = &source->examiner.batch;

	pay(&source->sleepers_paid_ns, now_ns, batch->sleepers_cpu_ns);
	pay(&source->peers_paid_ns, now_ns, batch->peers_cpu_ns);
	bee_vec_for_each(answer, &batch->peers)
		if (answer->kind != BEE_WAIT_FAULT)
			add_peer(&source->encoder->waits.objects, answer, now_ns);
	bee_faults_take_answers(&source->faults, batch);
	bee_vec_for_each(answer, &batch->sleepers)
		bee_vec_push(&source->answers.sleepers, *answer);
	batch->sleepers.len = 0;
	bee_questions_free(batch);
}

static void ask(struct bee_wait_source *source, uint64_t now_ns)
{
	const struct bee_questions *batch = &source->examiner.batch;

	/* Answers that have come since the last look. They are merged at the next. */
	take_answers(source, now_ns);
	source->asked_ns = now_ns;
	look_at_threads(source, now_ns);
	if (source->encoder->waits.objects.lack_peers && !source->encoder->is_warming_up &&
	    can_pay(source->peers_paid_ns, now_ns))
		look_at_objects(source);
	if (!source->encoder->is_warming_up && can_pay(source->peers_paid_ns, now_ns))
		bee_faults_ask(&source->faults, &source->examiner.batch);
	if (batch->sleepers.len || batch->peers.len)
		bee_examiner_submit(&source->examiner);
}

void bee_wait_source_tend(struct bee_wait_source *source, uint64_t handled_ns)
{
	if (!source->encoder)
		return;
	bee_waits_tend(&source->encoder->waits, handled_ns);
	if (handled_ns - source->asked_ns >= ASK_EVERY_NS &&
	    !bee_examiner_is_busy(&source->examiner))
		ask(source, handled_ns);
}

bool bee_wait_source_hurry(struct bee_wait_source *source, uint64_t handled_ns)
{
	if (!source->encoder)
		return false;
	/* Those that are asleep at the start are no flood. */
	source->encoder->waits.objects.nr_new = 0;
	if (!bee_examiner_is_busy(&source->examiner))
		ask(source, handled_ns);

	bool is_busy = bee_examiner_is_busy(&source->examiner);
	const struct bee_questions *batch = &source->examiner.batch;

	return is_busy || batch->sleepers.len || batch->peers.len ||
	       source->nr_encoded < source->answers.sleepers.len;
}

static uint64_t next_ns(const struct bee_wait_source *source)
{
	return source->nr_encoded < source->answers.sleepers.len ?
		       source->answers.sleepers.at[source->nr_encoded].answered_ns :
		       BEE_NEVER_NS;
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct bee_wait_source *source = BEE_CONTAINER_OF(queue, struct bee_wait_source, queue);

	(void)until_ns;
	(void)err;
	bee_waits_add_answer(&source->encoder->waits,
			     &source->answers.sleepers.at[source->nr_encoded++]);
	queue->next_ns = next_ns(source);
	return 1;
}

static int offer_answers(struct bee_record_source *base, struct bee_look *look,
			 struct bee_merge *merge, struct bee_error *err)
{
	struct bee_wait_source *source = BEE_CONTAINER_OF(base, struct bee_wait_source, source);

	(void)err;
	if (!source->encoder)
		return 0;
	if (source->nr_encoded == source->answers.sleepers.len) {
		bee_questions_free(&source->answers);
		source->nr_encoded = 0;
	}
	if (!bee_examiner_is_busy(&source->examiner))
		take_answers(source, look->handled_ns);
	source->queue.next_ns = next_ns(source);
	bee_merge_add(merge, &source->queue);
	bee_faults_look(&source->faults, look, merge);
	return 0;
}

int bee_wait_source_start(struct bee_wait_source *source, struct bee_encoder *encoder,
			  const struct bee_live_source *live, struct bee_error *err)
{
	uint32_t needed = encoder->machine.source == BEE_FROM_PERF ? BEE_RECORDED_SCHED :
								     BEE_RECORDED_OFFCPU_STACKS;
	struct bee_details own = { 0 };

	source->source = (struct bee_record_source){ .fd = -1, .look = offer_answers };
	/* Like the side-band's events, an answer may come after later records have been written. */
	source->queue = (struct bee_queue){ .rank = BEE_RANK_SIDEBAND, .drain = drain };
	if (!(encoder->machine.recorded & needed))
		return 0;
	bee_proc_details((uint32_t)getpid(), false, &own);
	encoder->waits.pid_namespace = own.namespaces[BEE_NS_PID];
	bee_details_clear(&own);
	encoder->waits.objects.finder = live->file_finder;
	source->examiner.finder = live->file_finder.find ?
					  live->file_finder :
					  (struct bee_file_finder){ .find = bee_proc_find_file };
	source->examiner.clock_offset_ns = live->source.clock_offset_ns;
	if (bee_examiner_start(&source->examiner, err) < 0)
		return -1;
	source->encoder = encoder;
	return 0;
}

void bee_wait_source_stop(struct bee_wait_source *source)
{
	if (!source->encoder)
		return;
	bee_examiner_stop(&source->examiner);
	take_answers(source, source->asked_ns);
	bee_questions_free(&source->answers);
	bee_faults_stop(&source->faults);
	source->encoder = NULL;
}
