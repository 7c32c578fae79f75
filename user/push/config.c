// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the URL and the labels of --push. */
#include "push/config.h"

#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define MAX_KEY_BYTES 128

static const char *const paths[BEE_NR_PROTOCOLS] = {
	[BEE_PYROSCOPE] = "/push.v1.PusherService/Push",
	[BEE_OTLP] = "/v1development/profiles",
};

static bool ends_with(const char *text, size_t size, const char *end)
{
	return size >= strlen(end) && !memcmp(text + size - strlen(end), end, strlen(end));
}

int bee_push_set_url(struct bee_push_config *config, const char *text, struct bee_error *err)
{
	bool is_http = !strncasecmp(text, "http://", 7) || !strncasecmp(text, "https://", 8);
	const char *host = is_http ? strstr(text, "//") + 2 : "";
	size_t host_bytes = strcspn(host, "/"), size = strlen(text);

	/* Anywhere, since a password may have a slash in it. */
	if (strchr(text, '@'))
		return bee_fail_usage(
			err,
			"every user can read a command line; put the credentials in a file, and give --push-auth");
	if (!host_bytes || strpbrk(host, "?# "))
		return bee_fail_usage(err,
				      "give a URL with no query, such as http://pyroscope:4040");
	if (ends_with(host, host_bytes, ":4317"))
		return bee_fail_usage(err, "that port is OTLP over gRPC; give HTTP's, 4318");
	while (text[size - 1] == '/')
		size--;

	bool is_otlp = ends_with(text, size, paths[BEE_OTLP]) ||
		       (ends_with(host, host_bytes, ":4318") &&
			!ends_with(text, size, paths[BEE_PYROSCOPE]));

	config->protocol = is_otlp ? BEE_OTLP : BEE_PYROSCOPE;
	free(config->url);
	config->url = bee_format(
		"%.*s%s", (int)size, text,
		ends_with(text, size, paths[config->protocol]) ? "" : paths[config->protocol]);
	return 0;
}

bool bee_label_keys_match(const char *one, const char *other)
{
	for (; *one && *other; one++, other++)
		if (*one != *other && !(strchr("._", *one) && strchr("._", *other)))
			return false;
	return *one == *other;
}

int bee_push_add_label(struct bee_push_config *config, const char *text, struct bee_error *err)
{
	size_t key_bytes = strspn(text, LETTERS "0123456789.");

	if (!strspn(text, LETTERS) || text[key_bytes] != '=' || !text[key_bytes + 1] ||
	    key_bytes > MAX_KEY_BYTES || !strncmp(text, "__", 2))
		return bee_fail_usage(
			err,
			"give KEY=VALUE, such as env=prod, with a key of letters, digits, _ and dots");
	if (strlen(text + key_bytes + 1) > BEE_MAX_LABEL_BYTES)
		return bee_fail_usage(err, "give a value of at most %d bytes", BEE_MAX_LABEL_BYTES);

	struct bee_label label = { .key = bee_format("%.*s", (int)key_bytes, text),
				   .value = text + key_bytes + 1 };
	size_t index = 0;

	while (index < config->nr_labels &&
	       !bee_label_keys_match(config->labels[index].key, label.key))
		index++;
	if (index == BEE_MAX_LABELS) {
		free((char *)label.key);
		return bee_fail_usage(err, "give at most %d labels", BEE_MAX_LABELS);
	}
	/* As with any option, the last one counts. */
	free((char *)config->labels[index].key);
	config->labels[index] = label;
	config->nr_labels = BEE_MAX(config->nr_labels, index + 1);
	return 0;
}
