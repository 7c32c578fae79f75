/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of one running JVM, and the parts of the decoder that share it. */
#ifndef BEE_RUNTIMES_HOTSPOT_JVM_H
#define BEE_RUNTIMES_HOTSPOT_JVM_H

#include "base/intern.h"
#include "base/map.h"
#include "runtimes/hotspot/lifetimes.h"
#include "unwind/generated.h"

#define BEE_JVM_MAX_HEAPS 4
#define BEE_JVM_MAX_INLINING 64
#define BEE_JVM_MAX_POLLS 4
#define BEE_JVM_CALLER_BITS 9

struct bee_jvm_line {
	uint16_t bci, line; /* a bci is an index into a method's bytecode */
};

struct bee_jvm_method {
	struct bee_jvm_lifetime lifetime;
	uint64_t class_id, bytecode;
	uint32_t bytecode_bytes; /* 0 for a native method */
	uint32_t function, file; /* among the JVM's texts */
	uint32_t class_bytes; /* of the function's name, with the dot */
	uint32_t nr_lines;
	struct bee_jvm_line lines[];
};

enum bee_blob_kind {
	BEE_BLOB_STUB,
	BEE_BLOB_DISPATCH, /* stubs that only jump on, and make no frame */
	BEE_BLOB_ADAPTERS, /* between interpreted and compiled code */
	BEE_BLOB_CONTINUATIONS, /* a virtual thread returns to these, to get its next frames */
	BEE_BLOB_INTERPRETER,
	BEE_BLOB_COMPILED,
	BEE_BLOB_JNI_WRAPPER,
};

/* A piece of the code cache. */
struct bee_blob {
	struct bee_jvm_lifetime lifetime;
	uint64_t start, met_ns;
	uint32_t serial, size, frame_bytes;
	enum bee_blob_kind kind;
	bool is_from_start; /* the JVM made it as it started, and keeps it */
	uint32_t name; /* among the JVM's texts */
	uint8_t *bytes; /* all of it, or NULL until they are needed */
	uint64_t method; /* of a compiled method or a wrapper */
	/* The rest is of those too, and comes with the bytes. Places count from @start. */
	uint32_t code, entry, frame_complete, call_stubs, handlers, deopt, mh_deopt;
	uint32_t metadata, scopes, pcs, pcs_end;
	int32_t original_pc; /* where a deoptimised frame keeps it, from its sp */
};

struct bee_jvm_heap {
	uint64_t start, end, segmap;
	unsigned int log2_segment;
};

/* Where a compiled method is, in one of the methods that were inlined into it. */
struct bee_jvm_scope {
	uint64_t method;
	int32_t bci, other_bci; /* if they differ, it is somewhere between; -1 at the entry */
};

struct bee_jvm_scopes {
	size_t len;
	struct bee_jvm_scope at[BEE_JVM_MAX_INLINING]; /* innermost first */
};

/* What the code around an interrupted place tells of it. */
struct bee_jvm_outlook {
	uint32_t pushed_bytes; /* on the stack for a moment, beyond its frame */
	size_t nr_polls;
	uint32_t polls
		[BEE_JVM_MAX_POLLS]; /* the places of the safepoint polls of the loops that it is in */
};

/* How pointers of one kind are compressed to 32 bits, if they are. */
struct bee_jvm_narrowing {
	bool is_on;
	uint64_t base;
	unsigned int shift;
};

/* How Java threads and strings are laid out. */
struct bee_jvm_objects {
	bool is_read;
	uint64_t thread_name, string_value, string_coder;
	uint64_t string_class;
	struct bee_jvm_narrowing oops, klasses;
	uint64_t scanned_ns;
	struct bee_map threads; /* each JavaThread's address, by its tid */
};

/* What a walk's bee_user_frame.runtime_frame stands for. */
struct bee_jvm_frame {
	uint32_t function, file; /* among the JVM's texts; 0 if its name is in doubt */
	uint32_t line; /* or 0 */
	uint32_t is_inlined;
};

/* A place in a compiled method whose frame is whole. One that is kept ends after its last frame. */
struct bee_jvm_site {
	uint32_t pushed_bytes; /* as in an outlook */
	uint32_t is_described, nr_frames;
	uint32_t frames[BEE_JVM_MAX_INLINING]; /* their ids, innermost first */
};

/* Most frames of a stack were in the last one too. This keeps what they came to, for one epoch. */
struct bee_jvm_caller {
	uint64_t
		place; /* a return address into compiled code, or an interpreted frame's bytecode */
	uint32_t epoch;
	union {
		uint32_t frame_bytes; /* for the first */
		uint32_t frame; /* for the second */
	};
	const struct bee_jvm_site *site;
	uint64_t method;
};

struct bee_jvm {
	struct bee_runtime runtime;
	struct bee_walker walker;
	uint64_t exports[BEE_JVM_NR_EXPORTS];
	bool has_layout;
	unsigned int version;
	struct bee_jvm_layout layout;
	struct bee_jvm_lifetimes lifetimes;
	uint64_t call_stub_return;
	uint64_t
		nmethod_name; /* once met. That text is a constant of libjvm, and so never changes. */
	size_t nr_heaps;
	struct bee_jvm_heap heaps[BEE_JVM_MAX_HEAPS];
	struct {
		uint64_t next_ns;
		uint32_t last_serial;
		size_t nr_found;
	} search; /* the last one for gauges */
	struct bee_jvm_objects objects;
	struct bee_jvm_memory memory;
	struct bee_jvm_site site; /* the last that was read */

	/* These are dropped when they pass their bounds. */
	struct bee_map methods; /* by address */
	struct bee_map siblings; /* by constant pool: the address of one of its methods */
	BEE_VEC(struct bee_blob *) blobs, replaced_blobs; /* the first are sorted and disjoint */
	struct bee_blob *interpreter; /* among those, or NULL */
	struct bee_intern texts, frames, sites;
	struct bee_intern routines; /* here, so that they outlast the cache of them */
	BEE_VEC(struct bee_replacement) shown; /* by a frame's id */
	struct bee_jvm_caller callers[1 << BEE_JVM_CALLER_BITS];
	struct bee_map site_ids; /* by a blob's serial and a place in it */
	struct bee_map tour_ids; /* the same, for what flow.c keeps among the sites */
	uint32_t last_serial;
	size_t record_bytes, code_bytes;
	uint32_t generation; /* rises when ids of texts and frames start afresh */
};

/* jvm.c */

struct bee_jvm *bee_jvm_create(const uint64_t exports[BEE_JVM_NR_EXPORTS]);
struct bee_jvm *bee_jvm_fork(const struct bee_jvm *parent);
void bee_jvm_destroy(struct bee_jvm *jvm);
enum bee_readiness bee_jvm_attach(struct bee_jvm *jvm, struct bee_target *target);
/* Before a sample of that time is unwound with the walker, until bee_jvm_settle() agrees. */
void bee_jvm_begin_sample(struct bee_jvm *jvm, struct bee_target *target, uint64_t time_ns);

static inline const struct bee_jvm_frame *bee_jvm_frame_of(const struct bee_jvm *jvm, uint32_t id)
{
	return (const void *)bee_intern_get(&jvm->frames, id);
}

/* methods.c */

/* The method that has this address now, or NULL. */
struct bee_jvm_method *bee_jvm_method_at(struct bee_jvm *jvm, uint64_t address);
/* 0 if it has none. */
uint32_t bee_jvm_line_at(const struct bee_jvm_method *method, int32_t bci);
/* Appends the text at @index of a constant pool. */
bool bee_jvm_add_constant(struct bee_jvm *jvm, uint64_t pool, uint64_t index, struct bee_buf *out);

/* code_cache.c */

void bee_jvm_find_heaps(struct bee_jvm *jvm);
/* Finds compiled methods that will show the sweeper's passes, if more are wanted and may be there. */
void bee_jvm_choose_gauges(struct bee_jvm *jvm);
bool bee_jvm_is_in_code_cache(const struct bee_jvm *jvm, uint64_t address);
/* The blob that held this address at the sample's time; NULL if that is in doubt. */
struct bee_blob *bee_jvm_blob_at(struct bee_jvm *jvm, uint64_t address);
/* Fills in @blob->bytes. */
bool bee_jvm_load_blob(struct bee_jvm *jvm, struct bee_blob *blob);

/* scopes.c. These take a loaded compiled method, and a place in it. */

/* Whether the compiler has described this place, as it does each call of Java or of the JVM. */
bool bee_jvm_is_described(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place);
/* Whether that lists variables, as only a safepoint's can. */
bool bee_jvm_has_variables(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place);
/* @outlook is NULL for a call. */
void bee_jvm_scopes_at(const struct bee_jvm *jvm, const struct bee_arch *arch,
		       const struct bee_blob *blob, uint32_t place,
		       const struct bee_jvm_outlook *outlook, struct bee_jvm_scopes *out);

/* flow.c */

void bee_jvm_look_ahead(struct bee_jvm *jvm, const struct bee_arch *arch,
			const struct bee_blob *blob, uint32_t place, struct bee_jvm_outlook *out);

/* sites.c */

/* With no @method, the frame has no name. */
uint32_t bee_jvm_frame_id(struct bee_jvm *jvm, const struct bee_jvm_method *method, uint32_t line,
			  bool is_inlined);
/* The method that @blob has at this address, or NULL. */
struct bee_jvm_method *bee_jvm_method_in(struct bee_jvm *jvm, struct bee_blob *blob,
					 uint64_t address);
/* It lasts until the next call. */
const struct bee_jvm_site *bee_jvm_site_at(struct bee_jvm *jvm, struct bee_blob *blob,
					   uint32_t place, bool is_interrupted);
/* As bee_jvm_is_described(), but quick for a return address that has been met. */
bool bee_jvm_is_call(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place);

/* frames.c */

enum bee_walked bee_jvm_walk(struct bee_walker *walker, struct bee_walk *walk,
			     const struct bee_code *code, struct bee_frame_site *at,
			     struct bee_unwound *out);

/* threads.c */

/* Whether a thread has its Java object. Until then, the JVM is still making its counters and ids. */
bool bee_jvm_has_started(struct bee_jvm *jvm);
/*
 * Appends the name of the thread with this id, in the JVM's own pid namespace. @path keeps the
 * pointers that led to it. While they stay the same, so does the name, and this gives false.
 */
bool bee_jvm_thread_name(struct bee_jvm *jvm, uint32_t tid, struct bee_jvm_lifetime *path,
			 struct bee_buf *out);

#endif
