/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Posts one request at a time through libcurl, without ever blocking on the server. */
#ifndef BEE_PUSH_HTTP_H
#define BEE_PUSH_HTTP_H

#include "base/buf.h"
#include "push/config.h"
#include "push/credentials.h"

struct bee_http;

struct bee_answer {
	long status; /* 0 if none came */
	bool is_untrusted; /* the server's certificate was not accepted */
	uint64_t retry_after_ns; /* if the server said */
	struct bee_buf body; /* its start; with no status, libcurl's account of why */
};

/* Fails, with the remedy, if this build or this machine has no libcurl. */
int bee_http_load(struct bee_error *err);
/* The arguments must outlive it. */
struct bee_http *bee_http_create(const struct bee_push_config *config,
				 const struct bee_credentials *credentials);
void bee_http_destroy(struct bee_http *http);

/* @body must stay as it is until the answer has come. */
void bee_http_post(struct bee_http *http, const struct bee_buf *body);
/* Works on the request until @fd, if not -1, can be read, or @timeout_ms pass. NULL if it goes on. */
struct bee_answer *bee_http_advance(struct bee_http *http, int fd, int timeout_ms);

#endif
