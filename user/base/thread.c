// SPDX-License-Identifier: MIT
#include "base/thread.h"

#include <string.h>

#define STACK_BYTES ((size_t)256 * 1024)

int bee_fail_thread(struct bee_error *err, int code)
{
	return bee_fail(err, code,
			"cannot start a thread: %s; raise the limits on processes and files",
			strerror(code));
}

int bee_thread_start(void *(*function)(void *), void *argument, struct bee_error *err,
		     pthread_t *out)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);

	int code = pthread_create(out, &attributes, function, argument);

	pthread_attr_destroy(&attributes);
	return code ? bee_fail_thread(err, code) : 0;
}
