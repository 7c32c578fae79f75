// SPDX-License-Identifier: GPL-2.0-or-later
/* Sockets in made-up tables of /proc/PID/net. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <unistd.h>

#include "capture/wait.h"
#include "made_up_root.h"
#include "process/waits/sockets.h"

static int make_root(void **root)
{
	*root = bee_strdup("/tmp/beeprof-sockets-XXXXXX");
	return mkdtemp(*root) ? 0 : -1;
}

static void a_unix_socket_is_found_however_its_address_is_shown(void **root)
{
	struct bee_socket sockets[] = { { .inode = 11 }, { .inode = 12 }, { .inode = 13 } };
	const char *texts[] = { "Unix socket /a", "Unix socket /b:c", "Unix socket @d" };
	int folder = open(*root, O_RDONLY | O_CLOEXEC);

	put(root, "unix",
	    "Num       RefCount Protocol Flags    Type St Inode Path\n"
	    "00000000c3a1f00d: 00000002 00000000 00010000 0001 01    11 /a\n"
	    "        (ptrval): 00000002 00000000 00010000 0001 01    12 /b:c\n"
	    "(____ptrval____): 00000002 00000000 00010000 0001 01    13 @d\n");
	bee_find_unix_sockets(folder, sockets, BEE_ARRAY_LEN(sockets));
	close(folder);
	for (size_t i = 0; i < BEE_ARRAY_LEN(sockets); i++) {
		assert_string_equal(sockets[i].text, texts[i]);
		assert_int_equal(sockets[i].flags, BEE_WAIT_LISTENS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_unix_socket_is_found_however_its_address_is_shown,
						make_root, remove_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
