// SPDX-License-Identifier: GPL-2.0-or-later
/* Merges and frees what is known of a process. */
#include "process/details.h"

static void update_text(char **text, const char *from)
{
	if (!from)
		return;
	free(*text);
	*text = bee_strdup(from);
}

void bee_details_set_arguments(struct bee_details *details, const char *arguments, size_t size)
{
	while (size && !arguments[size - 1])
		size--;
	details->command_line.len = 0;
	bee_buf_add(&details->command_line, arguments, size);
}

void bee_details_update(struct bee_details *details, const struct bee_details *from)
{
	if (from->command_line.len)
		bee_details_set_arguments(details, (const char *)from->command_line.at,
					  from->command_line.len);
	update_text(&details->executable, from->executable);
	update_text(&details->directory, from->directory);
	update_text(&details->cgroup, from->cgroup);
	details->cgroup_key = 0;
	for (size_t i = 0; i < BEE_NR_NAMESPACES; i++)
		if (from->namespaces[i])
			details->namespaces[i] = from->namespaces[i];
	/* The first parent tells more than whoever adopted the orphan. */
	if (!details->parent_pid)
		details->parent_pid = from->parent_pid;
	if (from->flags & BEE_PROCESS_HAS_UID)
		details->uid = from->uid;
	details->flags |= from->flags;
}

void bee_details_clear(struct bee_details *details)
{
	free(details->command_line.at);
	free(details->executable);
	free(details->directory);
	free(details->cgroup);
	*details = (struct bee_details){ 0 };
}
