// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/names.h"

#include "analysis/names_lookup.h"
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
	struct bee_intern texts;
	BEE_VEC(struct spellings) spellings; /* by the symbol's text, so each is demangled once */
	struct frame_functions *frames;
	size_t nr_frames;
};

static const char *keep_text(struct bee_namer *namer, const char *text)
{
	return bee_intern_get(&namer->texts, bee_intern_text(&namer->texts, text));
}

static const char *keep_demangled(struct bee_namer *namer, char *demangled, const char *symbol)
{
	const char *kept = demangled && *demangled ? keep_text(namer, demangled) : symbol;

	free(demangled);
	return kept;
}

static void add_function(void *context, const struct bee_found_name *found)
{
	struct bee_namer *namer = context;
	struct frame_functions *functions = &namer->frames[found->frame];
	uint32_t id = bee_intern_text(&namer->texts, *found->symbol ? found->symbol : "[unknown]");
	const char *symbol = bee_intern_get(&namer->texts, id);
	struct spellings *spellings = bee_vec_slot(&namer->spellings, id);

	if (!spellings->name) {
		spellings->name = keep_demangled(namer, bee_demangle_short(symbol), symbol);
		spellings->full_name = keep_demangled(namer, bee_demangle(symbol), symbol);
	}
	functions->at = bee_realloc(functions->at, functions->len + 1, sizeof(*functions->at));
	functions->at[functions->len++] = (struct bee_function){
		.name = spellings->name,
		.full_name = spellings->full_name,
		.symbol = symbol,
		.source = keep_text(namer, found->source),
		.line = found->line,
		.is_inlined = found->flags & BEE_NAME_INLINED,
		.is_unknown = found->flags & BEE_NAME_UNKNOWN,
	};
}

struct bee_namer *bee_namer_create(struct bee_capture *capture,
				   const struct bee_naming_options *options)
{
	struct bee_namer *namer = bee_new(struct bee_namer);

	namer->lookup = (struct bee_name_lookup){ capture, options, add_function, namer };
	namer->nr_frames = capture->frames.len;
	namer->frames = bee_alloc(capture->frames.len, sizeof(*namer->frames));
	bee_name_lookup_start(&namer->lookup);
	add_function(namer, &(struct bee_found_name){ 0, "", "", 0, BEE_NAME_UNKNOWN });
	return namer;
}

void bee_namer_destroy(struct bee_namer *namer)
{
	if (!namer)
		return;
	for (size_t frame = 0; frame < namer->nr_frames; frame++)
		free(namer->frames[frame].at);
	free(namer->frames);
	bee_vec_free(&namer->spellings);
	bee_vec_free(&namer->lookup.unnamed);
	bee_intern_free(&namer->texts);
	free(namer);
}

static void add_stored_functions(struct bee_namer *namer, uint32_t frame)
{
	const struct bee_capture *capture = namer->lookup.capture;
	struct bee_name_span span = capture->frame_names.at[frame];

	for (uint32_t i = 0; i < span.count; i++) {
		const struct bee_name_info *name = &capture->names.at[span.first + i];
		struct bee_found_name found = { frame, bee_capture_text(capture, name->function),
						bee_capture_text(capture, name->source), name->line,
						name->flags };

		add_function(namer, &found);
	}
}

size_t bee_name_frame(struct bee_namer *namer, uint32_t frame, const struct bee_function **out)
{
	const struct frame_functions *functions = &namer->frames[frame];

	if (!functions->len)
		add_stored_functions(namer, frame);
	if (!functions->len)
		bee_name_lookup_file(&namer->lookup, namer->lookup.capture->frames.at[frame].file,
				     NULL);
	*out = functions->at;
	return functions->len;
}
