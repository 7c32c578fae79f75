// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows the lives of the processes that have runtimes, and of their threads. */
#include "runtimes/state.h"

#define MAX_GENERATIONS 3
#define MIN_PATIENCE_NS (2 * BEE_NS_PER_MS)
/* What is lost when a process ends is the new code in one wait, so that is a small share of its age. */
#define WAITS_IN_AGE 16
#define MIN_PATIENCE_AFTER_NOVELTY_NS (40 * BEE_NS_PER_MS)
#define SETTLED_AFTER_NS (2 * BEE_NS_PER_S)
/* A runtime that has not started after this long is asked only once in as long. */
#define SLOW_START_NS (5 * BEE_NS_PER_S)

struct bee_runtimes *bee_runtimes_create(struct bee_runtime_host *host, uint64_t clock_offset_ns)
{
	struct bee_runtimes *runtimes = bee_new(struct bee_runtimes);

	runtimes->host = host;
	runtimes->clock_offset_ns = clock_offset_ns;
	runtimes->round = 1;
	return runtimes;
}

void bee_runtimes_destroy(struct bee_runtimes *runtimes)
{
	if (!runtimes)
		return;
	bee_map_free(&runtimes->targets);
	bee_routines_free(&runtimes->routines);
	bee_walks_free(runtimes);
	bee_vec_free(&runtimes->splice.frames);
	free(runtimes->pages);
	bee_prefetch_free(&runtimes->prefetch);
	free(runtimes->unwound_again);
	free(runtimes->registers);
	free(runtimes);
}

void bee_runtimes_set_source(struct bee_runtimes *runtimes, struct bee_walk_source *source)
{
	runtimes->source = source;
}

void bee_runtimes_begin_round(struct bee_runtimes *runtimes)
{
	runtimes->round++;
}

uint32_t bee_runtimes_round(const struct bee_runtimes *runtimes)
{
	return runtimes->round;
}

void bee_runtimes_expect(struct bee_runtimes *runtimes)
{
	runtimes->arrival_ns = bee_runtimes_now_ns(runtimes);
}

/* A settled interpreter keeps meeting rare functions, which are no reason to hurry. */
void bee_runtimes_note_novelty(struct bee_runtimes *runtimes, const struct bee_runtime *runtime,
			       bool is_missed)
{
	uint64_t now_ns = bee_runtimes_now_ns(runtimes);

	if (is_missed || !runtime->ops->needs_walks ||
	    now_ns - runtimes->arrival_ns < SETTLED_AFTER_NS)
		runtimes->novelty_ns = now_ns;
}

uint64_t bee_runtimes_patience_ns(const struct bee_runtimes *runtimes)
{
	uint64_t now_ns = bee_runtimes_now_ns(runtimes);
	uint64_t by_age = (now_ns - runtimes->arrival_ns) / WAITS_IN_AGE;
	uint64_t by_novelty = BEE_MAX(now_ns - runtimes->novelty_ns, MIN_PATIENCE_AFTER_NOVELTY_NS);

	return BEE_MAX(BEE_MIN(by_age, by_novelty), MIN_PATIENCE_NS);
}

struct bee_target *bee_target_create(struct bee_runtimes *runtimes, uint32_t pid, void *process)
{
	struct bee_target *target = bee_new(struct bee_target);

	*target = (struct bee_target){ .all = runtimes,
				       .process = process,
				       .serial = ++runtimes->last_serial,
				       .pid = pid,
				       .tid = pid,
				       .born_ns = bee_runtimes_now_ns(runtimes) };
	bee_map_put_ptr(&runtimes->targets, target->serial, target);
	return target;
}

static struct bee_target_thread *get_thread(struct bee_target *target, uint32_t tid)
{
	struct bee_target_thread *thread = bee_map_get_ptr(&target->threads, tid);

	if (thread)
		return thread;
	thread = bee_new(struct bee_target_thread);
	thread->target = target;
	thread->tid = tid;
	bee_map_put_ptr(&target->threads, tid, thread);
	return thread;
}

static void destroy_thread(struct bee_target_thread *thread)
{
	for (size_t slot = 0; slot < BEE_MAX_RUNTIMES; slot++) {
		free(thread->parts[slot].data);
		free(thread->parts[slot].walks);
	}
	bee_walks_release(thread->target->all, thread->set_number);
	free(thread->name);
	free(thread);
}

void bee_target_forget_thread(struct bee_target *target, uint32_t tid)
{
	struct bee_target_thread *thread = bee_map_get_ptr(&target->threads, tid);

	if (!thread)
		return;
	bee_map_remove(&target->threads, tid);
	destroy_thread(thread);
}

void bee_target_destroy(struct bee_target *target)
{
	if (!target)
		return;
	bee_map_for_each(entry, &target->threads)
		destroy_thread(bee_map_pointer(entry->value));
	bee_map_free(&target->threads);
	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		if (!--target->runtimes[slot]->references)
			target->runtimes[slot]->ops->destroy(target->runtimes[slot]);
	bee_walks_release(target->all, target->set_number);
	bee_map_remove(&target->all->targets, target->serial);
	free(target);
}

void bee_target_withdraw(struct bee_target *target)
{
	struct bee_target_thread *thread = get_thread(target, target->pid);

	if (!target->set_number && !thread->set_number)
		return;
	bee_walks_release(target->all, target->set_number);
	bee_walks_release(target->all, thread->set_number);
	target->set_number = thread->set_number = 0;
	bee_walks_resend(target, thread, UINT64_MAX);
}

static void inherit_thread(struct bee_target_thread *child, const struct bee_target_thread *parent)
{
	child->set_number = parent->set_number;
	child->walks_version = parent->walks_version;
	child->has_new_walks = parent->has_new_walks;
	bee_walks_hold(child->target->all, child->set_number);
	for (size_t slot = 0; slot < BEE_MAX_RUNTIMES; slot++) {
		struct bee_thread_part *part = &child->parts[slot];

		*part = parent->parts[slot];
		if (part->data)
			part->data = bee_memdup(part->data, part->data_size);
		if (part->walks)
			part->walks =
				bee_memdup(part->walks, part->nr_walks * sizeof(*part->walks));
	}
}

struct bee_target *bee_target_fork(struct bee_target *parent, uint32_t tid, uint32_t pid,
				   void *process, uint64_t time_ns)
{
	struct bee_target *child = bee_target_create(parent->all, pid, process);
	const struct bee_target_thread *forker = get_thread(parent, tid);

	for (; child->nr_runtimes < parent->nr_runtimes; child->nr_runtimes++) {
		struct bee_runtime *runtime = parent->runtimes[child->nr_runtimes];

		if (runtime->ops->fork) {
			runtime = runtime->ops->fork(runtime);
			runtime->serial = ++parent->all->last_serial;
			runtime->references = 0;
		}
		runtime->references++;
		child->runtimes[child->nr_runtimes] = runtime;
	}
	child->parent_serial = parent->serial;
	child->word_bytes = parent->word_bytes;
	memcpy(child->paths, parent->paths, sizeof(child->paths));
	child->paths_version = parent->paths_version;
	child->walks_version = parent->walks_version;
	child->lacks_set = parent->lacks_set;
	child->set_number = parent->set_number;
	bee_walks_hold(child->all, child->set_number);
	inherit_thread(get_thread(child, pid), forker);
	/* The module gave it what its parent had then. */
	if (time_ns <= BEE_MAX(parent->sent_ns, forker->sent_ns))
		bee_walks_resend(child, get_thread(child, pid), UINT64_MAX);
	return child;
}

static bool can_work(const struct bee_target *target, const struct bee_runtime *runtime)
{
	return target->all->source || !runtime->ops->needs_walks;
}

/* Each step is tried once in a round. */
static void prepare(struct bee_target *target, size_t slot, uint32_t tid)
{
	struct bee_runtime *runtime = target->runtimes[slot];
	uint32_t round = target->all->round;

	if (runtime->readiness == BEE_RUNTIME_STARTING && target->tried_rounds[slot] != round &&
	    can_work(target, runtime)) {
		target->tried_rounds[slot] = round;
		runtime->readiness = runtime->ops->prepare(runtime, target, tid);
	}
	if (runtime->readiness != BEE_RUNTIME_READY || !runtime->ops->prepare_thread)
		return;

	struct bee_target_thread *thread = get_thread(target, tid);
	struct bee_thread_part *part = &thread->parts[slot];

	if (part->is_prepared || part->tried_round == round)
		return;
	part->tried_round = round;
	part->is_prepared = runtime->ops->prepare_thread(runtime, target, thread);
}

struct bee_target_thread *bee_target_meet(struct bee_target *target, uint32_t tid)
{
	struct bee_target_thread *thread = get_thread(target, tid);

	target->tid = tid;
	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		prepare(target, slot, tid);
	bee_walks_update(target, thread);
	return thread;
}

struct bee_walker *bee_target_begin_walk(struct bee_target *target, uint64_t time_ns, size_t *turn)
{
	for (target->walker = NULL; *turn < 2 * target->nr_runtimes; ++*turn) {
		size_t slot = *turn % target->nr_runtimes;
		struct bee_runtime *runtime = target->walking = target->runtimes[slot];

		if (!runtime->ops->begin_walk || runtime->ops->walks_any_code != (*turn > slot))
			continue;
		if (runtime->readiness == BEE_RUNTIME_STARTING)
			prepare(target, slot, target->tid);
		if (runtime->readiness == BEE_RUNTIME_READY &&
		    (target->walker = runtime->ops->begin_walk(runtime, target, time_ns)))
			break;
	}
	return target->walker;
}

bool bee_target_has_other_walker(const struct bee_target *target)
{
	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		if (target->runtimes[slot]->ops->walks_any_code &&
		    !target->walking->ops->walks_any_code)
			return true;
	return false;
}

bool bee_target_end_walk(struct bee_target *target)
{
	if (target->walker && target->walking->ops->end_walk &&
	    !target->walking->ops->end_walk(target->walking))
		target->walker = NULL;
	return target->walker;
}

static bool is_starting(const struct bee_target *target)
{
	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		if (target->runtimes[slot]->readiness == BEE_RUNTIME_STARTING)
			return true;
	return false;
}

void bee_runtimes_tend(struct bee_runtimes *runtimes)
{
	uint64_t now_ns = bee_runtimes_now_ns(runtimes);

	bee_map_for_each(entry, &runtimes->targets) {
		struct bee_target *target = bee_map_pointer(entry->value);

		if (is_starting(target) && (now_ns - target->born_ns < SLOW_START_NS ||
					    now_ns - target->tried_ns >= SLOW_START_NS)) {
			target->tried_ns = now_ns;
			bee_routines_trim(&runtimes->routines);
			bee_target_meet(target, target->pid);
		} else if (!target->lacks_set) {
			/* Another process may have prepared a runtime that this one shares. */
			bee_walks_update(target, NULL);
		}
	}
}

uint64_t bee_target_now_ns(const struct bee_target *target)
{
	return bee_runtimes_now_ns(target->all);
}

uint32_t bee_target_round(const struct bee_target *target)
{
	return target->all->round;
}

uint32_t bee_target_pid(const struct bee_target *target)
{
	return target->pid;
}

bool bee_target_has_walks(const struct bee_target *target)
{
	return target->all->source;
}

struct bee_target *bee_target_parent(const struct bee_target *target)
{
	return bee_map_get_ptr(&target->all->targets, target->parent_serial);
}

struct bee_target *bee_target_beyond_line(struct bee_target *target)
{
	for (size_t i = 0; target && i < MAX_GENERATIONS; i++)
		target = bee_target_parent(target);
	return target;
}

uint64_t bee_thread_pointer(struct bee_target *target, uint32_t tid)
{
	struct bee_walk_source *source = target->all->source;

	return source ? source->thread_pointer(source, tid) : 0;
}

uint32_t bee_thread_tid(const struct bee_target_thread *thread)
{
	return thread->tid;
}

uint32_t bee_thread_inner_tid(const struct bee_target_thread *thread)
{
	struct bee_runtime_host *host = thread->target->all->host;

	return host->inner_tid ? host->inner_tid(host, thread->tid) : thread->tid;
}

void *bee_thread_data(struct bee_target_thread *thread, const struct bee_runtime *runtime,
		      size_t size)
{
	struct bee_thread_part *part = &thread->parts[bee_slot_of(thread->target, runtime)];

	if (!part->data) {
		part->data = bee_alloc(size, 1);
		part->data_size = size;
	}
	return part->data;
}

void bee_thread_set_name(struct bee_target_thread *thread, const char *name)
{
	size_t size = strnlen(name, BEE_MAX_ROUTINE_TEXT);

	if (!size || (thread->name && strncmp(thread->name, name, BEE_MAX_ROUTINE_TEXT) == 0))
		return;
	free(thread->name);
	thread->name = bee_memdup(name, size);
	thread->has_new_name = true;
}

const char *bee_thread_name(const struct bee_target *target, uint32_t tid)
{
	const struct bee_target_thread *thread = bee_map_get_ptr(&target->threads, tid);

	return thread ? thread->name : NULL;
}
