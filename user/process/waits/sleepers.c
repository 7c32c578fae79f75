// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts together from /proc what the module sends at a switch. */
#include "process/waits/sleepers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/io.h"
#include "base/proxy.h"
#include "base/text.h"
#include "process/procfs.h"
#include "process/waits/syscalls.h"
#include "process/waits/file_locks.h"

#define QUESTION_CPU_NS (100 * BEE_NS_PER_US)
#define LOCKS_CPU_NS_PER_BYTE 50
#define MAX_INFO_BYTES BEE_MIB
#define ARM_NUMBER_REGISTER 7

#if defined(__x86_64__) || defined(__i386__)
#define WIDE_ABI BEE_ABI_X86_64
#define NARROW_ABI BEE_ABI_I386
#elif defined(__riscv)
#define WIDE_ABI BEE_ABI_RISCV64
#define NARROW_ABI BEE_ABI_NONE
#elif defined(__mips__)
#define WIDE_ABI BEE_ABI_NONE
#define NARROW_ABI BEE_ABI_MIPS
#else
#define WIDE_ABI BEE_ABI_ARM64
#define NARROW_ABI BEE_ABI_ARM
#endif

/* Not by stat(), which would wait for the very mount that the thread may be stuck on. */
static uint32_t guess_mode(const char *link, const char *wchan)
{
	if (*link != '/')
		return bee_starts_with(link, "socket:") ? S_IFSOCK :
		       bee_starts_with(link, "pipe:")	? S_IFIFO :
							  0;
	if (strstr(wchan, "pipe"))
		return S_IFIFO;
	return bee_starts_with(link, "/dev/") && !bee_starts_with(link, "/dev/shm/") ? S_IFCHR :
										       S_IFREG;
}

/* Whether the kernel function that a thread sleeps in is for another type of file than @link's. */
static bool contradicts(const char *link, const char *wchan)
{
	static const char *const of_sockets[] = { "unix_", "inet_", "sk_", "__skb_", "sock_" };

	if (strstr(wchan, "pipe"))
		return !bee_starts_with(link, "pipe:");
	for (size_t i = 0; i < BEE_ARRAY_LEN(of_sockets); i++)
		if (bee_starts_with(wchan, of_sockets[i]))
			return !bee_starts_with(link, "socket:");
	/* TCP sleeps there, and so do terminals and inotify. */
	return !strcmp(wchan, "wait_woken") && (bee_starts_with(link, "pipe:") ||
						(*link == '/' && !bee_starts_with(link, "/dev/")));
}

static void identify(int thread_fd, struct bee_open_file *file)
{
	struct bee_buf text = { 0 };
	char info[32];
	const char *number;

	snprintf(info, sizeof(info), "fdinfo/%u", file->fd);
	if (bee_read_file(thread_fd, "wchan", BEE_KIB, &text) < 0)
		text.len = 0;
	file->id.mode = guess_mode(file->path, bee_buf_text(&text));
	file->may_be_new = contradicts(file->path, bee_buf_text(&text));
	file->id.generation = (uint32_t)bee_hash_bytes(file->path, strlen(file->path));
	if (*file->path != '/' && (number = strchr(file->path, '[')))
		file->id.inode = strtoull(number + 1, NULL, 10);
	else if (bee_read_file(thread_fd, info, MAX_INFO_BYTES, &text) == 0 &&
		 (number = strstr(bee_buf_text(&text), "\nino:\t")))
		file->id.inode = strtoull(number + strlen("\nino:\t"), NULL, 10);
	bee_vec_free(&text);
}

static int64_t serve_file(const void *request, struct bee_buf *reply)
{
	struct bee_open_file file = *(const struct bee_open_file *)request;
	char path[32];

	if (bee_proxy_enter(BEE_SUBJECT_PROCESS(file.tid)) < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/%u", file.tid);

	int thread_fd = open(path, O_PATH | O_CLOEXEC);

	if (thread_fd < 0)
		return -1;
	snprintf(path, sizeof(path), "fd/%u", file.fd);

	ssize_t size = readlinkat(thread_fd, path, file.path, sizeof(file.path));

	if (size > 0 && (size_t)size < sizeof(file.path)) {
		file.path[size] = 0;
		identify(thread_fd, &file);
		bee_buf_add(reply, &file, sizeof(file));
	}
	close(thread_fd);
	return 0;
}

bool bee_proc_find_file(const void *unused, struct bee_open_file *file)
{
	struct bee_buf reply = { 0 };
	bool is_found = bee_proxy_call(serve_file, file, sizeof(*file), &reply) == 0 && reply.len;

	(void)unused;
	if (is_found)
		memcpy(file, reply.at, sizeof(*file));
	bee_vec_free(&reply);
	return is_found;
}

/* The vector's first type is a small number, and its value is not 0. */
static enum bee_user_abi find_abi(uint32_t tid, struct bee_buf *text)
{
	uint32_t words[2];

	if (!bee_proc_read(tid, "auxv", text) || text->len < sizeof(words))
		return BEE_ABI_NONE;
	memcpy(words, text->at, sizeof(words));
	return words[1] ? NARROW_ABI : WIDE_ABI;
}

static bool is_nested(uint32_t tid)
{
	uint32_t inner_tid = bee_proc_inner_ids(tid).inner_tid;

	return inner_tid && inner_tid != tid;
}

/*
 * Before Linux 5.15, Arm's /proc gives the number of the last call that was traced, or else 0. In a
 * call, r0 still holds the first argument.
 */
static bool find_arm_number(const struct bee_file_finder *finder, uint32_t tid,
			    struct bee_syscall *call)
{
	struct bee_thread_regs regs;

	if (!finder->find_regs)
		return call->number != 0;
	if (!finder->find_regs(finder->context, tid, &regs))
		return false;
	call->number = regs.regs[0] == call->first ? (int32_t)regs.regs[ARM_NUMBER_REGISTER] : -1;
	return true;
}

/* The number and the arguments; or -1, the sp and the pc outside a call; or "running". */
static bool read_call(const struct bee_file_finder *finder, uint32_t tid, struct bee_buf *text,
		      struct bee_syscall *call)
{
	enum bee_user_abi abi = find_abi(tid, text);
	char *at;

	if (!abi || !bee_proc_read(tid, "syscall", text))
		return false;
	call->number = (int32_t)strtol(bee_buf_text(text), &at, 10);
	if (at == bee_buf_text(text))
		return false;
	call->first = strtoull(at, &at, 16) & (abi == WIDE_ABI ? UINT64_MAX : UINT32_MAX);
	call->second = (uint32_t)strtoull(at, &at, 16);
	call->third = (uint32_t)strtoull(at, &at, 16);
	if (abi == BEE_ABI_ARM && call->number >= 0 && !find_arm_number(finder, tid, call))
		return false;
	call->abi = (uint8_t)abi;
	return true;
}

static void read_words(struct bee_sleeper_question *question)
{
	struct bee_syscall *call = &question->call;
	size_t skipped = call->first % (uint64_t)sysconf(_SC_PAGESIZE) ? 0 : 1;

	call->has_words =
		bee_futex_may_be_held(call) &&
		bee_proc_read_memory(question->pid, question->tid,
				     call->first - (1 - skipped) * sizeof(*call->words),
				     call->words + skipped,
				     sizeof(call->words) - skipped * sizeof(*call->words));
}

static void find_file(const struct bee_file_finder *finder, const struct bee_syscall_type *type,
		      struct bee_sleeper_question *question)
{
	struct bee_syscall *call = &question->call;

	if (type->use == BEE_USE_POLL &&
	    (call->second != 1 || !bee_proc_read_memory(question->pid, question->tid, call->first,
							&call->first, sizeof(call->first))))
		return;

	struct bee_open_file file = { .tid = question->tid, .fd = (uint32_t)call->first };

	if (!finder->find(finder->context, &file))
		return;
	/* /proc does not tell a call's own file, so there only having no other thread is proof. */
	if (finder->find == bee_proc_find_file) {
		question->is_unconfirmed = bee_proc_status_number(question->tid, "Threads") != 1;
		file.may_be_new &= question->is_unconfirmed;
	}
	if (file.may_be_new) {
		question->is_unconfirmed = false;
		return;
	}
	call->has_file = true;
	call->file = file.id;
	question->path = bee_strdup(file.path + file.path_start);
}

uint64_t bee_examine_sleeper(const struct bee_file_finder *finder,
			     struct bee_sleeper_question *question)
{
	struct bee_syscall *call = &question->call;
	uint64_t cpu_ns = QUESTION_CPU_NS;
	struct bee_buf text = { 0 };

	if (read_call(finder, question->tid, &text, call)) {
		const struct bee_syscall_type *type = bee_syscall_type(call);

		if (type->use >= BEE_USE_DESCRIPTOR)
			find_file(finder, type, question);
		else if (type->use != BEE_USE_NONE)
			call->is_nested = is_nested(question->tid);
		if (type->use == BEE_USE_FUTEX)
			read_words(question);
		if (call->has_file && bee_syscall_locks_file(type, call) &&
		    bee_proc_read(question->tid, "../locks", &text)) {
			cpu_ns += text.len * LOCKS_CPU_NS_PER_BYTE;
			question->holder_pid = bee_file_lock_holder(
				bee_buf_text(&text), question->pid, &call->file, &cpu_ns);
			/* The kernel has listed this process as waiting for that very file. */
			question->is_unconfirmed &= !question->holder_pid || !call->file.inode;
		}
	}
	bee_vec_free(&text);
	return cpu_ns;
}
