/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells which of a command's descendants outlive it. */
#ifndef BEE_RECORD_SURVIVORS_H
#define BEE_RECORD_SURVIVORS_H

#include "process/tasks.h"

/*
 * Call this before ending the command, whose children then lose their parent. Earlier orphans and
 * daemons count too, since @tasks knows who first begot each.
 */
struct bee_map bee_find_family(const struct bee_tasks *tasks, uint32_t command_pid);
/* Frees @family. */
void bee_say_survivors(struct bee_map *family, uint32_t command_pid, const char *command);

#endif
