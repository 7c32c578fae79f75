// SPDX-License-Identifier: GPL-2.0-or-later
/* Each way to code a field, beside its inverse. In all of them, 0 stands for 0. */
#include "history/coding.h"

#define NEXT_ID 1

void bee_callees_free(struct bee_callees *callees)
{
	bee_map_free(&callees->calls);
	bee_vec_free(&callees->counts);
}

static uint64_t encode_id(struct bee_field_coder *coder, uint32_t id)
{
	bool is_next = id == coder->last + 1;

	coder->last = BEE_MAX(coder->last, id);
	return is_next ? NEXT_ID : (uint64_t)id + 1;
}

static uint32_t decode_id(struct bee_field_coder *coder, uint64_t code)
{
	uint32_t id = code == NEXT_ID ? coder->last + 1 : (uint32_t)(code - 1);

	coder->last = BEE_MAX(coder->last, id);
	return id;
}

static uint64_t encode_change(struct bee_field_coder *coder, uint32_t value)
{
	int64_t change = (int64_t)value - coder->last;

	coder->last = value;
	return bee_zigzag(change) + 1;
}

static uint32_t decode_change(struct bee_field_coder *coder, uint64_t code)
{
	return coder->last += (uint32_t)bee_unzigzag(code - 1);
}

/* Odd codes count back within the record, and even ones are changes among the older items. */
static uint64_t encode_elder(struct bee_field_coder *coder, uint32_t id)
{
	return id >= coder->first_id ? (uint64_t)(coder->id - id) * 2 - 1 :
				       encode_change(coder, id) * 2;
}

static uint32_t decode_elder(struct bee_field_coder *coder, uint64_t code)
{
	return code & 1 ? coder->id - (uint32_t)(code / 2 + 1) : decode_change(coder, code / 2);
}

static uint32_t count_call(struct bee_field_coder *coder)
{
	return ++*bee_vec_slot(&coder->callees->counts, coder->caller);
}

/* Even codes are places among the caller's callees, from 1. Odd ones are ids, and add a callee. */
static uint64_t encode_callee(struct bee_field_coder *coder, uint32_t function)
{
	uint64_t key = bee_pair(coder->caller, function);
	uint64_t place = bee_map_get(&coder->callees->calls, key);

	if (place)
		return place * 2;
	bee_map_put(&coder->callees->calls, key, count_call(coder));
	return encode_id(coder, function) * 2 - 1;
}

static uint32_t decode_callee(struct bee_field_coder *coder, uint64_t code)
{
	struct bee_map *calls = &coder->callees->calls;

	if (!(code & 1))
		return (uint32_t)bee_map_get(calls, bee_pair(coder->caller, (uint32_t)(code / 2)));

	uint32_t function = decode_id(coder, code / 2 + 1);

	if (function)
		bee_map_put(calls, bee_pair(coder->caller, count_call(coder)), function);
	return function;
}

static const struct {
	uint64_t (*encode)(struct bee_field_coder *coder, uint32_t value);
	uint32_t (*decode)(struct bee_field_coder *coder, uint64_t code);
} codings[] = {
	[BEE_AS_ID] = { .encode = encode_id, .decode = decode_id },
	[BEE_AS_CHANGE] = { .encode = encode_change, .decode = decode_change },
	[BEE_AS_ELDER] = { .encode = encode_elder, .decode = decode_elder },
	[BEE_AS_CALLEE] = { .encode = encode_callee, .decode = decode_callee },
};

uint64_t bee_field_encode(struct bee_field_coder *coder, uint32_t value)
{
	return value && coder->coding ? codings[coder->coding].encode(coder, value) : value;
}

uint32_t bee_field_decode(struct bee_field_coder *coder, uint64_t code)
{
	return code && coder->coding ? codings[coder->coding].decode(coder, code) :
				       (uint32_t)BEE_MIN(code, UINT32_MAX);
}
