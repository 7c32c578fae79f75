/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies and unwinds the stack of an x86-64 or i386 thread that is stopped under ptrace. */
#ifndef BEE_TESTS_TRACEE_H
#define BEE_TESTS_TRACEE_H

#include <err.h>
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

struct tracee {
	struct bee_unwinder *unwinder;
	struct bee_intern paths;
	struct bee_map files; /* by path */
	BEE_VEC(struct bee_code) code;
	pid_t code_tid;
	uint8_t copy[256 * BEE_KIB];
	struct bee_memory piece;
	struct bee_user_state state;
};

static size_t read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	const struct iovec local = { bytes, size }, remote = { bee_map_pointer(address), size };
	ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

static struct file *get_file(struct tracee *tracee, pid_t tid, const struct bee_code *code,
			     const char *path)
{
	uint32_t id = bee_intern_text(&tracee->paths, path);
	struct file *file = bee_map_get_ptr(&tracee->files, id);
	struct bee_error error;
	struct bee_elf *elf;

	if (file)
		return file;

	size_t size = BEE_MIN(code->end - code->start, sizeof(tracee->copy));

	size = read_memory(tid, code->start, tracee->copy, size);
	if (*path == '/' ? bee_elf_open(bee_open_regular(AT_FDCWD, path), path, &error, &elf) :
			   bee_elf_open_image(tracee->copy, size, path, &error, &elf))
		errx(1, "%s", error.text);
	file = bee_new(struct file);
	file->name = basename(bee_intern_get(&tracee->paths, id));
	file->rules = bee_rules_create(tracee->unwinder, elf);
	file->elf = elf;
	file->functions = bee_functions_create(
		elf, bee_debug_file_open(elf, &(struct bee_debug_search){ 0 }));
	bee_map_put_ptr(&tracee->files, id, file);
	return file;
}

static void read_maps(struct tracee *tracee, pid_t tid)
{
	char *path = bee_format("/proc/%d/maps", tid), line[4096], *at;
	FILE *maps = fopen(path, "re");

	tracee->code.len = 0;
	tracee->code_tid = tid;
	while (maps && fgets(line, sizeof(line), maps)) {
		struct bee_code code = { .start = strtoull(line, &at, 16) };

		line[strcspn(line, "\n")] = 0;
		code.end = strtoull(at + 1, &at, 16);
		if (at[3] != 'x')
			continue;
		code.file_offset = strtoull(at + 6, NULL, 16);
		at = strchr(line, '/') ?: strstr(line, "[vdso]");

		struct file *file = at ? get_file(tracee, tid, &code, at) : NULL;

		code.owner = file;
		code.rules = file ? file->rules : NULL;
		code.is_anonymous = !file;
		bee_vec_push(&tracee->code, code);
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

/* False if another thread has ended the process. */
static bool copy_stack(struct tracee *tracee, pid_t tid)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
		return false;
	if (tid != tracee->code_tid || (long long)r.orig_rax >= 0)
		read_maps(tracee, tid);

	const uint64_t i386_regs[] = {
		r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.rip
	};

	tracee->state = (struct bee_user_state){
		.abi = r.cs == I386_CODE_SEGMENT ? BEE_ABI_I386 : BEE_ABI_X86_64,
		.regs = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
			  r.r11, r.r12, r.r13, r.r14, r.r15, r.rip },
		.valid_regs = (1 << 17) - 1,
		.address_mask = UINT64_MAX,
		.pieces = &tracee->piece,
		.nr_pieces = 1,
		.when_missing = BEE_STOP_COPY_LIMIT,
	};
	if (tracee->state.abi == BEE_ABI_I386)
		memcpy(tracee->state.regs, i386_regs, sizeof(i386_regs));
	tracee->piece = (struct bee_memory){ r.rsp - RED_ZONE_BYTES, 0, tracee->copy };
	tracee->piece.size =
		read_memory(tid, tracee->piece.address, tracee->copy, sizeof(tracee->copy));
	return tracee->piece.size;
}

static void unwind(struct tracee *tracee, const struct bee_user_state *state,
		   struct bee_unwind_trail *trail, struct bee_unwound *out)
{
	bee_unwind(tracee->unwinder, state, tracee->code.at, tracee->code.len, trail, out);
}

static pid_t start_tracee(struct tracee *tracee, char **command)
{
	pid_t child = fork();

	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execvp(command[0], command);
		err(127, "cannot trace %s", command[0]);
	}
	tracee->unwinder = bee_unwinder_create(4 * BEE_MIB);
	return child;
}

#endif
