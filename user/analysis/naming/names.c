// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/naming/names.h"

#include "analysis/naming/deferred.h"
#include "analysis/naming/lookup.h"
#include "symbols/demangle.h"

struct spellings {
	const char *name, *full_name;
};

struct frame_functions {
	struct bee_function *at;
	size_t len;
};

struct bee_namer {
	struct bee_name_lookup lookup;
	struct bee_deferred *deferred;
	BEE_VEC(bool) was_looked_up; /* by file */
	struct bee_intern texts;
	BEE_VEC(struct spellings) spellings; /* by the symbol's text, so each is demangled once */
	struct frame_functions *frames;
	size_t nr_frames;
};

static const char *keep_text(struct bee_namer *namer, const char *text)
{
	return bee_intern_get(&namer->texts, bee_intern_text(&namer->texts, text));
}

/* Frees @made, which may be NULL. */
static const char *keep_or(struct bee_namer *namer, char *made, const char *otherwise)
{
	const char *kept = made && *made ? keep_text(namer, made) : otherwise;

	free(made);
	return kept;
}

static const char *with_line(struct bee_namer *namer, const char *name,
			     const struct bee_found_name *found)
{
	if (!namer->lookup.finder.options->shows_lines || !found->line)
		return name;
	return keep_or(namer, bee_format("%s (%s:%u)", name, basename(found->source), found->line),
		       name);
}

static void add_function(void *context, const struct bee_found_name *found)
{
	struct bee_namer *namer = context;
	struct frame_functions *functions = &namer->frames[found->frame];
	uint32_t id = bee_intern_text(&namer->texts, *found->symbol ? found->symbol : "[unknown]");
	const char *symbol = bee_intern_get(&namer->texts, id);
	const struct bee_frame_table *table = &namer->lookup.finder.table;
	/* A language's names only look mangled by chance. */
	struct spellings as_written = { .name = symbol, .full_name = symbol };
	struct spellings *spellings =
		found->frame && table->files[table->frames[found->frame].file].language ?
			&as_written :
			bee_vec_slot(&namer->spellings, id);

	if (!spellings->name) {
		spellings->name = keep_or(namer, bee_demangle_short(symbol), symbol);
		spellings->full_name = keep_or(namer, bee_demangle(symbol), symbol);
	}
	functions->at = bee_realloc(functions->at, functions->len + 1, sizeof(*functions->at));
	functions->at[functions->len++] = (struct bee_function){
		.name = with_line(namer, spellings->name, found),
		.full_name = spellings->full_name,
		.symbol = symbol,
		.source = keep_text(namer, found->source),
		.line = found->line,
		.is_inlined = found->flags & (BEE_NAME_INLINED | BEE_NAME_INLINED_IN_CALLER),
		.is_unknown = found->flags & BEE_NAME_UNKNOWN,
	};
}

static struct bee_namer *new_namer(const struct bee_frame_table *table,
				   const struct bee_naming_options *options)
{
	struct bee_namer *namer = bee_new(struct bee_namer);

	namer->lookup = (struct bee_name_lookup){ .found = add_function, .context = namer };
	bee_finder_init(&namer->lookup.finder, table, options);
	return namer;
}

/* The table must be complete by now. */
static void start_naming(struct bee_namer *namer)
{
	namer->nr_frames = namer->lookup.finder.table.nr_frames;
	namer->frames = bee_alloc(namer->nr_frames, sizeof(*namer->frames));
	bee_name_lookup_start(&namer->lookup);
	add_function(namer, &(struct bee_found_name){
				    .symbol = "", .source = "", .flags = BEE_NAME_UNKNOWN });
}

struct bee_namer *bee_namer_create(const struct bee_frame_table *table,
				   const struct bee_naming_options *options)
{
	struct bee_namer *namer = new_namer(table, options);

	start_naming(namer);
	return namer;
}

struct bee_namer *bee_namer_for_capture(struct bee_capture *capture,
					const struct bee_naming_options *options)
{
	struct bee_frame_table table = bee_frame_table_of(capture);
	struct bee_namer *namer = new_namer(&table, options);

	capture->folds_frames = !options->shows_interpreters;
	if (options->symfs || options->debug_dirs.len) {
		namer->deferred = bee_deferred_create(capture, &namer->lookup.finder);
		/* Unwinding has added frames. */
		namer->lookup.finder.table = bee_frame_table_of(capture);
	}
	start_naming(namer);
	return namer;
}

const struct bee_frame_table *bee_namer_table(const struct bee_namer *namer)
{
	return &namer->lookup.finder.table;
}

void bee_namer_destroy(struct bee_namer *namer)
{
	if (!namer)
		return;
	for (size_t frame = 0; frame < namer->nr_frames; frame++)
		free(namer->frames[frame].at);
	free(namer->frames);
	bee_vec_free(&namer->spellings);
	bee_vec_free(&namer->was_looked_up);
	bee_deferred_destroy(namer->deferred);
	bee_name_lookup_free(&namer->lookup);
	bee_intern_free(&namer->texts);
	free(namer);
}

static void add_stored_functions(struct bee_namer *namer, uint32_t frame)
{
	const struct bee_frame_table *table = &namer->lookup.finder.table;
	struct bee_name_range range = bee_stored_names(table, frame);

	for (uint32_t i = 0; i < range.count; i++) {
		const struct bee_name_info *name = &table->names[range.first + i];
		struct bee_found_name found = { frame, bee_frame_table_text(table, name->function),
						bee_frame_table_text(table, name->source),
						name->line, name->flags };

		add_function(namer, &found);
	}
}

size_t bee_name_frame(struct bee_namer *namer, uint32_t frame, const struct bee_function **out)
{
	const struct bee_finder *finder = &namer->lookup.finder;
	const struct frame_functions *functions = &namer->frames[frame];
	uint32_t file = finder->table.frames[frame].file;
	bool *was_looked_up = bee_vec_slot(&namer->was_looked_up, file);

	if (!*was_looked_up)
		bee_name_lookup_file(&namer->lookup, file, NULL);
	*was_looked_up = true;
	if (!functions->len)
		add_stored_functions(namer, frame);
	*out = functions->at;
	return finder->options->no_inlines ? 1 : functions->len;
}

void bee_namer_add_notes(const struct bee_namer *namer, struct bee_report *report)
{
	bee_name_lookup_add_notes(&namer->lookup, report);
}

bool bee_names_lack_something(const struct bee_namer *namer)
{
	struct bee_report report = { 0 };

	bee_namer_add_notes(namer, &report);

	bool has_notes = report.notes.len;

	bee_report_free(&report);
	return has_notes;
}
