// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes Unix sockets, from /proc/PID/net/unix. Only sock_diag tells their peers. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include "base/intern.h"
#include "base/map.h"
#include "capture/wait.h"
#include "process/waits/sockets.h"

#define FLAG_LISTENS 0x10000
enum { REFERENCES, PROTOCOL, FLAGS, TYPE, STATE, NR_HEX_FIELDS };

struct table {
	struct bee_intern paths;
	struct bee_map rows; /* by inode: its path's id times 4, 2 if it listens, and 1 */
};

static void take_row(void *context, char *at)
{
	struct table *table = context;
	uint64_t fields[NR_HEX_FIELDS], inode;

	/* The socket's address comes first. It is "(ptrval)" until the kernel has gathered entropy. */
	at = strchrnul(at, ':');
	at += *at == ':';
	for (size_t i = 0; i < NR_HEX_FIELDS; i++)
		fields[i] = strtoull(at, &at, 16);
	inode = strtoull(at, &at, 10);
	at += *at == ' ';
	bee_map_put(&table->rows, inode,
		    (uint64_t)bee_intern(&table->paths, at, strcspn(at, "\n")) << 2 |
			    (fields[FLAGS] & FLAG_LISTENS ? 2 : 0) | 1);
}

static const char *path_of(const struct table *table, uint64_t inode)
{
	return bee_intern_get(&table->paths, (uint32_t)(bee_map_get(&table->rows, inode) >> 2));
}

/* A netlink socket stays in the namespace where it was made. Without the right to enter, ours. */
static int open_diag(int net_fd)
{
	char own_path[48];

	snprintf(own_path, sizeof(own_path), "/proc/self/task/%ld/ns/net", syscall(SYS_gettid));

	int own = open(own_path, O_RDONLY | O_CLOEXEC);
	int theirs = openat(net_fd, "../ns/net", O_RDONLY | O_CLOEXEC);
	/* The first only proves that there is a way back. */
	bool has_entered = setns(own, CLONE_NEWNET) == 0 && setns(theirs, CLONE_NEWNET) == 0;
	int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);

	if (has_entered)
		setns(own, CLONE_NEWNET);
	close(own);
	close(theirs);
	return diag;
}

/* The kernel has answered by the time that send() returns. */
static uint32_t peer_of(int diag, uint32_t inode)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = {
		.header = { .nlmsg_len = sizeof(request),
			    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
			    .nlmsg_flags = NLM_F_REQUEST },
		.body = { .sdiag_family = AF_UNIX,
			  .udiag_ino = inode,
			  .udiag_show = UDIAG_SHOW_PEER,
			  .udiag_cookie = { UINT32_MAX, UINT32_MAX } },
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		struct nlattr attribute;
		uint32_t peer;
	} reply;

	if (send(diag, &request, sizeof(request), 0) < 0 ||
	    recv(diag, &reply, sizeof(reply), 0) != sizeof(reply) ||
	    reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || reply.body.udiag_ino != inode ||
	    reply.attribute.nla_type != UNIX_DIAG_PEER)
		return 0;
	return reply.peer;
}

static bool lists_unix_diag(FILE *list, const char *mark)
{
	bool is_found = false;
	char line[512];

	while (!is_found && fgets(line, sizeof(line), list) && !strstr(line, " _etext\n"))
		is_found = strstr(line, mark) && !strchr(line, '[');
	fclose(list);
	return is_found;
}

/* A container has no list of the built-in modules. The kernel's symbols take far longer to read. */
static bool has_unix_diag_built_in(void)
{
	struct utsname names;

	uname(&names);

	char *path = bee_format("/lib/modules/%s/modules.builtin", names.release);
	FILE *list = fopen(path, "re");

	free(path);
	if (list)
		return lists_unix_diag(list, "/unix_diag.ko");
	list = fopen("/proc/kallsyms", "re");
	return list && lists_unix_diag(list, " unix_diag_");
}

/* A kernel that lacks unix_diag must not be asked, since it would load that module. */
static bool kernel_tells_peers(void)
{
	static enum { UNKNOWN, BUILT_IN, NOT_BUILT_IN } answer;

	if (access("/sys/module/unix_diag", F_OK) == 0)
		return true;
	if (__atomic_load_n(&answer, __ATOMIC_RELAXED) == UNKNOWN)
		__atomic_store_n(&answer, has_unix_diag_built_in() ? BUILT_IN : NOT_BUILT_IN,
				 __ATOMIC_RELAXED);
	return __atomic_load_n(&answer, __ATOMIC_RELAXED) == BUILT_IN;
}

/* An accepted socket has its listener's path. */
static void describe(const struct table *table, bool listens, struct bee_socket *out)
{
	const char *own = path_of(table, out->inode);
	const char *other = out->peer_inode ? path_of(table, out->peer_inode) : "";

	if (listens)
		out->flags = BEE_WAIT_LISTENS;
	else if (out->peer_inode && !*own != !*other)
		out->flags = *own ? BEE_WAIT_ACCEPTED : BEE_WAIT_CONNECTED;
	snprintf(out->text, sizeof(out->text), "Unix socket%s%s",
		 *own	? " " :
		 *other ? " to " :
			  "",
		 *own ? own : other);
}

void bee_find_unix_sockets(int net_fd, struct bee_socket *sockets, size_t count)
{
	struct table table = { 0 };
	int diag = -1;

	bee_read_socket_table(net_fd, "unix", take_row, &table);
	for (struct bee_socket *socket = sockets; socket < sockets + count; socket++) {
		uint64_t row = bee_map_get(&table.rows, socket->inode);

		if (!row)
			continue;
		if (!(row & 2) && kernel_tells_peers() &&
		    (diag >= 0 || (diag = open_diag(net_fd)) >= 0))
			socket->peer_inode = peer_of(diag, (uint32_t)socket->inode);
		describe(&table, row & 2, socket);
	}
	if (diag >= 0)
		close(diag);
	bee_intern_free(&table.paths);
	bee_map_free(&table.rows);
}
