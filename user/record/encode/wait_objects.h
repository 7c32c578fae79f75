/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The things that threads have lately waited on: one for each object and system call. */
#ifndef BEE_RECORD_ENCODE_WAIT_OBJECTS_H
#define BEE_RECORD_ENCODE_WAIT_OBJECTS_H

#include "capture/writer.h"
#include "process/tasks.h"
#include "process/waits/syscalls.h"
#include "process/waits/sleepers.h"

struct bee_wait_object {
	uint64_t key;
	uint32_t serial;
	struct bee_capture_id capture_id;
	const struct bee_syscall_type *type;
	int32_t call_number;
	enum bee_wait_kind kind;
	uint32_t flags; /* enum bee_wait_flags */
	char *name; /* or NULL */
	uint32_t peer_pid;
	uint64_t identity;

	uint64_t number; /* a socket's inode, a futex's or its mutex's address, or a child's id */
	char *link; /* a descriptor's, as in /proc/PID/fd; or NULL */
	uint32_t pid, tid; /* of a recent waiter */
	uint64_t used_ns, checked_ns;
	uint64_t peer_found_ns; /* 0 once there is no more doubt of it */
	bool lacks_path; /* its descriptor was closed when the recorder looked */
	bool lacks_peer; /* the examiner has yet to be asked what lies behind it */
	bool may_have_holder;
};

/* Set the first two fields, and zero the rest. */
struct bee_wait_objects {
	struct bee_writer *writer;
	struct bee_files *files;
	struct bee_file_finder finder; /* one that cannot block; or none */
	struct bee_map by_key;
	uint32_t last_serial;
	uint32_t nr_new; /* since the last sweep */
	bool lack_peers; /* some may */
};

/* A wait of @thread. @path is that of the call's file, if it has been looked up. */
struct bee_sighting {
	const struct bee_thread *thread;
	const struct bee_syscall_type *type;
	const struct bee_syscall *call;
	const char *path;
	uint64_t time_ns;
};

/* Never NULL: past the limits, it gives an object with no name. */
struct bee_wait_object *bee_wait_objects_find(struct bee_wait_objects *objects,
					      const struct bee_sighting *sighting);

/* Defines @object in this segment, anew if it was there. @process has it mapped, or is NULL. */
void bee_wait_object_write(struct bee_wait_objects *objects, struct bee_wait_object *object,
			   const struct bee_process *process);

/* Forgets those that have not been used since @since_ns. */
void bee_wait_objects_sweep(struct bee_wait_objects *objects, uint64_t since_ns);
void bee_wait_objects_free(struct bee_wait_objects *objects);

#endif
