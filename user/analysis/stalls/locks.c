// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the figures of a bounded number of locks, and makes their table. */
#include "analysis/stalls/locks.h"

#include "analysis/stalls/phrases.h"
#include "analysis/timeline/waits.h"

#define MOST_LOCKS 4096
#define MOST_RELEASES 32
#define MOST_WAITERS 256 /* that are told apart, for each lock */
#define BRIEF_ROWS 5
#define GIST_FUNCTIONS 3

struct keyed_lock {
	uint64_t key;
	struct bee_lock *lock;
};

/* 0 if the wait does not tell which object it is on. */
static uint64_t object_key(const struct bee_locks *locks, uint32_t wait)
{
	const struct bee_wait_info *info = &locks->sites->timeline->capture->waits.at[wait];

	if (info->kind != BEE_WAIT_FILE_LOCK && info->kind != BEE_WAIT_FUTEX &&
	    info->kind != BEE_WAIT_MUTEX && info->kind != BEE_WAIT_RWLOCK)
		return 0;
	return info->identity ?: info->name ? bee_hash_u64(wait) : 0;
}

static void destroy(struct bee_lock *lock)
{
	bee_vec_free(&lock->releases);
	bee_map_free(&lock->waiters);
	free(lock);
}

static int compare_contention(const void *left, const void *right)
{
	const struct keyed_lock *a = left, *b = right;
	int order = BEE_COMPARE(b->lock->waited_ns, a->lock->waited_ns);

	return order ? order : BEE_COMPARE(a->key, b->key);
}

/* The most contended first. Free it. */
static struct keyed_lock *rank_locks(const struct bee_locks *locks)
{
	struct keyed_lock *ranked = bee_alloc(locks->by_key.len + 1, sizeof(*ranked));
	size_t count = 0;

	bee_map_for_each(entry, &locks->by_key)
		ranked[count++] = (struct keyed_lock){ .key = entry->key,
						       .lock = bee_map_pointer(entry->value) };
	qsort(ranked, count, sizeof(*ranked), compare_contention);
	return ranked;
}

static void drop_least_contended(struct bee_locks *locks)
{
	struct keyed_lock *ranked = rank_locks(locks);

	for (size_t i = MOST_LOCKS / 2; i < MOST_LOCKS; i++) {
		locks->nr_dropped += !!ranked[i].lock->nr_waits;
		locks->dropped_ns += ranked[i].lock->waited_ns;
		bee_map_remove(&locks->by_key, ranked[i].key);
		destroy(ranked[i].lock);
	}
	free(ranked);
}

struct bee_lock *bee_lock_at(struct bee_locks *locks, uint32_t thread, uint32_t wait,
			     const struct bee_site *site)
{
	uint64_t key = object_key(locks, wait);
	struct bee_lock *lock;

	if (!key)
		key = bee_pair(bee_timeline_process_of(locks->sites->timeline, thread)->executable,
			       site->taker ?: site->function);
	lock = bee_map_get_ptr(&locks->by_key, key);
	if (lock)
		return lock;
	if (locks->by_key.len == MOST_LOCKS)
		drop_least_contended(locks);
	lock = bee_new(struct bee_lock);
	*lock = (struct bee_lock){ .wait = wait, .waiter = thread, .site = *site };
	bee_map_put_ptr(&locks->by_key, key, lock);
	return lock;
}

const struct bee_lock *bee_lock_find(const struct bee_locks *locks, uint32_t wait)
{
	uint64_t key = object_key(locks, wait);

	return key ? bee_map_get_ptr(&locks->by_key, key) : NULL;
}

/* Of the one that ends the shortest holding, for its age. */
static void forget_a_release(struct bee_lock *lock, uint64_t now_ns)
{
	struct bee_release *releases = lock->releases.at;
	double least = 1;
	size_t chosen = 0;

	for (size_t i = 1; i < lock->releases.len; i++) {
		double part = (double)(releases[i].time_ns - releases[i - 1].time_ns) /
			      (double)(now_ns - releases[i - 1].time_ns + 1);

		if (part < least) {
			least = part;
			chosen = i;
		}
	}
	lock->releases.len--;
	memmove(&releases[chosen], &releases[chosen + 1],
		(lock->releases.len - chosen) * sizeof(*releases));
}

void bee_lock_release(struct bee_lock *lock, uint32_t thread, uint32_t woken, uint64_t time_ns)
{
	if (lock->releases.len && lock->releases.at[lock->releases.len - 1].thread == thread)
		lock->releases.len--;
	else if (lock->releases.len == MOST_RELEASES)
		forget_a_release(lock, time_ns);
	bee_vec_push(&lock->releases, (struct bee_release){ .time_ns = time_ns, .thread = thread });
	/* A mutex wakes one waiter, which gets it or else blocks again, and so tells who did. */
	lock->holder = lock->site.kind == BEE_WAIT_MUTEX ? woken : 0;
	lock->holder_seen_ns = time_ns;
}

/* A newcomer takes over the lightest one's place and weight, so the heaviest is never lost. */
static void weigh_stack(struct bee_lock_stack *stacks, uint32_t stack, uint64_t ns)
{
	struct bee_lock_stack *chosen = stacks;

	if (!stack)
		return;
	for (size_t i = 1; i < BEE_LOCK_STACKS && chosen->stack != stack; i++)
		if (stacks[i].stack == stack || stacks[i].ns < chosen->ns)
			chosen = &stacks[i];
	chosen->stack = stack;
	chosen->ns += ns + 1;
}

void bee_lock_count(struct bee_lock *lock, const struct bee_interval *wait, uint32_t holder,
		    uint64_t tried_ns)
{
	uint64_t ns = wait->end_ns - wait->start_ns;

	lock->waited_ns += ns;
	lock->nr_waits += !tried_ns || !lock->nr_waits;
	if (tried_ns + ns >= lock->worst_ns) {
		lock->worst_ns = tried_ns + ns;
		lock->worst_start_ns = wait->start_ns - tried_ns;
		lock->worst_holder = holder;
	}
	if (lock->waiters.len < MOST_WAITERS)
		bee_map_put(&lock->waiters, wait->thread, 1);
	weigh_stack(lock->waited_in, wait->stack, ns);
	if (holder && holder == wait->waker.thread)
		weigh_stack(lock->released_in, wait->waker.stack, ns);
}

enum { NAME, HOLDER, WAITED_IN, WAITER_STACK, RELEASED_IN, RELEASER_STACK, NR_TEXTS };

/* Fills two texts: the heaviest stack's gist, and all of it. */
static void add_heaviest(struct bee_buf *texts, struct bee_timeline *timeline,
			 const struct bee_lock_stack *stacks, const struct bee_site *site,
			 size_t nr_functions)
{
	const struct bee_lock_stack *heaviest = stacks;
	struct bee_path path;

	for (size_t i = 1; i < BEE_LOCK_STACKS; i++)
		if (stacks[i].ns > heaviest->ns)
			heaviest = &stacks[i];
	path = bee_path_of(timeline, heaviest->stack);
	bee_path_add_gist(&texts[0], &path, bee_site_function(&path, site), nr_functions);
	bee_stack_add_text(&texts[1], timeline, heaviest->stack, " < ");
	bee_vec_free(&path);
}

static const struct bee_column columns[] = {
	{ "lock", "Lock", BEE_UNIT_TEXT },
	{ "kind", "Kind", BEE_UNIT_TEXT },
	{ "pid", "PID", BEE_UNIT_ID, BEE_COLUMN_DETAIL },
	{ "waited", "Waited", BEE_UNIT_NS },
	{ "waits", "Waits", BEE_UNIT_COUNT },
	{ "waiters", "Waiters", BEE_UNIT_COUNT },
	{ "worst", "Worst", BEE_UNIT_NS },
	{ "worst_at", "At", BEE_UNIT_NS, BEE_COLUMN_DETAIL },
	{ "holder", "Held then by", BEE_UNIT_TEXT },
	{ "waited_in", "Waited in", BEE_UNIT_TEXT },
	{ "released_in", "Released in", BEE_UNIT_TEXT },
	{ "waiter_stack", "Waiter's stack", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	{ "releaser_stack", "Releaser's stack", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
};

static void add_row(struct bee_locks *locks, const struct bee_lock *lock, struct bee_table *table)
{
	struct bee_timeline *timeline = locks->sites->timeline;
	bool is_object = object_key(locks, lock->wait);
	struct bee_buf texts[NR_TEXTS] = { { 0 } };

	if (is_object)
		bee_wait_add_name(&texts[NAME], timeline, lock->wait);
	else
		bee_add_words(&texts[NAME], "any in %s",
			      bee_intern_get(&locks->sites->texts,
					     lock->site.taker ?: lock->site.function));
	if (lock->worst_holder)
		bee_add_thread(&texts[HOLDER], timeline, lock->worst_holder);
	add_heaviest(&texts[WAITED_IN], timeline, lock->waited_in, &lock->site, 1);
	add_heaviest(&texts[RELEASED_IN], timeline, lock->released_in, &(struct bee_site){ 0 },
		     GIST_FUNCTIONS);

	const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
		BEE_TEXT(bee_buf_text(&texts[NAME])),
		BEE_TEXT(lock->site.taker ? "lock" : bee_wait_kind_name(lock->site.kind)),
		BEE_NUMBER(bee_timeline_process_of(timeline, lock->waiter)->pid),
		BEE_NUMBER(lock->waited_ns),
		BEE_NUMBER(lock->nr_waits),
		BEE_NUMBER(lock->waiters.len),
		BEE_NUMBER(lock->worst_ns),
		BEE_NUMBER(bee_since_start_ns(timeline, lock->worst_start_ns)),
		BEE_TEXT(bee_buf_text(&texts[HOLDER])),
		BEE_TEXT(bee_buf_text(&texts[WAITED_IN])),
		BEE_TEXT(bee_buf_text(&texts[RELEASED_IN])),
		BEE_TEXT(bee_buf_text(&texts[WAITER_STACK])),
		BEE_TEXT(bee_buf_text(&texts[RELEASER_STACK])),
	};

	bee_table_add_row(table, cells);
	for (size_t i = 0; i < NR_TEXTS; i++)
		bee_vec_free(&texts[i]);
}

void bee_locks_report(struct bee_locks *locks, struct bee_report *report)
{
	struct bee_table *table = bee_report_table(report, "locks", "Contended locks", columns,
						   BEE_ARRAY_LEN(columns));
	struct keyed_lock *ranked = rank_locks(locks);
	bool has_crowd = false;

	table->brief_rows = BRIEF_ROWS;
	for (const struct keyed_lock *each = ranked; each->lock; each++) {
		if (each->lock->nr_waits)
			add_row(locks, each->lock, table);
		has_crowd |= each->lock->waiters.len == MOST_WAITERS;
	}
	free(ranked);
	if (has_crowd)
		bee_report_note(report, "a lock's waiters are counted only up to %d", MOST_WAITERS);
	if (locks->nr_dropped)
		bee_report_note(report,
				"the table of locks leaves out %s of waiting for the least "
				"contended, as there were more than %d",
				bee_amount(BEE_UNIT_NS, (double)locks->dropped_ns).text,
				MOST_LOCKS);
}

void bee_locks_free(struct bee_locks *locks)
{
	bee_map_for_each(entry, &locks->by_key)
		destroy(bee_map_pointer(entry->value));
	bee_map_free(&locks->by_key);
}
