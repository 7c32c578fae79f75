// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts a number into the name of each output. */
#include "cli/numbered_outputs.h"

#include "base/outfile.h"
#include "record/store/numbering.h"

static size_t stem_size(const struct bee_output *output)
{
	size_t size = strlen(output->path), longest = 0;

	for (const char *const *extension = output->format->extensions; *extension; extension++)
		if (bee_has_extension(output->path, *extension))
			longest = BEE_MAX(longest, strlen(*extension));
	return size - longest;
}

unsigned int bee_last_output_number(const struct bee_options *options)
{
	unsigned int last = 0;

	bee_vec_for_each(output, &options->output.files) {
		unsigned int number = bee_last_number(output->path, stem_size(output));

		last = BEE_MAX(last, number);
	}
	return last;
}

struct bee_options bee_number_outputs(const struct bee_options *plain, unsigned int number)
{
	struct bee_options options = *plain;

	options.output.files = (__typeof__(options.output.files)){ 0 };
	bee_vec_for_each(output, &plain->output.files) {
		struct bee_output numbered = *output;

		numbered.is_numbered = number && !bee_is_stream(output->path);
		numbered.path = bee_numbered_path(output->path, stem_size(output),
						  numbered.is_numbered ? number : 0);
		bee_vec_push(&options.output.files, numbered);
	}
	return options;
}

void bee_free_numbered_outputs(struct bee_options *numbered)
{
	bee_vec_for_each(output, &numbered->output.files)
		free((char *)output->path);
	bee_vec_free(&numbered->output.files);
}
