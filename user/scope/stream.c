// SPDX-License-Identifier: MIT
/*
 * Appends a thread's records to its stream. A block always keeps room for the ends of the open
 * scopes, so a scope is recorded whole or not at all.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "scope/library.h"

/* A bee_scope_t is its stream's serial number, and below that its depth from 1. */
#define DEPTH_BITS 16
/* The kernel's id of a thread's CPU clock is the inverted tid, above these bits. */
#define CLOCK_KIND_BITS 3

struct thread {
	struct bee_shared_stream *stream; /* NULL until its first record */
	struct bee_shared_block *block;
	uint64_t time_ns; /* of the last record */
	uint32_t nr_words, depth, epoch, serial;
	bool is_busy; /* a signal handler, or a hook on malloc, has come in between */
	bool has_lost_scope; /* so a tag would go to the wrong one */
	bool is_exiting;
	uint8_t drop; /* enum bee_shared_drop: why there was last no room */
	uint8_t scope_drop; /* the same, for the lost scope */
};

static BEE_THREAD_LOCAL struct thread self;
static pthread_key_t exit_key;
static bool has_exit_key;
static uint32_t last_serial;

static inline bool enter(void)
{
	if (self.is_busy)
		return false;
	self.is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

static void close_stream(void)
{
	if (self.stream)
		BEE_RELEASE(self.stream->state, BEE_STREAM_CLOSED);
	bee_thread_forget_stream();
}

static inline void leave(void)
{
	/* Nothing would close a stream that other destructors have opened. */
	if (self.is_exiting && !self.depth)
		close_stream();
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self.is_busy = false;
}

void bee_thread_forget_stream(void)
{
	self.stream = NULL;
	self.depth = self.serial = 0;
}

/*
 * The id of the thread that owns @self. A child of vfork() runs on that thread's storage, so
 * gettid() there would put all of the parent's later marks under the child's id.
 */
static uint32_t owner_tid(void)
{
	clockid_t clock = -1;

	pthread_getcpuclockid(pthread_self(), &clock);
	return ~(uint32_t)clock >> CLOCK_KIND_BITS;
}

static void open_stream(uint32_t epoch, uint64_t now_ns)
{
	struct bee_shared_stream *stream = bee_memory_take_stream();
	uint32_t block = stream ? bee_memory_take_block() : 0;
	int code = errno;

	if (!block) {
		self.drop = stream ? BEE_SHARED_FULL : BEE_SHARED_NO_STREAM;
		if (stream)
			BEE_RELEASE(stream->state, BEE_STREAM_FREE);
		return;
	}
	stream->epoch = self.epoch = epoch;
	stream->tid = owner_tid();
	stream->block = block;
	stream->start_ns = self.time_ns = now_ns;
	prctl(PR_GET_NAME, stream->name);
	BEE_RELEASE(stream->state, BEE_STREAM_OPEN);
	self.stream = stream;
	self.block = bee_shared_block(bee_shared, block);
	self.nr_words = 0;
	self.serial = __atomic_add_fetch(&last_serial, 1, __ATOMIC_RELAXED);
	if (BEE_LOAD(has_exit_key) && !self.is_exiting)
		pthread_setspecific(exit_key, &self);
	errno = code;
}

static __attribute__((noinline)) bool find_room(uint64_t now_ns)
{
	/* Pairs with the release of the level, which followed the new epoch. */
	uint32_t level = BEE_ACQUIRE(bee_shared->level), epoch = BEE_LOAD(bee_shared->epoch), next;

	if (level)
		bee_memory_check_reader(now_ns);
	if (!self.stream || self.epoch != epoch) {
		close_stream();
		open_stream(epoch, now_ns);
		return self.stream;
	}
	next = bee_memory_take_block();
	if (!next) {
		self.drop = BEE_SHARED_FULL;
		return false;
	}
	BEE_RELEASE(self.block->next, next);
	self.block = bee_shared_block(bee_shared, next);
	self.nr_words = 0;
	return true;
}

/* Gives the place of the words after the first, or NULL. @head lacks only the time. */
static inline uint64_t *begin_record(uint32_t head, size_t nr_extra)
{
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC), step_ns, *word;
	/* Besides its own first word: one for a long step in time, and one for its end. */
	size_t needed = nr_extra + 3 + self.depth;

	if ((!self.stream || self.epoch != BEE_LOAD(bee_shared->epoch) ||
	     self.nr_words + needed > BEE_SHARED_BLOCK_WORDS) &&
	    !find_room(now_ns))
		return NULL;
	step_ns = now_ns > self.time_ns ? now_ns - self.time_ns : 0;
	self.time_ns += step_ns;
	if (step_ns > UINT32_MAX) {
		self.block->words[self.nr_words++] = step_ns << BEE_SHARED_KIND_BITS |
						     BEE_SHARED_TIME;
		step_ns = 0;
	}
	word = &self.block->words[self.nr_words];
	*word = step_ns << 32 | nr_extra << BEE_SHARED_KIND_BITS | head;
	self.nr_words += 1 + (uint32_t)nr_extra;
	return word + 1;
}

static inline void commit(void)
{
	/* Pairs with the reader's acquire in find_words(). */
	BEE_RELEASE(self.block->nr_words, self.nr_words);
}

/* The size of @text with its NUL. One that is too long is cut between two characters. */
static size_t text_bytes(const char *text)
{
	size_t length = text ? strnlen(text, BEE_SHARED_TEXT_BYTES - 1) : 0;

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	return text ? length + 1 : 0;
}

static char *put_text(char *out, const char *text, size_t size)
{
	if (!text)
		return out;
	memcpy(out, text, size - 1);
	out[size - 1] = 0;
	return out + size;
}

static bool write_parts(const struct bee_record_parts *record)
{
	size_t name_size = text_bytes(record->name), text_size = text_bytes(record->text);
	uint64_t *out =
		begin_record(record->kind, record->nr_numbers + (name_size + text_size + 7) / 8);

	if (!out)
		return false;
	for (size_t i = 0; i < record->nr_numbers; i++)
		*out++ = record->numbers[i];
	put_text(put_text((char *)out, record->name, name_size), record->text, text_size);
	return true;
}

static void count_lost_record(const struct bee_record_parts *record, enum bee_shared_drop cause)
{
	bee_count_loss(cause);
	if (record->kind == BEE_SHARED_FREE)
		__atomic_fetch_add(&bee_shared->lost_frees, 1, __ATOMIC_RELAXED);
}

void bee_thread_write(const struct bee_record_parts *record)
{
	if (!BEE_IS_ON(1))
		return;
	if (record->kind == BEE_SHARED_TAG && self.has_lost_scope) {
		count_lost_record(record, self.scope_drop);
		return;
	}
	if (!enter()) {
		count_lost_record(record, BEE_SHARED_REENTERED);
		return;
	}
	if (write_parts(record))
		commit();
	else
		count_lost_record(record, self.drop);
	leave();
}

static inline bee_scope_t begin_scope(const char *name, const void *shared_name)
{
	bee_scope_t scope = 0;

	if (!enter()) {
		bee_count_loss(BEE_SHARED_REENTERED);
		return 0;
	}
	if (self.depth == BEE_SHARED_MAX_DEPTH)
		self.has_lost_scope = true;
	else if (shared_name)
		self.has_lost_scope = !begin_record(
			bee_name_index(shared_name) << BEE_SHARED_NAME_SHIFT | BEE_SHARED_BEGIN, 0);
	else
		self.has_lost_scope = !write_parts(
			&(struct bee_record_parts){ BEE_SHARED_BEGIN, .name = name ? name : "" });
	if (self.has_lost_scope) {
		self.scope_drop = self.depth == BEE_SHARED_MAX_DEPTH ? BEE_SHARED_TOO_DEEP :
								       self.drop;
		bee_count_loss(self.scope_drop);
	} else {
		commit();
		scope = (uint64_t)self.serial << DEPTH_BITS | ++self.depth;
	}
	leave();
	return scope;
}

bee_scope_t bee_scope_begin(const char *name)
{
	return BEE_IS_ON(1) ? begin_scope(name, NULL) : 0;
}

static __attribute__((noinline)) const void *share_name(const char *name, const void **site)
{
	size_t size = text_bytes(name);
	char *copy = size ? bee_memory_take_name(size) : NULL;

	if (copy) {
		put_text(copy, name, size);
		BEE_RELEASE(*site, copy);
	}
	return copy;
}

bee_scope_t bee_scope_begin_constant(const char *name, const void **site)
{
	const void *shared_name = BEE_ACQUIRE(*site);

	if (!bee_is_on_(1))
		return 0;
	/* A site in a header can be reached through two copies of this library. */
	if ((uintptr_t)shared_name - (uintptr_t)bee_shared->names >= sizeof(bee_shared->names))
		shared_name = shared_name ? NULL : share_name(name, site);
	return begin_scope(name, shared_name);
}

static inline void end_scopes(uint32_t depth)
{
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);
	uint64_t step_ns = now_ns > self.time_ns ? now_ns - self.time_ns : 0;

	self.time_ns += step_ns;
	for (; self.depth > depth; self.depth--, step_ns = 0)
		self.block->words[self.nr_words++] = step_ns << BEE_SHARED_KIND_BITS |
						     BEE_SHARED_END;
	self.has_lost_scope = false;
	commit();
}

void bee_scope_end(bee_scope_t scope)
{
	uint32_t outer_depth = (uint32_t)(scope & ((1 << DEPTH_BITS) - 1)) - 1;

	if (!enter())
		return;
	if (scope >> DEPTH_BITS == self.serial && outer_depth < self.depth)
		end_scopes(outer_depth);
	leave();
}

static void end_thread(void *unused)
{
	(void)unused;
	self.is_exiting = true;
	if (!enter())
		return;
	if (self.depth)
		end_scopes(0);
	leave();
}

void bee_streams_init(void)
{
	BEE_STORE(has_exit_key, pthread_key_create(&exit_key, end_thread) == 0);
}

void bee_streams_finish(void)
{
	end_thread(NULL);
	if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_RELAXED))
		pthread_key_delete(exit_key);
}
