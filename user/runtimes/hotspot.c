// SPDX-License-Identifier: GPL-2.0-or-later
/* Java on HotSpot 8, 11, 17 and 21. Its frames are on the native stack, so it needs no walks. */
#include <stdio.h>

#include "runtimes/decoders.h"
#include "runtimes/hotspot/instructions.h"

/* A thread is often named once it runs, and then seldom again. */
#define FIRST_NAME_WAIT_NS (100 * BEE_NS_PER_MS)
#define MAX_NAME_WAIT_NS (10 * BEE_NS_PER_S)
#define NAME_WAIT_GROWTH 4

struct java_thread {
	uint64_t named_ns, wait_ns;
	uint32_t inner_tid;
	struct bee_jvm_lifetime path; /* to its name */
};

static struct bee_jvm *jvm_of(const struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct bee_jvm, runtime);
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	uint64_t exports[BEE_JVM_NR_EXPORTS];

	for (size_t i = 0; i < BEE_JVM_NR_EXPORTS; i++)
		if (!(exports[i] = bee_image_address(target, image, bee_jvm_export_names[i])))
			return NULL;
	return &bee_jvm_create(exports)->runtime;
}

static struct bee_runtime *fork_runtime(const struct bee_runtime *runtime)
{
	return &bee_jvm_fork(jvm_of(runtime))->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	bee_jvm_destroy(jvm_of(runtime));
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	(void)tid;
	if (bee_jvm_isa_of(runtime->arch))
		return bee_jvm_attach(jvm_of(runtime), target);
	snprintf(runtime->version, sizeof(runtime->version), "on %s", runtime->arch->names[0]);
	return BEE_RUNTIME_UNSUPPORTED;
}

static struct bee_walker *begin_walk(struct bee_runtime *runtime, struct bee_target *target,
				     uint64_t time_ns)
{
	struct bee_jvm *jvm = jvm_of(runtime);

	/* A forked child has yet to be attached to. */
	if (!jvm->nr_heaps && bee_jvm_attach(jvm, target) != BEE_RUNTIME_READY)
		return NULL;
	bee_jvm_begin_sample(jvm, target, time_ns);
	return &jvm->walker;
}

static bool end_walk(struct bee_runtime *runtime)
{
	return bee_jvm_settle(&jvm_of(runtime)->lifetimes);
}

static const char *keep_text(struct bee_jvm *jvm, const char *text)
{
	return bee_intern_get(&jvm->texts, bee_intern_text(&jvm->texts, text));
}

/* It and its texts are the JVM's own. */
static const struct bee_routine *routine_of(struct bee_jvm *jvm, struct bee_target *target,
					    const struct bee_jvm_frame *frame)
{
	const uint64_t key[] = { jvm->generation, bee_pair(frame->function, frame->file) };
	struct bee_routine routine;

	if (!frame->function)
		return NULL;
	/* Its padding is interned too. */
	memset(&routine, 0, sizeof(routine));
	routine.function = bee_intern_get(&jvm->texts, frame->function);
	routine.source = bee_intern_get(&jvm->texts, frame->file);

	const struct bee_routine *cached =
		bee_routine_find(target, &jvm->runtime, key, BEE_ARRAY_LEN(key)) ?:
			bee_routine_add(target, &jvm->runtime, key, BEE_ARRAY_LEN(key), &routine);

	if (!cached)
		return NULL;
	/* Long texts have been cut, and the hash stands only for what is left. */
	routine.function = keep_text(jvm, cached->function);
	routine.source = keep_text(jvm, cached->source);
	routine.hash = cached->hash;
	return (const void *)bee_intern_get(&jvm->routines,
					    bee_intern(&jvm->routines, &routine, sizeof(routine)));
}

static void show_new_frames(struct bee_jvm *jvm, struct bee_target *target)
{
	(void)bee_vec_slot(&jvm->shown, 0);
	while (jvm->shown.len <= bee_intern_last(&jvm->frames)) {
		const struct bee_jvm_frame *frame = bee_jvm_frame_of(jvm, (uint32_t)jvm->shown.len);
		struct bee_runtime_frame shown = { .routine = routine_of(jvm, target, frame),
						   .line = frame->line,
						   .is_inlined = frame->is_inlined };

		bee_vec_push(&jvm->shown,
			     { .frame = shown,
			       .key = bee_runtime_frame_key(&shown, BEE_LANGUAGE_JAVA) });
	}
}

static void name_thread(struct bee_jvm *jvm, struct bee_target_thread *thread)
{
	struct java_thread *java = bee_thread_data(thread, &jvm->runtime, sizeof(*java));
	uint64_t time_ns = jvm->lifetimes.after.time_ns;
	struct bee_buf name = { 0 };

	if (time_ns < java->named_ns + java->wait_ns)
		return;
	java->named_ns = time_ns;
	java->wait_ns = BEE_MIN(java->wait_ns * NAME_WAIT_GROWTH, MAX_NAME_WAIT_NS) ?:
				FIRST_NAME_WAIT_NS;
	java->inner_tid = java->inner_tid ?: bee_thread_inner_tid(thread);
	if (bee_jvm_thread_name(jvm, java->inner_tid, &java->path, &name))
		bee_thread_set_name(thread, bee_buf_text(&name));
	free(name.at);
}

/* The JVM's frames outside a Java frame only run it. Those inside the last do work for it. */
static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	struct bee_jvm *jvm = jvm_of(runtime);
	bool has_java = false, has_jvm = false;

	show_new_frames(jvm, stack->target);
	for (size_t i = 0; i < stack->native->nr_frames;) {
		const struct bee_user_frame *native = &stack->native->frames[i];

		if (native->runtime_frame && native->runtime_frame < jvm->shown.len) {
			i = bee_splice_replace(stack, i, jvm->shown.at, jvm->shown.len);
			has_java = true;
			continue;
		}
		if (bee_runtime_holds(runtime, native->address)) {
			if (has_java)
				bee_splice_fold(stack, i);
			has_jvm = true;
		}
		i++;
	}
	if ((has_java || has_jvm) && jvm->nr_heaps)
		name_thread(jvm, stack->thread);
}

const struct bee_runtime_ops bee_hotspot_ops = {
	.language = BEE_LANGUAGE_JAVA,
	.file_prefixes = (const char *const[]){ "libjvm.so", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.splice = splice,
	.fork = fork_runtime,
	.begin_walk = begin_walk,
	.end_walk = end_walk,
};
