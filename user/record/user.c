// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "found.h"

#if BEE_HAS_STATIC_GLIBC
#include <nss.h>

#define NO_USER_REMEDY "a static beeread knows only those in /etc/passwd, so give the number"

/* Other name services are shared objects, which suit only the machine's own glibc. */
static __attribute__((constructor)) void use_local_files_only(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
#else
#define NO_USER_REMEDY "check the name with id"
#endif

static void find_groups(struct bee_user *user)
{
	int count = 1;

	do
		bee_vec_reserve(&user->groups, (size_t)count);
	while (getgrouplist(user->name, user->gid, user->groups.at, &count) < 0 &&
	       (size_t)count > user->groups.cap);
	user->groups.len = (size_t)count;
}

int bee_user_find(const char *text, struct bee_error *err, struct bee_user *out)
{
	unsigned long long number = strtoull(text, NULL, 10);
	/* To setuid(), the highest id means "no change". */
	bool is_number = !text[strspn(text, "0123456789")] && number < (uid_t)-1;
	struct passwd stranger = { .pw_name = (char *)text,
				   .pw_uid = (uid_t)number,
				   .pw_gid = (gid_t)number,
				   .pw_dir = "/",
				   .pw_shell = "/bin/sh" };
	const struct passwd *account = getpwnam(text);

	if (!account && is_number)
		account = getpwuid((uid_t)number) ?: &stranger;
	if (!account)
		return bee_fail_usage(err, "-u %s: there is no such user; " NO_USER_REMEDY, text);
	*out = (struct bee_user){ .uid = account->pw_uid,
				  .gid = account->pw_gid,
				  .name = bee_strdup(account->pw_name),
				  .home = bee_strdup(account->pw_dir),
				  .shell = bee_strdup(account->pw_shell) };
	find_groups(out);
	return 0;
}

void bee_user_free(struct bee_user *user)
{
	bee_vec_free(&user->groups);
	free(user->name);
	free(user->home);
	free(user->shell);
}

int bee_user_become(const struct bee_user *user)
{
	setenv("USER", user->name, true);
	setenv("LOGNAME", user->name, true);
	setenv("HOME", user->home, true);
	setenv("SHELL", *user->shell ? user->shell : "/bin/sh", true);
	if (setgroups(user->groups.len, user->groups.at) < 0 || setgid(user->gid) < 0)
		return -1;
	return setuid(user->uid);
}
