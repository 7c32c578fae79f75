// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts waits into those for work, for locks and for anything else, and remembers the verdicts. */
#include "analysis/stalls/sites.h"

#include "analysis/timeline/waits.h"
#include "base/text.h"
#include "capture/ordinary_wait.h"

#define MOST_SITES 65536

/* For waits whose object is not known, and polls whose object is their one descriptor. */
static const struct {
	const char *name;
	enum bee_wait_kind kind;
} kernel_waits[] = {
	{ "ep_poll", BEE_WAIT_POLL },
	{ "do_epoll_wait", BEE_WAIT_POLL },
	{ "do_sys_poll", BEE_WAIT_POLL },
	{ "do_select", BEE_WAIT_POLL },
	{ "do_nanosleep", BEE_WAIT_TIMER },
	{ "do_wait", BEE_WAIT_CHILD },
	{ "locks_lock_inode_wait", BEE_WAIT_FILE_LOCK },
	{ "flock_lock_inode_wait", BEE_WAIT_FILE_LOCK },
	{ "fcntl_setlk", BEE_WAIT_FILE_LOCK },
};

static enum bee_wait_kind kind_by_path(const struct bee_path *path)
{
	bee_vec_for_each(function, path)
		for (size_t i = 0; i < BEE_ARRAY_LEN(kernel_waits); i++)
			if (function->rank == BEE_CODE_KERNEL &&
			    !strcmp(function->name, kernel_waits[i].name))
				return kernel_waits[i].kind;
	return BEE_WAIT_OTHER;
}

size_t bee_site_function(const struct bee_path *path, const struct bee_site *site)
{
	size_t own = bee_path_own(path, 0);
	size_t above = site->taker ? bee_path_own(path, bee_path_past_lock_takers(path)) : own;

	return above < path->len && path->at[above].rank == BEE_CODE_OWN ? above : own;
}

static uint32_t keep_name(struct bee_sites *sites, const struct bee_path *path, size_t index)
{
	struct bee_buf clean = { 0 };
	uint32_t text = 0;

	if (index < path->len)
		text = bee_intern_text(&sites->texts, bee_text_clean(&clean, path->at[index].name));
	bee_vec_free(&clean);
	return text;
}

static uint32_t hash_callers(const struct bee_path *path)
{
	bool has_user = path->len && path->at[path->len - 1].rank > BEE_CODE_KERNEL;
	uint64_t hash = 0;

	bee_vec_for_each(function, path)
		if (!has_user || function->rank > BEE_CODE_KERNEL)
			hash = bee_hash_u64(hash) ^
			       bee_hash_bytes(function->name, strlen(function->name));
	return (uint32_t)hash;
}

static struct bee_site judge(struct bee_sites *sites, uint32_t wait, uint32_t stack)
{
	const struct bee_capture *capture = sites->timeline->capture;
	const struct bee_wait_info *info = &capture->waits.at[wait];
	struct bee_path path = bee_path_of(sites->timeline, stack);
	enum bee_wait_kind kind = wait ? bee_wait_kind_at(sites->timeline, wait, stack) :
					 kind_by_path(&path);
	size_t past = bee_kind_may_hide_lock(kind) ? bee_path_past_lock_takers(&path) : 0;
	struct bee_site site = { .kind = kind, .callers = hash_callers(&path) };

	if (past)
		site.taker = keep_name(sites, &path, past - 1);
	if (past || bee_kind_is_lock(kind))
		site.role = BEE_ROLE_LOCK;
	else if (!bee_wait_is_ordinary(BEE_THREAD_SLEEPING, kind, info->flags,
				       bee_capture_text(capture, info->name)))
		site.role = BEE_ROLE_HELD_UP;
	else if (kind == BEE_WAIT_POLL || kind_by_path(&path) == BEE_WAIT_POLL)
		site.role = BEE_ROLE_POLL;
	site.function = keep_name(sites, &path, bee_site_function(&path, &site));
	bee_vec_free(&path);
	return site;
}

struct bee_site bee_site_of(struct bee_sites *sites, uint32_t state, uint32_t wait, uint32_t stack)
{
	uint64_t number = bee_map_get(&sites->numbers, bee_pair(wait, stack));
	struct bee_site site;

	if (!number) {
		if (sites->known.len == MOST_SITES) {
			bee_map_free(&sites->numbers);
			sites->known.len = 0;
		}
		bee_vec_push(&sites->known, judge(sites, wait, stack));
		number = sites->known.len;
		bee_map_put(&sites->numbers, bee_pair(wait, stack), number);
	}
	site = sites->known.at[number - 1];
	if (state == BEE_THREAD_SLEEPING)
		return site;
	/* In any other state the kernel holds the thread up, whatever it came for. */
	site.taker = 0;
	site.role = bee_wait_is_ordinary(state, site.kind, 0, "") ? BEE_ROLE_ORDINARY :
								    BEE_ROLE_HELD_UP;
	return site;
}

void bee_sites_free(struct bee_sites *sites)
{
	bee_map_free(&sites->numbers);
	bee_vec_free(&sites->known);
	bee_intern_free(&sites->texts);
}

bool bee_sites_take_turns(struct bee_sites *sites, uint32_t lock_stack, uint32_t work_stack)
{
	struct bee_path locking = bee_path_of(sites->timeline, lock_stack);
	struct bee_path working = bee_path_of(sites->timeline, work_stack);
	bool takes_turns = bee_paths_take_turns(&locking, &working);

	bee_vec_free(&locking);
	bee_vec_free(&working);
	return takes_turns;
}

bool bee_stack_sends_signal(struct bee_sites *sites, uint32_t stack)
{
	const struct bee_capture *capture = sites->timeline->capture;

	for (; capture->stacks.at[stack].caller; stack = capture->stacks.at[stack].caller) {
		uint32_t frame = capture->stacks.at[stack].frame;
		const struct bee_function *function;

		if (!bee_frame_is_kernel(capture, frame))
			break;
		bee_name_frame(sites->timeline->namer, frame, &function);
		if (!strcmp(function->name, "complete_signal") ||
		    !strcmp(function->name, "zap_other_threads"))
			return true;
	}
	return false;
}
