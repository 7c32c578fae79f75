// SPDX-License-Identifier: GPL-2.0-or-later
/* Waits for a JVM to be ready, and keeps what is known of it within bounds. */
#include "runtimes/hotspot/jvm.h"

/* All JVMs share these. */
#define MAX_RECORD_BYTES (12 * BEE_MIB)
#define MAX_CODE_BYTES (8 * BEE_MIB)
#define BYTES_PER_ID 32

static size_t nr_jvms;

struct bee_jvm *bee_jvm_create(const uint64_t exports[BEE_JVM_NR_EXPORTS])
{
	struct bee_jvm *jvm = bee_new(struct bee_jvm);

	jvm->walker = (struct bee_walker){ .walk = bee_jvm_walk, .leaves_files = true };
	memcpy(jvm->exports, exports, sizeof(jvm->exports));
	nr_jvms++;
	return jvm;
}

/* Nearly every child runs another program at once, so it inherits nothing that would need copying. */
struct bee_jvm *bee_jvm_fork(const struct bee_jvm *parent)
{
	struct bee_jvm *jvm = bee_jvm_create(parent->exports);

	jvm->runtime = parent->runtime;
	jvm->has_layout = parent->has_layout;
	jvm->layout = parent->layout;
	return jvm;
}

static void drop_code(struct bee_jvm *jvm)
{
	bee_vec_for_each(blob, &jvm->blobs) {
		free((*blob)->bytes);
		(*blob)->bytes = NULL;
	}
	jvm->code_bytes = 0;
}

static void drop_replaced_blobs(struct bee_jvm *jvm)
{
	bee_vec_for_each(blob, &jvm->replaced_blobs) {
		jvm->code_bytes -= (*blob)->bytes ? (*blob)->size : 0;
		jvm->record_bytes -= sizeof(**blob);
		free((*blob)->bytes);
		free(*blob);
	}
	bee_vec_free(&jvm->replaced_blobs);
}

static void drop_all(struct bee_jvm *jvm)
{
	drop_replaced_blobs(jvm);
	drop_code(jvm);
	bee_vec_for_each(blob, &jvm->blobs)
		free(*blob);
	bee_vec_free(&jvm->blobs);
	bee_map_for_each(entry, &jvm->methods)
		free(bee_map_pointer(entry->value));
	bee_map_free(&jvm->methods);
	bee_map_free(&jvm->siblings);
	bee_intern_free(&jvm->texts);
	bee_intern_free(&jvm->frames);
	bee_intern_free(&jvm->sites);
	bee_map_free(&jvm->site_ids);
	bee_map_free(&jvm->tour_ids);
	bee_intern_free(&jvm->routines);
	bee_vec_free(&jvm->shown);
	jvm->interpreter = NULL;
	jvm->record_bytes = 0;
	jvm->lifetimes.epoch++;
	jvm->generation++;
}

void bee_jvm_destroy(struct bee_jvm *jvm)
{
	if (!jvm)
		return;
	drop_all(jvm);
	bee_jvm_lifetimes_free(&jvm->lifetimes);
	bee_map_free(&jvm->objects.threads);
	free(jvm);
	nr_jvms--;
}

static void keep_to_bounds(struct bee_jvm *jvm)
{
	size_t nr_ids = bee_intern_last(&jvm->texts) + bee_intern_last(&jvm->frames) +
			bee_intern_last(&jvm->sites) + bee_intern_last(&jvm->routines) +
			jvm->site_ids.len + jvm->tour_ids.len;
	size_t bytes = jvm->record_bytes + jvm->texts.stored_bytes + jvm->frames.stored_bytes +
		       jvm->sites.stored_bytes + jvm->routines.stored_bytes +
		       jvm->shown.cap * sizeof(*jvm->shown.at) +
		       (nr_ids + jvm->methods.len + jvm->siblings.len) * BYTES_PER_ID;

	drop_replaced_blobs(jvm);
	if (bytes > MAX_RECORD_BYTES / nr_jvms)
		drop_all(jvm);
	else if (jvm->code_bytes > MAX_CODE_BYTES / nr_jvms)
		drop_code(jvm);
}

enum bee_readiness bee_jvm_attach(struct bee_jvm *jvm, struct bee_target *target)
{
	struct bee_jvm_memory *memory = &jvm->memory;

	memory->target = target;
	jvm->has_layout = jvm->has_layout ||
			  bee_jvm_read_layout(memory, jvm->exports, &jvm->layout);
	if (!jvm->has_layout)
		return BEE_RUNTIME_STARTING;

	enum bee_readiness readiness = bee_jvm_check_layout(memory, &jvm->layout, &jvm->version);

	bee_jvm_text(memory, bee_jvm_word(memory, jvm->layout.version.release),
		     jvm->runtime.version, sizeof(jvm->runtime.version));
	if (readiness != BEE_RUNTIME_READY)
		return readiness;
	if (!bee_jvm_has_started(jvm))
		return BEE_RUNTIME_STARTING;
	jvm->call_stub_return = bee_jvm_word(memory, jvm->layout.blob.call_stub_return);
	bee_jvm_find_heaps(jvm);
	if (!jvm->nr_heaps)
		return BEE_RUNTIME_STARTING;
	bee_jvm_lifetimes_init(&jvm->lifetimes, memory, &jvm->layout, jvm->version);
	bee_jvm_choose_gauges(jvm);
	bee_jvm_turn_to(&jvm->lifetimes, 0);
	return BEE_RUNTIME_READY;
}

void bee_jvm_begin_sample(struct bee_jvm *jvm, struct bee_target *target, uint64_t time_ns)
{
	jvm->memory.target = target;
	/* Nothing may be dropped while it is pending. */
	bee_jvm_settle(&jvm->lifetimes);
	keep_to_bounds(jvm);
	bee_jvm_turn_to(&jvm->lifetimes, time_ns);
	bee_jvm_choose_gauges(jvm);
}
