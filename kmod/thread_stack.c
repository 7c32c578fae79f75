// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel knows the extent of a process's first stack. Of any other thread it knows only the
 * thread pointer, which marks a control block just above the stack. The bottom is that of the
 * mapping, and finding a mapping takes a lock. So a hook leaves a request, and the reader's next
 * call for the status answers it. The answers are facts about tasks, so all sessions share them.
 */
#include "thread_stack.h"

#include <linux/mutex.h>
#include <linux/pid_namespace.h>
#include <linux/seqlock.h>

#include "compat/mmap_lock.h"

#define NR_SLOTS 512

/* Two hooks may write one at once. The answer to such a mixture is of no use, but still true. */
struct request {
	pid_t tid; /* 0 for none */
	unsigned long address;
};

struct mapping {
	pid_t tid;
	const struct mm_struct *mm; /* only compared */
	struct bee_range range;
};

static struct request requests[NR_SLOTS];
static struct mapping mappings[NR_SLOTS];
static seqcount_t mappings_sequence = SEQCNT_ZERO(mappings_sequence);
static DEFINE_MUTEX(look_up_lock);

static unsigned int slot_of(pid_t tid)
{
	return (unsigned int)tid % NR_SLOTS;
}

/* The start of the mapping that holds the thread pointer, or 0. It never waits for a writer. */
static unsigned long find_mapping_start(unsigned long thread_pointer)
{
	/* Pairs with the write section in look_up(). */
	unsigned int sequence = raw_seqcount_begin(&mappings_sequence);
	struct mapping mapping = mappings[slot_of(current->pid)];

	if (read_seqcount_retry(&mappings_sequence, sequence) || mapping.tid != current->pid ||
	    mapping.mm != current->mm || thread_pointer < mapping.range.start ||
	    thread_pointer >= mapping.range.end)
		return 0;
	return mapping.range.start;
}

struct bee_thread_stack bee_thread_stack(const struct bee_user_regs *user)
{
	struct bee_thread_stack first = bee_first_stack(), other;

	if (bee_thread_stack_holds(first, user->sp))
		return first;
	other = (struct bee_thread_stack){ .bottom = find_mapping_start(user->thread_pointer),
					   .top = round_up(user->thread_pointer, 8) };
	/* A leader's control block is on no stack, unless another thread forked it. */
	if (thread_group_leader(current) && !bee_thread_stack_holds(other, user->sp))
		return first;
	return other;
}

void bee_thread_stack_request(const struct bee_user_regs *user)
{
	struct request *request = &requests[slot_of(current->pid)];

	if (thread_group_leader(current) && !bee_may_be_stack_top(user->thread_pointer, user->sp))
		return;
	if (find_mapping_start(user->thread_pointer))
		return;
	WRITE_ONCE(request->address, user->thread_pointer);
	/* The address comes first. Pairs with the exchange in bee_thread_stacks_look_up(). */
	smp_store_release(&request->tid, current->pid);
}

static struct mm_struct *get_mm_of(pid_t tid)
{
	struct task_struct *task;
	struct mm_struct *mm;

	rcu_read_lock();
	task = pid_task(find_pid_ns(tid, &init_pid_ns), PIDTYPE_PID);
	mm = task ? get_task_mm(task) : NULL;
	rcu_read_unlock();
	return mm;
}

bool bee_find_memory(struct mm_struct *mm, unsigned long address, struct bee_range *out)
{
	struct vm_area_struct *vma;

	*out = (struct bee_range){};
	/* The reader must not wait for a process that is stuck. */
	if (!mmap_read_trylock(mm))
		return false;
	vma = find_vma(mm, address);
	if (vma && vma->vm_start <= address && !(vma->vm_flags & (VM_IO | VM_PFNMAP)))
		*out = (struct bee_range){ .start = vma->vm_start, .end = vma->vm_end };
	mmap_read_unlock(mm);
	return true;
}

/* If this fails, the thread's next copy asks again. */
static void look_up(pid_t tid, unsigned long address)
{
	struct mm_struct *mm = get_mm_of(tid);
	struct bee_range range;

	if (!mm)
		return;
	if (bee_find_memory(mm, address, &range)) {
		raw_write_seqcount_begin(&mappings_sequence);
		mappings[slot_of(tid)] = (struct mapping){ .tid = tid, .mm = mm, .range = range };
		raw_write_seqcount_end(&mappings_sequence);
	}
	mmput(mm);
}

void bee_thread_stacks_look_up(void)
{
	struct request *request;

	if (!mutex_trylock(&look_up_lock))
		return;
	for (request = requests; request < requests + NR_SLOTS; request++) {
		/* Pairs with the release in bee_thread_stack_request(). */
		pid_t tid = READ_ONCE(request->tid) ? xchg(&request->tid, 0) : 0;

		if (tid)
			look_up(tid, READ_ONCE(request->address));
	}
	mutex_unlock(&look_up_lock);
}
