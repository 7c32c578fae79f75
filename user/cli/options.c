// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "base/buf.h"
#include "cli/push_options.h"

#define FIRST_LONG_CODE 256
#define HELP_INDENT 28
#define HELP_WIDTH 100

static const struct bee_option_group *const groups[] = {
	&bee_general_options, &bee_record_options,  &bee_scope_options, &bee_output_options,
	&bee_filter_options,  &bee_history_options, &bee_push_options,	&bee_naming_options,
};

struct known_option {
	const struct bee_option *option;
	int code; /* as getopt gives it */
	bool only_when_recording;
};

struct parser {
	BEE_VEC(struct known_option) known;
	BEE_VEC(struct option) longs;
	struct bee_buf shorts;
	const struct bee_option *recording_option; /* one that was given, if any */
};

static void learn(struct parser *parser, const struct bee_option_group *group)
{
	for (const struct bee_option *option = group->options; option->name; option++) {
		int code = option->letter ? option->letter :
					    FIRST_LONG_CODE + (int)parser->known.len;

		bee_vec_push(&parser->known,
			     (struct known_option){ option, code, group->only_when_recording });
		bee_vec_push(&parser->longs,
			     (struct option){ option->name, option->value_name != NULL, NULL,
					      code });
		if (option->letter)
			bee_buf_add(&parser->shorts, (char[]){ option->letter, ':' },
				    option->value_name ? 2 : 1);
	}
}

static int apply(struct parser *parser, int code, const char *word, struct bee_options *options,
		 struct bee_error *err)
{
	if (code == ':')
		return bee_fail_usage(err, "%s needs a value; see 'beeread --help'", word);
	bee_vec_for_each(known, &parser->known) {
		const struct bee_option *option = known->option;
		struct bee_error cause;

		if (known->code != code)
			continue;
		if (known->only_when_recording)
			parser->recording_option = option;
		if (option->set(options, optarg, &cause) == 0)
			return 0;

		const char *shown = option->may_hold_secret ? NULL : optarg;

		return bee_fail_usage(err, "%s%.*s%s%s: %s", option->letter ? "-" : "--",
				      option->letter ? 1 : -1,
				      option->letter ? &option->letter : option->name,
				      shown ? " " : "", shown ?: "", cause.text);
	}
	if (optopt && optopt < FIRST_LONG_CODE && strncmp(word, "--", 2) != 0)
		return bee_fail_usage(err, "unknown option -%c; see 'beeread --help'", optopt);
	return bee_fail_usage(err, "unknown option %s; see 'beeread --help'", word);
}

static int read_words(struct parser *parser, int argc, char **argv, struct bee_options *options,
		      struct bee_error *err)
{
	const char *shorts = bee_buf_text(&parser->shorts);
	int code;

	opterr = 0;
	while ((code = getopt_long(argc, argv, shorts, parser->longs.at, NULL)) != -1)
		if (apply(parser, code, argv[optind - 1], options, err) < 0)
			return -1;
	if (optind == argc)
		return 0;
	if (strcmp(argv[optind - 1], "--") != 0)
		return bee_fail_usage(
			err,
			"unexpected '%s'; put -- before a command, or -i before a file to read",
			argv[optind]);
	options->record.command = argv + optind;
	return 0;
}

static int settle(const struct parser *parser, struct bee_options *options, struct bee_error *err)
{
	struct bee_record_config *record = &options->record;

	if (record->pid && record->command)
		return bee_fail_usage(err, "-p and a command both say what to follow; give one");
	if (record->user && !record->command)
		return bee_fail_usage(err, "-u says who runs a command; add one after --");
	/* -I alone asks about the last capture. With something to follow, it is about the new one. */
	if (options->describe && !record->command && !record->pid && !parser->recording_option &&
	    !options->inputs.len)
		options->replay = true;
	if (options->capture_path && !options->output.capture && options->inputs.len &&
	    !options->replay)
		return bee_fail_usage(
			err,
			"a capture (%s) is written only when recording; leave it out, or leave out -i",
			options->capture_path);
	if (options->replay && (options->capture_path || !options->inputs.len))
		bee_vec_push(&options->inputs,
			     options->capture_path ? options->capture_path : BEE_DEFAULT_CAPTURE);
	if (!options->inputs.len) {
		record->duration_ns = options->duration_ns;
		return 0;
	}
	if (record->command)
		return bee_fail_usage(err,
				      "a command runs only when recording; leave out -R and -i");
	if (parser->recording_option)
		return bee_fail_usage(
			err,
			"--%s applies only when recording; leave it out, or leave out -R and -i",
			parser->recording_option->name);
	options->filter.duration_ns = options->duration_ns;
	if (record->pid)
		bee_vec_push(&options->filter.rules,
			     (struct bee_thread_rule){ BEE_BY_PID, .number = record->pid });
	return 0;
}

int bee_options_parse(int argc, char **argv, struct bee_error *err, struct bee_options *out)
{
	struct parser parser = { 0 };

	*out = (struct bee_options){ 0 };
	/* Stop at the command, and tell a missing value from an unknown option. */
	bee_buf_add_text(&parser.shorts, "+:");
	for (size_t i = 0; i < BEE_ARRAY_LEN(groups); i++)
		learn(&parser, groups[i]);
	bee_vec_push(&parser.longs, (struct option){ 0 });

	int result = read_words(&parser, argc, argv, out, err);

	if (result == 0 && !out->help && !out->version)
		result = settle(&parser, out, err)		      ?:
				 bee_history_options_settle(out, err) ?:
				 bee_push_options_settle(out, err);
	free(parser.known.at);
	free(parser.longs.at);
	free(parser.shorts.at);
	return result;
}

static void print_option(const struct bee_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	column += printf("--%s %s", option->name, option->value_name ? option->value_name : "");
	for (const char *word = option->help; *word; word += strspn(word, " ")) {
		int length = (int)strcspn(word, " ");

		if (column + length >= HELP_WIDTH || (word == option->help && column > HELP_INDENT))
			column = printf("\n") - 1;
		column += printf("%*s %.*s", BEE_MAX(HELP_INDENT - column, 0), "", length, word);
		word += length;
	}
	printf("\n");
}

void bee_options_print_help(void)
{
	printf("Usage: beeread [OPTION...] [-- COMMAND...]\n"
	       "Shows where the machine's time goes, or that of COMMAND and its descendants.\n"
	       "Recording needs root and the beeprof module; reading a file needs neither.\n");
	for (size_t i = 0; i < BEE_ARRAY_LEN(groups); i++) {
		if (groups[i]->options->name)
			printf("\n%s:\n", groups[i]->title);
		for (const struct bee_option *option = groups[i]->options; option->name; option++)
			print_option(option);
	}
	printf("\nExamples:\n"
	       "  beeread -o out.pb               10 s of the whole machine, for Perfetto\n"
	       "  beeread -u me -o x.svg -- make  a flamegraph of a command, run as the user me\n"
	       "  beeread -R -d500 -o out.svg     the first 500 ms of the last capture\n");
}
