// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a system call and its arguments into the object of a wait, and writes that out. */
#include "record/encode/wait_objects.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "capture/ordinary_wait.h"
#include "process/waits/mutex.h"
#include "record/encode/stacks.h"

#define MAX_OBJECTS 32768
#define MAX_NEW_PER_SWEEP 4096
/* A file may be renamed while it is open. */
#define CHECK_PATH_EVERY_NS BEE_NS_PER_S

#define WAITID_BY_PID 1
#define CONTENDED 2 /* the usual value of a mutex that has waiters */

/* i386's numbers for the calls behind socketcall() and ipc(). */
enum { CONNECT = 3, ACCEPT = 5, SEND = 9, SENDTO = 11, SENDMSG = 16, ACCEPT4 = 18 };
enum { SEMOP = 1, SEMTIMEDOP = 4 };

/* What the arguments tell, with no look at anything else. */
struct outline {
	enum bee_wait_kind kind;
	uint32_t flags;
	uint64_t number;
	uint64_t identity; /* 0 if the call names no object */
	uint32_t variant; /* tells apart objects that have had one identity in turn */
};

static uint64_t combine(uint64_t one, uint64_t other)
{
	return bee_hash_u64(bee_hash_u64(one) ^ other) | 1;
}

static void outline_file(const struct bee_sighting *sighting, struct outline *out)
{
	const struct bee_syscall *call = sighting->call;
	enum bee_syscall_use use = sighting->type->use;
	uint32_t mode = call->has_file ? call->file.mode : 0;

	if (use == BEE_USE_WRITE || (use == BEE_USE_POLL && call->has_file &&
				     (call->first >> 32 & (POLLIN | POLLOUT)) == POLLOUT))
		out->flags = BEE_WAIT_WRITES;
	else if (use == BEE_USE_ACCEPT || use == BEE_USE_CONNECT)
		out->flags = use == BEE_USE_ACCEPT ? BEE_WAIT_LISTENS : BEE_WAIT_CONNECTED;
	if (bee_syscall_locks_file(sighting->type, call))
		out->kind = BEE_WAIT_FILE_LOCK;
	else if (call->has_file)
		out->kind = S_ISSOCK(mode) ? BEE_WAIT_SOCKET :
			    S_ISFIFO(mode) ? BEE_WAIT_PIPE :
			    S_ISCHR(mode)  ? BEE_WAIT_DEVICE :
			    mode & S_IFMT  ? BEE_WAIT_FILE :
					     BEE_WAIT_EVENT;
	if (!call->has_file)
		return;
	out->number = call->file.inode;
	/* The module's generation has bits of a kernel address in it, which no capture may give away. */
	out->identity = combine(call->file.device ?: call->file.generation, call->file.inode);
	out->variant = call->file.generation;
}

static void outline_futex(const struct bee_sighting *sighting, struct outline *out)
{
	const struct bee_syscall *call = sighting->call;
	const struct bee_process *process = sighting->thread->process;
	const struct bee_file *program = process->space.code.len ? process->space.code.at->owner :
								   NULL;
	uint32_t owner;

	if (bee_is_mutex(call, &owner))
		out->kind = BEE_WAIT_MUTEX;
	if (bee_futex_inherits(call))
		out->flags = BEE_WAIT_INHERITS;
	else if (out->kind == BEE_WAIT_MUTEX && !owner)
		out->flags = BEE_WAIT_KEEPS_NO_OWNER;
	out->number = call->first;
	out->identity = combine(process->serial, call->first);
	out->variant = (program ? program->serial << 1 : 0) | (call->third == CONTENDED);
}

static void outline_id(const struct bee_sighting *sighting, uint32_t id, struct outline *out)
{
	const struct bee_details *details = &sighting->thread->process->details;

	if ((int32_t)id < 0 || (out->kind == BEE_WAIT_CHILD && (!id || sighting->call->is_nested)))
		return;
	out->number = id;
	out->identity = combine(bee_pair(out->kind, details->namespaces[BEE_NS_IPC]), id);
}

static uint32_t flags_of_socketcall(uint64_t call)
{
	if (call == ACCEPT || call == ACCEPT4)
		return BEE_WAIT_LISTENS;
	if (call == SEND || call == SENDTO || call == SENDMSG)
		return BEE_WAIT_WRITES;
	return call == CONNECT ? BEE_WAIT_CONNECTED : 0;
}

static struct outline outline_of(const struct bee_sighting *sighting)
{
	const struct bee_syscall *call = sighting->call;
	struct outline out = { .kind = sighting->type->kind };
	enum bee_syscall_use use = sighting->type->use;

	if (use == BEE_USE_FUTEX) {
		outline_futex(sighting, &out);
	} else if (use >= BEE_USE_DESCRIPTOR) {
		outline_file(sighting, &out);
	} else if (use == BEE_USE_ID) {
		outline_id(sighting, (uint32_t)call->first, &out);
	} else if (use == BEE_USE_WAITID && call->first == WAITID_BY_PID) {
		outline_id(sighting, call->second, &out);
	} else if (use == BEE_USE_SOCKETCALL) {
		out.flags = flags_of_socketcall(call->first);
	} else if (use == BEE_USE_IPC &&
		   ((uint16_t)call->first == SEMOP || (uint16_t)call->first == SEMTIMEDOP)) {
		out.kind = BEE_WAIT_SEMAPHORE;
		outline_id(sighting, call->second, &out);
	}
	return out;
}

static uint64_t key_of(const struct bee_syscall *call, const struct outline *outline)
{
	uint32_t sort = (uint32_t)call->number << 16 | call->abi << 13 | outline->kind << 8;

	return bee_hash_u64(bee_pair(outline->variant, sort | outline->flags)) ^ outline->identity;
}

/* NULL unless the descriptor still stands for the file that it did at the wait. */
static const char *find_path(const struct bee_wait_objects *objects,
			     const struct bee_sighting *sighting, struct bee_open_file *file)
{
	if (sighting->path || !objects->finder.find)
		return sighting->path;
	file->tid = sighting->thread->tid;
	file->fd = (uint32_t)sighting->call->first;
	if (!objects->finder.find(objects->finder.context, file) ||
	    memcmp(&file->id, &sighting->call->file, sizeof(file->id)) != 0)
		return NULL;
	return file->path + file->path_start;
}

static void name_anonymous(struct bee_wait_object *object, const char *type)
{
	type += *type == '[';
	object->kind = !strcmp(type, "timerfd]")   ? BEE_WAIT_TIMER :
		       !strcmp(type, "signalfd]")  ? BEE_WAIT_SIGNAL :
		       !strcmp(type, "eventpoll]") ? BEE_WAIT_POLL :
		       !strcmp(type, "pidfd]")	   ? BEE_WAIT_CHILD :
						     BEE_WAIT_EVENT;
	object->name = bee_memdup(type, strcspn(type, "]"));
	object->identity = 0;
}

static void give_path(struct bee_wait_object *object, const char *path)
{
	static const char anonymous[] = "anon_inode:";

	object->link = bee_strdup(path);
	object->lacks_path = false;
	object->lacks_peer = object->kind == BEE_WAIT_SOCKET || object->kind == BEE_WAIT_PIPE;
	object->capture_id.segment = 0;
	if (!strncmp(path, anonymous, strlen(anonymous)))
		name_anonymous(object, path + strlen(anonymous));
	else if (object->kind != BEE_WAIT_SOCKET)
		object->name = bee_strdup(path);
}

/* The file in whose data @address lies, if any, and the address that it was linked for. */
static struct bee_file *find_data(struct bee_files *files, const struct bee_space *space,
				  uint64_t address, uint64_t *linked)
{
	size_t above = bee_space_first_after(space, address);

	/* Where code comes first in a file, loaders begin by mapping all of it as code. */
	above += above < space->code.len && space->code.at[above].start <= address;

	const struct bee_code *code = above ? &space->code.at[above - 1] : NULL;
	struct bee_file *file = code ? code->owner : NULL;
	struct bee_extent text;

	if (!file || file->key.kind != BEE_FILE_ELF)
		return NULL;
	if (!file->is_loaded)
		bee_files_load(files, file);
	for (size_t next = 0; file->elf && bee_elf_next_segment(file->elf, PF_X, &next, &text);) {
		if (text.offset >= code->file_offset + (code->end - code->start) ||
		    text.offset + text.size <= code->file_offset)
			continue;
		*linked = address - code->start + code->file_offset - text.offset + text.address;
		return bee_elf_has_data_at(file->elf, *linked) ? file : NULL;
	}
	return NULL;
}

static void name_futex(struct bee_wait_objects *objects, const struct bee_sighting *sighting,
		       struct bee_wait_object *object)
{
	const struct bee_syscall *call = sighting->call;
	uint64_t linked;

	if (object->kind == BEE_WAIT_MUTEX)
		object->number -= bee_mutex_futex_offset(call);

	const struct bee_file *file = find_data(objects->files, &sighting->thread->process->space,
						object->number, &linked);
	/* A thread's end is awaited on a futex that is not private, and holds the thread's id. */
	bool may_be_join = object->kind == BEE_WAIT_FUTEX && (int32_t)call->third > CONTENDED;

	object->name = file ? bee_format("%s+0x%" PRIx64, basename(file->path), linked) :
			      bee_format("0x%" PRIx64, object->number);
	object->lacks_peer = !file && !(call->second & BEE_FUTEX_PRIVATE) && !may_be_join;
	object->may_have_holder = (object->kind == BEE_WAIT_MUTEX || call->third == CONTENDED) &&
				  !(object->flags & BEE_WAIT_KEEPS_NO_OWNER);
}

static struct bee_wait_object *add(struct bee_wait_objects *objects,
				   const struct bee_sighting *sighting,
				   const struct outline *outline)
{
	struct bee_wait_object *object = bee_new(struct bee_wait_object);
	bool locks_file = outline->kind == BEE_WAIT_FILE_LOCK;

	*object = (struct bee_wait_object){
		.key = key_of(sighting->call, outline),
		.serial = ++objects->last_serial,
		.type = sighting->type,
		.call_number = sighting->call->number,
		.kind = outline->kind,
		.flags = outline->flags | (locks_file ? BEE_WAIT_HELD_BY_PROCESS : 0),
		.identity = outline->identity,
		.number = outline->number,
		.checked_ns = sighting->time_ns,
		.may_have_holder = locks_file,
	};
	objects->nr_new++;
	bee_map_put_ptr(&objects->by_key, object->key, object);
	return object;
}

static struct bee_wait_object *find_nameless(struct bee_wait_objects *objects,
					     const struct bee_sighting *sighting,
					     struct outline outline)
{
	outline = (struct outline){ .kind = outline.kind, .flags = outline.flags };
	return bee_map_get_ptr(&objects->by_key, key_of(sighting->call, &outline)) ?:
		       add(objects, sighting, &outline);
}

static struct bee_wait_object *add_file(struct bee_wait_objects *objects,
					const struct bee_sighting *sighting,
					const struct outline *outline)
{
	struct bee_open_file file;
	const char *path = find_path(objects, sighting, &file);

	/* A file may be opened again, and get its name then. */
	if (!path && (outline->kind == BEE_WAIT_SOCKET || outline->kind == BEE_WAIT_PIPE))
		return find_nameless(objects, sighting, *outline);

	struct bee_wait_object *object = add(objects, sighting, outline);

	object->lacks_path = true;
	if (path)
		give_path(object, path);
	return object;
}

static struct bee_wait_object *add_named(struct bee_wait_objects *objects,
					 const struct bee_sighting *sighting,
					 const struct outline *outline)
{
	if (!outline->identity || objects->by_key.len >= MAX_OBJECTS ||
	    objects->nr_new >= MAX_NEW_PER_SWEEP)
		return find_nameless(objects, sighting, *outline);
	if (sighting->type->use >= BEE_USE_DESCRIPTOR)
		return add_file(objects, sighting, outline);

	struct bee_wait_object *object = add(objects, sighting, outline);

	if (sighting->type->use == BEE_USE_FUTEX) {
		name_futex(objects, sighting, object);
	} else if (object->kind == BEE_WAIT_CHILD) {
		object->peer_pid = (uint32_t)object->number;
		object->name = bee_format("process %u", object->peer_pid);
	} else {
		object->name = bee_format("set %" PRIu64, object->number);
	}
	return object;
}

/* False if the file has another path by now. Earlier waits keep the object, under a new key. */
static bool check_path(struct bee_wait_objects *objects, const struct bee_sighting *sighting,
		       struct bee_wait_object *object)
{
	struct bee_open_file file;
	const char *path = find_path(objects, sighting, &file);

	object->checked_ns = sighting->time_ns;
	if (path && object->lacks_path)
		give_path(object, path);
	if (!path || !strcmp(path, object->link))
		return true;
	bee_map_remove(&objects->by_key, object->key);
	object->key = bee_hash_u64(object->serial);
	bee_map_put_ptr(&objects->by_key, object->key, object);
	return false;
}

struct bee_wait_object *bee_wait_objects_find(struct bee_wait_objects *objects,
					      const struct bee_sighting *sighting)
{
	struct outline outline = outline_of(sighting);
	struct bee_wait_object *object =
		bee_map_get_ptr(&objects->by_key, key_of(sighting->call, &outline));

	if (object && (object->lacks_path || (object->link && *object->link == '/')) &&
	    (sighting->path || sighting->time_ns - object->checked_ns >= CHECK_PATH_EVERY_NS) &&
	    !check_path(objects, sighting, object))
		object = NULL;
	if (!object)
		object = add_named(objects, sighting, &outline);
	object->used_ns = sighting->time_ns;
	object->pid = sighting->thread->process->pid;
	object->tid = sighting->thread->tid;
	objects->lack_peers |= object->lacks_peer;
	return object;
}

static uint32_t write_call(struct bee_writer *writer, const struct bee_wait_object *object)
{
	char *name = object->type->name || object->call_number < 0 ?
			     NULL :
			     bee_format("system call %d", object->call_number);
	uint32_t text = bee_writer_text(writer, name ?: object->type->name);

	free(name);
	return text;
}

/* What is known may be of another file. Only what sorts the wait is kept. */
static void withhold_object(const struct bee_wait_object *object, struct bee_wait_info *info)
{
	if (info->kind == BEE_WAIT_FILE &&
	    bee_wait_is_ordinary(BEE_THREAD_SLEEPING, info->kind, info->flags, object->name ?: ""))
		info->kind = BEE_WAIT_DEVICE;
	if (info->peer_pid)
		info->flags |= BEE_WAIT_HAS_LOCAL_PEER;
	info->peer_pid = 0;
	info->identity = 0;
}

void bee_wait_object_write(struct bee_wait_objects *objects, struct bee_wait_object *object,
			   const struct bee_process *process)
{
	struct bee_writer *writer = objects->writer;
	struct bee_wait_info info = { .serial = object->serial,
				      .kind = object->kind,
				      .flags = object->flags,
				      .call = write_call(writer, object),
				      .peer_pid = object->peer_pid,
				      .identity = object->identity };
	struct bee_file *file = NULL;
	uint64_t linked;

	if (object->flags & BEE_WAIT_UNCONFIRMED)
		withhold_object(object, &info);
	else
		info.name = bee_writer_text(writer, object->name);
	if (process && object->type->use == BEE_USE_FUTEX && object->name)
		file = find_data(objects->files, &process->space, object->number, &linked);
	if (file)
		info.frame = bee_writer_frame(writer, bee_list_file(writer, file),
					      BEE_DATA_PLACE + linked, NULL);
	object->capture_id.segment = bee_writer_segment(writer);
	object->capture_id.id = bee_writer_wait(writer, &info);
}

void bee_wait_objects_sweep(struct bee_wait_objects *objects, uint64_t since_ns)
{
	struct bee_map all = objects->by_key;

	objects->by_key = (struct bee_map){ 0 };
	objects->nr_new = 0;
	bee_map_for_each(entry, &all) {
		struct bee_wait_object *object = bee_map_pointer(entry->value);

		if (object->used_ns >= since_ns) {
			bee_map_put_ptr(&objects->by_key, entry->key, object);
			continue;
		}
		free(object->name);
		free(object->link);
		free(object);
	}
	bee_map_free(&all);
}

void bee_wait_objects_free(struct bee_wait_objects *objects)
{
	bee_wait_objects_sweep(objects, UINT64_MAX);
}
