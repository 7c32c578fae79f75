// SPDX-License-Identifier: GPL-2.0-or-later
/* pprof's gzipped Profile message. Each part is written when it is first used. */
#include "analysis/profile/metrics.h"
#include "analysis/profile/pprof_fields.h"
#include "base/deflater.h"
#include "base/proto.h"
#include "base/text.h"
#include "export/format.h"

#define CHUNK_BYTES ((size_t)64 * 1024)

/* One sample type. The CPU view gives two: its samples, and the time that they stand for. */
struct column {
	uint32_t view;
	const struct bee_profile_view *base;
	double scale;
};

struct mapping {
	uint32_t id; /* the profile's */
	bool is_kernel, has_lines;
	uint64_t limit;
	double weight; /* of the stacks that start in it */
};

struct writer {
	const struct bee_profile *profile;
	FILE *out;
	z_stream zip;
	struct bee_buf buf, scratch;
	struct bee_intern strings, functions, mapping_ids, places;
	BEE_VEC(struct column) columns;
	BEE_VEC(struct mapping) mappings;
	BEE_VEC(uint32_t) path, place_ids;
	double rounding; /* how much of the shown view's weight was lost or gained */
};

/* What one thread's stack weighs in each column. */
struct row {
	uint32_t thread, stack, is_base;
};

static void compress_buffer(struct writer *w, int flush)
{
	struct bee_buf zipped = { 0 };

	bee_deflate(&w->zip, &w->buf, flush, &zipped);
	fwrite(zipped.at, 1, zipped.len, w->out);
	free(zipped.at);
}

static void put_string(struct writer *w, uint32_t field, const char *text)
{
	bee_proto_uint(&w->buf, field, bee_intern_text(&w->strings, text));
}

static void put_text(struct writer *w, uint32_t field, uint32_t text)
{
	put_string(w, field, bee_profile_text(w->profile, text));
}

static void put_type(struct writer *w, uint32_t field, const char *name, enum bee_unit unit)
{
	size_t start = bee_proto_begin(&w->buf, field);

	put_string(w, TYPE_NAME, name);
	put_string(w, TYPE_UNIT, bee_unit_name(unit));
	bee_proto_end(&w->buf, start);
}

static bool is_written(const struct bee_profile *profile, uint32_t view)
{
	return bee_profile_view_is_whole(profile, view) && !profile->views.at[view].is_extra;
}

static void put_header(struct writer *w)
{
	const struct bee_profile *profile = w->profile;
	const char *shown = bee_metric_of_view(bee_profile_shown(profile));
	struct bee_buf coverage = { 0 };
	bool has_cpu_time = false, has_period = false;

	for (uint32_t i = 0; i < profile->views.len; i++)
		has_cpu_time |= is_written(profile, i) &&
				!strcmp(profile->views.at[i].name, "cpu-time");
	for (uint32_t i = 0; i < profile->views.len; i++) {
		const struct bee_profile_view *view = &profile->views.at[i];
		struct column column = { i, bee_profile_base(profile, i), 1 };

		if (!is_written(profile, i))
			continue;
		put_type(w, PPROF_SAMPLE_TYPE, bee_metric_of_view(view), view->unit);
		bee_vec_push(&w->columns, column);
		if (!view->period_ns || strcmp(view->name, "cpu") != 0)
			continue;
		put_type(w, PPROF_PERIOD_TYPE, "cpu", BEE_UNIT_NS);
		bee_proto_uint(&w->buf, PPROF_PERIOD, view->period_ns);
		has_period = true;
		if (!has_cpu_time) {
			put_type(w, PPROF_SAMPLE_TYPE, "cpu", BEE_UNIT_NS);
			column.scale = (double)view->period_ns;
			bee_vec_push(&w->columns, column);
		}
	}
	/* It may be empty, but parts of Pyroscope crash if it is absent. */
	if (!has_period)
		bee_proto_end(&w->buf, bee_proto_begin(&w->buf, PPROF_PERIOD_TYPE));
	put_string(w, PPROF_DEFAULT_TYPE, shown);
	bee_proto_uint(&w->buf, PPROF_TIME_NS, profile->start_realtime_ns);
	bee_proto_uint(&w->buf, PPROF_DURATION_NS, profile->duration_ns);
	if (*bee_profile_coverage(profile, &coverage))
		put_string(w, PPROF_COMMENT, bee_buf_text(&coverage));
	bee_vec_free(&coverage);
	bee_vec_for_each(note, &profile->report.notes)
		put_string(w, PPROF_COMMENT, *note);
}

/* Numbers @bytes from 1, and tells whether they are new. */
static bool number(struct bee_intern *ids, const void *bytes, size_t size, uint32_t *id)
{
	uint32_t last = bee_intern_last(ids);

	*id = bee_intern(ids, bytes, size);
	return *id > last;
}

static uint32_t function_id(struct writer *w, uint32_t ours)
{
	const struct bee_profile_function *function = bee_profile_function(w->profile, ours);
	uint32_t id;

	if (number(&w->functions, &ours, sizeof(ours), &id)) {
		size_t start = bee_proto_begin(&w->buf, PPROF_FUNCTION);

		bee_proto_uint(&w->buf, FUNCTION_ID, id);
		put_text(w, FUNCTION_NAME, function->name);
		/* pprof demangles a name that equals its symbol, and would cut "f(x)" to "f". */
		put_text(w, FUNCTION_SYMBOL, function->symbol);
		put_text(w, FUNCTION_SOURCE, function->source);
		bee_proto_end(&w->buf, start);
	}
	return id;
}

/* Kernel frames from folded stacks have no file, but get a mapping that tells what they are. */
static uint32_t mapping_id(struct writer *w, const struct bee_profile_location *location)
{
	const struct bee_profile_function *function =
		bee_profile_function(w->profile, location->function);
	uint32_t key[] = { function->mapping, function->kind == BEE_FRAME_KERNEL }, id;
	struct mapping *mapping;

	if (!key[0] && !key[1])
		return 0;
	id = bee_intern(&w->mapping_ids, key, sizeof(key));
	mapping = bee_vec_slot(&w->mappings, id - 1);
	mapping->id = key[0];
	mapping->is_kernel = key[1];
	mapping->has_lines |= location->line != 0;
	mapping->limit = BEE_MAX(mapping->limit, location->offset + 1);
	return id;
}

/* pprof's location is one real frame and all that is inlined there, the innermost first. */
static uint32_t place_id(struct writer *w, const uint32_t *locations, size_t count)
{
	const struct bee_profile_location *outer =
		bee_profile_location(w->profile, locations[count - 1]);
	uint32_t id;
	size_t start;

	if (!number(&w->places, locations, count * sizeof(*locations), &id))
		return id;
	for (size_t i = 0; i < count; i++)
		function_id(w, bee_profile_location(w->profile, locations[i])->function);
	start = bee_proto_begin(&w->buf, PPROF_LOCATION);
	bee_proto_uint(&w->buf, LOCATION_ID, id);
	bee_proto_uint(&w->buf, LOCATION_MAPPING, mapping_id(w, outer));
	bee_proto_uint(&w->buf, LOCATION_ADDRESS, outer->offset);
	for (size_t i = 0; i < count; i++) {
		const struct bee_profile_location *at =
			bee_profile_location(w->profile, locations[i]);
		size_t line = bee_proto_begin(&w->buf, LOCATION_LINE);

		bee_proto_uint(&w->buf, LINE_FUNCTION, function_id(w, at->function));
		bee_proto_uint(&w->buf, LINE_NUMBER, at->line);
		bee_proto_end(&w->buf, line);
	}
	bee_proto_end(&w->buf, start);
	return id;
}

/* The outermost comes first. */
static void find_places(struct writer *w, uint32_t stack)
{
	w->path.len = w->place_ids.len = 0;
	for (; stack; stack = w->profile->nodes.at[stack].caller)
		bee_vec_push(&w->path, w->profile->nodes.at[stack].location);
	for (size_t end = w->path.len, start; end; end = start) {
		for (start = end - 1; start; start--)
			if (!bee_profile_location(w->profile, w->path.at[start - 1])->is_inlined)
				break;
		bee_vec_push(&w->place_ids, place_id(w, &w->path.at[start], end - start));
	}
}

static void credit_outermost_program(struct writer *w, double weight)
{
	for (size_t i = w->path.len; i--;) {
		uint32_t id = mapping_id(w, bee_profile_location(w->profile, w->path.at[i]));

		if (id && !w->mappings.at[id - 1].is_kernel)
			w->mappings.at[id - 1].weight += weight;
		if (id)
			return;
	}
}

static void put_label(struct writer *w, const char *key, const char *text, uint32_t value)
{
	size_t start;

	if (!*text && !value)
		return;
	start = bee_proto_begin(&w->buf, SAMPLE_LABEL);
	put_string(w, LABEL_KEY, key);
	if (value)
		bee_proto_uint(&w->buf, LABEL_NUMBER, value);
	else
		put_string(w, LABEL_TEXT, text);
	bee_proto_end(&w->buf, start);
}

/* As with pprof's own -diff_base, the base's samples are negative and labelled. */
static void put_sample(struct writer *w, const struct row *row, const double *weights)
{
	const struct bee_profile_thread *thread = bee_profile_thread(w->profile, row->thread);
	size_t start, list;

	find_places(w, row->stack);
	credit_outermost_program(w, weights[0]);
	start = bee_proto_begin(&w->buf, PPROF_SAMPLE);
	list = bee_proto_begin(&w->buf, SAMPLE_LOCATION);
	for (size_t i = w->place_ids.len; i--;)
		bee_buf_varint(&w->buf, w->place_ids.at[i]);
	bee_proto_end(&w->buf, list);
	list = bee_proto_begin(&w->buf, SAMPLE_VALUE);
	for (size_t i = 0; i < w->columns.len; i++) {
		int64_t value = llround(fmin(weights[i] * w->columns.at[i].scale, 9e18));

		if (w->columns.at[i].view == w->profile->shown_view && w->columns.at[i].scale == 1)
			w->rounding += fabs(weights[i] - (double)value);
		bee_buf_varint(&w->buf, (uint64_t)(row->is_base ? -value : value));
	}
	bee_proto_end(&w->buf, list);
	put_label(w, "thread", bee_profile_text(w->profile, thread->name), 0);
	put_label(w, "process", bee_profile_text(w->profile, thread->process_name), 0);
	put_label(w, "group", bee_profile_text(w->profile, thread->group), 0);
	put_label(w, "wait_kind", bee_profile_text(w->profile, thread->wait_kind), 0);
	put_label(w, "wait", bee_profile_text(w->profile, thread->wait), 0);
	put_label(w, "pid", "", thread->pid);
	put_label(w, "tid", "", thread->tid);
	put_label(w, "pprof::base", row->is_base ? "true" : "", 0);
	bee_proto_end(&w->buf, start);
}

static void put_samples(struct writer *w)
{
	const struct bee_profile *profile = w->profile;
	size_t width = w->columns.len;
	BEE_VEC(double) weights = { 0 };
	struct bee_intern rows = { 0 };

	bee_vec_for_each(sample, &profile->samples) {
		const struct bee_profile_view *view = &profile->views.at[sample->view];
		struct row row = { sample->thread, sample->stack, view->is_base };

		for (size_t i = 0; i < width; i++) {
			size_t first;

			if (w->columns.at[i].view != sample->view && w->columns.at[i].base != view)
				continue;
			first = (bee_intern(&rows, &row, sizeof(row)) - 1) * width;
			*bee_vec_slot(&weights, first + width - 1) += 0;
			weights.at[first + i] += sample->weight;
		}
	}
	for (uint32_t id = 1; id <= bee_intern_last(&rows) && weights.at; id++) {
		put_sample(w, (const void *)bee_intern_get(&rows, id),
			   &weights.at[(id - 1) * width]);
		if (w->buf.len >= CHUNK_BYTES)
			compress_buffer(w, Z_NO_FLUSH);
	}
	bee_intern_free(&rows);
	bee_vec_free(&weights);
}

/* Tools know kernel code by these names. */
static const char *mapping_path(struct writer *w, const char *path, bool is_kernel)
{
	if (!is_kernel || bee_has_extension(path, ".ko"))
		return path;
	if (!*path || !strncmp(path, "[kernel", strlen("[kernel")))
		return "[kernel.kallsyms]";
	w->scratch.len = 0;
	bee_buf_add_text(&w->scratch, path);
	bee_buf_add_text(&w->scratch, ".ko");
	return bee_buf_text(&w->scratch);
}

/* Every file lies at address 0, so an address is an offset in its file. */
static void put_mapping(struct writer *w, uint32_t id, const struct mapping *mapping)
{
	const struct bee_profile_mapping *file = bee_profile_mapping(w->profile, mapping->id);
	size_t start = bee_proto_begin(&w->buf, PPROF_MAPPING);

	bee_proto_uint(&w->buf, MAPPING_ID, id);
	bee_proto_uint(&w->buf, MAPPING_LIMIT, mapping->limit);
	put_string(w, MAPPING_PATH,
		   mapping_path(w, bee_profile_text(w->profile, file->path), mapping->is_kernel));
	put_string(w, MAPPING_BUILD_ID, bee_profile_build_id(w->profile, file, &w->scratch));
	bee_proto_uint(&w->buf, MAPPING_HAS_FUNCTIONS, true);
	for (uint32_t field = MAPPING_HAS_SOURCES; field <= MAPPING_HAS_INLINES; field++)
		bee_proto_uint(&w->buf, field, mapping->has_lines);
	bee_proto_end(&w->buf, start);
}

/* pprof takes the first for the main program: let that be the one where most stacks start. */
static void put_mappings(struct writer *w)
{
	uint32_t first = 0;

	for (uint32_t i = 1; i < w->mappings.len; i++)
		if (w->mappings.at[i].weight > w->mappings.at[first].weight)
			first = i;
	for (uint32_t n = 0; n < w->mappings.len; n++) {
		uint32_t i = (first + n) % (uint32_t)w->mappings.len;

		put_mapping(w, i + 1, &w->mappings.at[i]);
	}
}

void bee_write_pprof(const struct bee_profile *profile, FILE *out)
{
	struct writer w = { profile, out };

	bee_deflater_init_gzip(&w.zip);
	put_header(&w);
	put_samples(&w);
	put_mappings(&w);
	for (uint32_t id = 0; id <= bee_intern_last(&w.strings); id++)
		bee_proto_text(&w.buf, PPROF_STRING, bee_intern_get(&w.strings, id));
	compress_buffer(&w, Z_FINISH);
	deflateEnd(&w.zip);
	if (w.rounding > bee_profile_shown(profile)->total / 100)
		bee_warn("pprof holds only whole weights, and rounding changed these by over 1%%; "
			 "use another format, or multiply the input's weights");

	bee_vec_free(&w.buf);
	bee_vec_free(&w.scratch);
	bee_intern_free(&w.strings);
	bee_intern_free(&w.functions);
	bee_intern_free(&w.mapping_ids);
	bee_intern_free(&w.places);
	bee_vec_free(&w.columns);
	bee_vec_free(&w.mappings);
	bee_vec_free(&w.path);
	bee_vec_free(&w.place_ids);
}
