/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that processes have mapped, held open since their paths cannot be relied on. */
#ifndef BEE_PROCESS_FILES_H
#define BEE_PROCESS_FILES_H

#include <pthread.h>

#include "base/buf.h"
#include "base/generator.h"
#include "base/map.h"
#include "capture/event.h"
#include "symbols/place.h"
#include "unwind/unwind.h"

/* A file that is rewritten in place becomes another one. */
struct bee_file_key {
	uint64_t kind; /* enum bee_file_kind */
	uint64_t device, inode, size, mtime_ns;
	struct bee_member member;
};

struct bee_file {
	struct bee_file_key key;
	uint32_t serial;
	char *path;
	bee_handle handle; /* or 0 */
	bee_handle root; /* its process's, if that is not ours */
	bee_handle directory; /* for JIT code, where the map is */
	bee_handle dump; /* for JIT code, its jitdump file; or 0. Either thread may set it, once. */
	uint32_t is_dump_claimed, has_dump;
	bool pins_mount; /* one of these keeps a mount busy that could be unmounted */
	enum bee_lack lack; /* why some or all of it went unread */
	uint64_t stuck_on; /* with BEE_LACKS_ANSWER and no handle: the proxy's subject */
	uint64_t copied_bytes; /* it was deleted, and @handle is a copy in memory */
	uint64_t born_boottime_ns; /* for JIT code: its process's birth */
	uint64_t boot_realtime_ns; /* and the machine's, by the clock when the file was added */
	struct bee_buf image; /* of a vDSO */
	size_t references;
	bool is_retired; /* among the retired */
	bool is_just_released;

	/* Only the thread that unwinds may touch these. */
	bool is_used; /* a stack has led into it */
	bool is_loaded; /* it has rules, if it can have any */
	bool is_closed;
	bool is_no_runtime; /* it has been examined */
	enum bee_generator generator; /* the runtime that it is part of, or for JIT code, made by */
	struct bee_elf *elf;
	struct bee_rules *rules;
	uint32_t segment, id; /* in the capture */
	struct bee_map offsets; /* a set: its frames in the segments so far */
	bool has_too_many_offsets;
	uint64_t idle_since_ns, next_check_ns;
	uint32_t checked_process; /* the serial of the one in which it was last found mapped */
	uint64_t checked_cpu_ns; /* how long that had run by then */
	struct bee_buf names; /* those of @offsets, once it has been let go */
	uint32_t last_borrower; /* those that were forked later have @names */
};

/* What a file lacks that could not be opened for this reason. */
enum bee_lack bee_lack_of_errno(int code);

/* Either thread may find that a file cannot be read. */
static inline enum bee_lack bee_file_lack(const struct bee_file *file)
{
	return __atomic_load_n(&file->lack, __ATOMIC_RELAXED);
}

static inline void bee_file_set_lack(struct bee_file *file, enum bee_lack lack)
{
	__atomic_store_n(&file->lack, lack, __ATOMIC_RELAXED);
}

struct bee_file_list {
	struct bee_file **at;
	size_t len, cap;
};

/* A child that names frames from the files that were held when it was forked. */
struct bee_file_borrower {
	int fd; /* hangs up when it is done */
	uint32_t number, last_serial;
};

/* Two threads share it: one adds files, the other loads them and lets them go. */
struct bee_files {
	pthread_mutex_t lock;
	struct bee_map by_key, by_serial;
	struct bee_file_list retired; /* used files that nothing maps, oldest first */
	BEE_VEC(struct bee_file_borrower) borrowers;
	uint32_t last_borrower;
	int borrowing_fd; /* in a borrower, the other end; or -1 */
	BEE_VEC(uint8_t)
	discarded; /* a bit for each serial whose names there was no room to keep */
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

/* Sets its @elf, unless it is no ELF file, cannot be read, or has been changed. */
void bee_file_open_elf(struct bee_file *file);
/* Opens it as ELF and gives it rules, if it can. From then on it is kept for naming. */
void bee_files_load(struct bee_files *files, struct bee_file *file);
/* Drops its rules, and the debug file that they may hold. No space may still point to them. */
void bee_file_unload(struct bee_file *file);
/* Gives a mount that has not answered another chance. NULL if the file cannot be read. */
struct bee_elf *bee_file_elf_for_naming(struct bee_file *file);
/* NULL if it has been discarded. Hold the lock while a thread may add files. */
struct bee_file *bee_files_by_serial(const struct bee_files *files, uint32_t serial);

/* Replaces the content of @out with the retired files. They stay valid until they are discarded. */
void bee_files_list_retired(struct bee_files *files, struct bee_file_list *out);
/* Ends its retirement, so that nothing finds it by its key. False if it is mapped again. */
bool bee_files_withdraw(struct bee_files *files, struct bee_file *file);
/* Closes all that it holds. */
void bee_file_close(struct bee_file *file);
/* For one that has been withdrawn. */
void bee_files_discard(struct bee_files *files, struct bee_file *file);
bool bee_files_has_discarded(const struct bee_files *files, uint32_t serial);

/* As fork(). The child borrows the files until it calls bee_files_give_back(), or ends. */
pid_t bee_files_fork(struct bee_files *files);
void bee_files_give_back(struct bee_files *files);
/* Notes which borrowers are done. */
void bee_files_poll_borrowers(struct bee_files *files);
bool bee_files_is_borrowed(const struct bee_files *files, const struct bee_file *file);

#endif
