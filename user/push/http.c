// SPDX-License-Identifier: GPL-2.0-or-later
/* libcurl is loaded on demand, since its thirty libraries would slow every start of beeread. */
#include "push/http.h"

#include <errno.h>

#include "base/clock.h"
#include "found.h"

#if BEE_HAS_CURL

#include <curl/curl.h>
#include <dlfcn.h>

#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define MAX_ANSWER_BYTES 400

#define FUNCTIONS(X)           \
	X(easy_init)           \
	X(easy_setopt)         \
	X(easy_getinfo)        \
	X(easy_strerror)       \
	X(easy_cleanup)        \
	X(slist_append)        \
	X(slist_free_all)      \
	X(multi_init)          \
	X(multi_add_handle)    \
	X(multi_remove_handle) \
	X(multi_perform)       \
	X(multi_wait)          \
	X(multi_info_read)     \
	X(multi_cleanup)

#define DECLARE(name) __typeof__(curl_##name) *(name);
#define LOAD(name) &&(curl.name = dlsym(library, "curl_" #name))

static struct {
	FUNCTIONS(DECLARE)
} curl;

struct bee_http {
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	char error[CURL_ERROR_SIZE];
	struct bee_answer answer;
};

int bee_http_load(struct bee_error *err)
{
	void *library = dlopen("libcurl.so.4", RTLD_LAZY);

	if (library FUNCTIONS(LOAD))
		return 0;
	return bee_fail(err, ENOENT,
			"--push needs libcurl: %s; install libcurl4 (apt) or libcurl (dnf, apk)",
			dlerror());
}

static size_t keep_answer(char *bytes, size_t one, size_t size, void *context)
{
	struct bee_buf *body = context;

	bee_buf_add(body, bytes, BEE_MIN(one * size, MAX_ANSWER_BYTES - body->len));
	return one * size;
}

static void add_header(struct bee_http *http, const char *header)
{
	http->headers = curl.slist_append(http->headers, header);
	if (!http->headers)
		bee_out_of_memory();
}

/* libcurl verifies TLS, and follows no redirect, unless it is told otherwise. */
struct bee_http *bee_http_create(const struct bee_push_config *config,
				 const struct bee_credentials *credentials)
{
	struct bee_http *http = bee_new(struct bee_http);
	bool is_otlp = config->protocol == BEE_OTLP;

	http->easy = curl.easy_init();
	http->multi = curl.multi_init();
	if (!http->easy || !http->multi)
		bee_out_of_memory();
	add_header(http, is_otlp ? "Content-Type: application/x-protobuf" :
				   "Content-Type: application/proto");
	add_header(http, is_otlp ? "Content-Encoding: gzip" : "Connect-Protocol-Version: 1");
	add_header(http, "Expect:");
	bee_vec_for_each(header, &credentials->headers)
		add_header(http, *header);
	curl.easy_setopt(http->easy, CURLOPT_URL, config->url);
	curl.easy_setopt(http->easy, CURLOPT_HTTPHEADER, http->headers);
	curl.easy_setopt(http->easy, CURLOPT_USERAGENT, "beeread/" BEE_VERSION);
	curl.easy_setopt(http->easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl.easy_setopt(http->easy, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
	curl.easy_setopt(http->easy, CURLOPT_ERRORBUFFER, http->error);
	curl.easy_setopt(http->easy, CURLOPT_WRITEFUNCTION, keep_answer);
	curl.easy_setopt(http->easy, CURLOPT_WRITEDATA, &http->answer.body);
	if (credentials->login)
		curl.easy_setopt(http->easy, CURLOPT_USERPWD, credentials->login);
	if (config->ca_path)
		curl.easy_setopt(http->easy, CURLOPT_CAINFO, config->ca_path);
	return http;
}

void bee_http_destroy(struct bee_http *http)
{
	curl.multi_remove_handle(http->multi, http->easy);
	curl.easy_cleanup(http->easy);
	curl.multi_cleanup(http->multi);
	curl.slist_free_all(http->headers);
	bee_vec_free(&http->answer.body);
	free(http);
}

void bee_http_post(struct bee_http *http, const struct bee_buf *body)
{
	http->error[0] = '\0';
	bee_vec_free(&http->answer.body);
	http->answer = (struct bee_answer){ 0 };
	curl.easy_setopt(http->easy, CURLOPT_POSTFIELDSIZE, (long)body->len);
	curl.easy_setopt(http->easy, CURLOPT_POSTFIELDS, body->at);
	if (curl.multi_add_handle(http->multi, http->easy) != CURLM_OK)
		bee_out_of_memory();
}

static struct bee_answer *finish(struct bee_http *http, CURLcode result)
{
	struct bee_answer *answer = &http->answer;

	if (result == CURLE_OK) {
		curl.easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &answer->status);
#if LIBCURL_VERSION_NUM >= 0x074200
		curl_off_t seconds = 0;

		curl.easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds);
		answer->retry_after_ns =
			(uint64_t)BEE_MIN(BEE_MAX(seconds, 0), INT32_MAX) * BEE_NS_PER_S;
#endif
	} else {
		answer->is_untrusted = result == CURLE_SSL_CACERT ||
				       result == CURLE_SSL_CACERT_BADFILE;
		answer->body.len = 0;
		bee_buf_add_text(&answer->body,
				 http->error[0] ? http->error : curl.easy_strerror(result));
	}
	curl.multi_remove_handle(http->multi, http->easy);
	return answer;
}

struct bee_answer *bee_http_advance(struct bee_http *http, int fd, int timeout_ms)
{
	struct curl_waitfd other = { .fd = fd, .events = CURL_WAIT_POLLIN };
	const CURLMsg *message;
	int count;

	curl.multi_wait(http->multi, &other, 1, timeout_ms, &count);
	curl.multi_perform(http->multi, &count);
	message = curl.multi_info_read(http->multi, &count);
	return message ? finish(http, message->data.result) : NULL;
}

#else

int bee_http_load(struct bee_error *err)
{
	return bee_fail(
		err, ENOTSUP,
		"this beeread was built without libcurl, which --push needs; install libcurl4-openssl-dev (apt), libcurl-devel (dnf) or curl-dev (apk), and build it afresh, without STATIC=1");
}

#endif
