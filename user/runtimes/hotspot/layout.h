/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a JVM keeps things, as told by the tables that it exports for debuggers (vmStructs). */
#ifndef BEE_RUNTIMES_HOTSPOT_LAYOUT_H
#define BEE_RUNTIMES_HOTSPOT_LAYOUT_H

#include "runtimes/hotspot/memory.h"

/* The symbols of libjvm.so that lead to the tables. */
enum bee_jvm_export {
	BEE_JVM_FIELDS,
	BEE_JVM_FIELD_STRIDE,
	BEE_JVM_FIELD_TYPE,
	BEE_JVM_FIELD_NAME,
	BEE_JVM_FIELD_IS_STATIC,
	BEE_JVM_FIELD_OFFSET,
	BEE_JVM_FIELD_ADDRESS,
	BEE_JVM_TYPES,
	BEE_JVM_TYPE_STRIDE,
	BEE_JVM_TYPE_NAME,
	BEE_JVM_TYPE_SIZE,
	BEE_JVM_NR_EXPORTS
};

extern const char *const bee_jvm_export_names[BEE_JVM_NR_EXPORTS];

/* Each is a field's offset, a static field's address, or a type's size. */
struct bee_jvm_layout {
	struct {
		uint64_t current, major, release;
	} version;
	struct {
		uint64_t only, list, list_len, list_data;
		uint64_t memory, segmap, log2_segment, low, reserved_end;
		uint64_t block_bytes, block_segments, is_used;
	} heap;
	struct {
		uint64_t name, size, frame_size, frame_complete, code, call_stub_return;
	} blob;
	struct {
		uint64_t bytes, method, compile_id, entry, stubs, handlers, deopt, mh_deopt;
		uint64_t original_pc, metadata, scopes, pcs, pcs_end, state, sweep_mark;
	} nmethod;
	struct {
		uint64_t bytes, pc, scope;
	} pc_desc;
	struct {
		uint64_t constant, bytes, pool, size, flags, code_size, name;
	} method;
	struct {
		uint64_t bytes, holder, file;
	} pool;
	struct {
		uint64_t name, access_flags, prototype, pool, file, fields, nr_fields;
		uint64_t object, string, thread; /* those of java.lang */
		uint64_t base, shift; /* of compressed pointers to classes */
	} klass;
	struct {
		uint64_t length, body;
	} symbol;
	struct {
		uint64_t base, shift;
	} oop;
	struct {
		uint64_t first, next, list, list_len, list_data, object, os_thread, tid;
	} thread;
	struct {
		uint64_t table, count, bytes, name, address;
	} flag;
	uint64_t counters; /* where PerfMemory notes its start */
};

/* @exports has the symbols' addresses. False if the tables cannot be read, or not yet. */
bool bee_jvm_read_layout(struct bee_jvm_memory *memory, const uint64_t exports[BEE_JVM_NR_EXPORTS],
			 struct bee_jvm_layout *out);
/* Once it is ready, sets @version: 8, 11, 17 or 21. */
enum bee_readiness bee_jvm_check_layout(struct bee_jvm_memory *memory,
					const struct bee_jvm_layout *layout, unsigned int *version);
/* A boolean -XX option, or @otherwise if it cannot be found. */
bool bee_jvm_flag(struct bee_jvm_memory *memory, const struct bee_jvm_layout *layout,
		  const char *name, bool otherwise);

#endif
