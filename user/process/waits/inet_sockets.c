// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes TCP and UDP sockets, from /proc/PID/net/tcp and its kin. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/map.h"
#include "capture/wait.h"
#include "process/waits/sockets.h"

#define WORDS_BEFORE_INODE 5 /* after the state */
#define HEX_WORD 8
#define FIRST_UNPRIVILEGED_PORT 1024

/* An IPv4 address is kept as IPv6 maps it, since either table may have the other end. */
struct end {
	uint32_t address[4];
	uint32_t port;
};

struct row {
	struct end ends[2]; /* its own, and the other */
	uint64_t inode;
	bool listens;
};

struct table {
	BEE_VEC(struct row) rows;
	struct bee_map by_inode, by_ends; /* rows' numbers, from 1 */
	struct bee_map listening_ports;
};

/* As in "0100007F:1F90". The address is printed as words in the machine's byte order. */
static bool parse_end(char **at, struct end *out)
{
	char *text = *at + strspn(*at, " ");
	size_t digits = strspn(text, "0123456789ABCDEF"), words = digits / HEX_WORD;

	if ((digits != HEX_WORD && digits != (size_t)4 * HEX_WORD) || text[digits] != ':')
		return false;
	*out = (struct end){ .address[2] = htonl(0xffff) };
	for (size_t i = 0; i < words; i++) {
		char word[HEX_WORD + 1] = "";

		memcpy(word, text + i * HEX_WORD, HEX_WORD);
		out->address[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
	}
	out->port = (uint32_t)strtoul(text + digits + 1, at, 16);
	return true;
}

static void take_row(void *context, char *at)
{
	struct table *table = context;
	struct row row = { 0 };

	at += strcspn(at, ":");
	if (!*at++ || !parse_end(&at, &row.ends[0]) || !parse_end(&at, &row.ends[1]))
		return;
	row.listens = strtoul(at, &at, 16) == TCP_LISTEN;
	for (int i = 0; i < WORDS_BEFORE_INODE; i++) {
		at += strspn(at, " ");
		at += strcspn(at, " ");
	}
	row.inode = strtoull(at, NULL, 10);
	if (!row.inode)
		return;
	bee_vec_push(&table->rows, row);
	bee_map_put(&table->by_inode, row.inode, table->rows.len);
	bee_map_put(&table->by_ends, bee_hash_bytes(row.ends, sizeof(row.ends)), table->rows.len);
	if (row.listens)
		bee_map_put(&table->listening_ports, row.ends[0].port, 1);
}

struct end_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

static struct end_text format_end(const struct end *end)
{
	bool is_v4 = !end->address[0] && !end->address[1] && end->address[2] == htonl(0xffff);
	char address[INET6_ADDRSTRLEN];
	struct end_text out;

	inet_ntop(is_v4 ? AF_INET : AF_INET6, &end->address[is_v4 ? 3 : 0], address,
		  sizeof(address));
	snprintf(out.text, sizeof(out.text), is_v4 ? "%s:%hu" : "[%s]:%hu", address,
		 (uint16_t)end->port);
	return out;
}

static void describe(const struct table *table, const struct row *row, const char *protocol,
		     struct bee_socket *out)
{
	const struct end reversed[2] = { row->ends[1], row->ends[0] };
	size_t peer =
		(size_t)bee_map_get(&table->by_ends, bee_hash_bytes(reversed, sizeof(reversed)));
	bool is_served = row->ends[0].port < FIRST_UNPRIVILEGED_PORT ||
			 bee_map_get(&table->listening_ports, row->ends[0].port);

	if (!row->ends[1].port) {
		out->flags = row->listens ? BEE_WAIT_LISTENS : 0;
		snprintf(out->text, sizeof(out->text), "%s %s", protocol,
			 format_end(&row->ends[0]).text);
		return;
	}
	out->flags = is_served ? BEE_WAIT_ACCEPTED : BEE_WAIT_CONNECTED;
	out->peer_inode = peer ? table->rows.at[peer - 1].inode : 0;
	snprintf(out->text, sizeof(out->text), "%s %s %s %s", protocol,
		 format_end(&row->ends[0]).text, is_served ? "from" : "to",
		 format_end(&row->ends[1]).text);
}

void bee_find_inet_sockets(int net_fd, const char *protocol, struct bee_socket *sockets,
			   size_t count)
{
	bool is_tcp = !strcmp(protocol, "TCP");
	struct table table = { 0 };

	bee_read_socket_table(net_fd, is_tcp ? "tcp" : "udp", take_row, &table);
	bee_read_socket_table(net_fd, is_tcp ? "tcp6" : "udp6", take_row, &table);
	for (struct bee_socket *socket = sockets; socket < sockets + count; socket++) {
		size_t number = (size_t)bee_map_get(&table.by_inode, socket->inode);

		if (number && table.rows.at)
			describe(&table, &table.rows.at[number - 1], protocol, socket);
	}
	bee_vec_free(&table.rows);
	bee_map_free(&table.by_inode);
	bee_map_free(&table.by_ends);
	bee_map_free(&table.listening_ports);
}
