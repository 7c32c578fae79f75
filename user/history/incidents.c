// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the periods that make an incident, and writes them to the folder. */
#include "history/incidents.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* How much is kept before a stall's start and after its trip, where memory allows. */
#define MARGIN_NS (5 * BEE_NS_PER_S)
#define HELD_NS (15 * BEE_NS_PER_S)
#define MAX_HELD_BYTES (5 * BEE_MIB)
#define MAX_INCIDENT_NS (60 * BEE_NS_PER_S)
#define DAY_S 86400

static uint64_t bytes_of(const struct bee_held_periods *periods)
{
	uint64_t bytes = 0;

	bee_vec_for_each(held, periods)
		bytes += held->bytes;
	return bytes;
}

static void drop_oldest(struct bee_held_periods *periods)
{
	close(periods->at->period.fd);
	memmove(periods->at, periods->at + 1, --periods->len * sizeof(*periods->at));
}

static void drop_all(struct bee_held_periods *periods)
{
	while (periods->len)
		drop_oldest(periods);
	bee_vec_free(periods);
}

void bee_incidents_break_off(struct bee_incidents *incidents)
{
	if (incidents->until_ns && !incidents->unsaved.len) {
		incidents->unsaved = incidents->latest;
		incidents->latest = (struct bee_held_periods){ 0 };
	}
	drop_all(&incidents->latest);
	incidents->from_ns = incidents->until_ns = 0;
}

void bee_incidents_add(struct bee_incidents *incidents, struct bee_held_period held,
		       struct bee_tripped tripped)
{
	struct bee_held_periods *latest = &incidents->latest;
	uint64_t from_ns = tripped.until_ns ? tripped.from_ns : held.end_ns;

	from_ns -= BEE_MIN(from_ns, tripped.until_ns ? MARGIN_NS : HELD_NS);
	bee_vec_push(latest, held);
	while (!incidents->until_ns && latest->len > 1 &&
	       (latest->at->end_ns <= from_ns || bytes_of(latest) > MAX_HELD_BYTES))
		drop_oldest(latest);
	if (tripped.until_ns) {
		incidents->from_ns = latest->at->start_ns;
		incidents->until_ns = tripped.until_ns + MARGIN_NS;
	}
	if (incidents->until_ns &&
	    (held.end_ns >= BEE_MIN(incidents->until_ns, incidents->from_ns + MAX_INCIDENT_NS) ||
	     bytes_of(latest) > MAX_HELD_BYTES))
		bee_incidents_break_off(incidents);
}

static void renew(struct bee_held_periods *periods, uint64_t start_ns,
		  const struct bee_period *period)
{
	struct stat st;

	bee_vec_for_each(held, periods) {
		if (held->start_ns != start_ns || fstat(period->fd, &st) < 0 ||
		    dup2(period->fd, held->period.fd) < 0)
			continue;
		held->period.body_bytes = period->body_bytes;
		held->bytes = (uint64_t)st.st_size;
	}
}

void bee_incidents_renew(struct bee_incidents *incidents, uint64_t start_ns,
			 const struct bee_period *period)
{
	renew(&incidents->latest, start_ns, period);
	renew(&incidents->unsaved, start_ns, period);
}

static int copy_periods(const struct bee_held_periods *periods, int fd)
{
	int result = 0;

	for (size_t i = 0; i < periods->len && result == 0; i++)
		result = bee_period_copy(&periods->at[i].period, i + 1 == periods->len, fd);
	return result ?: fdatasync(fd);
}

/* A machine that stalls all the time must not wear out its flash. */
static bool take_allowance(struct bee_incidents *incidents, uint64_t daily_bytes, uint64_t bytes,
			   uint64_t now_ns)
{
	uint64_t earned =
		(now_ns - incidents->owed_at_ns) / BEE_NS_PER_S * (daily_bytes / DAY_S + 1);

	incidents->owed_bytes -= BEE_MIN(incidents->owed_bytes, earned);
	incidents->owed_at_ns = now_ns;
	if (incidents->owed_bytes + bytes > daily_bytes)
		return false;
	incidents->owed_bytes += bytes;
	return true;
}

static void write_incident(const struct bee_held_periods *periods,
			   struct bee_history_folder *folder)
{
	const struct bee_held_period *first = periods->at, *last = &periods->at[periods->len - 1];
	struct bee_history_file file = { .is_incident = true,
					 .start = first->start,
					 .bytes = bytes_of(periods) };
	/* The name has whole seconds, and periods end on those, give or take a little. */
	uint64_t start_ns = (uint64_t)(first->start.realtime_ns + BEE_CLOCK_SLACK_NS / 8);
	uint64_t late_ns = start_ns % BEE_NS_PER_S;

	file.start.realtime_ns = (int64_t)(start_ns - late_ns);
	file.duration_ns = last->end_ns - first->start_ns + late_ns + BEE_NS_PER_S -
			   (uint64_t)BEE_CLOCK_SLACK_NS / 4;

	int fd = bee_history_folder_add(folder, file);

	if (fd < 0 || copy_periods(periods, fd) < 0) {
		bee_warn("an incident's timeline cannot be kept in %s: %s", folder->path,
			 strerror(errno));
		if (fd >= 0)
			bee_history_folder_remove(folder, folder->files.len - 1);
	} else {
		fsync(folder->fd);
		bee_say("kept an incident as %s/%s", folder->path,
			folder->files.at[folder->files.len - 1].name);
	}
	if (fd >= 0)
		close(fd);
}

void bee_incidents_save(struct bee_incidents *incidents, struct bee_history_folder *folder,
			struct bee_retention *retention, uint32_t open_number)
{
	struct bee_held_periods *unsaved = &incidents->unsaved;
	uint64_t bytes = bytes_of(unsaved);

	if (unsaved->len &&
	    take_allowance(incidents, bee_retention_incident_bytes(retention), bytes,
			   unsaved->at->start_ns) &&
	    bee_retention_make_room(retention, folder, bytes, true, open_number))
		write_incident(unsaved, folder);
	drop_all(unsaved);
}

void bee_incidents_free(struct bee_incidents *incidents)
{
	drop_all(&incidents->latest);
	drop_all(&incidents->unsaved);
}
