// SPDX-License-Identifier: GPL-2.0-or-later
/* The options that send profiles to a fleet's store. */
#include "cli/push_options.h"

#include "cli/options.h"

static int set_url(struct bee_options *options, const char *value, struct bee_error *err)
{
	return bee_push_set_url(&options->push, value, err);
}

static int add_label(struct bee_options *options, const char *value, struct bee_error *err)
{
	return bee_push_add_label(&options->push, value, err);
}

static int set_auth(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	options->push.auth_path = value;
	return 0;
}

static int set_ca(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	options->push.ca_path = value;
	return 0;
}

static const struct bee_option table[] = {
	{ "push", 0, "URL",
	  "record without end, and send each step's profiles to Pyroscope, or as OTLP to port 4318",
	  set_url, .may_hold_secret = true },
	{ "label", 0, "KEY=VALUE", "label them so, besides host, process and cgroup; repeatable",
	  add_label },
	{ "push-auth", 0, "FILE",
	  "a token or USER:PASSWORD, and any headers ($" BEE_PUSH_AUTH_VARIABLE ")", set_auth },
	{ "push-ca", 0, "FILE", "trust the certificate authorities in FILE", set_ca },
	{ 0 },
};

const struct bee_option_group bee_push_options = { "Pushing", table, true };

int bee_push_options_settle(struct bee_options *options, struct bee_error *err)
{
	struct bee_push_config *push = &options->push;

	push->filter = &options->filter;
	if (!push->url && (push->nr_labels || push->auth_path || push->ca_path))
		return bee_fail_usage(err, "--label, --push-auth and --push-ca need --push URL");
	if (push->url && !options->history.config.path && bee_has_trigger(&options->record.windows))
		return bee_fail_usage(
			err, "--push sends no timelines; add --history DIR for the triggers");
	return 0;
}
