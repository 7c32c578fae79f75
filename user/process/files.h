/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that processes have mapped, held open since their paths cannot be relied on. */
#ifndef BEE_PROCESS_FILES_H
#define BEE_PROCESS_FILES_H

#include <pthread.h>

#include "base/buf.h"
#include "base/map.h"
#include "capture/event.h"
#include "unwind/unwind.h"

/* A file that is rewritten in place becomes another one. */
struct bee_file_key {
	uint64_t kind; /* enum bee_file_kind */
	uint64_t device, inode, size, mtime_ns;
};

struct bee_file {
	struct bee_file_key key;
	uint32_t serial;
	char *path;
	int fd; /* or -1; @elf takes it over */
	int root_fd; /* its process's root if that is not ours, or -1 */
	int directory_fd; /* for JIT code, where the map is; or -1 */
	uint64_t born_realtime_ns; /* for JIT code: an older map is some other process's */
	struct bee_buf image; /* of a vDSO */
	size_t references;

	/* Only the thread that unwinds may touch these. */
	bool is_loaded; /* a stack has led into it */
	struct bee_elf *elf;
	struct bee_rules *rules;
	uint32_t segment, id; /* in the capture */
};

/* Two threads share it: one adds files, the other loads and releases them. */
struct bee_files {
	pthread_mutex_t lock;
	struct bee_map by_key, by_serial;
	BEE_VEC(uint32_t) retired; /* serials of loaded files that nothing maps, oldest first */
	bool has_let_go;
	uint32_t last_serial;
	struct bee_unwinder *unwinder;
	uint32_t last_space_version;
};

void bee_files_init(struct bee_files *files, size_t rule_budget_bytes);
void bee_files_free(struct bee_files *files);
/* For a file that is not kept here, such as the kernel. */
uint32_t bee_files_new_serial(struct bee_files *files);

/* A file with no descriptors, which the caller fills in and then adds. */
struct bee_file *bee_file_create(const struct bee_file_key *key, const char *path);
/* These three give the caller a reference. */
struct bee_file *bee_files_add(struct bee_files *files, struct bee_file *file);
struct bee_file *bee_files_find(struct bee_files *files, const struct bee_file_key *key);
struct bee_file *bee_files_hold(struct bee_files *files, struct bee_file *file);
void bee_files_release(struct bee_files *files, struct bee_file *file);
/* What has this key from now on is another file. */
void bee_files_forget(struct bee_files *files, const struct bee_file_key *key);

/* Opens it as ELF and gives it rules, if it can. From then on it is kept for naming. */
void bee_files_load(struct bee_files *files, struct bee_file *file);
/* NULL if it has been let go. Only for when no thread adds files any more. */
struct bee_file *bee_files_by_serial(const struct bee_files *files, uint32_t serial);

#endif
