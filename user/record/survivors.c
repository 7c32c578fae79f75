// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/survivors.h"

#include <unistd.h>

#include "process/procfs.h"

#define MAX_GENERATIONS 256
#define MAX_NAMED 32
/* Children that the command has just signalled need a moment to go. */
#define GRACE_MS 300
#define LOOK_EVERY_MS 100

static bool descends(const struct bee_map *family, uint32_t pid)
{
	struct bee_proc_stat stat;

	for (int left = MAX_GENERATIONS; left && pid > 1; left--) {
		if (bee_map_get(family, pid))
			return true;
		pid = bee_proc_stat(pid, &stat) ? stat.parent_pid : 0;
	}
	return false;
}

static bool was_followed(const struct bee_tasks *tasks, uint32_t pid)
{
	for (int left = MAX_GENERATIONS; left; left--) {
		const struct bee_process *known = bee_map_get_ptr(&tasks->processes, pid);

		if (!known || known->details.flags & BEE_PROCESS_FOLLOWED)
			return known != NULL;
		pid = known->details.parent_pid;
	}
	return false;
}

struct bee_map bee_find_family(const struct bee_tasks *tasks, uint32_t command_pid)
{
	struct bee_map family = { 0 };
	struct bee_ids pids = { 0 };

	bee_map_put(&family, command_pid, 1);
	bee_proc_list(0, &pids);
	bee_vec_for_each(pid, &pids)
		if (was_followed(tasks, *pid) || descends(&family, *pid))
			bee_map_put(&family, *pid, 1);
	free(pids.at);
	return family;
}

static size_t list(const struct bee_map *family, uint32_t command_pid, struct bee_buf *names)
{
	struct bee_ids pids = { 0 };
	struct bee_proc_stat stat;
	size_t count = 0;

	names->len = 0;
	bee_proc_list(0, &pids);
	bee_vec_for_each(pid, &pids) {
		if (*pid == command_pid || !descends(family, *pid) || !bee_proc_stat(*pid, &stat) ||
		    (stat.state == 'Z' && stat.nr_threads <= 1) || ++count > MAX_NAMED)
			continue;

		char *name = bee_format("%s%.15s (%u)", count > 1 ? ", " : "", stat.name, *pid);

		bee_buf_add_text(names, name);
		free(name);
	}
	free(pids.at);
	return count;
}

void bee_say_survivors(struct bee_map *family, uint32_t command_pid, const char *command)
{
	struct bee_buf names = { 0 };
	size_t count = list(family, command_pid, &names);

	for (int waited_ms = 0; count && waited_ms < GRACE_MS; waited_ms += LOOK_EVERY_MS) {
		usleep(LOOK_EVERY_MS * 1000);
		count = list(family, command_pid, &names);
	}
	if (count)
		bee_say("%zu of the descendants of %s still run%s: %s%s", count, command,
			count == 1 ? "s" : "", bee_buf_text(&names),
			count > MAX_NAMED ? " and more" : "");
	bee_vec_free(&names);
	bee_map_free(family);
}
