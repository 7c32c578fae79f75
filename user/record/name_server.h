/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The child that names frames while a recording goes on. It keeps the symbol tables that it has read
 * and the answers that it has given, so that asking again costs little. It reads no DWARF.
 */
#ifndef BEE_RECORD_NAME_SERVER_H
#define BEE_RECORD_NAME_SERVER_H

#include "analysis/naming/names.h"
#include "base/detached.h"
#include "process/files.h"

/* Zeroed, none runs. */
struct bee_name_server {
	struct bee_detached child;
	int socket; /* readable when the answer is ready, or the child has died */
	int exchange_fd; /* a file in memory: it holds a question, and then its answer */
};

/* These add to a question. The first gets an answer. With the second, the server lets go of a file. */
void bee_question_add(struct bee_buf *question, const struct bee_file *file,
		      const uint64_t *rising_offsets, size_t count);
void bee_question_forget(struct bee_buf *question, uint32_t serial);

bool bee_name_server_start(struct bee_name_server *server,
			   const struct bee_naming_options *options);
void bee_name_server_stop(struct bee_name_server *server);
/* One question at a time. False if the server has died. */
bool bee_name_server_ask(struct bee_name_server *server, const struct bee_buf *question);
/*
 * Never waits. Gives 0 while the server works, -1 if it has died, and else 1. The answer has, for
 * each file, a size and that many bytes of kept names. @cpu_ns is what finding it took.
 */
int bee_name_server_poll(struct bee_name_server *server, struct bee_buf *answer, uint64_t *cpu_ns);

#endif
