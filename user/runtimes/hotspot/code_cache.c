// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the blob of generated code that holds an address, in a JVM's code cache. */
#include "runtimes/hotspot/jvm.h"

#define FREE_SEGMENT 0xff
#define MAX_HOPS 1024
#define MAX_SEARCHED_BLOCKS 2048
/* Each may take a read, and a search is to take a small share of the time. */
#define WAIT_PER_SEARCHED_BLOCK_NS (500 * BEE_NS_PER_US)
#define MAX_SAVED_WAIT_NS (5 * BEE_NS_PER_S)
#define STATE_NOT_INSTALLED 0xff
#define MAX_LOG2_SEGMENT 16
#define MAX_LOADED_BYTES (4 * BEE_MIB)
#define MAX_FRAME_WORDS (BEE_MAX_STACK_BYTES / 8)

static const struct {
	const char *name;
	enum bee_blob_kind kind;
} kinds[] = {
	{ "nmethod", BEE_BLOB_COMPILED },
	{ "native nmethod", BEE_BLOB_JNI_WRAPPER },
	{ "Interpreter", BEE_BLOB_INTERPRETER },
	{ "I2C/C2I adapters", BEE_BLOB_ADAPTERS },
	{ "MethodHandles adapters", BEE_BLOB_ADAPTERS },
	{ "StubRoutines (continuation stubs)", BEE_BLOB_CONTINUATIONS },
	{ "vtable chunks", BEE_BLOB_DISPATCH },
	{ "InlineCacheBuffer", BEE_BLOB_DISPATCH },
};

static void add_heap(struct bee_jvm *jvm, uint64_t address)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_memory *memory = &jvm->memory;
	uint64_t space = address + layout->heap.memory;
	struct bee_jvm_heap heap = {
		.start = bee_jvm_word(memory, space + layout->heap.low),
		.end = bee_jvm_word(memory, space + layout->heap.reserved_end),
		.segmap = bee_jvm_word(memory, address + layout->heap.segmap + layout->heap.low),
		.log2_segment = (unsigned int)bee_jvm_number(
			memory, address + layout->heap.log2_segment, 4),
	};

	if (heap.start && heap.log2_segment <= MAX_LOG2_SEGMENT)
		jvm->heaps[jvm->nr_heaps++] = heap;
}

void bee_jvm_find_heaps(struct bee_jvm *jvm)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_memory *memory = &jvm->memory;

	if (jvm->version == 8) {
		add_heap(jvm, bee_jvm_word(memory, layout->heap.only));
		return;
	}

	uint64_t list = bee_jvm_word(memory, layout->heap.list);
	uint64_t count = bee_jvm_number(memory, list + layout->heap.list_len, 4);
	uint64_t data = bee_jvm_word(memory, list + layout->heap.list_data);

	for (uint64_t i = 0; i < BEE_MIN(count, BEE_JVM_MAX_HEAPS); i++)
		add_heap(jvm, bee_jvm_word(memory, data + i * sizeof(uint64_t)));
}

static bool is_compiled_method(struct bee_jvm *jvm, uint64_t block)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_memory *memory = &jvm->memory;
	uint64_t blob = block + layout->heap.block_bytes;
	char name[sizeof("nmethod") + 1];

	if (!bee_jvm_number(memory, block + layout->heap.is_used, 1))
		return false;
	bee_jvm_text(memory, bee_jvm_word(memory, blob + layout->blob.name), name, sizeof(name));
	return strcmp(name, "nmethod") == 0;
}

/* The first methods in a heap are from the JVM's start, and a pass reaches them first. */
static void add_gauges(struct bee_jvm *jvm, const struct bee_jvm_heap *heap)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_sweeps *sweeps = &jvm->lifetimes.sweeps;
	uint64_t block = heap->start;

	for (unsigned int i = 0; i < MAX_SEARCHED_BLOCKS && bee_jvm_wants_gauges(sweeps); i++) {
		uint64_t segments = bee_jvm_word(&jvm->memory, block + layout->heap.block_segments);

		if (!segments || segments > (heap->end - block) >> heap->log2_segment)
			return;
		if (is_compiled_method(jvm, block))
			bee_jvm_offer_gauge(sweeps, block + layout->heap.block_bytes);
		block += segments << heap->log2_segment;
		jvm->search.next_ns += WAIT_PER_SEARCHED_BLOCK_NS;
	}
}

void bee_jvm_choose_gauges(struct bee_jvm *jvm)
{
	const struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	uint64_t now_ns = lifetimes->after.time_ns;
	bool may_find_more = !jvm->search.next_ns || jvm->last_serial != jvm->search.last_serial ||
			     lifetimes->sweeps.nr_gauges < jvm->search.nr_found;

	if (!bee_jvm_wants_gauges(&lifetimes->sweeps) || !may_find_more || lifetimes->is_gone ||
	    now_ns < jvm->search.next_ns)
		return;
	if (jvm->search.next_ns + MAX_SAVED_WAIT_NS < now_ns)
		jvm->search.next_ns = now_ns - MAX_SAVED_WAIT_NS;
	for (size_t i = 0; i < jvm->nr_heaps; i++)
		add_gauges(jvm, &jvm->heaps[i]);
	jvm->search.last_serial = jvm->last_serial;
	jvm->search.nr_found = lifetimes->sweeps.nr_gauges;
}

static const struct bee_jvm_heap *heap_of(const struct bee_jvm *jvm, uint64_t address)
{
	for (size_t i = 0; i < jvm->nr_heaps; i++)
		if (address >= jvm->heaps[i].start && address < jvm->heaps[i].end)
			return &jvm->heaps[i];
	return NULL;
}

bool bee_jvm_is_in_code_cache(const struct bee_jvm *jvm, uint64_t address)
{
	return heap_of(jvm, address);
}

/* Each segment's byte in the map says how far to hop back towards its block's first. Or gives 0. */
static uint64_t find_block(struct bee_jvm *jvm, const struct bee_jvm_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->log2_segment;

	for (unsigned int i = 0; i < MAX_HOPS; i++) {
		uint8_t hop;

		if (!bee_jvm_read(&jvm->memory, heap->segmap + segment, &hop, 1) ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			return heap->start + (segment << heap->log2_segment);
		segment -= hop;
	}
	return 0;
}

static uint32_t read_int(struct bee_jvm *jvm, const struct bee_blob *blob, uint64_t field)
{
	return (uint32_t)bee_jvm_number(&jvm->memory, blob->start + field, 4);
}

static uint32_t read_pointer(struct bee_jvm *jvm, const struct bee_blob *blob, uint64_t field)
{
	return (uint32_t)(bee_jvm_word(&jvm->memory, blob->start + field) - blob->start);
}

/* Java 8 has offsets where the later ones have pointers. */
static uint32_t read_place(struct bee_jvm *jvm, const struct bee_blob *blob, uint64_t field)
{
	return jvm->version == 8 ? read_int(jvm, blob, field) : read_pointer(jvm, blob, field);
}

/* Gives its compile id. */
static uint32_t read_nmethod(struct bee_jvm *jvm, struct bee_blob *blob)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	uint32_t id = (uint32_t)bee_jvm_witness(&jvm->lifetimes, &blob->lifetime,
						blob->start + layout->nmethod.compile_id, 4);

	blob->method = bee_jvm_witness(&jvm->lifetimes, &blob->lifetime,
				       blob->start + layout->nmethod.method, 8);
	return id;
}

/* Not before it is in use, since one that is still being made has those of its forerunner. */
static bool read_places(struct bee_jvm *jvm, struct bee_blob *blob)
{
	const struct bee_jvm_layout *layout = &jvm->layout;

	if (jvm->version < 21 && bee_jvm_number(&jvm->memory, blob->start + layout->nmethod.state,
						1) == STATE_NOT_INSTALLED)
		return false;
	jvm->memory.has_failed = false;
	blob->code = read_place(jvm, blob, layout->blob.code);
	blob->entry = read_pointer(jvm, blob, layout->nmethod.entry);
	blob->frame_complete = blob->code + read_int(jvm, blob, layout->blob.frame_complete);
	blob->call_stubs = read_int(jvm, blob, layout->nmethod.stubs);
	blob->handlers = read_int(jvm, blob, layout->nmethod.handlers);
	blob->deopt = read_place(jvm, blob, layout->nmethod.deopt);
	blob->mh_deopt = read_place(jvm, blob, layout->nmethod.mh_deopt);
	blob->original_pc = (int32_t)read_int(jvm, blob, layout->nmethod.original_pc);
	blob->metadata = read_int(jvm, blob, layout->nmethod.metadata);
	blob->scopes = read_place(jvm, blob, layout->nmethod.scopes);
	blob->pcs = read_int(jvm, blob, layout->nmethod.pcs);
	blob->pcs_end = read_int(jvm, blob, layout->nmethod.pcs_end);
	return !jvm->memory.has_failed && blob->metadata <= blob->scopes &&
	       blob->scopes <= blob->pcs && blob->pcs <= blob->pcs_end &&
	       blob->pcs_end <= blob->size;
}

static void read_kind(struct bee_jvm *jvm, struct bee_blob *blob)
{
	uint64_t address = bee_jvm_witness(&jvm->lifetimes, &blob->lifetime,
					   blob->start + jvm->layout.blob.name, 8);
	char name[64] = "nmethod";

	if (!address || address != jvm->nmethod_name)
		bee_jvm_text(&jvm->memory, address, name, sizeof(name));
	for (size_t i = 0; i < BEE_ARRAY_LEN(kinds); i++)
		if (strcmp(name, kinds[i].name) == 0)
			blob->kind = kinds[i].kind;
	if (blob->kind == BEE_BLOB_COMPILED && !jvm->nmethod_name)
		jvm->nmethod_name = address;
	blob->is_from_start = blob->kind == BEE_BLOB_INTERPRETER || strstr(name, "StubRoutines");

	char *shown = bee_format("[JVM stub: %s]", name);

	blob->name = bee_intern_text(&jvm->texts, shown);
	free(shown);
}

/* Sets @is_old if it cannot have been made since the census before the sample. */
static bool read_blob(struct bee_jvm *jvm, uint64_t address, struct bee_blob *blob, bool *is_old)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	const struct bee_jvm_heap *heap = heap_of(jvm, address);
	uint64_t block = heap ? find_block(jvm, heap, address) : 0;

	jvm->memory.has_failed = false;
	if (!block || !bee_jvm_witness(lifetimes, &blob->lifetime, block + layout->heap.is_used, 1))
		return false;
	blob->start = block + layout->heap.block_bytes;
	blob->size = read_int(jvm, blob, layout->blob.size);
	if (address - blob->start >= blob->size || blob->size > heap->end - blob->start)
		return false;

	uint32_t frame_words = read_int(jvm, blob, layout->blob.frame_size), id = 0;

	/* A stub that never stops for the collector may give -1. */
	blob->frame_bytes = frame_words <= MAX_FRAME_WORDS ? frame_words * 8 : 0;
	read_kind(jvm, blob);
	if (blob->kind >= BEE_BLOB_COMPILED)
		id = read_nmethod(jvm, blob);
	*is_old = id <= lifetimes->before.compile_id;
	lifetimes->seen_compile_id = BEE_MAX(lifetimes->seen_compile_id, id);
	return !jvm->memory.has_failed;
}

/* The index of the first blob that ends after @address. */
static size_t first_after(const struct bee_jvm *jvm, uint64_t address)
{
	size_t low = 0, high = jvm->blobs.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (jvm->blobs.at[middle]->start + jvm->blobs.at[middle]->size > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Gives the one of those that it replaces which was seen last, or NULL. */
static const struct bee_jvm_lifetime *insert(struct bee_jvm *jvm, struct bee_blob *blob)
{
	size_t first = first_after(jvm, blob->start), last = first;
	const struct bee_jvm_lifetime *latest = NULL;

	for (; last < jvm->blobs.len && jvm->blobs.at[last]->start < blob->start + blob->size;
	     last++) {
		struct bee_blob *replaced = jvm->blobs.at[last];

		if (!latest || replaced->lifetime.until_ns > latest->until_ns)
			latest = &replaced->lifetime;
		if (replaced == jvm->interpreter)
			jvm->interpreter = NULL;
		bee_vec_push(&jvm->replaced_blobs, replaced);
	}

	size_t nr_after = jvm->blobs.len - last;

	jvm->blobs.len = first + 1 + nr_after;
	bee_vec_reserve(&jvm->blobs, jvm->blobs.len);
	memmove(&jvm->blobs.at[first + 1], &jvm->blobs.at[last],
		nr_after * sizeof(struct bee_blob *));
	jvm->blobs.at[first] = blob;
	jvm->record_bytes += sizeof(*blob);
	return latest;
}

/* Stubs have a heap of their own, unless there is only one. */
static bool can_replace_method(const struct bee_jvm *jvm, const struct bee_blob *blob)
{
	return blob->kind >= BEE_BLOB_COMPILED || (jvm->nr_heaps == 1 && !blob->is_from_start);
}

static struct bee_blob *add_blob(struct bee_jvm *jvm, uint64_t address)
{
	struct bee_blob read = { 0 }, *blob;
	bool is_old;

	if (jvm->lifetimes.is_gone || !read_blob(jvm, address, &read, &is_old))
		return NULL;
	/* Code is installed a while after it gets its id, so its class must be old too. */
	if (is_old && read.kind >= BEE_BLOB_COMPILED) {
		const struct bee_jvm_method *method = bee_jvm_method_at(jvm, read.method);

		is_old = method && bee_jvm_had_begun(&jvm->lifetimes, &method->lifetime);
	}
	read.met_ns = jvm->lifetimes.after.time_ns;
	read.serial = ++jvm->last_serial;
	blob = bee_memdup(&read, sizeof(read));
	bee_jvm_begin_lifetime(&jvm->lifetimes, &blob->lifetime, is_old, insert(jvm, blob));
	/* No id tells when code was installed, so it may lie where the sample ran other code. */
	if (can_replace_method(jvm, blob) && bee_jvm_may_have_freed_code(&jvm->lifetimes))
		blob->lifetime.since_ns = bee_target_now_ns(jvm->memory.target) + 1;
	return blob;
}

static bool lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_blob *blob)
{
	/* Any other stub may be a compiler's buffer, to which a stray word has led. */
	bool is_permanent =
		blob->kind < BEE_BLOB_COMPILED &&
		(blob->kind != BEE_BLOB_STUB || blob->is_from_start || lifetimes->is_gone);

	if (is_permanent)
		return !blob->lifetime.has_ended;
	return blob->method ? bee_jvm_live_code_lasts(lifetimes, &blob->lifetime) :
			      bee_jvm_code_lasts(lifetimes, &blob->lifetime);
}

static struct bee_blob *find_blob(struct bee_jvm *jvm, uint64_t address)
{
	if (jvm->interpreter && address - jvm->interpreter->start < jvm->interpreter->size)
		return jvm->interpreter;

	size_t index = first_after(jvm, address);

	if (index == jvm->blobs.len || jvm->blobs.at[index]->start > address)
		return NULL;
	if (jvm->blobs.at[index]->kind == BEE_BLOB_INTERPRETER)
		jvm->interpreter = jvm->blobs.at[index];
	return jvm->blobs.at[index];
}

struct bee_blob *bee_jvm_blob_at(struct bee_jvm *jvm, uint64_t address)
{
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	struct bee_blob *blob = find_blob(jvm, address);

	if (!blob || !lasts(lifetimes, blob))
		blob = add_blob(jvm, address);
	return blob && bee_jvm_had_begun(lifetimes, &blob->lifetime) ? blob : NULL;
}

bool bee_jvm_load_blob(struct bee_jvm *jvm, struct bee_blob *blob)
{
	if (blob->bytes)
		return true;
	if (jvm->lifetimes.is_gone || blob->size > MAX_LOADED_BYTES ||
	    jvm->code_bytes > 4 * MAX_LOADED_BYTES ||
	    (blob->kind >= BEE_BLOB_COMPILED && !read_places(jvm, blob)))
		return false;
	blob->bytes = bee_alloc(blob->size, 1);
	if (!bee_jvm_read(&jvm->memory, blob->start, blob->bytes, blob->size)) {
		free(blob->bytes);
		blob->bytes = NULL;
		return false;
	}
	jvm->code_bytes += blob->size;
	bee_jvm_doubt(&jvm->lifetimes, &blob->lifetime);
	return true;
}
