// SPDX-License-Identifier: GPL-2.0-only
/*
 * No lock guards a slot. A hook may meet one that is half written, or that was meant for an earlier
 * process with this id. It then makes a few useless reads, each of them checked like any other.
 */
#include "pointer_path.h"

#include "task.h"
#include "user_copy.h"

int bee_pointer_path_set(struct bee_session *session, const struct bee_pointer_path *path)
{
	struct bee_path_slot *slot = &session->path_slots[path->pid % BEE_PATH_SLOTS];
	unsigned int i;

	if (!path->pid || path->number >= BEE_MAX_PATHS || path->nr_loads > BEE_MAX_PATH_LOADS ||
	    (path->base >= BEE_MAX_REGS && path->base != BEE_PATH_THREAD_POINTER) || path->reserved)
		return -EINVAL;
	slot += path->number * BEE_PATH_SLOTS;
	WRITE_ONCE(slot->base, path->base);
	WRITE_ONCE(slot->nr_loads, path->nr_loads);
	for (i = 0; i <= BEE_MAX_PATH_LOADS; i++)
		WRITE_ONCE(slot->offsets[i], path->offsets[i]);
	WRITE_ONCE(slot->pid, path->pid);
	return 0;
}

unsigned long bee_pointer_path_follow(const struct bee_session *session, unsigned int number,
				      const struct bee_user_regs *user)
{
	u32 pid = session->pid_ns ? task_tgid_nr_ns(current, session->pid_ns) : current->tgid;
	const struct bee_path_slot *slot =
		&session->path_slots[number * BEE_PATH_SLOTS + pid % BEE_PATH_SLOTS];
	unsigned int base = READ_ONCE(slot->base), nr_loads = READ_ONCE(slot->nr_loads), i, j;
	unsigned long pointers[BEE_MAX_PATH_LOADS + 1];

	if (!pid || READ_ONCE(slot->pid) != pid || user->word_bytes != sizeof(*pointers))
		return 0;
	if (base == BEE_PATH_THREAD_POINTER)
		pointers[0] = user->thread_pointer;
	else if (user->valid & BIT_ULL(base))
		pointers[0] = user->values[base];
	else
		return 0;
	for (i = 0; i < nr_loads; i++) {
		if (!bee_read_user(&pointers[i + 1], pointers[i] + READ_ONCE(slot->offsets[i]),
				   sizeof(*pointers)))
			return 0;
		for (j = 0; j <= i; j++)
			if (pointers[j] == pointers[i + 1])
				return 0;
	}
	return pointers[i] + READ_ONCE(slot->offsets[i]);
}
