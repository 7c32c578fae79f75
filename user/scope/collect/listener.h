/* SPDX-License-Identifier: MIT */
/* The socket at which new programs hand over their memory. Nothing here waits. */
#ifndef BEE_SCOPE_COLLECT_LISTENER_H
#define BEE_SCOPE_COLLECT_LISTENER_H

#include "base/util.h"

#define BEE_MAX_SILENT_CLIENTS 256

/* Set @fd, and zero the rest. */
struct bee_listener {
	int fd; /* or -1 */
	size_t nr_clients; /* connected, but silent so far */
	struct {
		int socket;
		uint64_t since_ns;
	} clients[BEE_MAX_SILENT_CLIENTS];
};

/* The descriptors are the receiver's to close. */
struct bee_connection {
	int socket;
	int fd; /* what came with the message, or -1 */
	char message; /* enum bee_message */
	uint32_t pid, uid;
};

/* A socket, or -1 with errno set. */
int bee_listen(const char *name);
bool bee_listener_next(struct bee_listener *listener, struct bee_connection *out);
void bee_listener_close(struct bee_listener *listener);

#endif
