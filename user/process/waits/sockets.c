// SPDX-License-Identifier: GPL-2.0-or-later
/* Has the proxy read one table of sockets after another, until all have been found. */
#include "process/waits/sockets.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proxy.h"

#define MAX_ROWS 65536
#define FAILURE_CPU_NS (100 * BEE_NS_PER_MS)

struct request {
	uint32_t tid, count;
	const char *protocol; /* NULL for Unix. The proxy is a fork, so it has our constants. */
	struct bee_socket sockets[];
};

void bee_read_socket_table(int net_fd, const char *name, void (*take)(void *context, char *row),
			   void *context)
{
	int fd = openat(net_fd, name, O_RDONLY | O_CLOEXEC);
	FILE *table = fd < 0 ? NULL : fdopen(fd, "r");
	char row[512];

	if (!table)
		return;
	for (size_t number = 0; number <= MAX_ROWS && fgets(row, sizeof(row), table); number++)
		if (number)
			take(context, row);
	fclose(table);
}

static bool lacks_any(const struct bee_socket *sockets, size_t count)
{
	while (count && *sockets[count - 1].text)
		count--;
	return count;
}

static int64_t serve_sockets(const void *bytes, struct bee_buf *reply)
{
	const struct request *request = bytes;
	uint64_t start_ns = bee_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/net", request->tid);
	bee_buf_add(reply, request->sockets, request->count * sizeof(*request->sockets));

	struct bee_socket *sockets = (void *)reply->at;
	int net_fd = open(path, O_PATH | O_CLOEXEC);

	if (net_fd < 0)
		return 0;
	if (request->protocol)
		bee_find_inet_sockets(net_fd, request->protocol, sockets, request->count);
	else
		bee_find_unix_sockets(net_fd, sockets, request->count);
	close(net_fd);
	return (int64_t)(bee_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

bool bee_find_sockets(uint32_t tid, struct bee_socket *sockets, size_t count, uint64_t *cpu_ns)
{
	static const char *const protocols[] = { NULL, "TCP", "UDP" };
	size_t size = count * sizeof(*sockets);
	struct request *request = bee_alloc(1, sizeof(*request) + size);
	struct bee_buf reply = { 0 };
	bool is_whole = true;

	request->tid = tid;
	request->count = (uint32_t)count;
	for (size_t i = 0; i < BEE_ARRAY_LEN(protocols) && lacks_any(sockets, count); i++) {
		request->protocol = protocols[i];
		memcpy(request->sockets, sockets, size);

		int64_t took_ns =
			bee_proxy_call(serve_sockets, request, sizeof(*request) + size, &reply);

		if (took_ns >= 0)
			memcpy(sockets, reply.at, size);
		is_whole &= took_ns >= 0;
		*cpu_ns += took_ns < 0 ? FAILURE_CPU_NS : (uint64_t)took_ns;
	}
	bee_vec_free(&reply);
	free(request);
	return is_whole;
}
