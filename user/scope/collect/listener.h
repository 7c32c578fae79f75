/* SPDX-License-Identifier: MIT */
/* The socket at which new programs hand over their memory. Nothing here waits. */
#ifndef BEE_SCOPE_COLLECT_LISTENER_H
#define BEE_SCOPE_COLLECT_LISTENER_H

#include "base/util.h"

#define BEE_DOOR_MAX_CALLERS 256

/* Set @listener, and zero the rest. */
struct bee_door {
	int listener; /* or -1 */
	size_t nr_callers; /* connected, but silent so far */
	struct {
		int socket;
		uint64_t since_ns;
	} callers[BEE_DOOR_MAX_CALLERS];
};

/* The descriptors are the receiver's to close. */
struct bee_visit {
	int socket;
	int fd; /* what came with the knock, or -1 */
	char knock; /* enum bee_knock */
	uint32_t pid, uid;
};

/* A listener, or -1 with errno set. */
int bee_door_listen(const char *name);
bool bee_door_next(struct bee_door *door, struct bee_visit *out);
void bee_door_close(struct bee_door *door);

#endif
