// SPDX-License-Identifier: GPL-2.0-or-later
/* A library to preload. It raises $SIGNAL when a file is written, but does not have its name yet. */
#include <signal.h>
#include <stdlib.h>

int fdatasync(int fd)
{
	return raise(atoi(getenv("SIGNAL")));
}
