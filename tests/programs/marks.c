// SPDX-License-Identifier: GPL-2.0-or-later
/* Uses libbeescope in the way that its first argument names. */
#define _GNU_SOURCE
#include <beeprof/scope.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static char **words;

static void spin(int turns)
{
	for (volatile int i = 0; i < turns; i++)
		;
}

static void run_threads(int count, void *(*function)(void *), long argument)
{
	pthread_t threads[count];

	for (int i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, function, (void *)argument));
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void *consume(void *unused)
{
	pthread_setname_np(pthread_self(), "consumer");
	BEE_SCOPE("consume");
	BEE_FLOW_END(7);
	BEE_REQUEST_RESUME(UINT64_MAX);
	usleep(2000);
	BEE_REQUEST_END(UINT64_MAX);
	return unused;
}

static void tour(void)
{
	BEE_FUNCTION();
	char long_name[3000] = "";
	bee_scope_t outer;

	for (int i = 0; i < 300; i++) {
		BEE_REQUEST_BEGIN(i % 3 ? "get" : "put", i);
		{
			BEE_SCOPE_FORMAT("item %d", i % 2);
			spin(i * 20);
			BEE_SCOPE("inner");
			spin(i * i % 997);
		}
		BEE_REQUEST_END(i);
		BEE_COUNTER("items", i / 2.0);
	}
	{
		BEE_SCOPE("produce");
		BEE_TAG_INT("count", -3);
		BEE_TAG_REAL("share", 0.25);
		BEE_TAG_TEXT("who", "caf\xc3\xa9");
		BEE_INSTANT("ready");
		BEE_FLOW_BEGIN(7);
		BEE_REQUEST_BEGIN("moved", UINT64_MAX);
		BEE_REQUEST_PAUSE(UINT64_MAX);
		BEE_SCOPE_AT(2, "detail");
	}
	BEE_FLOW_STEP(7);
	usleep(3000);
	run_threads(1, consume, 0);
	outer = BEE_SCOPE_BEGIN("explicit");
	(void)BEE_SCOPE_BEGIN("forgotten");
	BEE_SCOPE_END(outer);
	BEE_SCOPE_END(outer);
	for (int i = 0; i < 1000; i++)
		strcat(long_name, "\xc3\xa9");
	errno = EDOM;
	BEE_SCOPE_NAMED(long_name);
	CHECK(errno == EDOM);
}

static void *nest(void *count)
{
	for (long i = 0; i < (long)count; i += 2) {
		BEE_SCOPE("outer");
		BEE_SCOPE("inner");
	}
	return NULL;
}

static void flood(void)
{
	run_threads(atoi(words[0]), nest, atol(words[1]) / atoi(words[0]));
}

static void *leave_open(void *unused)
{
	(void)BEE_SCOPE_BEGIN("left open");
	return unused;
}

static void churn(void)
{
	for (int i = 0; i < 100; i++)
		run_threads(10, leave_open, 0);
}

static void crash(void)
{
	nest((void *)1000);
	BEE_SCOPE("doomed");
	raise(SIGKILL);
}

/* Its child outlives it, and runs this program again. */
static void family(void)
{
	BEE_SCOPE("parent");

	nest((void *)2);
	if (fork())
		return;
	nest((void *)4);
	usleep(50000);
	execl("/proc/self/exe", "marks", "flood", "1", "8", NULL);
}

static void start_and_stop(void)
{
	CHECK(bee_capture_start("/no/such/folder") == -ENOENT);
	for (long i = 0; i < 2; i++) {
		nest((void *)100);
		CHECK(!bee_capture_start(words[i]));
		CHECK(bee_capture_start(words[i]) == -EBUSY);
		nest((void *)(10 * (i + 1)));
		BEE_SCOPE("across the stop");
		CHECK(!bee_capture_stop());
	}
	CHECK(!BEE_IS_ON(1) && bee_capture_stop() == -EINVAL);
	CHECK(wait(NULL) < 0);
}

static void *use_plugin(void *unused)
{
	void *plugin = dlopen(words[0], RTLD_NOW);

	CHECK(plugin);
	((void (*)(void))dlsym(plugin, "plugin_work"))();
	dlclose(plugin);
	return unused;
}

static void plugins(void)
{
	for (int i = 0; i < 3; i++)
		run_threads(1, use_plugin, 0);
}

void plugin_work(void)
{
	BEE_FUNCTION();
}

static void on_alarm(int number)
{
	BEE_SCOPE("handler");
	(void)number;
}

static void signals(void)
{
	signal(SIGALRM, on_alarm);
	ualarm(100, 100);
	nest((void *)400000);
	ualarm(0, 0);
}

/* As a stray pointer would. */
static void scribble(void)
{
	unsigned int seed = (unsigned int)atoi(words[0]);
	unsigned char *blocks = (unsigned char *)bee_recorded_level - 8 + (21 << 16);

	nest((void *)20000);
	/* The library opens blocks only as it needs them. */
	if (mprotect(blocks, 10 * 32768, PROT_READ | PROT_WRITE) != 0)
		abort();
	for (int i = 0; i < 200; i++)
		blocks[rand_r(&seed) % (10 * 32768)] = (unsigned char)rand_r(&seed);
}

static void tick(void)
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		BEE_SCOPE("tick");
		BEE_SCOPE_AT(2, "detail");
		usleep(10000);
	}
}

static void tags(void)
{
	BEE_SCOPE("outer");
	for (int i = 0; i < atoi(words[0]); i++) {
		BEE_TAG_INT("turn", i);
		BEE_SCOPE("inner");
		BEE_TAG_INT("own", i);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "tour", tour },	       { "flood", flood },     { "churn", churn },
		     { "crash", crash },       { "family", family },   { "calls", start_and_stop },
		     { "plugins", plugins },   { "signals", signals }, { "tick", tick },
		     { "scribble", scribble }, { "tags", tags } };

	words = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(argv[1], ways[i].name)) {
			ways[i].run();
			return 0;
		}
	}
	return 2;
}
