// SPDX-License-Identifier: GPL-2.0-or-later
#include <signal.h>
#include <sys/time.h>

#include "fuzz.h"

/* Of CPU time. libFuzzer's own limit goes by the clock, which a busy machine would trip. */
#define MAX_SECONDS 5

static void give_up(int number)
{
	(void)number;
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	unsetenv("DEBUGINFOD_URLS");
	signal(SIGPROF, give_up);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = MAX_SECONDS }, NULL);
	fuzz_one(bee_cursor(bytes, size));
	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
	return 0;
}

struct bee_cursor fuzz_take_until(struct bee_cursor *input, const char *separator)
{
	size_t left = bee_cursor_left(input);
	const uint8_t *found = left ? memmem(input->at, left, separator, strlen(separator)) : NULL;
	struct bee_cursor part = { input->at, found ?: input->end };

	input->at = found ? found + strlen(separator) : input->end;
	return part;
}
