/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Recognises a file's code that has been copied to anonymous memory at its own address, which is how
 * programs put it on huge pages. It counts as the file's only where the bytes are the same.
 */
#ifndef BEE_PROCESS_MOVED_TEXT_H
#define BEE_PROCESS_MOVED_TEXT_H

#include "process/snapshot.h"

/*
 * For a snapshot: adds an event for each part of @anonymous that is a copy of the file whose later
 * segment @neighbour is.
 */
void bee_find_moved_text(struct bee_sideband_sink *sink, const struct bee_mapping *anonymous,
			 struct bee_mapping neighbour, uint64_t time_ns);

/*
 * For each new mapping's @event. Text is mostly moved as a program starts, and is compared at once,
 * since a brief process has ended by the time that its events are applied.
 */
void bee_watch_for_moved_text(struct bee_sideband_sink *sink, struct bee_sideband_event event);

/* Files' code that anonymous memory has replaced, however old it was. Zeroed, there is none. */
struct bee_covered_text {
	struct bee_covered *at;
	size_t len, cap;
};

/* Call it before @event is applied. True if the event covers some. */
bool bee_covered_text_add(struct bee_covered_text *covered, struct bee_tasks *tasks,
			  const struct bee_sideband_event *event);
/* Maps again what has proved to be a copy. One that is still being made gets a few more calls. */
void bee_covered_text_restore(struct bee_covered_text *covered, struct bee_tasks *tasks);
void bee_covered_text_free(struct bee_covered_text *covered, struct bee_files *files);

#endif
