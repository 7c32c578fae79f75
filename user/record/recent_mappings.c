// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a bounded list of mappings, and knows from when on it is complete. */
#include "record/recent_mappings.h"

#include <string.h>

#define KEEP_NS (5 * BEE_NS_PER_S)
#define MAX_MAPPINGS 16384
#define MAX_PATH_BYTES 1023

static struct bee_recent_mapping *numbered(const struct bee_recent_mappings *recent,
					   uint64_t number)
{
	return number > recent->nr_dropped ? &recent->list.at[number - recent->nr_dropped - 1] :
					     NULL;
}

static void drop_first(struct bee_recent_mappings *recent, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bee_recent_mappings_lose(recent, recent->list.at[i].time_ns);
		if (recent->list.at[i].owns_path)
			free(recent->list.at[i].path);
	}
	recent->nr_dropped += count;
	recent->list.len -= count;
	if (count)
		memmove(recent->list.at, recent->list.at + count,
			recent->list.len * sizeof(*recent->list.at));
}

/* perf's own names are "[heap]", "//anon" and the like. */
static bool is_file(const char *path)
{
	return path[0] == '/' && path[1] != '/' && strlen(path) <= MAX_PATH_BYTES;
}

void bee_recent_mappings_add(struct bee_recent_mappings *recent, struct bee_recent_mapping mapping,
			     const char *path)
{
	uint64_t *chain = &recent->chains[mapping.pid % BEE_MAPPING_CHAINS];
	struct bee_recent_mapping *previous = numbered(recent, *chain);
	bool has_previous = *chain > recent->nr_dropped;

	if (has_previous && previous->path && strcmp(previous->path, path) == 0) {
		mapping.path = previous->path;
		previous->owns_path = false;
	} else {
		mapping.path = is_file(path) ? bee_strdup(path) : NULL;
	}
	mapping.owns_path = true;
	mapping.previous = *chain;
	mapping.latest_ns = BEE_MAX(mapping.time_ns, has_previous ? previous->latest_ns : 0);
	if (recent->list.len == MAX_MAPPINGS)
		drop_first(recent, MAX_MAPPINGS / 4);
	bee_vec_push(&recent->list, mapping);
	*chain = recent->nr_dropped + recent->list.len;
}

void bee_recent_mappings_lose(struct bee_recent_mappings *recent, uint64_t time_ns)
{
	recent->whole_since_ns = BEE_MAX(recent->whole_since_ns, time_ns);
}

void bee_recent_mappings_trim(struct bee_recent_mappings *recent, uint64_t now_ns)
{
	size_t count = 0;

	/* Many at a time, so that the list is seldom moved. */
	if (!recent->list.len || recent->list.at->time_ns + 2 * KEEP_NS > now_ns)
		return;
	while (count < recent->list.len && recent->list.at[count].time_ns + KEEP_NS < now_ns)
		count++;
	drop_first(recent, count);
	if (!recent->list.len)
		bee_vec_free(&recent->list);
}

void bee_recent_mappings_free(struct bee_recent_mappings *recent)
{
	drop_first(recent, recent->list.len);
	bee_vec_free(&recent->list);
}

/* The last that covers @address and was made after @after_ns, but not after @until_ns. */
static const struct bee_recent_mapping *find(const struct bee_recent_mappings *recent, uint32_t pid,
					     uint64_t address, uint64_t after_ns, uint64_t until_ns)
{
	const struct bee_recent_mapping *found = NULL;

	for (const struct bee_recent_mapping *each =
		     numbered(recent, recent->chains[pid % BEE_MAPPING_CHAINS]);
	     each && each->latest_ns > after_ns; each = numbered(recent, each->previous)) {
		if (each->pid == pid && each->start <= address && address < each->end &&
		    each->time_ns > after_ns && each->time_ns <= until_ns) {
			found = each;
			after_ns = each->time_ns;
		}
	}
	return found;
}

const struct bee_recent_mapping *bee_mapping_before(const struct bee_recent_mappings *recent,
						    uint32_t pid, uint64_t address,
						    uint64_t time_ns)
{
	/* With a coarse clock, one at the very time may as well have come afterwards. */
	const struct bee_recent_mapping *found =
		find(recent, pid, address, recent->whole_since_ns, time_ns);

	return found && found->time_ns < time_ns ? found : NULL;
}

bool bee_may_be_remapped_since(const struct bee_recent_mappings *recent, uint32_t pid,
			       uint64_t address, uint64_t time_ns)
{
	return time_ns <= recent->whole_since_ns ||
	       find(recent, pid, address, time_ns - 1, UINT64_MAX);
}
