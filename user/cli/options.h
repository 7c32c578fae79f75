/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line. Each group of options is a table in a file of its own. */
#ifndef BEE_CLI_OPTIONS_H
#define BEE_CLI_OPTIONS_H

#include "analysis/naming/names.h"
#include "analysis/timeline/timeline.h"
#include "cli/history_options.h"
#include "cli/output_options.h"
#include "cli/plan.h"
#include "push/config.h"
#include "record/store/capture_file.h"
#include "record/config/config.h"

struct bee_options {
	struct bee_record_config record;
	struct bee_feature_choice choice;
	struct bee_output_options output;
	struct bee_timeline_filter filter;
	struct bee_naming_options naming;
	struct bee_history_options history;
	struct bee_push_config push;

	BEE_VEC(const char *) inputs; /* -i, and for -R the capture's path; empty when recording */
	const char *capture_path; /* -D or -o x.bee; NULL for the default */
	uint64_t duration_ns; /* -d, which is copied to the recording or to the filter */
	struct bee_intern words; /* the parts of lists */
	const char *probed_file; /* --list-probes */
	bool replay; /* -R */
	bool describe; /* -I */
	bool top, check, help, version;
};

struct bee_option {
	const char *name; /* without the dashes */
	char letter; /* or 0 */
	const char *value_name; /* NULL if it takes no value */
	const char *help;
	/* A failure's text need only say what is wrong with @value: the option's name is added. */
	int (*set)(struct bee_options *options, const char *value, struct bee_error *err);
	bool may_hold_secret; /* so an error, which may go to a log, does not repeat the value */
};

/* Defines the setter of an option that only turns on a member of struct bee_options. */
#define BEE_DEFINE_FLAG(setter, member)                                                          \
	static int setter(struct bee_options *options, const char *value, struct bee_error *err) \
	{                                                                                        \
		(void)value;                                                                     \
		(void)err;                                                                       \
		options->member = true;                                                          \
		return 0;                                                                        \
	}

struct bee_option_group {
	const char *title;
	const struct bee_option *options; /* ends with a zeroed one */
	bool only_when_recording;
};

extern const struct bee_option_group bee_general_options, bee_record_options, bee_output_options,
	bee_filter_options, bee_naming_options, bee_scope_options, bee_history_options,
	bee_push_options;

/* A history or a server takes the recording step by step, in place of outputs. */
static inline bool bee_records_steps(const struct bee_options *options)
{
	return options->history.config.path || options->push.url;
}

/* The options last as long as the program, and point into @argv. */
int bee_options_parse(int argc, char **argv, struct bee_error *err, struct bee_options *out);
void bee_options_print_help(void);

#endif
