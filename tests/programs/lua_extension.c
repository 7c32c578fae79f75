// SPDX-License-Identifier: GPL-2.0-or-later
/* C functions for known_stacks.lua. They use only what every version of Lua has in one form. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const char *lua_tolstring(void *state, int index, size_t *size);
void lua_pushboolean(void *state, int value);
void lua_pushvalue(void *state, int index);
void *luaL_newstate(void);
void luaL_openlibs(void *state);
int luaL_loadstring(void *state, const char *text);
__attribute__((weak)) int lua_pcallk(void *state, int nr_arguments, int nr_results, int handler,
				     long context, void *continuation);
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

struct job {
	void *state;
	const char *chunk;
};

static struct job shared, own;
static pthread_barrier_t handed_over;

static void *run(void *argument)
{
	const struct job *job = argument;

	if (luaL_loadstring(job->state, job->chunk) || lua_pcallk(job->state, 0, 0, 0, 0, NULL))
		abort();
	return NULL;
}

static void *hand_over(void *unused)
{
	run(&shared);
	shared.chunk = "while true do end";
	pthread_barrier_wait(&handed_over);
	run(&own);
	return unused;
}

static void *take_over(void *unused)
{
	pthread_barrier_wait(&handed_over);
	run(&shared);
	return unused;
}

static struct job job_of(void *state, int index)
{
	struct job job = { .state = luaL_newstate(), .chunk = lua_tolstring(state, index, NULL) };

	luaL_openlibs(job.state);
	return job;
}

/*
 * From 5.2. A thread runs the first chunk, and then the second in another state. Meanwhile the first
 * state spins on a thread whose stack lies just above.
 */
int extension_neighbours(void *state)
{
	static char stacks[2][256 * 1024] __attribute__((aligned(4096)));
	pthread_attr_t attributes;
	pthread_t threads[2];

	shared = job_of(state, 1);
	own = job_of(state, 2);
	pthread_barrier_init(&handed_over, NULL, 2);
	pthread_attr_init(&attributes);
	for (int i = 0; i < 2; i++) {
		pthread_attr_setstack(&attributes, stacks[i], sizeof(stacks[i]));
		pthread_create(&threads[i], &attributes, i ? take_over : hand_over, NULL);
	}
	pthread_join(threads[0], NULL);
	return 0;
}
