// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/waits.h"

#include "base/text.h"

/* Of a stack's user frames, these few innermost ones may be a library's way to a futex. */
#define FUTEX_FRAMES 5

static const char *const kind_names[BEE_NR_WAIT_KINDS] = {
	[BEE_WAIT_OTHER] = "other",
	[BEE_WAIT_FILE] = "file",
	[BEE_WAIT_FAULT] = "page fault",
	[BEE_WAIT_SOCKET] = "socket",
	[BEE_WAIT_PIPE] = "pipe",
	[BEE_WAIT_DEVICE] = "device",
	[BEE_WAIT_EVENT] = "event",
	[BEE_WAIT_POLL] = "poll",
	[BEE_WAIT_CHILD] = "child",
	[BEE_WAIT_TIMER] = "timer",
	[BEE_WAIT_SIGNAL] = "signal",
	[BEE_WAIT_FILE_LOCK] = "file lock",
	[BEE_WAIT_SEMAPHORE] = "semaphore",
	[BEE_WAIT_FUTEX] = "futex",
	[BEE_WAIT_MUTEX] = "mutex",
	[BEE_WAIT_RWLOCK] = "read-write lock",
	[BEE_WAIT_CONDITION] = "condition variable",
	[BEE_WAIT_THREAD] = "thread",
};

/* Leading underscores do not count. */
static const struct {
	const char *prefix;
	enum bee_wait_kind kind;
} futex_users[] = {
	{ "pthread_mutex_", BEE_WAIT_MUTEX },	  { "mtx_", BEE_WAIT_MUTEX },
	{ "lll_lock_wait", BEE_WAIT_MUTEX },	  { "pthread_rwlock_", BEE_WAIT_RWLOCK },
	{ "pthread_cond_", BEE_WAIT_CONDITION },  { "cnd_", BEE_WAIT_CONDITION },
	{ "sem_wait", BEE_WAIT_SEMAPHORE },	  { "sem_timedwait", BEE_WAIT_SEMAPHORE },
	{ "sem_clockwait", BEE_WAIT_SEMAPHORE },  { "new_sem_wait", BEE_WAIT_SEMAPHORE },
	{ "pthread_join", BEE_WAIT_THREAD },	  { "pthread_timedjoin", BEE_WAIT_THREAD },
	{ "pthread_clockjoin", BEE_WAIT_THREAD },
};

const char *bee_wait_kind_name(enum bee_wait_kind kind)
{
	return kind_names[kind];
}

static enum bee_wait_kind kind_by_frame(struct bee_timeline *timeline, uint32_t frame)
{
	const struct bee_function *functions;
	size_t count = bee_name_frame(timeline->namer, frame, &functions);

	while (count--) {
		const char *name = functions[count].symbol + strspn(functions[count].symbol, "_");

		if (!strncmp(name, "GI_", 3))
			name += 3 + strspn(name + 3, "_");
		for (size_t i = 0; i < BEE_ARRAY_LEN(futex_users); i++)
			if (!strncmp(name, futex_users[i].prefix, strlen(futex_users[i].prefix)))
				return futex_users[i].kind;
	}
	return BEE_WAIT_FUTEX;
}

/* The recorder knows only that the thread was in no system call. */
static bool may_be_fault(struct bee_timeline *timeline, uint32_t stack)
{
	const struct bee_capture *capture = timeline->capture;
	bool has_named_frames = false;

	for (; capture->stacks.at[stack].caller; stack = capture->stacks.at[stack].caller) {
		uint32_t frame = capture->stacks.at[stack].frame;
		const struct bee_function *function;

		if (capture->files.at[capture->frames.at[frame].file].kind != BEE_FILE_KERNEL)
			continue;
		bee_name_frame(timeline->namer, frame, &function);
		if (strstr(function->symbol, "fault"))
			return true;
		has_named_frames |= !function->is_unknown;
	}
	return !has_named_frames;
}

enum bee_wait_kind bee_wait_kind_at(struct bee_timeline *timeline, uint32_t wait, uint32_t stack)
{
	const struct bee_capture *capture = timeline->capture;
	enum bee_wait_kind kind = capture->waits.at[wait].kind;

	/* A file comes from perf's report of the fault, so it tells even where the stack is cut. */
	if (kind == BEE_WAIT_FAULT && !capture->waits.at[wait].name &&
	    !may_be_fault(timeline, stack))
		return BEE_WAIT_OTHER;
	for (size_t left = FUTEX_FRAMES;
	     kind == BEE_WAIT_FUTEX && left && capture->stacks.at[stack].caller;
	     stack = capture->stacks.at[stack].caller) {
		uint32_t frame = capture->stacks.at[stack].frame;

		if (capture->files.at[capture->frames.at[frame].file].kind == BEE_FILE_ELF) {
			kind = kind_by_frame(timeline, frame);
			left--;
		}
	}
	return kind;
}

const char *bee_wait_name(struct bee_timeline *timeline, uint32_t id)
{
	const struct bee_wait_info *wait = &timeline->capture->waits.at[id];
	const struct bee_function *symbol;

	if (wait->frame && bee_name_frame(timeline->namer, wait->frame, &symbol) &&
	    !symbol->is_unknown)
		return symbol->name;
	return bee_capture_text(timeline->capture, wait->name);
}

static void add_clean(struct bee_buf *text, const char *words)
{
	bee_text_add(text, words, strlen(words));
}

void bee_wait_add_name(struct bee_buf *text, struct bee_timeline *timeline, uint32_t wait)
{
	add_clean(text, bee_wait_name(timeline, wait));
}

void bee_wait_add_text(struct bee_buf *text, struct bee_timeline *timeline, uint32_t wait,
		       uint32_t stack)
{
	if (!wait)
		return;

	const struct bee_wait_info *info = &timeline->capture->waits.at[wait];
	enum bee_wait_kind kind = bee_wait_kind_at(timeline, wait, stack);
	const char *name = bee_wait_name(timeline, wait);
	bool says_call = info->call && kind < BEE_WAIT_SEMAPHORE;

	add_clean(text,
		  says_call ? bee_capture_text(timeline->capture, info->call) : kind_names[kind]);
	if (!*name) {
		if (says_call && (kind == BEE_WAIT_SOCKET || kind == BEE_WAIT_PIPE)) {
			bee_buf_add_text(text, " on a ");
			bee_buf_add_text(text, kind_names[kind]);
		}
		return;
	}
	if (kind >= BEE_WAIT_SEMAPHORE)
		bee_buf_add_text(text, " ");
	else
		bee_buf_add_text(text, kind == BEE_WAIT_FILE || kind == BEE_WAIT_FILE_LOCK ?
					       " of " :
					       " on ");
	add_clean(text, name);
}
