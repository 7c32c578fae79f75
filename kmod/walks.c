// SPDX-License-Identifier: GPL-2.0-only
/*
 * An entry is one word, with a task's id and a set's number, so hooks change it with no lock. When
 * a bucket is full an entry is lost, which the reader sees in the next record, and mends.
 */
#include "walks.h"

#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "filter.h"

#define NUMBERS (BEE_MAX_WALK_SETS + 1)
#define BUCKETS 1021
#define WAYS 8

struct bee_walk_table {
	u32 entries[BUCKETS][WAYS];
	struct bee_walk_set *sets[NUMBERS]; /* each stays until the session ends */
};

static int read_bytes(struct bee_walk_runner *runner, u64 address, void *to, unsigned int bytes)
{
	struct bee_ring *ring = container_of(runner, struct bee_ring, runner);
	unsigned long page = address >> PAGE_SHIFT;
	unsigned long *known = &ring->walked_pages[page % ARRAY_SIZE(ring->walked_pages)];

	if (page && *known == page)
		return bee_arch_read_user(to, address, bytes);
	*known = bee_read_user(to, address, bytes) ? page : 0;
	return page && *known;
}

static struct bee_walk_table *table_of(const struct bee_session *session)
{
	return smp_load_acquire(&session->walks); /* Pairs with the release in bee_walks_set(). */
}

/* The entry of a thread or a process, or else a place for it. Its number goes to @number. */
static u32 *find(struct bee_walk_table *table, u32 id, bool is_thread, u32 *number)
{
	u32 key = 2 * id + is_thread, *bucket = table->entries[key % BUCKETS], *room = bucket, i;

	for (i = 0; i < WAYS; i++) {
		u32 entry = READ_ONCE(bucket[i]);

		*number = entry % NUMBERS;
		if (*number && entry / NUMBERS == key)
			return &bucket[i];
		if (!*number)
			room = &bucket[i];
	}
	*number = 0;
	return room;
}

static u32 get(struct bee_walk_table *table, u32 id, bool is_thread)
{
	u32 number;

	find(table, id, is_thread, &number);
	return number;
}

static void put(struct bee_walk_table *table, u32 id, bool is_thread, u32 number)
{
	u32 old, *entry = find(table, id, is_thread, &old);

	if (number != old)
		WRITE_ONCE(*entry, (2 * id + is_thread) * NUMBERS + number);
}

void bee_walks_inherit(const struct bee_session *session, const struct task_struct *child)
{
	struct bee_walk_table *table = table_of(session);
	bool is_fork = child->tgid != current->tgid;

	if (table && is_fork)
		put(table, child->tgid, false, get(table, current->tgid, false));
	if (table)
		put(table, child->pid, true, is_fork ? get(table, current->pid, true) : 0);
}

void bee_walks_forget(const struct bee_session *session, pid_t tid, bool with_process)
{
	struct bee_walk_table *table = table_of(session);

	if (table)
		put(table, tid, true, 0);
	if (table && with_process)
		put(table, current->tgid, false, 0);
}

const struct bee_walk_set *bee_walks_find(const struct bee_session *session)
{
	struct bee_walk_table *table = table_of(session);
	u32 number = table ? get(table, current->pid, true) ?: get(table, current->tgid, false) : 0;

	/* Pairs with the release in define(). */
	return number ? smp_load_acquire(&table->sets[number]) : NULL;
}

static struct bee_walk_runner *begin(struct bee_ring *ring, const struct bee_user_regs *user,
				     u32 room_bytes)
{
	struct bee_walk_runner *runner = &ring->runner;

	runner->read = read_bytes;
	runner->regs = user->values;
	runner->valid_regs = user->valid;
	runner->thread_pointer = user->thread_pointer;
	runner->word_bytes = user->word_bytes;
	runner->words_left = room_bytes / sizeof(u64);
	bee_runner_begin(runner);
	memset(ring->walked_pages, 0, sizeof(ring->walked_pages));
	return runner;
}

/* A set that is replaced meanwhile leads to a useless piece at worst. */
void bee_walks_plan_others(struct bee_ring *ring, const struct bee_walk_set *set,
			   const struct bee_user_regs *user, struct bee_copy_plan *plan)
{
	unsigned int i;

	for (i = 0; i < BEE_MAX_PATHS && READ_ONCE(set->paths[i].end.path.nr_loads); i++)
		bee_copy_plan_other(
			bee_runner_find_end(begin(ring, user, PAGE_SIZE), &set->paths[i]), plan);
}

void *bee_walks_run(struct bee_ring *ring, const struct bee_walk_set *set,
		    const struct bee_user_regs *user, u32 room_bytes, void *out)
{
	u32 id = smp_load_acquire(&set->id); /* Pairs with the release in define(). */
	void *end;

	bee_budget_time_this(&ring->budget);
	end = bee_runner_run(begin(ring, user, room_bytes), set, out);
	ring->copied_bytes += end - out;
	smp_rmb(); /* A set that was replaced meanwhile gives nothing. Pairs with define(). */
	return id && READ_ONCE(set->id) == id ? end : out;
}

static int define(struct bee_walk_table *table, const struct bee_walk_set *from)
{
	struct bee_walk_set *set = table->sets[from->number] ?: kzalloc(sizeof(*set), GFP_KERNEL);

	if (!set || set->id == from->id)
		return set ? 0 : -ENOMEM;
	WRITE_ONCE(set->id, 0);
	smp_wmb(); /* Pairs with the barrier in bee_walks_run(). */
	set->nr_walks = from->nr_walks;
	memcpy(set->walks, from->walks, sizeof(set->walks));
	memcpy(set->paths, from->paths, sizeof(set->paths));
	/* Both pair with the acquires of hooks, which then see all of the set. */
	smp_store_release(&set->id, from->id);
	smp_store_release(&table->sets[from->number], set);
	return 0;
}

int bee_walks_set(struct bee_session *session, const struct bee_walk_set *set)
{
	struct task_struct *task;

	BUILD_BUG_ON((u64)PID_MAX_LIMIT * 2 * NUMBERS - 1 > U32_MAX);
	if (set->number >= NUMBERS || (set->number && !set->id) || set->nr_walks > BEE_MAX_WALKS ||
	    set->is_for_thread > 1 || session->phase == BEE_PHASE_OPEN)
		return -EINVAL;
	if (!session->walks) /* Pairs with the acquire in table_of(). */
		smp_store_release(&session->walks, vzalloc(sizeof(struct bee_walk_table)));
	if (!session->walks || (set->number && define(session->walks, set)))
		return -ENOMEM;
	rcu_read_lock();
	task = bee_filter_find_task(session, set->tid);
	if (task)
		put(session->walks, set->is_for_thread ? task->pid : task->tgid, set->is_for_thread,
		    set->number);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

void bee_walks_free(struct bee_session *session)
{
	unsigned int i;

	for (i = 0; session->walks && i < NUMBERS; i++)
		kfree(session->walks->sets[i]);
	vfree(session->walks);
	session->walks = NULL;
}
