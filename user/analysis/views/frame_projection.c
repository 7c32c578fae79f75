// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/frame_projection.h"

void bee_frame_projection_free(struct bee_frame_projection *projection)
{
	bee_vec_free(&projection->frames);
	bee_vec_free(&projection->locations);
	bee_vec_free(&projection->mappings);
}

static enum bee_frame_kind frame_kind(const struct bee_file_info *file)
{
	enum bee_file_kind kind = file->kind;

	if (file->language)
		return bee_frame_kind_of(file->language);
	if (kind == BEE_FILE_KERNEL || kind == BEE_FILE_MODULE)
		return BEE_FRAME_KERNEL;
	return kind == BEE_FILE_JIT ? BEE_FRAME_JIT : BEE_FRAME_USER;
}

static uint32_t add_unless_same(struct bee_profile *profile, const char *text, const char *name)
{
	return strcmp(text, name) != 0 ? bee_profile_add_text(profile, text) : 0;
}

static uint32_t add_function(struct bee_frame_projection *projection,
			     const struct bee_file_info *file, const struct bee_function *function)
{
	const struct bee_frame_table *table = bee_namer_table(projection->namer);
	struct bee_profile *profile = projection->profile;
	struct bee_profile_function made = { .kind = frame_kind(file) };
	uint32_t *mapping = bee_vec_slot(&projection->mappings, file - table->files);

	made.name = bee_profile_add_text(profile, function->name);
	made.full_name = add_unless_same(profile, function->full_name, function->name);
	made.symbol = add_unless_same(profile, function->symbol, function->name);
	made.source = bee_profile_add_text(profile, function->source);
	if (!*mapping)
		*mapping = bee_profile_add_mapping(profile, bee_frame_table_text(table, file->path),
						   bee_frame_table_text(table, file->build_id),
						   bee_intern_size(table->texts, file->build_id));
	made.mapping = *mapping;
	return bee_profile_add_function(profile, &made);
}

static void add_locations(struct bee_frame_projection *projection, uint32_t frame)
{
	const struct bee_frame_table *table = bee_namer_table(projection->namer);
	const struct bee_frame *place = &table->frames[frame];
	const struct bee_function *functions;
	size_t count = bee_name_frame(projection->namer, frame, &functions);

	for (const struct bee_function *function = functions; count--; function++) {
		struct bee_profile_location location = {
			.offset = table->files[place->file].language ? 0 : place->offset,
			.function = add_function(projection, &table->files[place->file], function),
			.line = function->line,
			.is_inlined = function->is_inlined,
		};

		bee_vec_push(&projection->locations,
			     bee_profile_add_location(projection->profile, &location));
	}
	bee_vec_push(&projection->locations, 0);
}

uint32_t bee_project_frame(struct bee_frame_projection *projection, uint32_t caller, uint32_t frame)
{
	uint32_t *run = bee_vec_slot(&projection->frames, frame);

	if (!*run) {
		*run = (uint32_t)projection->locations.len + 1;
		add_locations(projection, frame);
	}
	for (const uint32_t *location = &projection->locations.at[*run - 1]; *location; location++)
		caller = bee_profile_add_call(projection->profile, caller, *location);
	return caller;
}
