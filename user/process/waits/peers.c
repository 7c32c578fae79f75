// SPDX-License-Identifier: GPL-2.0-or-later
/* Answers many questions together, so that each table in /proc is read once. */
#include "process/waits/peers.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/map.h"
#include "process/procfs.h"
#include "process/waits/descriptors.h"
#include "process/waits/sockets.h"

#define MAX_CPU_NS BEE_NS_PER_S
#define MAPS_CPU_NS_PER_BYTE 30

struct search {
	BEE_VEC(struct bee_sought_descriptor) sought;
	BEE_VEC(struct bee_peer_question *) askers;
	uint64_t cpu_ns;
};

static void seek(struct search *search, struct bee_peer_question *question, uint64_t key)
{
	bee_vec_push(&search->sought, { .key = key,
					.waiter_pid = question->pid,
					.former_pid = question->former_pid });
	bee_vec_push(&search->askers, question);
}

static void examine_sockets(struct search *search, struct bee_peer_question *questions,
			    size_t count)
{
	struct bee_socket *sockets = bee_alloc(count, sizeof(*sockets));
	size_t live = 0;
	char link[32];

	for (size_t i = 0; i < count; i++)
		sockets[i].inode = questions[i].number;
	while (live + 1 < count && bee_proc_is_gone(questions[live].tid))
		live++;

	bool is_whole = bee_find_sockets(questions[live].tid, sockets, count, &search->cpu_ns);

	for (size_t i = 0; i < count; i++) {
		questions[i].is_settled = is_whole || *sockets[i].text;
		questions[i].name = *sockets[i].text ? bee_strdup(sockets[i].text) : NULL;
		if (!(questions[i].flags & BEE_WAIT_CONNECTED))
			questions[i].flags |= sockets[i].flags;
		snprintf(link, sizeof(link), "socket:[%" PRIu64 "]", sockets[i].peer_inode);
		if (sockets[i].peer_inode)
			seek(search, &questions[i], bee_key_of_link(link, true));
	}
	free(sockets);
}

/*
 * A line is "start-end perms offset major:minor inode path". This moves *@line up to the one for
 * @address, and gives what follows its range; or NULL if there is none.
 */
static char *find_mapping(const char **line, uint64_t address, uint64_t *start)
{
	for (; **line; *line += strcspn(*line, "\n"), *line += !!**line) {
		char *at;

		*start = strtoull(*line, &at, 16);
		if (*at == '-' && address < strtoull(at + 1, &at, 16))
			return address >= *start && strnlen(at, 5) == 5 ? at : NULL;
	}
	return NULL;
}

static void place_address(const char **line, struct bee_peer_question *question)
{
	uint64_t start;
	char *at = find_mapping(line, question->number, &start);
	bool is_fault = question->kind == BEE_WAIT_FAULT;

	if (!at || (!is_fault && at[4] != 's'))
		return;

	uint64_t offset = strtoull(at + 5, &at, 16) + (question->number - start);
	uint64_t device = strtoull(at, &at, 16) << 32;

	device |= strtoull(at + !!*at, &at, 16);
	question->identity =
		bee_hash_u64(bee_hash_u64(bee_hash_u64(device) + strtoull(at, &at, 10)) + offset);
	at += strspn(at, " ");

	bool is_shared_memory = !strncmp(at, "/dev/zero", strlen("/dev/zero"));
	const char *name = is_shared_memory ? "shared memory" : at;
	int length = (int)strcspn(name, "\n");

	if (!is_fault)
		question->name = bee_format("%.*s+0x%" PRIx64, length, name, offset);
	else if (*at == '/')
		question->name = bee_format("%.*s", length, name);
}

/* They are in rising order. */
static void examine_addresses(struct search *search, struct bee_peer_question *questions,
			      size_t count)
{
	struct bee_buf maps = { 0 };
	const char *line = bee_proc_read(questions->tid, "maps", &maps) ? bee_buf_text(&maps) : "";

	for (size_t i = 0; i < count; i++)
		place_address(&line, &questions[i]);
	search->cpu_ns += maps.len * MAPS_CPU_NS_PER_BYTE;
	bee_vec_free(&maps);
}

static void add_peer(struct bee_peer_question *question, const struct bee_found_process *peer)
{
	char *name = question->name;

	question->peer_pid = peer->pid;
	if (question->kind == BEE_WAIT_SOCKET)
		question->name = bee_format("%s, peer %s (%u)", name, peer->name, peer->pid);
	else
		question->name = bee_format("%s %s %s (%u)",
					    *question->link == '/' ? question->link : "pipe",
					    question->flags & BEE_WAIT_WRITES ? "to" : "from",
					    peer->name, peer->pid);
	free(name);
}

/* Those of one group are answered from the same files. */
static uint64_t group_of(const struct bee_peer_question *question)
{
	return bee_pair(question->kind, question->kind == BEE_WAIT_SOCKET && question->network ?
						question->network :
						question->pid);
}

static int compare_groups(const void *left, const void *right)
{
	const struct bee_peer_question *a = left, *b = right;

	return BEE_COMPARE(group_of(a), group_of(b)) ?: BEE_COMPARE(a->number, b->number);
}

uint64_t bee_examine_peers(struct bee_peer_question *questions, size_t count)
{
	struct search search = { 0 };

	bee_vec_qsort(questions, count, sizeof(*questions), compare_groups);
	for (size_t first = 0, next = 0; first < count && search.cpu_ns < MAX_CPU_NS;
	     first = next) {
		struct bee_peer_question *group = &questions[first];

		while (next < count && group_of(&questions[next]) == group_of(group))
			questions[next++].is_settled = true;
		if (group->kind == BEE_WAIT_SOCKET)
			examine_sockets(&search, group, next - first);
		else if (group->kind != BEE_WAIT_PIPE)
			examine_addresses(&search, group, next - first);
		else
			for (; group < questions + next; group++)
				seek(&search, group,
				     bee_key_of_link(group->link,
						     !(group->flags & BEE_WAIT_WRITES)));
	}
	if (search.askers.len)
		search.cpu_ns += bee_seek_descriptors(search.sought.at, search.sought.len, false,
						      search.askers.at[0]->pid);
	for (size_t i = 0; i < search.askers.len; i++)
		if (search.sought.at[i].found.pid)
			add_peer(search.askers.at[i], &search.sought.at[i].found);
	bee_vec_free(&search.sought);
	bee_vec_free(&search.askers);
	return search.cpu_ns;
}
