/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the functions of a few stacks at once, while recording, through a name server of its own. */
#ifndef BEE_RECORD_STACK_NAMES_H
#define BEE_RECORD_STACK_NAMES_H

#include "analysis/stalls/path.h"
#include "capture/writer.h"
#include "record/name_server.h"

struct bee_asked_frame {
	uint32_t file; /* its serial */
	uint64_t offset;
	char *path;
};

struct bee_stack_names {
	struct bee_files *files;
	const struct bee_naming_options *options;
	int urgent_fd; /* is readable while a ring fills */
	struct bee_name_server server;
	bool is_busy; /* the server, with a question */
	BEE_VEC(struct bee_asked_frame) asked; /* in that */
	struct bee_map open_files; /* a set: the serials of those that the server knows */
	uint64_t asked_ns, paid_ns;
	struct bee_map functions; /* by file and offset */
};

/* Call it early, since the child shares all that this process holds by then. */
void bee_stack_names_start(struct bee_stack_names *names, struct bee_files *files,
			   const struct bee_naming_options *options);
void bee_stack_names_free(struct bee_stack_names *names);
/* Now and then, while no path is in use. */
void bee_stack_names_tend(struct bee_stack_names *names);

/*
 * Gives the innermost user functions of @stack, and whether the name of any takes a lock. For new
 * ones it waits a little, also while a ring fills if @is_last_chance. False if they are not known yet.
 */
bool bee_stack_names_find(struct bee_stack_names *names, const struct bee_writer *writer,
			  uint32_t stack, bool is_last_chance, struct bee_path *path,
			  bool *takes_lock);

#endif
