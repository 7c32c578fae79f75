// SPDX-License-Identifier: GPL-2.0-only
#include "session.h"

#include <linux/cpu.h>
#include <linux/log2.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "arch/arch.h"
#include "counters.h"
#include "filter.h"
#include "arch/kernel_memo.h"
#include "probes.h"
#include "thread_stack.h"
#include "user_memo.h"
#include "walks.h"

#define for_each_ring(ring, session, cpu, kind)                                   \
	for_each_possible_cpu(cpu)                                                \
		for (kind = 0; kind < BEE_NR_RING_KINDS &&                        \
			       (ring = per_cpu_ptr((session)->rings[kind], cpu)); \
		     kind++)

/* An eighth of the memory, and no more than a 32-bit kernel's vmalloc space can spare. */
static u64 max_session_bytes(void)
{
	struct sysinfo memory;

	si_meminfo(&memory);
	return min_t(u64, (u64)memory.totalram * memory.mem_unit / 8,
		     IS_ENABLED(CONFIG_64BIT) ? 4ULL << 30 : 32 << 20);
}

bool bee_session_charge(struct bee_session *session, size_t bytes)
{
	if (session->charged_bytes + bytes > max_session_bytes())
		return false;
	session->charged_bytes += bytes;
	return true;
}

static u32 available_sources(void)
{
	u32 probed = bee_probes_available();

	/* These have no probes of their own. */
	if (probed & BEE_SOURCE_SCHED)
		probed |= BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS | BEE_SOURCE_COUNTERS |
			  BEE_SOURCE_SYSCALLS | BEE_SOURCE_OTHERS_SAMPLES;
	return BEE_SOURCE_SAMPLES | probed;
}

void bee_session_info(struct bee_info *info)
{
	info->abi_version = BEE_ABI_VERSION;
	info->sources = available_sources() | (BEE_ARCH_CAN_WALK ? BEE_SOURCE_KERNEL_STACKS : 0);
	info->limits = BEE_KERNEL_LIMITS;
	info->nr_cpus = nr_cpu_ids;
	info->address_mask = bee_arch_address_mask();
	info->max_session_bytes = max_session_bytes();
}

struct bee_session *bee_session_create(void)
{
	struct bee_session *session = kzalloc(sizeof(*session), GFP_KERNEL);
	struct pid_namespace *pid_ns = task_active_pid_ns(current);
	unsigned int i;

	if (!session)
		return NULL;
	for (i = 0; i < BEE_MAX_SAMPLERS; i++)
		session->samplers[i] = (struct bee_sampler){ session, i };
	mutex_init(&session->lock);
	init_waitqueue_head(&session->readers);
	session->reader_tgid = current->tgid;
	if (current->mm) /* A kernel thread may open a file on a program's behalf. */
		session->reader_program = rcu_access_pointer(current->mm->exe_file);
	if (pid_ns->level)
		session->pid_ns = get_pid_ns(pid_ns);
	return session;
}

static bool config_is_valid(const struct bee_config *config)
{
	unsigned int kind;

	for (kind = 0; kind < BEE_NR_RING_KINDS; kind++) {
		u32 bytes = config->ring_bytes[kind];

		if (!is_power_of_2(bytes) || bytes < BEE_MIN_RING_BYTES ||
		    bytes > BEE_MAX_RING_BYTES)
			return false;
	}
	/* The filter learns of new processes from the fork probe, where there is one. */
	if (config->follow_pid && (available_sources() & ~config->sources & BEE_SOURCE_TASKS))
		return false;
	if (config->sources >= BEE_SOURCE_OFFCPU_STACKS && !(config->sources & BEE_SOURCE_SCHED))
		return false;
	if (config->memo_sets > BEE_MEMO_MAX_SETS || config->memo_sets & (config->memo_sets - 1))
		return false;
	if (config->max_overhead_per_mille >= 1000 || config->reserved)
		return false;
	return config->stack_bytes <= BEE_MAX_STACK_BYTES &&
	       config->copy_bytes_per_s <= BEE_MAX_COPY_BYTES_PER_S &&
	       !(config->flags & ~BEE_CONFIG_VERIFY_MEMO) && bee_counters_accept(config);
}

/* Only CPUs that are seen online get memory: a virtual machine may have hundreds that never are. */
static int allocate_for_cpu(struct bee_session *session, unsigned int cpu)
{
	unsigned int kind;

	for (kind = 0; kind < BEE_NR_RING_KINDS; kind++) {
		struct bee_ring *ring = per_cpu_ptr(session->rings[kind], cpu);

		if (ring->data)
			continue;
		if (!bee_session_charge(session, ring->size_bytes))
			return -E2BIG;
		if (bee_ring_allocate(ring)) {
			session->charged_bytes -= ring->size_bytes;
			return -ENOMEM;
		}
	}
	return bee_kernel_memos_allocate(session, cpu);
}

static void free_memory(struct bee_session *session)
{
	unsigned int cpu, kind;

	for (kind = 0; kind < BEE_NR_RING_KINDS && session->rings[kind]; kind++) {
		for_each_possible_cpu(cpu)
			bee_ring_free(per_cpu_ptr(session->rings[kind], cpu));
		free_percpu(session->rings[kind]);
		session->rings[kind] = NULL;
	}
	if (session->cpus)
		bee_kernel_memos_free(session);
	bee_user_memos_free(session);
	bee_walks_free(session);
	bee_filter_free(session);
	vfree(session->controls);
	free_percpu(session->cpus);
	session->controls = NULL;
	session->cpus = NULL;
	session->charged_bytes = 0;
}

static unsigned long controls_bytes(void)
{
	return PAGE_ALIGN(sizeof(struct bee_ring_control) * BEE_NR_RING_KINDS * nr_cpu_ids);
}

static int allocate_memory(struct bee_session *session)
{
	struct bee_ring *ring;
	unsigned int cpu, kind;
	int error;

	session->controls = vmalloc_user(controls_bytes());
	session->cpus = alloc_percpu(struct bee_cpu);
	if (!session->controls || !session->cpus)
		return -ENOMEM;
	for (kind = 0; kind < BEE_NR_RING_KINDS; kind++) {
		session->rings[kind] = alloc_percpu(struct bee_ring);
		if (!session->rings[kind])
			return -ENOMEM;
	}
	for_each_ring(ring, session, cpu, kind)
		bee_ring_init(ring, session, &session->controls[cpu * BEE_NR_RING_KINDS + kind],
			      session->config.ring_bytes[kind]);
	for_each_online_cpu(cpu) {
		error = allocate_for_cpu(session, cpu);
		if (error)
			return error;
	}
	return bee_filter_allocate(session) ?: bee_user_memos_allocate(session);
}

int bee_session_set_up(struct bee_session *session, const struct bee_config *config)
{
	int error = -EBUSY;

	if (config->sources & ~available_sources())
		return -EOPNOTSUPP;
	if (!config_is_valid(config))
		return -EINVAL;
	mutex_lock(&session->lock);
	if (session->phase == BEE_PHASE_OPEN) {
		session->config = *config;
		error = allocate_memory(session);
		if (error)
			free_memory(session);
		else /* Pairs with the acquire in is_set_up(). */
			smp_store_release(&session->phase, BEE_PHASE_SET_UP);
	}
	mutex_unlock(&session->lock);
	return error;
}

/* For mmap and poll, which take no lock. Once true, the memory stays until the file is released. */
static bool is_set_up(struct bee_session *session)
{
	/* Pairs with the release in bee_session_set_up(). */
	return smp_load_acquire(&session->phase) != BEE_PHASE_OPEN;
}

/* A spared CPU gets only its rings, and one call to learn who runs there. */
static int take_up_cpu(struct bee_session *session, unsigned int cpu)
{
	struct bee_cpu *state = per_cpu_ptr(session->cpus, cpu);
	int error;

	if (state->is_spared ? state->is_announced : bee_counters_are_live(session, cpu))
		return 0;
	error = allocate_for_cpu(session, cpu);
	if (!error && !state->is_spared)
		error = bee_counters_start(session, cpu);
	/* It may have just gone offline again, or not yet be fully up. */
	if (error)
		return error == -ENODEV ? 0 : error;
	smp_call_function_single(cpu, bee_ring_announce_task,
				 per_cpu_ptr(session->rings[BEE_RING_EVENTS], cpu), true);
	state->is_announced = true;
	session->hotplugs += session->phase == BEE_PHASE_RUNNING;
	return 0;
}

/*
 * There are no hotplug callbacks, in which making a counter can deadlock. A CPU that goes offline
 * leaves its counter detached and harmless, and the reader's next call replaces it.
 */
static int take_up_cpus(struct bee_session *session)
{
	int error, first_error = 0;
	unsigned int cpu;

	session->unserved_cpus = 0;
	bee_hold_cpus_for_perf();
	for_each_online_cpu(cpu) {
		error = take_up_cpu(session, cpu);
		session->unserved_cpus += !!error;
		first_error = first_error ?: error;
	}
	bee_release_cpus_for_perf();
	return first_error;
}

static void unhook(struct bee_session *session)
{
	struct bee_ring *ring;
	unsigned int cpu, kind;
	bool has_woken = false;

	/* Each of these waits for hooks that are still running. */
	bee_counters_stop(session);
	bee_probes_stop(session);
	bee_kernel_memos_stop(session);
	/* So nothing can write a record, or queue a wakeup, again. */
	for_each_ring(ring, session, cpu, kind) {
		bee_ring_finish(ring);
		has_woken |= ring->has_woken;
	}
	/* With no interrupt of its own, irq_work touches a work just after it has marked it done. */
	if (has_woken && (IS_ENABLED(CONFIG_PREEMPT_RT) || !BEE_ARCH_HAS_SELF_IPI))
		synchronize_rcu();
	WRITE_ONCE(session->phase, BEE_PHASE_STOPPED);
}

static int hook(struct bee_session *session)
{
	/* The fork probe comes before the filter's search, so that no descendant slips between. */
	int error = bee_probes_start(session, session->config.sources & BEE_SOURCE_TASKS);

	error = error ?: bee_filter_start(session) ?: bee_kernel_memos_start(session);
	error = error ?: bee_probes_start(session, session->config.sources);
	return error ?: take_up_cpus(session) ?: bee_counters_bind_to_tasks(session);
}

int bee_session_start(struct bee_session *session)
{
	int error = -EBUSY;

	mutex_lock(&session->lock);
	if (session->phase == BEE_PHASE_SET_UP) {
		error = hook(session);
		if (error)
			unhook(session);
		else
			WRITE_ONCE(session->phase, BEE_PHASE_RUNNING);
	}
	mutex_unlock(&session->lock);
	return error;
}

int bee_session_stop(struct bee_session *session)
{
	int error = -EINVAL;

	mutex_lock(&session->lock);
	if (session->phase == BEE_PHASE_RUNNING) {
		/* So that a CPU that has only just come online is counted, and reports its losses. */
		take_up_cpus(session);
		unhook(session);
		error = 0;
	}
	mutex_unlock(&session->lock);
	return error;
}

static void add_up_rings(const struct bee_session *session, struct bee_status *status)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		const struct bee_ring *samples = per_cpu_ptr(session->rings[BEE_RING_SAMPLES], cpu);
		const struct bee_ring *events = per_cpu_ptr(session->rings[BEE_RING_EVENTS], cpu);

		status->produced += samples->produced + events->produced;
		status->hook_ns =
			max(status->hook_ns, samples->budget.total_ns + events->budget.total_ns);
	}
}

void bee_session_status(struct bee_session *session, struct bee_status *status)
{
	mutex_lock(&session->lock);
	/* A CPU that cannot be served now is tried again at the next call. */
	if (session->phase == BEE_PHASE_RUNNING)
		take_up_cpus(session);
	if (session->phase == BEE_PHASE_STOPPED)
		add_up_rings(session, status);
	status->hotplugs = session->hotplugs;
	status->unserved_cpus = session->unserved_cpus;
	mutex_unlock(&session->lock);
	bee_thread_stacks_look_up();
	status->now_ns = ktime_get_mono_fast_ns();
}

int bee_session_spare_cpus(struct bee_session *session, const struct bee_cpu_set *set)
{
	unsigned int cpu;

	if (!is_set_up(session) || set->reserved)
		return -EINVAL;
	mutex_lock(&session->lock);
	for_each_possible_cpu(cpu) {
		bool is_spared = bee_cpu_set_has(set, cpu);

		WRITE_ONCE(per_cpu_ptr(session->cpus, cpu)->is_spared, is_spared);
		if (is_spared)
			bee_counters_stop_cpu(session, cpu);
	}
	mutex_unlock(&session->lock);
	return 0;
}

int bee_session_followed_cpus(struct bee_session *session, struct bee_cpu_set *set)
{
	struct task_struct *process, *task;
	struct cpumask *allowed;
	unsigned int cpu;

	if (!is_set_up(session))
		return -EINVAL;
	allowed = kzalloc(cpumask_size(), GFP_KERNEL);
	if (!allowed)
		return -ENOMEM;
	rcu_read_lock();
	for_each_process(process) {
		if (!bee_filter_follows(session, process))
			continue;
		for_each_thread(process, task)
			if (!task->exit_state)
				cpumask_or(allowed, allowed, bee_task_affinity(task));
	}
	rcu_read_unlock();
	for_each_cpu(cpu, allowed)
		bee_cpu_set_add(set, cpu);
	kfree(allowed);
	return 0;
}

/* /proc gives only the pc and sp, from which many stacks cannot be unwound. */
int bee_session_thread_regs(struct bee_session *session, struct bee_thread_regs *regs)
{
	struct bee_user_regs user;
	struct task_struct *task;
	bool found = false;

	rcu_read_lock();
	task = bee_filter_find_task(session, regs->tid);
	if (task) {
		/* A task gives up its mm under this lock, and its kernel stack only later. */
		task_lock(task);
		found = task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) &&
			user_mode(task_pt_regs(task)) &&
			bee_arch_user_regs(task_pt_regs(task), &user);
		regs->thread_pointer = found ? bee_arch_thread_pointer(task, user.abi) : 0;
		task_unlock(task);
	}
	rcu_read_unlock();
	if (!found)
		return -ESRCH;
	regs->abi = user.abi;
	regs->valid_regs = user.valid;
	memcpy(regs->regs, user.values, user.count * sizeof(u64));
	return 0;
}

void bee_session_destroy(struct bee_session *session)
{
	/* A mapping holds the file, so none is left by now. */
	bee_session_stop(session);
	free_memory(session);
	if (session->pid_ns)
		put_pid_ns(session->pid_ns);
	mutex_destroy(&session->lock);
	kfree(session);
}

int bee_session_map(struct bee_session *session, struct vm_area_struct *vma)
{
	const unsigned long pages_apart = BEE_MAX_RING_BYTES >> PAGE_SHIFT;
	unsigned long number = vma->vm_pgoff / pages_apart - 1;
	/* Older kernels let a mapping reach the guard page, and then crash. */
	unsigned long bytes = vma->vm_end - vma->vm_start;
	struct bee_ring *ring;
	void *data;

	if (!is_set_up(session) || !(vma->vm_flags & VM_SHARED) || vma->vm_pgoff % pages_apart)
		return -EINVAL;
	if (!vma->vm_pgoff)
		return bytes > controls_bytes() ? -EINVAL :
						  remap_vmalloc_range(vma, session->controls, 0);
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	if (number / BEE_NR_RING_KINDS >= nr_cpu_ids || !cpu_possible(number / BEE_NR_RING_KINDS))
		return -ENODEV;
	ring = per_cpu_ptr(session->rings[number % BEE_NR_RING_KINDS], number / BEE_NR_RING_KINDS);
	/* Pairs with the release in bee_ring_allocate(). */
	data = smp_load_acquire(&ring->data);
	if (!data)
		return -ENODEV;
	vm_flags_clear(vma, VM_MAYWRITE);
	return bytes > ring->size_bytes ? -EINVAL : remap_vmalloc_range(vma, data, 0);
}

bool bee_session_wants_reader(struct bee_session *session)
{
	struct bee_ring *ring;
	unsigned int cpu, kind;

	if (is_set_up(session))
		for_each_ring(ring, session, cpu, kind)
			if (bee_ring_wants_reader(ring))
				return true;
	return false;
}
