/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the side-band and /proc tell about processes, applied in time order among the records. */
#ifndef BEE_PROCESS_SIDEBAND_EVENT_H
#define BEE_PROCESS_SIDEBAND_EVENT_H

#include "process/tasks.h"

enum bee_note_type {
	BEE_NOTE_FORK, /* of a thread, or of a process, which starts with its parent's mappings */
	BEE_NOTE_EXEC, /* comes before the new image is mapped */
	BEE_NOTE_EXIT,
	BEE_NOTE_MAP,
	BEE_NOTE_THREAD, /* it exists */
	BEE_NOTE_DETAILS,
	BEE_NOTE_SNAPSHOT, /* the mappings that follow are all that the process has */
	BEE_NOTE_LOSS, /* no mapping can be trusted until its process's next snapshot */
};

struct bee_note {
	enum bee_note_type type;
	uint64_t time_ns;
	uint64_t order; /* among notes of the same time */
	uint32_t pid, tid;
	union {
		struct {
			uint32_t pid, tid;
		} parent;
		struct {
			uint64_t start, end, file_offset;
			struct bee_file *file; /* a reference */
		} map;
		struct bee_task thread;
		struct bee_details *details; /* owned */
		struct {
			uint32_t cpu;
			uint64_t count;
		} loss;
	};
};

struct bee_notes {
	struct bee_note *at;
	size_t len, cap;
};

/* Uses up what @note owns. Gives the thread whose facts, or whose process's, are new; or NULL. */
struct bee_thread *bee_note_apply(const struct bee_note *note, struct bee_tasks *tasks);
void bee_notes_sort(struct bee_notes *notes);
/* For notes that were never applied. */
void bee_notes_free(struct bee_notes *notes, struct bee_files *files);

#endif
