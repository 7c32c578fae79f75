// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * compare_libdwfl SAMPLES COMMAND...
 *
 * Stops a single-threaded x86-64 command again and again, and gives one copy of its registers and
 * stack to our unwinder and to libdwfl's. Prints counts, and each one's CPU time on a second walk.
 */
#include <err.h>
#include <stdlib.h>

#ifdef __x86_64__
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <time.h>

#include "tracee.h"

/* Enough that reading the clock does not count. */
#define OUR_REPEATS 16

struct comparison {
	struct tracee tracee;
	pid_t pid;
	Dwfl *dwfl;
	struct bee_unwound ours;
	BEE_VEC(uint64_t) theirs;
	uint64_t samples, differed, frames, their_frames, our_ns, their_ns;
};

static pid_t next_thread(Dwfl *dwfl, void *comparison, void **thread)
{
	(void)dwfl;
	if (*thread)
		return 0;
	*thread = comparison;
	return ((struct comparison *)comparison)->pid;
}

static bool read_copy(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *comparison)
{
	const struct bee_memory *piece = &((struct comparison *)comparison)->tracee.piece;

	(void)dwfl;
	if (address - piece->address > piece->size - sizeof(*out))
		return false;
	memcpy(out, piece->bytes + (address - piece->address), sizeof(*out));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *comparison)
{
	return dwfl_thread_state_registers(thread, 0, 17,
					   ((struct comparison *)comparison)->tracee.state.regs);
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct comparison *comparison = context;
	bool is_exact;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, &is_exact) || comparison->theirs.len == BEE_MAX_FRAMES)
		return DWARF_CB_ABORT;
	bee_vec_push(&comparison->theirs, pc - !is_exact);
	return DWARF_CB_OK;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			      const char *path, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)crc,
		(void)found;
	return -1;
}

/* To tell libdwfl the architecture. It would ask one of the command's files, which an exec frees. */
static Elf *own_file(void)
{
	return elf_begin(open("/proc/self/exe", O_RDONLY), ELF_C_READ, NULL);
}

static void report_mappings(struct comparison *comparison)
{
	static const Dwfl_Callbacks files = { dwfl_linux_proc_find_elf, find_no_debug_file };
	static const Dwfl_Thread_Callbacks threads = { next_thread, NULL, read_copy,
						       set_registers };

	comparison->dwfl = comparison->dwfl ?: dwfl_begin(&files);
	dwfl_report_begin(comparison->dwfl);
	if (dwfl_linux_proc_report(comparison->dwfl, comparison->pid) != 0 ||
	    dwfl_report_end(comparison->dwfl, NULL, NULL) != 0 ||
	    (!comparison->samples && !dwfl_attach_state(comparison->dwfl, own_file(),
							comparison->pid, &threads, comparison)))
		errx(1, "libdwfl: %s", dwfl_errmsg(-1));
}

static uint64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * BEE_NS_PER_S + (uint64_t)now.tv_nsec;
}

static void walk_both(struct comparison *comparison)
{
	struct tracee *tracee = &comparison->tracee;

	unwind(tracee, &tracee->state, NULL, &comparison->ours);
	dwfl_getthread_frames(comparison->dwfl, comparison->pid, add_frame, comparison);
	comparison->theirs.len = 0;

	uint64_t start_ns = cpu_ns();

	dwfl_getthread_frames(comparison->dwfl, comparison->pid, add_frame, comparison);

	uint64_t middle_ns = cpu_ns();

	for (size_t i = 0; i < OUR_REPEATS; i++)
		unwind(tracee, &tracee->state, NULL, &comparison->ours);
	comparison->our_ns += (cpu_ns() - middle_ns) / OUR_REPEATS;
	comparison->their_ns += middle_ns - start_ns;
	comparison->frames += comparison->ours.nr_frames;
	comparison->their_frames += comparison->theirs.len;
}

static bool agree(const struct comparison *comparison)
{
	const struct bee_unwound *ours = &comparison->ours;

	for (size_t i = 0; i < ours->nr_frames; i++)
		if (i == comparison->theirs.len ||
		    ours->frames[i].address != comparison->theirs.at[i])
			return false;
	return ours->stop == BEE_STOP_ROOT && ours->nr_frames == comparison->theirs.len;
}

/* libdwfl is no judge in the loader, whose entry has no CFI, nor in other code that has none. */
static bool is_comparable(struct comparison *comparison)
{
	const struct bee_unwound *ours = &comparison->ours;

	unwind(&comparison->tracee, &comparison->tracee.state, NULL, &comparison->ours);
	for (size_t i = 0; i < ours->nr_frames; i++) {
		const struct file *file = ours->frames[i].code->owner;

		if (!file || strncmp(file->name, "ld-linux", 8) == 0)
			return false;
	}
	return !ours->lacked_tables;
}

static bool sample(struct comparison *comparison)
{
	int status;

	ptrace(PTRACE_CONT, comparison->pid, NULL, NULL);
	usleep(1000);
	kill(comparison->pid, SIGSTOP);
	if (waitpid(comparison->pid, &status, 0) < 0 || !WIFSTOPPED(status))
		return false;
	read_maps(&comparison->tracee, comparison->pid);
	if (!copy_stack(&comparison->tracee, comparison->pid) || !is_comparable(comparison))
		return true;
	report_mappings(comparison);
	walk_both(comparison);
	comparison->samples++;
	if (!agree(comparison) && ++comparison->differed)
		warnx("they differ in %s: %zu frames against %zu",
		      comparison->ours.nr_frames ? name_frame(comparison->ours.frames) : "no code",
		      comparison->ours.nr_frames, comparison->theirs.len);
	return true;
}

int main(int argc, char **argv)
{
	static struct comparison comparison;

	if (argc < 3)
		errx(2, "usage: compare_libdwfl SAMPLES COMMAND...");
	comparison.pid = start_tracee(&comparison.tracee, argv + 2);
	waitpid(comparison.pid, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, comparison.pid, NULL, bee_map_pointer(PTRACE_O_EXITKILL));
	while (comparison.samples < strtoull(argv[1], NULL, 10) && sample(&comparison))
		continue;
	printf("samples=%" PRIu64 " differed=%" PRIu64 " frames=%" PRIu64 " their_frames=%" PRIu64
	       " our_ns=%" PRIu64 " their_ns=%" PRIu64 "\n",
	       comparison.samples, comparison.differed, comparison.frames, comparison.their_frames,
	       comparison.our_ns, comparison.their_ns);
	return 0;
}
#else
int main(void)
{
	errx(1, "only x86-64 is supported");
}
#endif
