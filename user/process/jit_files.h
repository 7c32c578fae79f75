/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's anonymous code counts as one file, whose names are in its perf map or jitdump file. */
#ifndef BEE_PROCESS_JIT_FILES_H
#define BEE_PROCESS_JIT_FILES_H

#include "process/space.h"

/* Gives a reference. @tid is a thread of @pid that runs. */
struct bee_file *bee_open_jit(struct bee_files *files, uint32_t pid, uint32_t tid);
/* A child's generated code soon differs from its parent's, so only its own map may name it. */
void bee_disown_jit(struct bee_files *files, struct bee_space *space, uint32_t child_pid);
/* @pid is a new process or runs a new program, so its anonymous code is not what it was. */
void bee_forget_jit(struct bee_files *files, uint32_t pid);
/* A runtime maps its jitdump file as code, to announce it. It may be empty at that time. */
bool bee_is_jitdump_path(const char *path);
/* Takes over @dump, which then names the code in place of a perf map. */
void bee_set_jitdump(struct bee_file *file, bee_handle dump);
/* Gives the file its handle, if its process has a jitdump file or a perf map by now. */
void bee_open_jit_map(struct bee_file *file);

#endif
