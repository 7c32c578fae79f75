// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a process's memory a page at a time, through a cache, and at a bounded rate. */
#include <errno.h>

#include "runtimes/state.h"

#define PAGE_BYTES 4096
#define NR_PAGES 256
#define MAX_PEEK_BYTES (4 * BEE_MIB)
/* Each read uses up this much of an allowance, which holds BURST_NS and fills as time passes. */
#define READ_NS_OF_PROCESS (250 * BEE_NS_PER_US)
#define READ_NS_OF_ALL (125 * BEE_NS_PER_US)
#define BURST_NS (5 * BEE_NS_PER_S)

struct bee_page {
	uint64_t address;
	uint32_t target, round, epoch;
	bool is_readable;
	uint8_t bytes[PAGE_BYTES];
};

static bool spend(struct bee_read_allowance *allowance, uint64_t now_ns, uint64_t cost_ns)
{
	if (allowance->spent_until_ns > now_ns + BURST_NS)
		return false;
	allowance->spent_until_ns = BEE_MAX(allowance->spent_until_ns, now_ns) + cost_ns;
	return true;
}

static bool may_read(struct bee_target *target)
{
	uint64_t now_ns = bee_runtimes_now_ns(target->all);

	return spend(&target->allowance, now_ns, READ_NS_OF_PROCESS) &&
	       spend(&target->all->allowance, now_ns, READ_NS_OF_ALL);
}

static bool read_through(struct bee_target *target, uint64_t address, void *bytes, size_t size)
{
	struct bee_runtimes *all = target->all;

	if (!may_read(target))
		return false;

	bool is_read = all->host->read(all->host, target->pid, target->tid, address, bytes, size);

	target->is_forbidden = !is_read && (errno == EPERM || errno == EACCES);
	return is_read;
}

/* NULL if it cannot be read. */
static const uint8_t *get_page(struct bee_target *target, uint64_t address, bool is_anew)
{
	struct bee_runtimes *all = target->all;

	if (!address || (target->word_bytes == 4 && address > UINT32_MAX))
		return NULL;
	if (!all->pages)
		all->pages = bee_alloc(NR_PAGES, sizeof(*all->pages));

	struct bee_page *page = &all->pages[bee_hash_u64(address + target->serial) % NR_PAGES];

	if (is_anew || page->address != address || page->target != target->serial ||
	    page->round != all->round || page->epoch != target->page_epoch) {
		page->address = address;
		page->target = target->serial;
		page->round = all->round;
		page->epoch = target->page_epoch;
		page->is_readable = read_through(target, address, page->bytes, PAGE_BYTES);
	}
	return page->is_readable ? page->bytes : NULL;
}

static bool peek(struct bee_target *target, uint64_t address, uint8_t *bytes, size_t size,
		 bool is_anew)
{
	if (size > PAGE_BYTES)
		return size <= MAX_PEEK_BYTES && read_through(target, address, bytes, size);
	for (size_t done = 0, count; done < size; done += count) {
		size_t skipped = (size_t)((address + done) % PAGE_BYTES);
		const uint8_t *page = get_page(target, address + done - skipped, is_anew);

		if (!page)
			return false;
		count = BEE_MIN(size - done, PAGE_BYTES - skipped);
		memcpy(bytes + done, page + skipped, count);
	}
	return true;
}

bool bee_peek(struct bee_target *target, uint64_t address, void *bytes, size_t size)
{
	return peek(target, address, bytes, size, false);
}

bool bee_peek_anew(struct bee_target *target, uint64_t address, void *bytes, size_t size)
{
	bee_prefetch_forget(target, address);
	return peek(target, address, bytes, size, true);
}

void bee_peek_forget(struct bee_target *target)
{
	target->page_epoch++;
	target->all->prefetch.key = 0;
}

bool bee_peek_words_at_once(struct bee_target *target, uint64_t *words, size_t count)
{
	struct bee_runtime_host *host = target->all->host;

	errno = EAGAIN;
	if (!may_read(target))
		return false;
	errno = ENOSYS;
	return host->read_words && host->read_words(host, target->pid, target->tid, words, count);
}

bool bee_peek_words_anew(struct bee_target *target, uint64_t *words, size_t count)
{
	if (bee_peek_words_at_once(target, words, count))
		return true;
	if (errno != ENOSYS)
		return false;
	bee_peek_forget(target);
	for (size_t i = 0; i < count; i++)
		words[i] = bee_peek_number(target, words[i], sizeof(*words));
	return true;
}

uint64_t bee_peek_number(struct bee_target *target, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return size <= sizeof(number) && bee_peek(target, address, &number, size) ? number : 0;
}

uint64_t bee_peek_word(struct bee_target *target, uint64_t address)
{
	return bee_peek_number(target, address, target->word_bytes);
}

bool bee_peek_bytes(struct bee_target *target, uint64_t address, size_t size, struct bee_buf *out)
{
	out->len = 0;
	if (size > MAX_PEEK_BYTES)
		return false;
	bee_vec_reserve(out, size);
	if (!bee_peek(target, address, out->at, size))
		return false;
	out->len = size;
	return true;
}

bool bee_peek_text(struct bee_target *target, uint64_t address, size_t max_bytes,
		   struct bee_buf *out)
{
	for (out->len = 0; out->len < BEE_MIN(max_bytes, MAX_PEEK_BYTES);) {
		size_t skipped = (size_t)((address + out->len) % PAGE_BYTES);
		size_t room = BEE_MIN(PAGE_BYTES - skipped, max_bytes - out->len);
		const uint8_t *page = get_page(target, address + out->len - skipped, false);
		size_t size = page ? strnlen((const char *)page + skipped, room) : 0;

		if (!page)
			return false;
		bee_buf_add(out, page + skipped, size);
		if (size < room)
			return true;
	}
	return false;
}
