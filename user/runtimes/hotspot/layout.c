// SPDX-License-Identifier: GPL-2.0-or-later
/* Picks the fields that the decoder needs from a JVM's tables of its own types. */
#include "runtimes/hotspot/layout.h"

#include <stdio.h>

#define MAX_ENTRIES 4096
#define MAX_NAME_BYTES 96
#define ABSENT UINT64_MAX

const char *const bee_jvm_export_names[] = {
	[BEE_JVM_FIELDS] = "gHotSpotVMStructs",
	[BEE_JVM_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[BEE_JVM_FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
	[BEE_JVM_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[BEE_JVM_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[BEE_JVM_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[BEE_JVM_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[BEE_JVM_TYPES] = "gHotSpotVMTypes",
	[BEE_JVM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[BEE_JVM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[BEE_JVM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct row {
	size_t member;
	const char *name; /* a type's alone stands for its size */
	unsigned int first, last; /* the versions that must have it */
};

#define IN(first, last, member, name)                                      \
	{                                                                  \
		offsetof(struct bee_jvm_layout, member), name, first, last \
	}
#define ALL(member, name) IN(8, 21, member, name)
#define WELL_KNOWN(member, name)                                                                \
	IN(8, 11, member, "SystemDictionary::_well_known_klasses[SystemDictionary::" name "]"), \
		IN(17, 21, member, "vmClasses::_klasses[static_cast<int>(vmClassID::" name ")]")

static const struct row rows[] = {
	ALL(version.current, "JDK_Version::_current"),
	ALL(version.major, "JDK_Version::_major"),
	ALL(version.release, "Abstract_VM_Version::_s_vm_release"),
	IN(8, 8, heap.only, "CodeCache::_heap"),
	IN(11, 21, heap.list, "CodeCache::_heaps"),
	IN(11, 11, heap.list_len, "GenericGrowableArray::_len"),
	IN(17, 21, heap.list_len, "GrowableArrayBase::_len"),
	IN(11, 21, heap.list_data, "GrowableArray<int>::_data"),
	ALL(heap.memory, "CodeHeap::_memory"),
	ALL(heap.segmap, "CodeHeap::_segmap"),
	ALL(heap.log2_segment, "CodeHeap::_log2_segment_size"),
	ALL(heap.low, "VirtualSpace::_low"),
	ALL(heap.reserved_end, "VirtualSpace::_high_boundary"),
	ALL(heap.block_bytes, "HeapBlock"),
	IN(8, 17, heap.block_segments, "HeapBlock::Header::_length"),
	ALL(heap.is_used, "HeapBlock::Header::_used"),
	ALL(blob.name, "CodeBlob::_name"),
	ALL(blob.size, "CodeBlob::_size"),
	ALL(blob.frame_size, "CodeBlob::_frame_size"),
	ALL(blob.frame_complete, "CodeBlob::_frame_complete_offset"),
	IN(8, 8, blob.code, "CodeBlob::_code_offset"),
	IN(11, 21, blob.code, "CodeBlob::_code_begin"),
	ALL(blob.call_stub_return, "StubRoutines::_call_stub_return_address"),
	ALL(nmethod.bytes, "nmethod"),
	IN(8, 8, nmethod.method, "nmethod::_method"),
	IN(11, 21, nmethod.method, "CompiledMethod::_method"),
	ALL(nmethod.compile_id, "nmethod::_compile_id"),
	ALL(nmethod.entry, "nmethod::_verified_entry_point"),
	ALL(nmethod.stubs, "nmethod::_stub_offset"),
	ALL(nmethod.handlers, "nmethod::_exception_offset"),
	IN(8, 8, nmethod.deopt, "nmethod::_deoptimize_offset"),
	IN(11, 21, nmethod.deopt, "CompiledMethod::_deopt_handler_begin"),
	IN(8, 8, nmethod.mh_deopt, "nmethod::_deoptimize_mh_offset"),
	IN(11, 21, nmethod.mh_deopt, "CompiledMethod::_deopt_mh_handler_begin"),
	ALL(nmethod.original_pc, "nmethod::_orig_pc_offset"),
	ALL(nmethod.metadata, "nmethod::_metadata_offset"),
	IN(8, 8, nmethod.scopes, "nmethod::_scopes_data_offset"),
	IN(11, 21, nmethod.scopes, "CompiledMethod::_scopes_data_begin"),
	ALL(nmethod.pcs, "nmethod::_scopes_pcs_offset"),
	ALL(nmethod.pcs_end, "nmethod::_dependencies_offset"),
	IN(8, 17, nmethod.state, "nmethod::_state"),
	IN(8, 17, nmethod.sweep_mark, "nmethod::_stack_traversal_mark"),
	ALL(pc_desc.bytes, "PcDesc"),
	ALL(pc_desc.pc, "PcDesc::_pc_offset"),
	ALL(pc_desc.scope, "PcDesc::_scope_decode_offset"),
	ALL(method.constant, "Method::_constMethod"),
	ALL(method.bytes, "ConstMethod"),
	ALL(method.pool, "ConstMethod::_constants"),
	ALL(method.size, "ConstMethod::_constMethod_size"),
	IN(8, 17, method.flags, "ConstMethod::_flags"),
	IN(21, 21, method.flags, "ConstMethod::_flags._flags"),
	ALL(method.code_size, "ConstMethod::_code_size"),
	ALL(method.name, "ConstMethod::_name_index"),
	ALL(pool.bytes, "ConstantPool"),
	ALL(pool.holder, "ConstantPool::_pool_holder"),
	IN(17, 21, pool.file, "ConstantPool::_source_file_name_index"),
	ALL(klass.name, "Klass::_name"),
	ALL(klass.access_flags, "Klass::_access_flags"),
	IN(8, 8, klass.prototype, "Klass::_prototype_header"),
	ALL(klass.pool, "InstanceKlass::_constants"),
	IN(8, 11, klass.file, "InstanceKlass::_source_file_name_index"),
	IN(8, 17, klass.fields, "InstanceKlass::_fields"),
	IN(21, 21, klass.fields, "InstanceKlass::_fieldinfo_stream"),
	IN(8, 17, klass.nr_fields, "InstanceKlass::_java_fields_count"),
	WELL_KNOWN(klass.object, "Object_klass_knum"),
	WELL_KNOWN(klass.string, "String_klass_knum"),
	WELL_KNOWN(klass.thread, "Thread_klass_knum"),
	IN(8, 11, klass.base, "Universe::_narrow_klass._base"),
	IN(17, 21, klass.base, "CompressedKlassPointers::_narrow_klass._base"),
	IN(8, 11, klass.shift, "Universe::_narrow_klass._shift"),
	IN(17, 21, klass.shift, "CompressedKlassPointers::_narrow_klass._shift"),
	ALL(symbol.length, "Symbol::_length"),
	ALL(symbol.body, "Symbol::_body"),
	IN(8, 11, oop.base, "Universe::_narrow_oop._base"),
	IN(17, 21, oop.base, "CompressedOops::_narrow_oop._base"),
	IN(8, 11, oop.shift, "Universe::_narrow_oop._shift"),
	IN(17, 21, oop.shift, "CompressedOops::_narrow_oop._shift"),
	IN(8, 11, thread.first, "Threads::_thread_list"),
	IN(8, 11, thread.next, "JavaThread::_next"),
	IN(17, 21, thread.list, "ThreadsSMRSupport::_java_thread_list"),
	IN(17, 21, thread.list_len, "ThreadsList::_length"),
	IN(17, 21, thread.list_data, "ThreadsList::_threads"),
	ALL(thread.object, "JavaThread::_threadObj"),
	ALL(thread.os_thread, "JavaThread::_osthread"),
	ALL(thread.tid, "OSThread::_thread_id"),
	IN(8, 8, flag.table, "Flag::flags"),
	IN(11, 21, flag.table, "JVMFlag::flags"),
	IN(8, 8, flag.count, "Flag::numFlags"),
	IN(11, 21, flag.count, "JVMFlag::numFlags"),
	IN(8, 8, flag.bytes, "Flag"),
	IN(11, 21, flag.bytes, "JVMFlag"),
	IN(8, 8, flag.name, "Flag::_name"),
	IN(11, 21, flag.name, "JVMFlag::_name"),
	IN(8, 8, flag.address, "Flag::_addr"),
	IN(11, 21, flag.address, "JVMFlag::_addr"),
	ALL(counters, "PerfMemory::_prologue"),
};

static void set_member(struct bee_jvm_layout *layout, const char *name, uint64_t value)
{
	for (size_t i = 0; i < BEE_ARRAY_LEN(rows); i++)
		if (strcmp(rows[i].name, name) == 0)
			memcpy((char *)layout + rows[i].member, &value, sizeof(value));
}

/* False at the entry that ends a table. */
static bool read_name(struct bee_jvm_memory *memory, uint64_t pointer, char out[MAX_NAME_BYTES])
{
	uint64_t address = bee_jvm_word(memory, pointer);

	if (address)
		bee_jvm_text(memory, address, out, MAX_NAME_BYTES);
	return address && !memory->has_failed;
}

static void read_fields(struct bee_jvm_memory *memory, const uint64_t *table,
			struct bee_jvm_layout *out)
{
	char type[MAX_NAME_BYTES], field[MAX_NAME_BYTES], name[2 * MAX_NAME_BYTES + 1];

	for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
		uint64_t entry = table[BEE_JVM_FIELDS] + i * table[BEE_JVM_FIELD_STRIDE];
		bool is_static = bee_jvm_number(memory, entry + table[BEE_JVM_FIELD_IS_STATIC], 4);
		uint64_t value = table[is_static ? BEE_JVM_FIELD_ADDRESS : BEE_JVM_FIELD_OFFSET];

		if (!read_name(memory, entry + table[BEE_JVM_FIELD_TYPE], type) ||
		    !read_name(memory, entry + table[BEE_JVM_FIELD_NAME], field))
			return;
		snprintf(name, sizeof(name), "%s::%s", type, field);
		set_member(out, name, bee_jvm_word(memory, entry + value));
	}
}

static void read_types(struct bee_jvm_memory *memory, const uint64_t *table,
		       struct bee_jvm_layout *out)
{
	char name[MAX_NAME_BYTES];

	for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
		uint64_t entry = table[BEE_JVM_TYPES] + i * table[BEE_JVM_TYPE_STRIDE];

		if (!read_name(memory, entry + table[BEE_JVM_TYPE_NAME], name))
			return;
		set_member(out, name, bee_jvm_word(memory, entry + table[BEE_JVM_TYPE_SIZE]));
	}
}

bool bee_jvm_read_layout(struct bee_jvm_memory *memory, const uint64_t exports[BEE_JVM_NR_EXPORTS],
			 struct bee_jvm_layout *out)
{
	uint64_t table[BEE_JVM_NR_EXPORTS];

	memory->has_failed = false;
	for (size_t i = 0; i < BEE_JVM_NR_EXPORTS; i++)
		table[i] = bee_jvm_word(memory, exports[i]);
	if (!table[BEE_JVM_FIELD_STRIDE] || !table[BEE_JVM_TYPE_STRIDE])
		return false;
	memset(out, UINT8_MAX, sizeof(*out));
	read_fields(memory, table, out);
	read_types(memory, table, out);
	return !memory->has_failed;
}

static bool has_all_rows(const struct bee_jvm_layout *layout, unsigned int version)
{
	for (size_t i = 0; i < BEE_ARRAY_LEN(rows); i++) {
		uint64_t value;

		memcpy(&value, (const char *)layout + rows[i].member, sizeof(value));
		if (value == ABSENT && version >= rows[i].first && version <= rows[i].last)
			return false;
	}
	return layout->pc_desc.bytes;
}

enum bee_readiness bee_jvm_check_layout(struct bee_jvm_memory *memory,
					const struct bee_jvm_layout *layout, unsigned int *version)
{
	if (layout->version.current == ABSENT)
		return BEE_RUNTIME_UNSUPPORTED;

	unsigned int major = (unsigned int)bee_jvm_number(
		memory, layout->version.current + layout->version.major, 1);

	if (!major)
		return BEE_RUNTIME_STARTING;
	/* The tables leave out an interpreted frame's slots, which have moved between versions. */
	if ((major != 8 && major != 11 && major != 17 && major != 21) ||
	    !has_all_rows(layout, major))
		return BEE_RUNTIME_UNSUPPORTED;
	if (!bee_jvm_word(memory, layout->blob.call_stub_return) ||
	    !bee_jvm_word(memory, layout->klass.thread))
		return BEE_RUNTIME_STARTING;
	*version = major;
	return BEE_RUNTIME_READY;
}

bool bee_jvm_flag(struct bee_jvm_memory *memory, const struct bee_jvm_layout *layout,
		  const char *name, bool otherwise)
{
	uint64_t table = bee_jvm_word(memory, layout->flag.table);
	uint64_t count = bee_jvm_word(memory, layout->flag.count);
	char found[MAX_NAME_BYTES];

	for (uint64_t i = 0; i < BEE_MIN(count, MAX_ENTRIES); i++) {
		uint64_t flag = table + i * layout->flag.bytes;
		uint8_t value;

		bee_jvm_text(memory, bee_jvm_word(memory, flag + layout->flag.name), found,
			     sizeof(found));
		if (strcmp(found, name) == 0 &&
		    bee_jvm_read(memory, bee_jvm_word(memory, flag + layout->flag.address), &value,
				 1))
			return value;
	}
	return otherwise;
}
