/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes and removes probes in tracefs. */
#ifndef BEE_RECORD_PERF_PROBE_TRACEFS_H
#define BEE_RECORD_PERF_PROBE_TRACEFS_H

#include "base/buf.h"

/* The start of the names of all our groups of events. */
#define BEE_PROBE_GROUP "beeprof_"

/* Its root, or -1 with errno set. With @may_mount it need not be mounted, and no mount is left. */
int bee_tracefs_open(bool may_mount);
/* Appends a line to kprobe_events or uprobe_events. Gives 0 or an errno. */
int bee_tracefs_command(int root, const char *file, const char *line);
/* The file events/@event/@name, as a text in @out; or NULL. */
const char *bee_tracefs_read(int root, const char *event, const char *name, struct bee_buf *out);
/* Removes the probes whose group starts with @prefix. Gives how many stay, being in use. */
size_t bee_tracefs_clear(int root, const char *prefix);

#endif
