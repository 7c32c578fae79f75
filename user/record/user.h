/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user that -u names, looked up before the fork and taken on by the command. */
#ifndef BEE_RECORD_USER_H
#define BEE_RECORD_USER_H

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

struct bee_user {
	uid_t uid;
	gid_t gid;
	BEE_VEC(gid_t) groups;
	char *name, *home, *shell;
};

/* @text is a name or a number. A number with no account gets the group of that number. */
int bee_user_find(const char *text, struct bee_error *err, struct bee_user *out);
void bee_user_free(struct bee_user *user);
/* For good, and in the environment too. Gives 0, or -1 with errno set. */
int bee_user_become(const struct bee_user *user);

#endif
