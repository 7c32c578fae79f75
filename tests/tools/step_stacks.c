// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * step_stacks OUTPUT COMMAND...
 *
 * Runs an x86-64 or i386 command one instruction at a time and unwinds at each, so that no prologue or stub
 * is left to chance. Writes "stop;outermost;...;innermost count" for each stack, where stop is an
 * enum bee_stop. Fails if a whole stack's trail, taken alone, unwinds otherwise.
 */
#include <err.h>
#include <stdlib.h>

#ifdef __x86_64__
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/io.h"
#include "base/map.h"
#include "symbols/functions.h"
#include "unwind/unwind.h"

#define RED_ZONE_BYTES 128
#define I386_CODE_SEGMENT 0x23

struct file {
	const char *name;
	struct bee_rules *rules;
	struct bee_elf *elf;
	struct bee_functions *functions;
	struct bee_map names; /* by offset */
};

struct stepper {
	struct bee_unwinder *unwinder;
	struct bee_intern paths, stacks;
	struct bee_map files, counts; /* by path and by stack */
	BEE_VEC(struct bee_code) code;
	pid_t code_tid;
	uint8_t copy[64 * BEE_KIB];
	struct bee_unwind_trail trail;
	struct bee_unwound unwound, again;
	struct bee_buf line;
};

static size_t read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	const struct iovec local = { bytes, size }, remote = { bee_map_pointer(address), size };
	ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

static struct file *get_file(struct stepper *stepper, pid_t tid, const struct bee_code *code,
			     const char *path)
{
	uint32_t id = bee_intern_text(&stepper->paths, path);
	struct file *file = bee_map_get_ptr(&stepper->files, id);
	struct bee_error error;
	struct bee_elf *elf;

	if (file)
		return file;

	size_t size = BEE_MIN(code->end - code->start, sizeof(stepper->copy));

	size = read_memory(tid, code->start, stepper->copy, size);
	if (*path == '/' ? bee_elf_open(bee_open_regular(AT_FDCWD, path), path, &error, &elf) :
			   bee_elf_open_image(stepper->copy, size, path, &error, &elf))
		errx(1, "%s", error.text);
	file = bee_new(struct file);
	file->name = basename(bee_intern_get(&stepper->paths, id));
	file->rules = bee_rules_create(stepper->unwinder, elf);
	file->elf = elf;
	file->functions = bee_functions_create(
		elf, bee_debug_file_open(elf, &(struct bee_debug_search){ .root_fd = -1 }));
	bee_map_put_ptr(&stepper->files, id, file);
	return file;
}

static void read_maps(struct stepper *stepper, pid_t tid)
{
	char *path = bee_format("/proc/%d/maps", tid), line[4096], *at;
	FILE *maps = fopen(path, "re");

	stepper->code.len = 0;
	stepper->code_tid = tid;
	while (maps && fgets(line, sizeof(line), maps)) {
		struct bee_code code = { .start = strtoull(line, &at, 16) };

		line[strcspn(line, "\n")] = 0;
		code.end = strtoull(at + 1, &at, 16);
		if (at[3] != 'x')
			continue;
		code.file_offset = strtoull(at + 6, NULL, 16);
		at = strchr(line, '/') ?: strstr(line, "[vdso]");

		struct file *file = at ? get_file(stepper, tid, &code, at) : NULL;

		code.owner = file;
		code.rules = file ? file->rules : NULL;
		code.is_anonymous = !file;
		bee_vec_push(&stepper->code, code);
	}
	if (maps)
		fclose(maps);
	free(path);
}

static const char *name_frame(const struct bee_user_frame *frame)
{
	uint64_t offset = frame->address - frame->code->start + frame->code->file_offset;
	struct file *file = frame->code->owner;

	if (!file)
		return "[jit]";
	if (!bee_map_get(&file->names, offset)) {
		uint64_t address = 0, start;

		bee_elf_code_address(file->elf, offset, &address);

		const char *symbol = bee_functions_find(file->functions, address, &start);

		bee_map_put_ptr(&file->names, offset,
				symbol ? bee_strdup(symbol) :
					 bee_format("%s+0x%" PRIx64, file->name, start));
	}
	return bee_map_get_ptr(&file->names, offset);
}

static void check_trail(struct stepper *stepper, struct bee_user_state state)
{
	const struct bee_unwound *whole = &stepper->unwound, *again = &stepper->again;
	const struct bee_unwind_trail *trail = &stepper->trail;
	struct bee_memory words[BEE_MEMO_MAX_WORDS];

	for (size_t i = 0; i < trail->nr_words; i++)
		words[i] = (struct bee_memory){ trail->words[i].address,
						state.abi == BEE_ABI_I386 ? 4 : 8,
						(const uint8_t *)&trail->words[i].value };
	state.pieces = words;
	state.nr_pieces = trail->nr_words;
	state.valid_regs = trail->regs;
	bee_unwind(stepper->unwinder, &state, stepper->code.at, stepper->code.len, NULL,
		   &stepper->again);
	if (again->stop != whole->stop || again->nr_frames != whole->nr_frames ||
	    memcmp(again->frames, whole->frames, whole->nr_frames * sizeof(*whole->frames)) != 0)
		errx(1, "the trail does not decide the stack in %s", name_frame(whole->frames));
}

static void count_stack(struct stepper *stepper)
{
	struct bee_buf *line = &stepper->line;
	char stop[16];

	snprintf(stop, sizeof(stop), "%d", stepper->unwound.stop);
	line->len = 0;
	bee_buf_add_text(line, stop);
	for (size_t i = stepper->unwound.nr_frames; i--;) {
		bee_buf_add_text(line, ";");
		bee_buf_add_text(line, name_frame(&stepper->unwound.frames[i]));
	}

	uint32_t id = bee_intern(&stepper->stacks, line->at, line->len);

	bee_map_put(&stepper->counts, id, bee_map_get(&stepper->counts, id) + 1);
}

static void take_stack(struct stepper *stepper, pid_t tid)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
		return;
	if (tid != stepper->code_tid || (long long)r.orig_rax >= 0)
		read_maps(stepper, tid);

	struct bee_memory piece = { r.rsp - RED_ZONE_BYTES, 0, stepper->copy };
	const uint64_t i386_regs[] = {
		r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.rip
	};
	struct bee_user_state state = {
		.abi = BEE_ABI_X86_64,
		.regs = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
			  r.r11, r.r12, r.r13, r.r14, r.r15, r.rip },
		.valid_regs = (1 << 17) - 1,
		.address_mask = UINT64_MAX,
		.pieces = &piece,
		.nr_pieces = 1,
		.when_missing = BEE_STOP_COPY_LIMIT,
	};

	if (r.cs == I386_CODE_SEGMENT) {
		state.abi = BEE_ABI_I386;
		memcpy(state.regs, i386_regs, sizeof(i386_regs));
	}
	piece.size = read_memory(tid, piece.address, stepper->copy, sizeof(stepper->copy));
	if (!piece.size) /* another thread has ended the process */
		return;
	bee_unwind(stepper->unwinder, &state, stepper->code.at, stepper->code.len, &stepper->trail,
		   &stepper->unwound);
	if (stepper->unwound.stop == BEE_STOP_ROOT && stepper->trail.is_complete)
		check_trail(stepper, state);
	count_stack(stepper);
}

static int step_to_the_end(struct stepper *stepper, pid_t child)
{
	const uint64_t options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
				 PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
	int status, child_status = 1;
	bool has_options = false;

	for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
		if (!WIFSTOPPED(status)) {
			child_status = tid == child ? status : child_status;
			continue;
		}

		int signal = WSTOPSIG(status);

		if (!has_options)
			has_options =
				!ptrace(PTRACE_SETOPTIONS, tid, NULL, bee_map_pointer(options));
		take_stack(stepper, tid);
		ptrace(PTRACE_SINGLESTEP, tid, NULL,
		       bee_map_pointer(signal == SIGTRAP || signal == SIGSTOP ? 0 : signal));
	}
	return child_status != 0;
}

int main(int argc, char **argv)
{
	static struct stepper stepper;
	FILE *output = argc > 2 ? fopen(argv[1], "we") : NULL;

	if (!output)
		errx(2, "usage: step_stacks OUTPUT COMMAND...");

	pid_t child = fork();

	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execvp(argv[2], argv + 2);
		err(127, "cannot trace %s", argv[2]);
	}
	stepper.unwinder = bee_unwinder_create(BEE_MIB);

	int status = step_to_the_end(&stepper, child);

	for (uint32_t id = 1; id <= bee_intern_last(&stepper.stacks); id++)
		fprintf(output, "%s %" PRIu64 "\n", bee_intern_get(&stepper.stacks, id),
			bee_map_get(&stepper.counts, id));
	return fclose(output) != 0 || status;
}
#else
int main(void)
{
	errx(1, "only x86-64 is supported");
}
#endif
