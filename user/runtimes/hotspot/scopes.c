// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the inlined methods at a place in compiled code. By default the compilers describe only
 * calls and safepoint polls, and the code between two of them may come from either's method.
 */
#include "base/search.h"
#include "runtimes/hotspot/instructions.h"

static size_t count_descs(const struct bee_jvm *jvm, const struct bee_blob *blob)
{
	return (size_t)((blob->pcs_end - blob->pcs) / jvm->layout.pc_desc.bytes);
}

static uint64_t number_at(const struct bee_blob *blob, uint64_t place, size_t size)
{
	struct bee_cursor cur = bee_cursor(blob->bytes, blob->size);

	bee_take_bytes(&cur, place);
	return bee_take_le(&cur, size);
}

static int32_t field_of(const struct bee_jvm *jvm, const struct bee_blob *blob, size_t desc,
			uint64_t field)
{
	return (int32_t)number_at(blob, blob->pcs + desc * jvm->layout.pc_desc.bytes + field, 4);
}

static int64_t place_of(const struct bee_jvm *jvm, const struct bee_blob *blob, size_t desc)
{
	return (int64_t)blob->code + field_of(jvm, blob, desc, jvm->layout.pc_desc.pc);
}

/* The first that is not before @place. They are sorted, with a sentinel at each end. */
static size_t find_desc(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place)
{
	return bee_count_leading(i, count_descs(jvm, blob), place_of(jvm, blob, i) < place);
}

bool bee_jvm_is_described(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place)
{
	size_t desc = find_desc(jvm, blob, place);

	return desc < count_descs(jvm, blob) && place_of(jvm, blob, desc) == place;
}

/* Gives whether it is a safepoint's, which lists variables too. None come of a sentinel. */
static bool read_scopes(const struct bee_jvm *jvm, const struct bee_blob *blob, size_t desc,
			struct bee_jvm_scopes *out)
{
	uint32_t offset = desc < count_descs(jvm, blob) ?
				  (uint32_t)field_of(jvm, blob, desc, jvm->layout.pc_desc.scope) :
				  0;
	uint32_t nr_methods = (blob->scopes - blob->metadata) / 8, variables = 0;

	for (out->len = 0; offset;) {
		struct bee_cursor cur =
			bee_cursor(blob->bytes + blob->scopes, blob->pcs - blob->scopes);

		bee_take_bytes(&cur, offset);
		offset = bee_jvm_take_unsigned5(&cur, jvm->version);

		uint32_t index = bee_jvm_take_unsigned5(&cur, jvm->version) - 1;
		int32_t bci = (int32_t)(bee_jvm_take_unsigned5(&cur, jvm->version) - 1);

		variables |= bee_jvm_take_unsigned5(&cur, jvm->version);
		variables |= bee_jvm_take_unsigned5(&cur, jvm->version);
		if (cur.failed || index >= nr_methods || out->len == BEE_JVM_MAX_INLINING) {
			out->len = 0;
			break;
		}
		out->at[out->len++] = (struct bee_jvm_scope){
			.method = number_at(blob, blob->metadata + index * 8, 8),
			.bci = bci,
			.other_bci = bci,
		};
	}
	return variables;
}

bool bee_jvm_has_variables(const struct bee_jvm *jvm, const struct bee_blob *blob, uint32_t place)
{
	struct bee_jvm_scopes scopes;

	return read_scopes(jvm, blob, find_desc(jvm, blob, place), &scopes);
}

/* Keeps the outer methods that both have, as far as they are called from the same places. */
static void intersect(struct bee_jvm_scopes *scopes, const struct bee_jvm_scopes *others)
{
	size_t kept = 0;

	while (kept < BEE_MIN(scopes->len, others->len)) {
		struct bee_jvm_scope *scope = &scopes->at[scopes->len - 1 - kept];
		const struct bee_jvm_scope *other = &others->at[others->len - 1 - kept];

		if (scope->method != other->method)
			break;
		kept++;
		scope->other_bci = other->bci;
		if (scope->bci != other->bci)
			break;
	}
	memmove(scopes->at, scopes->at + scopes->len - kept, kept * sizeof(*scopes->at));
	scopes->len = kept;
}

/* A loop's poll is in the method that has the loop. Of nested loops, the inner has more scopes. */
static bool read_loop_scopes(const struct bee_jvm *jvm, const struct bee_blob *blob,
			     const struct bee_jvm_outlook *outlook, struct bee_jvm_scopes *out)
{
	struct bee_jvm_scopes scopes;

	for (size_t i = 0; i < outlook->nr_polls; i++) {
		read_scopes(jvm, blob, find_desc(jvm, blob, outlook->polls[i]), &scopes);
		if (!i || scopes.len > out->len)
			*out = scopes;
	}
	return outlook->nr_polls;
}

void bee_jvm_scopes_at(const struct bee_jvm *jvm, const struct bee_arch *arch,
		       const struct bee_blob *blob, uint32_t place,
		       const struct bee_jvm_outlook *outlook, struct bee_jvm_scopes *out)
{
	const struct bee_jvm_isa *isa = bee_jvm_isa_of(arch);
	size_t next = find_desc(jvm, blob, place);
	bool has_variables = read_scopes(jvm, blob, next, out);
	uint32_t next_place = (uint32_t)place_of(jvm, blob, next);
	/* Under -XX:+DebugNonSafepoints, such a one ends each run of code from one place. */
	bool ends_run = !has_variables && !isa->follows_call(blob, next_place) &&
			!isa->is_poll(blob, next_place);
	struct bee_jvm_scopes earlier;

	if ((out->len && (next_place == place || ends_run)) ||
	    (outlook && read_loop_scopes(jvm, blob, outlook, out)))
		return;
	read_scopes(jvm, blob, next - 1, &earlier);
	intersect(out, &earlier);
}
