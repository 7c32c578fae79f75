/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where profiles are pushed to, and under what labels. */
#ifndef BEE_PUSH_CONFIG_H
#define BEE_PUSH_CONFIG_H

#include "analysis/timeline/timeline.h"

/* Pyroscope's defaults allow 30 labels, and values of this many bytes. */
#define BEE_MAX_LABELS 20
#define BEE_MAX_LABEL_BYTES 2048
#define BEE_PUSH_AUTH_VARIABLE "BEEPROF_PUSH_AUTH"

enum bee_protocol { BEE_PYROSCOPE, BEE_OTLP, BEE_NR_PROTOCOLS };

struct bee_label {
	const char *key, *value;
};

struct bee_push_config {
	char *url; /* with the protocol's path; NULL if nothing is pushed */
	enum bee_protocol protocol;
	const char *auth_path, *ca_path; /* or NULL */
	struct bee_label labels[BEE_MAX_LABELS];
	size_t nr_labels;
	const struct bee_timeline_filter *filter; /* its rules apply */
};

/* Sets the URL and the protocol from what the user typed. */
int bee_push_set_url(struct bee_push_config *config, const char *text, struct bee_error *err);
/* @text is KEY=VALUE, and must outlive @config. */
int bee_push_add_label(struct bee_push_config *config, const char *text, struct bee_error *err);
/* Pyroscope takes a dot in a key for an underscore. */
bool bee_label_keys_match(const char *one, const char *other);

#endif
