// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocates under the hazard that its first argument names. With -DPLUGIN=NAME it is a library. */
#pragma GCC optimize("no-optimize-sibling-calls")
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))
#define SITE static __attribute__((noipa)) void
#define MIB (1 << 20)
#define PATIENCE_S 60

static void *volatile sink;

#ifdef PLUGIN

__attribute__((noipa)) void PLUGIN(void)
{
	volatile char frame[FRAME_BYTES];

	frame[0] = 0;
	sink = malloc(MIB);
}

void run(void)
{
	PLUGIN();
}

#else

static char **words;
static sem_t has_begun, may_end;
static void *volatile target;

SITE allocate(void)
{
	free(sink = malloc(MIB));
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, function, NULL));
	return thread;
}

static void in_child(void (*function)(void))
{
	int status;

	if (!fork()) {
		alarm(PATIENCE_S);
		function();
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static int hold_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
	sem_post(&has_begun);
	sem_wait(&may_end);
	return 1;
}

static void *hold_loader(void *unused)
{
	dl_iterate_phdr(hold_lock, NULL);
	return NULL;
}

/* In the child, the lock is held for good. */
SITE loader_lock(void)
{
	pthread_t holder = start(hold_loader);

	sem_wait(&has_begun);
	allocate();
	in_child(allocate);
	sem_post(&may_end);
	pthread_join(holder, NULL);
}

static void *allocate_when_told(void *unused)
{
	for (;;) {
		sem_wait(&may_end);
		allocate();
		sem_post(&has_begun);
	}
}

static void tell_and_wait(void)
{
	if (!words)
		return;
	sem_post(&may_end);
	sem_wait(&has_begun);
}

/* This runs before any constructor, so a fork calls the handler after those of the libraries. */
static void watch_forks(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "during_fork"))
		pthread_atfork(tell_and_wait, NULL, NULL);
}
static __attribute__((used, section(".preinit_array"))) void *early = watch_forks;

static void nothing(void)
{
}

SITE during_fork(void)
{
	start(allocate_when_told);
	for (int i = 0; i < 10; i++)
		in_child(nothing);
}

SITE with_large_frame(void)
{
	volatile char buffer[512 * 1024];

	buffer[0] = 0;
	allocate();
	buffer[1] = 0;
}

SITE with_realigned_frame(int size)
{
	_Alignas(256) char aligned[256];
	char varying[size];

	sink = aligned;
	sink = varying;
	with_large_frame();
}

SITE in_handler(int number)
{
	with_realigned_frame(number);
}

SITE recurse(int depth)
{
	depth ? recurse(depth - 1) : allocate();
}

SITE odd_frames(void)
{
	signal(SIGUSR1, in_handler);
	raise(SIGUSR1);
	recurse(300);
	recurse(600);
}

static void fibre(void)
{
	allocate();
}

/* The allocator has run before, so the fibre needs little stack of its own. */
SITE small_stack(void)
{
	char *pages = mmap(NULL, 16384, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t home, away;

	free(sink = malloc(1));
	CHECK(!mprotect(pages + 8192, 4096, PROT_READ | PROT_WRITE) && !getcontext(&away));
	away.uc_stack = (stack_t){ .ss_sp = pages + 8192, .ss_size = 4096 };
	away.uc_link = &home;
	makecontext(&away, fibre, 0);
	swapcontext(&home, &away);
}

static void *load(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	CHECK(plugin && (target = dlsym(plugin, "run")));
	return plugin;
}

SITE replaced_plugin(void)
{
	void *first = NULL;

	allocate();
	for (int i = 0; i < 6; i++) {
		void *plugin = load(words[i % 2]);

		((void (*)(void))target)();
		dlclose(plugin);
		if (i == 4)
			first = target;
	}
	CHECK(target == first);
}

static void filter_call(unsigned int number, unsigned int action)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }));
}

SITE refused(void)
{
	filter_call(atoi(words[0]) ? SYS_reboot : SYS_rt_sigprocmask, SECCOMP_RET_ERRNO | EPERM);
	errno = 0;
	allocate();
	CHECK(!errno);
}

static void wait_for_line(void)
{
	CHECK(write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &(char){ 0 }, 1) == 1);
}

/* Its reader is stopped from the first line to the second. */
SITE frees_unheard(void)
{
	static void *volatile held[20];

	for (int i = 0; i < 10; i++)
		held[i] = malloc(MIB);
	wait_for_line();
	for (int i = 10; i < 20; i++)
		held[i] = malloc(MIB);
	for (int i = 0; i < 3000; i++)
		allocate();
	for (int i = 0; i < 20; i++)
		free(held[i]);
	wait_for_line();
	sink = malloc(3 * MIB);
}

SITE churn(void)
{
	for (int left = atoi(words[0]); left; left--)
		free(sink = malloc(1 + left % 100));
}

static void *fork_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	if (!fork())
		_exit(0);
	return NULL;
}

SITE cancelled(void)
{
	void *result;

	pthread_join(start(fork_while_cancelled), &result);
	CHECK(result != PTHREAD_CANCELED);
}

/* Prints the memory that mlockall() would make resident, and waits for its input to end. */
SITE linger(void)
{
	FILE *maps;
	char line[512], access[5];
	unsigned long start, end, bytes = 0;

	allocate();
	maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof(line), maps))
		if (sscanf(line, "%lx-%lx %4s", &start, &end, access) == 3 && *access == 'r')
			bytes += end - start;
	printf("%lu\n", bytes);
	fflush(stdout);
	getchar();
}

#ifdef __x86_64__

void __register_frame(void *table);

static _Unwind_Reason_Code pass_frame(struct _Unwind_Context *context, void *unused)
{
	return _URC_NO_REASON;
}

/* libgcc indexes the tables at the first walk, and allocates for that with its lock held. */
SITE registered_tables(void)
{
	static struct {
		uint8_t cie[24];
		struct entry {
			uint32_t length, to_cie;
			uint64_t start, size, instructions;
		} entries[50000];
		uint32_t end;
	} table = { { 20, [8] = 1, 'z', 'R', 0, 1, 0x78, 16, 1 } };

	for (uint32_t i = 0; i < 50000; i++)
		table.entries[i] = (struct entry){ 28, 28 + 32 * i, 0x1000 + i, 1 };
	__register_frame(&table);
	_Unwind_Backtrace(pass_frame, NULL);
	allocate();
}

/* Its tables claim that the caller's frame is at its argument. */
void misleading(void *frame);
__asm__(".text; .type misleading, @function; misleading: .cfi_startproc;"
	"push %rbp; mov %rdi, %rbp; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16;"
	"mov $1 << 20, %edi; call malloc@PLT; mov %rax, %rdi; call free@PLT;"
	"pop %rbp; ret; .cfi_endproc; .size misleading, . - misleading");

static void *load_and_unload(void *unused)
{
	for (;;) {
		dlclose(load(words[0]));
		sem_post(&has_begun);
	}
}

static void *mislead(void)
{
	void *guard = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *loop[2] = { loop, (char *)misleading + 14 };

	misleading((void *)8);
	misleading((void *)-64);
	misleading(guard);
	misleading(loop);
	return guard;
}

SITE sandboxed(void)
{
	allocate();
	filter_call(SYS_process_vm_readv, SECCOMP_RET_KILL);
	allocate();
	in_child(allocate);
	mislead();
}

SITE wild_stack(void)
{
	void *guard = mislead();

	/* A stale return address, into a library that comes and goes. */
	start(load_and_unload);
	for (int i = 0; i < 300; i++) {
		sem_wait(&has_begun);
		for (int turn = 0; turn < 10; turn++)
			misleading((void *[2]){ guard, (char *)target + turn });
	}
	_exit(0);
}

#endif

int main(int argc, char **argv)
{
#define WAY(name)           \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		WAY(loader_lock),	WAY(during_fork), WAY(odd_frames), WAY(small_stack),
		WAY(replaced_plugin),	WAY(refused),	  WAY(cancelled),  WAY(linger),
		WAY(frees_unheard),	WAY(churn),
#ifdef __x86_64__
		WAY(registered_tables), WAY(wild_stack),  WAY(sandboxed),
#endif
	};

	alarm(PATIENCE_S);
	sem_init(&has_begun, 0, 0);
	sem_init(&may_end, 0, 0);
	words = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(argv[1], ways[i].name)) {
			ways[i].run();
			return 0;
		}
	}
	return 2;
}

#endif
