// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads lines, each of them a token, USER:PASSWORD, or a header. */
#include "push/credentials.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>

#include "base/io.h"
#include "base/text.h"
#include "push/config.h"

#define MAX_BYTES (16 * BEE_KIB)
#define BLANKS " \t"

static bool authorizes(const struct bee_credentials *credentials)
{
	bee_vec_for_each(header, &credentials->headers)
		if (!strncasecmp(*header, "Authorization:", strlen("Authorization:")))
			return true;
	return credentials->login;
}

/* Gives what is wrong with it, or NULL. */
static const char *add_line(struct bee_credentials *credentials, char *line)
{
	char *colon = strchr(line, ':');

	for (const char *at = line; *at; at++)
		if (iscntrl((unsigned char)*at) && *at != '\t')
			return "a control character";
	if (colon && colon > line && colon[1] && strchr(BLANKS, colon[1]) &&
	    strcspn(line, BLANKS) > (size_t)(colon - line)) {
		bee_vec_push(&credentials->headers, bee_strdup(line));
		return NULL;
	}
	if (authorizes(credentials))
		return "a second token or password";
	if (colon)
		credentials->login = bee_strdup(line);
	else if (!strpbrk(line, BLANKS))
		bee_vec_push(&credentials->headers, bee_format("Authorization: Bearer %s", line));
	else if (!strncasecmp(line, "Bearer ", 7) || !strncasecmp(line, "Basic ", 6))
		bee_vec_push(&credentials->headers, bee_format("Authorization: %s", line));
	else
		return "a token with a blank in it";
	return NULL;
}

static const char *parse(struct bee_buf *bytes, struct bee_credentials *out)
{
	char *text = bee_buf_text(bytes), *line, *rest;
	const char *fault = strlen(text) < bytes->len ? "text that is not UTF-8" : NULL;

	text += bee_bom_bytes(text);
	for (; !fault && (line = strtok_r(text, "\r\n", &rest)); text = NULL) {
		line += strspn(line, BLANKS);
		for (size_t size = strlen(line); size && strchr(BLANKS, line[size - 1]);)
			line[--size] = '\0';
		if (*line && *line != '#')
			fault = add_line(out, line);
	}
	return fault || out->login || out->headers.len ? fault : "no credentials";
}

int bee_credentials_read(const char *path, struct bee_error *err, struct bee_credentials *out)
{
	char *variable = getenv(BEE_PUSH_AUTH_VARIABLE);
	struct bee_buf bytes = { 0 };
	const char *fault = NULL;
	int result = 0;

	*out = (struct bee_credentials){ 0 };
	if (path && bee_read_file(AT_FDCWD, path, MAX_BYTES, &bytes) < 0)
		result = bee_fail(err, errno,
				  "cannot read credentials from %s: %s; name a file of a few lines",
				  path, strerror(errno));
	else if (!path && variable)
		bee_buf_add_text(&bytes, variable);
	if (result == 0 && (path || bytes.len))
		fault = parse(&bytes, out);
	if (fault)
		result = bee_fail(
			err, EINVAL,
			"%s has %s; write a token or USER:PASSWORD on one line, and any headers as 'Name: value' on others",
			path ?: BEE_PUSH_AUTH_VARIABLE, fault);
	unsetenv(BEE_PUSH_AUTH_VARIABLE);
	bee_vec_free(&bytes);
	return result;
}

void bee_credentials_free(struct bee_credentials *credentials)
{
	bee_vec_for_each(header, &credentials->headers)
		free(*header);
	bee_vec_free(&credentials->headers);
	free(credentials->login);
}
