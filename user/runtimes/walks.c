// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers the walks of a process's runtimes into numbered sets, and keeps the module's in step. */
#include <beeprof/walk.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "runtimes/state.h"

/* Processes whose walks are the same share one. */
struct bee_numbered_set {
	struct bee_walk_set *set;
	uint64_t hash;
	uint32_t references;
};

void bee_walks_hold(struct bee_runtimes *runtimes, uint32_t number)
{
	if (number)
		runtimes->sets[number].references++;
}

void bee_walks_release(struct bee_runtimes *runtimes, uint32_t number)
{
	if (number)
		runtimes->sets[number].references--;
}

void bee_walks_free(struct bee_runtimes *runtimes)
{
	for (size_t number = 1; runtimes->sets && number <= BEE_MAX_WALK_SETS; number++)
		free(runtimes->sets[number].set);
	free(runtimes->sets);
	bee_vec_free(&runtimes->walk_words);
}

/* Numbers are taken in turn, as a child that we have yet to hear of may still have a free one. */
static uint32_t find_free_number(struct bee_runtimes *all)
{
	for (size_t tries = 0; tries < BEE_MAX_WALK_SETS; tries++) {
		all->last_number = all->last_number % BEE_MAX_WALK_SETS + 1;
		if (!all->sets[all->last_number].references)
			return all->last_number;
	}
	return 0;
}

static bool is_same_set(const struct bee_walk_set *a, const struct bee_walk_set *b)
{
	return memcmp(a->walks, b->walks, sizeof(a->walks)) == 0 &&
	       memcmp(a->paths, b->paths, sizeof(a->paths)) == 0;
}

/* Gives a reference, or 0 if all numbers are in use. */
static uint32_t number_set(struct bee_runtimes *all, struct bee_walk_set *set)
{
	uint64_t hash = bee_hash_bytes(set->walks, sizeof(set->walks));
	uint32_t number = BEE_MAX_WALK_SETS;

	if (!all->sets)
		all->sets = bee_alloc(BEE_MAX_WALK_SETS + 1, sizeof(*all->sets));
	while (number && (!all->sets[number].set || all->sets[number].hash != hash ||
			  !is_same_set(all->sets[number].set, set)))
		number--;
	if (!number && (number = find_free_number(all))) {
		set->number = (uint16_t)number;
		set->id = ++all->last_set_id;
		free(all->sets[number].set);
		all->sets[number] = (struct bee_numbered_set){ .set = bee_memdup(set, sizeof(*set)),
							       .hash = hash };
	}
	bee_walks_hold(all, number);
	return number;
}

/* False if there is no walk or path; or for a @thread, no walk of its own. */
static bool gather(const struct bee_target *target, const struct bee_target_thread *thread,
		   struct bee_walk_set *set)
{
	bool has_own = false;

	memset(set, 0, sizeof(*set));
	memcpy(set->paths, target->paths, sizeof(set->paths));
	for (size_t slot = 0; slot < target->nr_runtimes; slot++) {
		const struct bee_runtime *runtime = target->runtimes[slot];
		const struct bee_thread_part *part = thread ? &thread->parts[slot] : NULL;
		bool is_own = part && part->nr_walks;
		size_t count = is_own ? part->nr_walks : runtime->nr_walks;

		has_own |= is_own;
		for (size_t i = 0; i < count && set->nr_walks < BEE_MAX_WALKS; i++) {
			struct bee_frame_walk *walk = &set->walks[set->nr_walks++];

			*walk = is_own ? part->walks[i] : runtime->walks[i];
			walk->tag = BEE_TAG_OWNER(slot, runtime->ops->language)
					    << BEE_TAG_OWNER_SHIFT |
				    (uint16_t)walk->tag;
		}
	}
	return thread ? has_own : set->nr_walks || target->paths_version;
}

static void send_set(struct bee_target *target, struct bee_target_thread *thread)
{
	struct bee_runtimes *all = target->all;
	uint32_t number = thread ? thread->set_number : target->set_number;
	struct bee_walk_set set = number ? *all->sets[number].set : (struct bee_walk_set){ 0 };

	set.size = sizeof(set);
	set.tid = thread ? thread->tid : target->pid;
	set.is_for_thread = thread != NULL;
	if (all->source)
		all->source->set_walks(all->source, &set);
	*(thread ? &thread->sent_ns : &target->sent_ns) = bee_runtimes_now_ns(all);
}

/* False if it should have a set, and there is no number for it. */
static bool renew(struct bee_target *target, struct bee_target_thread *thread, uint32_t *number)
{
	struct bee_walk_set set;
	bool wants_set = gather(target, thread, &set);
	uint32_t old = *number;

	*number = wants_set ? number_set(target->all, &set) : 0;
	bee_walks_release(target->all, old);
	if (*number != old)
		send_set(target, thread);
	return *number || !wants_set;
}

void bee_walks_update(struct bee_target *target, struct bee_target_thread *thread)
{
	uint32_t version = target->paths_version;

	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		version += target->runtimes[slot]->walks_version;
	if (version != target->walks_version || target->lacks_set)
		target->lacks_set = !renew(target, NULL, &target->set_number);
	target->walks_version = version;
	if (!thread || (version == thread->walks_version && !thread->has_new_walks))
		return;
	thread->walks_version = version;
	thread->has_new_walks = !renew(target, thread, &thread->set_number);
}

void bee_walks_resend(struct bee_target *target, struct bee_target_thread *thread, uint64_t time_ns)
{
	if (time_ns > target->sent_ns)
		send_set(target, NULL);
	if (thread && time_ns > thread->sent_ns)
		send_set(target, thread);
}

void bee_target_set_paths(struct bee_target *target, const struct bee_pointer_path *paths,
			  size_t count, uint64_t time_ns)
{
	size_t size = BEE_MIN(count, BEE_MAX_PATHS) * sizeof(*paths);

	if (memcmp(target->paths, paths, size) != 0) {
		memcpy(target->paths, paths, size);
		target->paths_version++;
	}
	bee_walks_update(target, NULL);
	bee_walks_resend(target, NULL, time_ns);
}

static const struct bee_walk_set *set_of(const struct bee_target_thread *thread)
{
	uint32_t number = thread->set_number ?: thread->target->set_number;

	return number ? thread->target->all->sets[number].set : NULL;
}

uint32_t bee_walks_id(const struct bee_target_thread *thread)
{
	return set_of(thread) && set_of(thread)->nr_walks ? set_of(thread)->id : 0;
}

void bee_runtime_set_walks(struct bee_runtime *runtime, const struct bee_frame_walk *walks,
			   size_t count)
{
	runtime->nr_walks = (uint32_t)BEE_MIN(count, BEE_MAX_WALKS);
	for (size_t i = 0; i < runtime->nr_walks; i++)
		runtime->walks[i] = walks[i];
	runtime->walks_version++;
}

void bee_thread_set_walks(struct bee_target_thread *thread, const struct bee_runtime *runtime,
			  const struct bee_frame_walk *walks, size_t count)
{
	struct bee_thread_part *part = &thread->parts[bee_slot_of(thread->target, runtime)];

	free(part->walks);
	part->nr_walks = BEE_MIN(count, BEE_MAX_WALKS);
	part->walks = count ? bee_memdup(walks, part->nr_walks * sizeof(*walks)) : NULL;
	thread->has_new_walks = true;
}

size_t bee_walks_parse(struct bee_walk_words words, struct bee_nodes *out, uint32_t *set_id)
{
	struct bee_cursor cur = bee_cursor(words.at ?: "", words.size);
	const struct bee_walk_result *result;
	size_t count = 0;

	*set_id = 0;
	while (count < BEE_MAX_WALKS && (result = bee_take_bytes(&cur, sizeof(*result)))) {
		size_t nr_words =
			result->nr_root_words + (size_t)result->nr_nodes * result->nr_node_words;
		const uint64_t *root = bee_take_bytes(&cur, nr_words * sizeof(*root));

		if (!root || result->end > BEE_WALK_NO_ROOM ||
		    (result->nr_nodes && (!result->nr_root_words || !result->nr_node_words)))
			break;
		*set_id = result->set_id;
		out[count++] = (struct bee_nodes){ .tag = result->tag,
						   .end = result->end,
						   .root = result->nr_root_words ? root : NULL,
						   .nr_root_words = result->nr_root_words,
						   .nr_nodes = result->nr_nodes,
						   .nr_node_words = result->nr_node_words };
	}
	return count;
}

struct late_runner {
	struct bee_walk_runner runner;
	struct bee_target *target;
};

static int read_bytes(struct bee_walk_runner *runner, __u64 address, void *to, unsigned int bytes)
{
	return bee_peek(BEE_CONTAINER_OF(runner, struct late_runner, runner)->target, address, to,
			bytes);
}

static void begin_late(struct late_runner *late, struct bee_target *target)
{
	late->target = target;
	late->runner.read = read_bytes;
	late->runner.word_bytes = (unsigned int)target->word_bytes;
	late->runner.words_left = BEE_WALK_MAX_WORDS;
	bee_runner_begin(&late->runner);
}

uint64_t bee_peek_digest(struct bee_target *target, const struct bee_walk_digest *digest,
			 uint64_t object)
{
	struct late_runner late;

	begin_late(&late, target);
	return bee_runner_digest(&late.runner, digest, object);
}

struct bee_walk_words bee_target_walk(struct bee_target *target, uint32_t tid,
				      const struct bee_user_state *state, uint64_t thread_pointer)
{
	const struct bee_walk_set *set = set_of(bee_target_meet(target, tid));
	struct bee_buf *words = &target->all->walk_words;
	struct late_runner late = { .runner = { .regs = (const __u64 *)state->regs,
						.valid_regs = state->valid_regs,
						.thread_pointer = thread_pointer } };

	if (!set)
		return (struct bee_walk_words){ 0 };
	begin_late(&late, target);
	bee_vec_reserve(words, BEE_MAX_WALKS * sizeof(struct bee_walk_result) +
				       BEE_WALK_MAX_WORDS * sizeof(uint64_t));
	words->len = (size_t)((uint8_t *)bee_runner_run(&late.runner, set, words->at) - words->at);
	return (struct bee_walk_words){ .at = words->at, .size = words->len };
}
