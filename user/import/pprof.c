// SPDX-License-Identifier: GPL-2.0-or-later
/* pprof's Profile message. Its parts come in any order, so each kind gets a pass of its own. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/profile/metrics.h"
#include "analysis/profile/pprof_fields.h"
#include "base/cursor.h"
#include "base/proto.h"
#include "import/addresses.h"
#include "symbols/demangle.h"

#define MAX_TYPES 32
#define NR_FIELDS 16

/* A message's numbers, by field. */
struct numbers {
	uint64_t at[NR_FIELDS];
};

struct mapping {
	uint64_t bias; /* from an address to an offset in the file */
	uint32_t id; /* the profile's */
	uint32_t file; /* for bare addresses */
	bool is_kernel;
};

struct place {
	size_t first, count; /* the profile's locations, the innermost first */
	uint32_t frame; /* for a bare address */
};

struct reader {
	struct bee_import *import;
	struct bee_profile *profile;
	struct bee_addresses *addresses;
	struct numbers header;
	BEE_VEC(uint32_t) texts;
	BEE_VEC(struct mapping) mappings;
	BEE_VEC(struct bee_profile_function) functions;
	BEE_VEC(struct place) places;
	struct bee_map mapping_ids, function_ids, place_ids; /* the file's id to an index plus 1 */
	BEE_VEC(uint32_t) locations;
	BEE_VEC(uint32_t) path;
	struct {
		uint32_t view, base_view;
		double scale;
	} types[MAX_TYPES];
	size_t nr_types;
	bool has_bare_addresses, is_comparison, is_damaged;
};

bool bee_is_pprof(const struct bee_buf *bytes)
{
	struct bee_cursor message = bee_cursor(bytes->at, bytes->len);
	bool has_empty_string = false;

	for (struct bee_proto_field field; bee_proto_next(&message, &field);)
		has_empty_string |= field.number == PPROF_STRING && field.has_bytes && !field.value;
	return has_empty_string && !message.failed;
}

static struct numbers numbers_of(struct reader *r, struct bee_cursor message)
{
	struct numbers numbers = { 0 };

	for (struct bee_proto_field field; bee_proto_next(&message, &field);)
		if (field.number < NR_FIELDS && !field.has_bytes)
			numbers.at[field.number] = field.value;
	r->is_damaged |= message.failed;
	return numbers;
}

static uint32_t text_id(struct reader *r, uint64_t index)
{
	r->is_damaged |= index >= r->texts.len;
	return index < r->texts.len ? r->texts.at[index] : 0;
}

static const char *text_at(struct reader *r, uint64_t index)
{
	return bee_profile_text(r->profile, text_id(r, index));
}

static int read_string(struct reader *r, struct bee_cursor bytes)
{
	bee_vec_push(&r->texts, bee_intern(&r->profile->texts, bytes.at, bee_cursor_left(&bytes)));
	return 0;
}

static enum bee_unit unit_of(const char *name, double *scale)
{
	static const struct {
		const char *name;
		enum bee_unit unit;
		double scale;
	} units[] = {
		{ "nanoseconds", BEE_UNIT_NS, 1 },    { "microseconds", BEE_UNIT_NS, 1e3 },
		{ "milliseconds", BEE_UNIT_NS, 1e6 }, { "seconds", BEE_UNIT_NS, 1e9 },
		{ "bytes", BEE_UNIT_BYTES, 1 },	      { "kilobytes", BEE_UNIT_BYTES, 1024 },
	};

	*scale = 1;
	for (size_t i = 0; i < BEE_ARRAY_LEN(units); i++) {
		if (!strcmp(name, units[i].name)) {
			*scale = units[i].scale;
			return units[i].unit;
		}
	}
	return BEE_UNIT_COUNT;
}

/* Keeps the period only if it is a time, which is what a sample then stands for. */
static int read_period_type(struct reader *r, struct bee_cursor message)
{
	double scale;

	if (unit_of(text_at(r, numbers_of(r, message).at[TYPE_UNIT]), &scale) == BEE_UNIT_NS)
		r->header.at[PPROF_PERIOD_TYPE] = r->header.at[PPROF_PERIOD] * (uint64_t)scale;
	return 0;
}

static int read_type(struct reader *r, struct bee_cursor message)
{
	struct numbers type = numbers_of(r, message);
	const char *metric = text_at(r, type.at[TYPE_NAME]);
	const char *wanted = text_at(r, r->header.at[PPROF_DEFAULT_TYPE]);
	struct bee_profile_view view;

	if (r->nr_types == MAX_TYPES)
		return bee_import_fail(r->import,
				       "has more than the limit of %d sample types; "
				       "write it with fewer",
				       MAX_TYPES);
	view = bee_view_of_metric(metric, unit_of(text_at(r, type.at[TYPE_UNIT]),
						  &r->types[r->nr_types].scale));
	if (!strcmp(metric, "samples"))
		view.period_ns = r->header.at[PPROF_PERIOD_TYPE];
	r->types[r->nr_types].view = bee_profile_add_view(r->profile, &view);
	/* The last type is pprof's default. CPU time goes by its samples, as in a capture. */
	if (!r->nr_types || (*wanted && !strcmp(metric, wanted)) || !*wanted) {
		bool has_samples = r->nr_types &&
				   !strcmp(r->profile->views.at[r->types[0].view].name, "cpu");

		r->import->default_view =
			r->types[has_samples && !strcmp(metric, "cpu") ? 0 : r->nr_types].view;
	}
	r->nr_types++;
	return 0;
}

static size_t decode_hex(const char *text, uint8_t *bytes, size_t room)
{
	size_t size = 0;

	for (; size < room && isxdigit((uint8_t)text[0]) && isxdigit((uint8_t)text[1]); text += 2)
		bytes[size++] = (uint8_t)strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	return *text ? 0 : size;
}

static int read_mapping(struct reader *r, struct bee_cursor message)
{
	struct numbers in = numbers_of(r, message);
	const char *path = text_at(r, in.at[MAPPING_PATH]), *extension = strrchr(path, '.');
	uint8_t id[64];
	size_t size = decode_hex(text_at(r, in.at[MAPPING_BUILD_ID]), id, sizeof(id));
	struct mapping mapping = {
		.bias = in.at[MAPPING_OFFSET] - in.at[MAPPING_START],
		.is_kernel = !strncmp(path, "[kernel", 7) ||
			     (extension && !strcmp(extension, ".ko")),
	};

	if (*path) {
		mapping.id = bee_profile_add_mapping(r->profile, path, id, size);
		mapping.file = bee_addresses_add_build(r->addresses, path, id, size);
	}
	if (!r->profile->title && !mapping.is_kernel)
		r->profile->title = text_id(r, in.at[MAPPING_PATH]);
	bee_vec_push(&r->mappings, mapping);
	bee_map_put(&r->mapping_ids, in.at[MAPPING_ID], r->mappings.len);
	return 0;
}

static int read_function(struct reader *r, struct bee_cursor message)
{
	struct numbers in = numbers_of(r, message);
	uint32_t symbol = text_id(r, in.at[FUNCTION_SYMBOL]);
	struct bee_profile_function function = {
		.name = text_id(r, in.at[FUNCTION_NAME]) ?: symbol,
		.source = text_id(r, in.at[FUNCTION_SOURCE]),
	};
	const char *name = bee_profile_text(r->profile, function.name);
	char *demangled = bee_demangle_short(name);

	symbol = symbol ?: function.name;
	if (demangled || !*name)
		function.name = bee_profile_add_text(r->profile, demangled ?: "[unknown]");
	function.symbol = symbol == function.name ? 0 : symbol;
	free(demangled);
	bee_vec_push(&r->functions, function);
	bee_map_put(&r->function_ids, in.at[FUNCTION_ID], r->functions.len);
	return 0;
}

static uint32_t read_line(struct reader *r, struct bee_cursor message,
			  const struct mapping *mapping, struct bee_profile_location location)
{
	struct numbers in = numbers_of(r, message);
	uint64_t index = bee_map_get(&r->function_ids, in.at[LINE_FUNCTION]);
	struct bee_profile_function function;

	r->is_damaged |= !index;
	if (!index)
		return 0;
	function = r->functions.at[index - 1];
	function.mapping = mapping->id;
	function.kind = mapping->is_kernel ?
				BEE_FRAME_KERNEL :
				bee_kind_of_name(bee_profile_text(r->profile, function.name));
	location.function = bee_profile_add_function(r->profile, &function);
	location.line = (uint32_t)in.at[LINE_NUMBER];
	return bee_profile_add_location(r->profile, &location);
}

static int read_location(struct reader *r, struct bee_cursor message)
{
	struct numbers in = numbers_of(r, message);
	uint64_t index = bee_map_get(&r->mapping_ids, in.at[LOCATION_MAPPING]);
	struct mapping mapping = index ? r->mappings.at[index - 1] : (struct mapping){ 0 };
	struct bee_profile_location location = { .offset = in.at[LOCATION_ADDRESS] + mapping.bias };
	struct place place = { .first = r->locations.len };
	struct bee_cursor lines = message;
	size_t left = 0;

	for (struct bee_proto_field field; bee_proto_next(&lines, &field);)
		left += field.number == LOCATION_LINE;
	for (struct bee_proto_field field; bee_proto_next(&message, &field);) {
		if (field.number == LOCATION_LINE) {
			location.is_inlined = --left > 0;
			bee_vec_push(&r->locations, read_line(r, field.bytes, &mapping, location));
		}
	}
	if (r->locations.len == place.first && mapping.file && !mapping.is_kernel) {
		place.frame = bee_addresses_add_frame(r->addresses, mapping.file, location.offset);
		r->has_bare_addresses = true;
	} else if (r->locations.len == place.first) {
		char name[sizeof("0x0123456789abcdef")];

		snprintf(name, sizeof(name), "0x%" PRIx64, in.at[LOCATION_ADDRESS]);
		bee_vec_push(&r->locations,
			     bee_profile_add_named(
				     r->profile, mapping.is_kernel ? "[kernel]" : name,
				     mapping.is_kernel ? BEE_FRAME_KERNEL : BEE_FRAME_USER));
	}
	place.count = r->locations.len - place.first;
	bee_vec_push(&r->places, place);
	bee_map_put(&r->place_ids, in.at[LOCATION_ID], r->places.len);
	return 0;
}

struct sample {
	struct bee_profile_thread thread;
	int64_t values[MAX_TYPES];
	size_t nr_values, depth;
	bool is_marked_as_base;
};

static void read_label(struct reader *r, struct bee_cursor message, struct sample *sample)
{
	struct numbers label = numbers_of(r, message);
	const char *key = text_at(r, label.at[LABEL_KEY]);

	if (!strcmp(key, "thread") || !strcmp(key, "thread_name") || !strcmp(key, "comm"))
		sample->thread.name = text_id(r, label.at[LABEL_TEXT]);
	else if (!strcmp(key, "pprof::base"))
		sample->is_marked_as_base = true;
	else if (!strcmp(key, "group"))
		sample->thread.group = text_id(r, label.at[LABEL_TEXT]);
	else if (!strcmp(key, "process"))
		sample->thread.process_name = text_id(r, label.at[LABEL_TEXT]);
	else if (!strcmp(key, "pid"))
		sample->thread.pid = (uint32_t)label.at[LABEL_NUMBER];
	else if (!strcmp(key, "tid"))
		sample->thread.tid = (uint32_t)label.at[LABEL_NUMBER];
}

static void take_number(struct reader *r, uint64_t field, uint64_t value, struct sample *sample)
{
	uint64_t place = field == SAMPLE_LOCATION ? bee_map_get(&r->place_ids, value) : 0;

	if (place && sample->depth <= BEE_IMPORT_MAX_DEPTH) {
		bee_vec_push(&r->path, (uint32_t)place - 1);
		sample->depth += r->places.at[place - 1].count ?: 1;
	} else if (field == SAMPLE_VALUE && sample->nr_values < r->nr_types) {
		sample->values[sample->nr_values++] = (int64_t)value;
	} else if (!place) {
		r->is_damaged = true;
	}
}

static uint32_t stack_of_path(struct reader *r)
{
	uint32_t stack = 0;

	while (r->path.len) {
		const struct place *place = &r->places.at[r->path.at[--r->path.len]];

		if (place->frame)
			stack = bee_addresses_add_call(r->addresses, stack, place->frame);
		for (size_t i = place->count; i--;)
			stack = bee_profile_add_call(r->profile, stack,
						     r->locations.at[place->first + i]);
	}
	return stack;
}

/* The first negative weight shows it to be one. */
static int begin_comparison(struct reader *r, const struct sample *sample)
{
	if (bee_import_begin_base(r->import) < 0)
		return -1;
	r->is_comparison = true;
	for (size_t i = 0; i < r->nr_types; i++) {
		struct bee_profile_view view = r->profile->views.at[r->types[i].view];

		r->types[i].base_view = bee_profile_add_view(r->profile, &view);
	}
	/* pprof's -base subtracts, where its -diff_base keeps both sides. */
	if (!sample->is_marked_as_base)
		bee_report_note(
			&r->profile->report,
			"the input holds only changes, so the base is what shrank, and the "
			"rest what grew; for both sides, give the two profiles with --base and -i");
	return 0;
}

/* Leaves its locations in the reader's path. */
static struct sample parse_sample(struct reader *r, struct bee_cursor message)
{
	struct sample sample = { 0 };

	r->path.len = 0;
	for (struct bee_proto_field field; bee_proto_next(&message, &field);) {
		if (field.number == SAMPLE_LABEL)
			read_label(r, field.bytes, &sample);
		if (field.number != SAMPLE_LOCATION && field.number != SAMPLE_VALUE)
			continue;
		/* Repeated numbers come packed, or one to a field. */
		if (!field.has_bytes)
			take_number(r, field.number, field.value, &sample);
		while (bee_cursor_left(&field.bytes))
			take_number(r, field.number, bee_take_varint(&field.bytes), &sample);
		r->is_damaged |= field.bytes.failed;
	}
	r->is_damaged |= message.failed || sample.nr_values != r->nr_types;
	return sample;
}

/* Naming opens files, and warns of those that it lacks. A damaged input should cause neither. */
static int check_sample(struct reader *r, struct bee_cursor message)
{
	if (r->has_bare_addresses)
		parse_sample(r, message);
	return 0;
}

static int read_sample(struct reader *r, struct bee_cursor message)
{
	struct sample sample = parse_sample(r, message);
	uint32_t thread = 0, stack;

	if (bee_import_count_stack(r->import, sample.depth) < 0)
		return -1;
	stack = stack_of_path(r);
	if (sample.thread.name || sample.thread.group || sample.thread.pid || sample.thread.tid)
		thread = bee_profile_add_thread(r->profile, &sample.thread);
	for (size_t i = 0; i < sample.nr_values; i++) {
		double weight = (double)sample.values[i] * r->types[i].scale;

		if (weight < 0 && !r->is_comparison && begin_comparison(r, &sample) < 0)
			return -1;
		bee_profile_add_weight(r->profile,
				       weight < 0 ? r->types[i].base_view : r->types[i].view,
				       thread, stack, 0, fabs(weight));
	}
	return 0;
}

static int read_parts(struct reader *r, struct bee_cursor whole)
{
	static const struct {
		uint64_t field;
		int (*read)(struct reader *r, struct bee_cursor message);
	} passes[] = {
		{ PPROF_STRING, read_string },	   { PPROF_PERIOD_TYPE, read_period_type },
		{ PPROF_SAMPLE_TYPE, read_type },  { PPROF_MAPPING, read_mapping },
		{ PPROF_FUNCTION, read_function }, { PPROF_LOCATION, read_location },
		{ PPROF_SAMPLE, check_sample },	   { PPROF_SAMPLE, read_sample },
	};

	for (size_t i = 0; i < BEE_ARRAY_LEN(passes); i++) {
		struct bee_cursor message = whole;

		for (struct bee_proto_field field;
		     !r->is_damaged && bee_proto_next(&message, &field);)
			if (field.number == passes[i].field && passes[i].read(r, field.bytes) < 0)
				return -1;
	}
	if (r->is_damaged || !r->nr_types)
		return bee_import_fail(r->import, "is a damaged pprof file; write it again");
	return 0;
}

int bee_import_pprof(struct bee_import *import)
{
	struct bee_cursor whole = bee_cursor(import->bytes.at, import->bytes.len);
	struct bee_profile *profile = import->profile;
	struct reader r = { import, profile, bee_addresses_create(import) };
	int result;

	r.header = numbers_of(&r, whole);
	profile->duration_ns += r.header.at[PPROF_DURATION_NS];
	profile->start_realtime_ns = profile->start_realtime_ns ?: r.header.at[PPROF_TIME_NS];
	result = read_parts(&r, whole);
	bee_addresses_destroy(r.addresses);
	bee_vec_free(&r.texts);
	bee_vec_free(&r.mappings);
	bee_vec_free(&r.functions);
	bee_vec_free(&r.places);
	bee_vec_free(&r.locations);
	bee_vec_free(&r.path);
	bee_map_free(&r.mapping_ids);
	bee_map_free(&r.function_ids);
	bee_map_free(&r.place_ids);
	return result;
}
