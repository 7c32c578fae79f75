// SPDX-License-Identifier: GPL-2.0-or-later
/* C functions for known_stacks.lua. They use only what every version of Lua has in one form. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const char *lua_tolstring(void *state, int index, size_t *size);
void lua_pushboolean(void *state, int value);
void lua_pushvalue(void *state, int index);
__attribute__((weak)) void lua_call(void *state, int nr_arguments, int nr_results);
__attribute__((weak)) void lua_callk(void *state, int nr_arguments, int nr_results, long context,
				     void *continuation);

int extension_sleep(void *state)
{
	usleep((useconds_t)(1e6 * strtod(lua_tolstring(state, 1, NULL), NULL)));
	return 0;
}

/* Gives true in the child, and false in the parent once the child has ended. */
int extension_fork(void *state)
{
	pid_t child = fork();

	if (child)
		waitpid(child, NULL, 0);
	lua_pushboolean(state, !child);
	return 1;
}

int extension_apply(void *state)
{
	lua_pushvalue(state, 1);
	if (lua_callk)
		lua_callk(state, 0, 0, 0, NULL);
	else
		lua_call(state, 0, 0);
	return 0;
}
