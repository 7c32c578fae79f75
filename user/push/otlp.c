// SPDX-License-Identifier: GPL-2.0-or-later
/* OTLP's ExportProfilesServiceRequest, as of release 1.11. Each series is a resource. */
#include <math.h>

#include "base/deflater.h"
#include "base/proto.h"
#include "push/series.h"

enum { REQUEST_RESOURCE = 1, REQUEST_DICTIONARY };
enum { RESOURCE_ITSELF = 1, RESOURCE_SCOPE };
enum { RESOURCE_ATTRIBUTE = 1 };
enum { SCOPE_ITSELF = 1, SCOPE_PROFILE };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum { PAIR_KEY = 1, PAIR_VALUE };
enum { ANY_STRING = 1, ANY_ARRAY = 5 };
enum { ARRAY_VALUE = 1 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES, SAMPLE_VALUES = 4 };
enum { MAPPING_PATH = 4, MAPPING_ATTRIBUTES };
enum { LOCATION_MAPPING = 1, LOCATION_LINE = 3 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 1, FUNCTION_SYMBOL, FUNCTION_SOURCE };
enum { STACK_LOCATIONS = 1 };
enum { LINK_TRACE = 1, LINK_SPAN };
enum { ANSWER_PARTIAL = 1 };
enum { PARTIAL_REJECTED = 1, PARTIAL_MESSAGE };
enum { STATUS_CODE = 1, STATUS_MESSAGE };

enum {
	PROFILE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_TIME_NS,
	PROFILE_DURATION_NS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_ATTRIBUTES = 11,
};

/* The dictionary's fields. */
enum table { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, NR_TABLES };

struct encoder {
	const struct bee_profile *profile;
	/* Encoded entries, each once. Index 0 is the empty one, as OTLP has it. */
	struct bee_intern tables[NR_TABLES];
	BEE_VEC(uint32_t) locations; /* by the profile's */
};

/* Consumes @entry. */
static uint32_t add_entry(struct encoder *e, enum table table, struct bee_buf *entry)
{
	uint32_t index = bee_intern(&e->tables[table], entry->at, entry->len);

	bee_vec_free(entry);
	return index;
}

static void put_string(struct encoder *e, struct bee_buf *out, uint32_t field, const char *text)
{
	if (*text)
		bee_proto_uint(out, field, bee_intern_text(&e->tables[STRINGS], text));
}

static void put_any_string(struct bee_buf *out, uint32_t field, const char *text)
{
	size_t start = bee_proto_begin(out, field);

	bee_proto_text(out, ANY_STRING, text);
	bee_proto_end(out, start);
}

/* A repeated number, of which there is just one. */
static void put_packed(struct bee_buf *out, uint32_t field, uint64_t value)
{
	size_t start = bee_proto_begin(out, field);

	bee_buf_varint(out, value);
	bee_proto_end(out, start);
}

static uint32_t add_attribute(struct encoder *e, const char *key, const char *value)
{
	struct bee_buf entry = { 0 };

	put_string(e, &entry, PAIR_KEY, key);
	put_any_string(&entry, PAIR_VALUE, value);
	return add_entry(e, ATTRIBUTES, &entry);
}

/* As in a pprof file: the filters, and then the notes. */
static uint32_t add_comments(struct encoder *e)
{
	struct bee_buf entry = { 0 }, coverage = { 0 };

	put_string(e, &entry, PAIR_KEY, "pprof.profile.comment");

	size_t value = bee_proto_begin(&entry, PAIR_VALUE);
	size_t array = bee_proto_begin(&entry, ANY_ARRAY);

	if (*bee_profile_coverage(e->profile, &coverage))
		put_any_string(&entry, ARRAY_VALUE, bee_buf_text(&coverage));
	bee_vec_free(&coverage);
	bee_vec_for_each(note, &e->profile->report.notes)
		put_any_string(&entry, ARRAY_VALUE, *note);
	bee_proto_end(&entry, array);
	bee_proto_end(&entry, value);
	return add_entry(e, ATTRIBUTES, &entry);
}

static uint32_t add_mapping(struct encoder *e, uint32_t id)
{
	const struct bee_profile_mapping *mapping = bee_profile_mapping(e->profile, id);
	struct bee_buf entry = { 0 }, build_id = { 0 };

	put_string(e, &entry, MAPPING_PATH, bee_profile_text(e->profile, mapping->path));
	if (mapping->build_id)
		put_packed(&entry, MAPPING_ATTRIBUTES,
			   add_attribute(e, "process.executable.build_id.gnu",
					 bee_profile_build_id(e->profile, mapping, &build_id)));
	bee_vec_free(&build_id);
	return entry.len ? add_entry(e, MAPPINGS, &entry) : 0;
}

static uint32_t add_function(struct encoder *e, const struct bee_profile_function *function)
{
	struct bee_buf entry = { 0 };

	put_string(e, &entry, FUNCTION_NAME, bee_profile_text(e->profile, function->name));
	put_string(e, &entry, FUNCTION_SYMBOL, bee_profile_text(e->profile, function->symbol));
	put_string(e, &entry, FUNCTION_SOURCE, bee_profile_text(e->profile, function->source));
	return entry.len ? add_entry(e, FUNCTIONS, &entry) : 0;
}

/* Every frame has its name, so a store needs no address. */
static uint32_t add_location(struct encoder *e, uint32_t id)
{
	if (*bee_vec_slot(&e->locations, id))
		return e->locations.at[id];

	const struct bee_profile_location *location = bee_profile_location(e->profile, id);
	const struct bee_profile_function *function =
		bee_profile_function(e->profile, location->function);
	struct bee_buf entry = { 0 };

	bee_proto_uint(&entry, LOCATION_MAPPING, add_mapping(e, function->mapping));

	size_t line = bee_proto_begin(&entry, LOCATION_LINE);

	bee_proto_uint(&entry, LINE_FUNCTION, add_function(e, function));
	bee_proto_uint(&entry, LINE_NUMBER, location->line);
	bee_proto_end(&entry, line);
	return e->locations.at[id] = add_entry(e, LOCATIONS, &entry);
}

static uint32_t add_stack(struct encoder *e, uint32_t stack)
{
	struct bee_buf entry = { 0 };

	if (!stack)
		return 0;

	size_t start = bee_proto_begin(&entry, STACK_LOCATIONS);

	for (; stack; stack = e->profile->nodes.at[stack].caller)
		bee_buf_varint(&entry, add_location(e, e->profile->nodes.at[stack].location));
	bee_proto_end(&entry, start);
	return add_entry(e, STACKS, &entry);
}

static void put_samples(struct encoder *e, const struct bee_profile *part, struct bee_buf *out)
{
	BEE_VEC(double) weights = { 0 };
	struct bee_intern keys = { 0 };

	bee_vec_for_each(sample, &part->samples) {
		uint32_t name = bee_profile_thread(part, sample->thread)->name;
		uint32_t key[] = { add_stack(e, sample->stack),
				   add_attribute(e, "thread.name", bee_profile_text(part, name)) };

		*bee_vec_slot(&weights, bee_intern(&keys, key, sizeof(key))) += sample->weight;
	}
	for (uint32_t id = 1; id < weights.len; id++) {
		size_t start = bee_proto_begin(out, PROFILE_SAMPLE);
		uint32_t key[2];

		memcpy(key, bee_intern_get(&keys, id), sizeof(key));
		bee_proto_uint(out, SAMPLE_STACK, key[0]);
		put_packed(out, SAMPLE_ATTRIBUTES, key[1]);
		put_packed(out, SAMPLE_VALUES, (uint64_t)llround(weights.at[id]));
		bee_proto_end(out, start);
	}
	bee_intern_free(&keys);
	bee_vec_free(&weights);
}

static void put_type(struct encoder *e, struct bee_buf *out, uint32_t field, const char *name,
		     const char *unit)
{
	size_t start = bee_proto_begin(out, field);

	put_string(e, out, TYPE_NAME, name);
	put_string(e, out, TYPE_UNIT, unit);
	bee_proto_end(out, start);
}

/* Receivers know a profile's kind by these very types. */
static void put_profile(struct encoder *e, const struct bee_series *series, struct bee_buf *out)
{
	size_t start = bee_proto_begin(out, SCOPE_PROFILE);

	if (series->is_off_cpu) {
		put_type(e, out, PROFILE_TYPE, "off_cpu", "nanoseconds");
		put_type(e, out, PROFILE_PERIOD_TYPE, "", "");
	} else {
		put_type(e, out, PROFILE_TYPE, "samples", "count");
		put_type(e, out, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
		bee_proto_uint(out, PROFILE_PERIOD, bee_profile_shown(&series->profile)->period_ns);
	}
	put_samples(e, &series->profile, out);
	bee_proto_fixed64(out, PROFILE_TIME_NS, e->profile->start_realtime_ns);
	bee_proto_uint(out, PROFILE_DURATION_NS, e->profile->duration_ns);
	if (e->profile->filters || e->profile->report.notes.len)
		put_packed(out, PROFILE_ATTRIBUTES, add_comments(e));
	bee_proto_end(out, start);
}

static void put_series(struct encoder *e, const struct bee_series *series, struct bee_buf *out)
{
	size_t whole = bee_proto_begin(out, REQUEST_RESOURCE);
	size_t part = bee_proto_begin(out, RESOURCE_ITSELF), inner;

	for (size_t i = 0; i < series->nr_labels; i++) {
		inner = bee_proto_begin(out, RESOURCE_ATTRIBUTE);
		bee_proto_text(out, PAIR_KEY, series->labels[i].key);
		put_any_string(out, PAIR_VALUE, series->labels[i].value);
		bee_proto_end(out, inner);
	}
	bee_proto_end(out, part);
	part = bee_proto_begin(out, RESOURCE_SCOPE);
	inner = bee_proto_begin(out, SCOPE_ITSELF);
	bee_proto_text(out, SCOPE_NAME, "beeprof");
	bee_proto_text(out, SCOPE_VERSION, BEE_VERSION);
	bee_proto_end(out, inner);
	put_profile(e, series, out);
	bee_proto_end(out, part);
	bee_proto_end(out, whole);
}

static void put_dictionary(const struct encoder *e, struct bee_buf *out)
{
	static const uint8_t zeros[16];
	size_t start = bee_proto_begin(out, REQUEST_DICTIONARY), link;

	for (enum table table = MAPPINGS; table < NR_TABLES; table++) {
		const struct bee_intern *entries = &e->tables[table];

		for (uint32_t id = 0; id <= bee_intern_last(entries) && table != LINKS; id++)
			if (table == STRINGS)
				bee_proto_text(out, table, bee_intern_get(entries, id));
			else
				bee_proto_bytes(out, table, bee_intern_get(entries, id),
						bee_intern_size(entries, id));
	}
	/* Some decoders want ids of their full length even in the empty link. */
	link = bee_proto_begin(out, LINKS);
	bee_proto_bytes(out, LINK_TRACE, zeros, 16);
	bee_proto_bytes(out, LINK_SPAN, zeros, 8);
	bee_proto_end(out, link);
	bee_proto_end(out, start);
}

void bee_encode_otlp(const struct bee_series_list *list, struct bee_buf *out)
{
	struct encoder e = { .profile = list->profile };
	struct bee_buf plain = { 0 };
	z_stream zip;

	bee_vec_for_each(series, &list->all)
		put_series(&e, series, &plain);
	put_dictionary(&e, &plain);
	bee_deflater_init_gzip(&zip);
	bee_deflate(&zip, &plain, Z_FINISH, out);
	deflateEnd(&zip);
	for (size_t i = 0; i < NR_TABLES; i++)
		bee_intern_free(&e.tables[i]);
	bee_vec_free(&e.locations);
	bee_vec_free(&plain);
}

uint64_t bee_otlp_rejected(const struct bee_buf *answer, struct bee_buf *reason)
{
	struct bee_cursor whole = bee_cursor(answer->at, answer->len);
	struct bee_proto_field outer, inner;
	uint64_t count = 0;

	while (bee_proto_next(&whole, &outer)) {
		while (outer.number == ANSWER_PARTIAL && bee_proto_next(&outer.bytes, &inner)) {
			if (inner.number == PARTIAL_REJECTED)
				count = inner.value;
			else if (inner.number == PARTIAL_MESSAGE)
				bee_buf_add(reason, inner.bytes.at, bee_cursor_left(&inner.bytes));
		}
	}
	return count;
}

/* Only the start of an answer is kept, so the message may be shorter than its length says. */
void bee_otlp_unwrap_failure(struct bee_buf *answer)
{
	struct bee_cursor rest = bee_cursor(answer->at, answer->len);
	uint64_t tag = bee_take_varint(&rest), size;

	if (tag == (STATUS_CODE << 3 | BEE_WIRE_VARINT)) {
		bee_take_varint(&rest);
		tag = bee_take_varint(&rest);
	}
	size = bee_take_varint(&rest);
	if (rest.failed || tag != (STATUS_MESSAGE << 3 | BEE_WIRE_BYTES))
		return;
	answer->len = (size_t)BEE_MIN(size, bee_cursor_left(&rest));
	memmove(answer->at, rest.at, answer->len);
}
