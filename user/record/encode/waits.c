// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/encode/waits.h"

#include "process/procfs.h"
#include "process/waits/mutex.h"
#include "record/encode/capture_ids.h"

#define SWEEP_EVERY_NS BEE_NS_PER_S
#define KEEP_NS (10 * BEE_NS_PER_S)
#define MAX_FAULTS_PER_SWEEP 1024
#define NO_THREAD BEE_UNKNOWN_ID

void bee_waits_free(struct bee_waits *waits)
{
	bee_wait_objects_free(&waits->objects);
	bee_map_free(&waits->inner_tids);
}

void bee_waits_forget_recent(struct bee_waits *waits)
{
	memset(waits->recent, 0, sizeof(waits->recent));
}

void bee_waits_tend(struct bee_waits *waits, uint64_t handled_ns)
{
	if (handled_ns - waits->swept_ns < SWEEP_EVERY_NS)
		return;
	waits->swept_ns = handled_ns;
	waits->nr_faults = 0;
	bee_map_for_each(entry, &waits->tasks->threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		if (!thread->wait.is_known)
			thread->wait.on = NULL;
		if (thread->wait.on)
			thread->wait.on->used_ns = handled_ns;
	}
	bee_waits_forget_recent(waits);
	bee_map_free(&waits->inner_tids);
	bee_wait_objects_sweep(&waits->objects, handled_ns - BEE_MIN(handled_ns, KEEP_NS));
}

/* Its id in its own pid namespace, or NO_THREAD if it has gone. */
static uint32_t inner_tid_of(struct bee_thread *thread)
{
	if (!thread->inner_tid && !thread->may_be_gone)
		thread->inner_tid = bee_proc_inner_ids(thread->tid).inner_tid ?: NO_THREAD;
	return thread->inner_tid ?: NO_THREAD;
}

/* Another process can hold a shared mutex. One that is no kin may be in another pid namespace. */
static bool may_hold(const struct bee_thread *thread, const struct bee_process *waiter,
		     bool is_private)
{
	const struct bee_details *one = &thread->process->details, *other = &waiter->details;

	if (thread->has_exited || thread->process == waiter)
		return !thread->has_exited;
	return !is_private && one->executable && other->executable &&
	       !strcmp(one->executable, other->executable) && one->namespaces[BEE_NS_PID] &&
	       one->namespaces[BEE_NS_PID] == other->namespaces[BEE_NS_PID];
}

static uint32_t find_outer_tid(struct bee_waits *waits, const struct bee_process *waiter,
			       uint32_t inner_tid, bool is_private)
{
	uint64_t key = bee_pair(waiter->serial, inner_tid << 1 | is_private);
	uint32_t tid = (uint32_t)bee_map_get(&waits->inner_tids, key);

	if (tid)
		return tid;
	tid = NO_THREAD;
	bee_map_for_each(entry, &waits->tasks->threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		if (may_hold(thread, waiter, is_private) && inner_tid_of(thread) == inner_tid)
			tid = thread->tid;
	}
	bee_map_put(&waits->inner_tids, key, tid);
	return tid;
}

/* A fork's copy of a mutex still names the parent's thread. */
static bool has_left(const struct bee_thread *owner, uint32_t tid, const struct bee_process *waiter)
{
	return owner ? owner->has_exited || owner->process != waiter : bee_proc_is_gone(tid);
}

static struct bee_thread *find_mutex_holder(struct bee_waits *waits, struct bee_wait_object *mutex,
					    const struct bee_process *waiter,
					    const struct bee_syscall *call)
{
	bool is_private = call->second & BEE_FUTEX_PRIVATE;
	struct bee_thread *holder;
	uint32_t tid;

	if (!bee_is_mutex(call, &tid) || !tid)
		return NULL;
	if (call->is_nested)
		tid = find_outer_tid(waits, waiter, tid, is_private);
	holder = bee_tasks_find(waits->tasks, tid);
	if (holder && may_hold(holder, waiter, is_private))
		return holder;
	if (is_private && !call->is_nested && !(mutex->flags & BEE_WAIT_ABANDONED) &&
	    has_left(holder, tid, waiter)) {
		mutex->flags |= BEE_WAIT_ABANDONED;
		mutex->capture_id.segment = 0;
	}
	return NULL;
}

static void set_holder(struct bee_thread *thread, const struct bee_thread *holder)
{
	thread->holder_tid = holder ? holder->tid : 0;
	thread->holder_serial = holder ? holder->serial : 0;
}

static void begin_fault(struct bee_waits *waits, struct bee_thread *thread,
			const struct bee_wait_object *object, const struct bee_syscall *call)
{
	if (object->kind != BEE_WAIT_FAULT)
		return;
	/* One fault may wait several times, as for a block's place and then for its data. */
	if (thread->fault.serial && call->third && call->third == thread->fault.number &&
	    call->second == thread->fault.pc && thread->fault.on == object)
		return;
	thread->fault.on = object;
	thread->fault.number = call->third;
	thread->fault.pc = call->second;
	thread->fault.serial =
		waits->nr_faults++ < MAX_FAULTS_PER_SWEEP ? ++waits->objects.last_serial : 0;
}

uint32_t bee_waits_end_fault(struct bee_thread *thread, uint64_t pc)
{
	uint32_t serial = thread->fault.serial;
	const void *last = bee_last_waited_on(&thread->wait);

	thread->fault.serial = 0;
	return last == thread->fault.on && (uint32_t)pc == thread->fault.pc ? serial : 0;
}

uint32_t bee_waits_write_fault(struct bee_waits *waits, uint32_t serial, const char *path)
{
	struct bee_writer *writer = waits->objects.writer;

	return bee_writer_wait(writer,
			       &(struct bee_wait_info){ .serial = serial,
							.kind = BEE_WAIT_FAULT,
							.name = bee_writer_text(writer, path) });
}

static struct bee_blocked_on list(struct bee_waits *waits, struct bee_wait_object *object,
				  const struct bee_thread *thread, struct bee_thread *holder,
				  uint64_t time_ns)
{
	struct bee_writer *writer = waits->objects.writer;

	if (object->kind == BEE_WAIT_FAULT && thread->fault.serial)
		return (struct bee_blocked_on){ .object = object,
						.id = bee_waits_write_fault(
							waits, thread->fault.serial, NULL) };
	if (object->capture_id.segment != bee_writer_segment(writer))
		bee_wait_object_write(&waits->objects, object, thread->process);
	return (struct bee_blocked_on){
		.object = object,
		.id = object->capture_id.id,
		.holder = holder ? bee_list_thread(writer, holder, time_ns) : 0,
	};
}

/* Whether the call's number and file alone decide its object, which has no holder. */
static bool is_plain(const struct bee_syscall_type *type)
{
	return type->kind != BEE_WAIT_FILE_LOCK && type->kind != BEE_WAIT_FAULT &&
	       (type->use == BEE_USE_NONE ||
		(type->use >= BEE_USE_DESCRIPTOR && type->use < BEE_USE_FCNTL));
}

struct bee_blocked_on bee_waits_work_out(struct bee_waits *waits, struct bee_thread *thread,
					 const struct bee_syscall *call, uint64_t time_ns,
					 struct bee_recent_call *recent)
{
	struct bee_syscall of_child;

	if (!call->abi || thread->process->details.flags & BEE_PROCESS_RECORDER)
		return (struct bee_blocked_on){ 0 };
	if (!recent->type)
		recent->type = bee_syscall_type(call);
	/* The module has taken a child's id for a descriptor, and so not looked at the namespace. */
	if (call->has_file && recent->type->kind == BEE_WAIT_CHILD) {
		of_child = *call;
		of_child.is_nested = thread->process->details.namespaces[BEE_NS_PID] !=
				     waits->pid_namespace;
		call = &of_child;
	}

	struct bee_wait_object *object = bee_wait_objects_find(
		&waits->objects,
		&(struct bee_sighting){
			.thread = thread, .type = recent->type, .call = call, .time_ns = time_ns });
	struct bee_thread *holder =
		object->kind == BEE_WAIT_MUTEX ?
			find_mutex_holder(waits, object, thread->process, call) :
			NULL;

	if (is_plain(recent->type))
		recent->object = object;
	begin_fault(waits, thread, object, call);
	set_holder(thread, holder);
	return list(waits, object, thread, holder, time_ns);
}

struct bee_blocked_on bee_waits_recall(struct bee_waits *waits, const struct bee_thread *thread,
				       uint64_t time_ns)
{
	struct bee_wait_object *object = thread->wait.is_known ? thread->wait.on : NULL;
	struct bee_thread *holder = bee_tasks_find(waits->tasks, thread->holder_tid);

	if (!object)
		return (struct bee_blocked_on){ 0 };
	if (!object->may_have_holder || (holder && holder->serial != thread->holder_serial))
		holder = NULL;
	return list(waits, object, thread, holder, time_ns);
}

static struct bee_thread *find_holder(struct bee_waits *waits, const struct bee_thread *thread,
				      struct bee_wait_object *object,
				      const struct bee_sleeper_question *answer)
{
	if (object->kind == BEE_WAIT_MUTEX)
		return find_mutex_holder(waits, object, thread->process, &answer->call);
	return bee_tasks_find(waits->tasks, answer->holder_pid);
}

void bee_waits_add_answer(struct bee_waits *waits, const struct bee_sleeper_question *answer)
{
	struct bee_thread *thread = bee_tasks_find(waits->tasks, answer->tid);
	uint64_t time_ns = answer->answered_ns;

	if (!answer->call.abi || !thread || thread->serial != answer->serial ||
	    !bee_is_asleep(thread) || thread->wait.since_ns != answer->since_ns)
		return;

	const struct bee_wait_object *known = thread->wait.on;
	const struct bee_sighting sighting = { .thread = thread,
					       .type = bee_syscall_type(&answer->call),
					       .call = &answer->call,
					       .path = answer->path,
					       .time_ns = time_ns };

	if (known && known->call_number != answer->call.number)
		return;

	struct bee_wait_object *object = bee_wait_objects_find(&waits->objects, &sighting);
	struct bee_thread *holder = find_holder(waits, thread, object, answer);

	/* Another thread may have closed the descriptor under the wait, and opened something else. */
	if (known && known != object &&
	    (known->kind != BEE_WAIT_FUTEX || object->kind != BEE_WAIT_MUTEX))
		return;
	if (!known)
		begin_fault(waits, thread, object, &answer->call);
	if (answer->is_unconfirmed && !(object->flags & BEE_WAIT_UNCONFIRMED)) {
		object->flags |= BEE_WAIT_UNCONFIRMED;
		object->capture_id.segment = 0;
	}

	struct bee_blocked_on on = list(waits, object, thread, holder, time_ns);

	if (known == object && (!holder || holder->serial == thread->holder_serial))
		return;
	thread->wait.on = object;
	set_holder(thread, holder);
	bee_writer_event(waits->objects.writer,
			 &(struct bee_event){
				 .type = BEE_EVENT_BLOCKED_ON,
				 .time_ns = time_ns,
				 .blocked_on = { .waiter = bee_list_thread(waits->objects.writer,
									   thread, time_ns),
						 .wait = on.id,
						 .holder = on.holder } });
}
