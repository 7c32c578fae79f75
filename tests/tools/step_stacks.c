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
#include "tracee.h"

#define CODE_BYTES_BEFORE_PC 128

struct stepper {
	struct tracee tracee;
	struct bee_intern stacks;
	struct bee_map counts; /* by stack */
	struct bee_unwind_trail trail;
	struct bee_unwound unwound, again;
	struct bee_buf line;
	uint8_t code[512];
	struct bee_memory pieces[2];
};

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
	unwind(&stepper->tracee, &state, NULL, &stepper->again);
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

/* Adds the code around the pc, as the module does. */
static void copy_code(struct stepper *stepper, pid_t tid)
{
	struct bee_user_state *state = &stepper->tracee.state;
	uint64_t pc = state->regs[state->abi == BEE_ABI_I386 ? 8 : 16];
	uint64_t start = pc - BEE_MIN(pc % 4096, CODE_BYTES_BEFORE_PC);

	stepper->pieces[0] = stepper->tracee.piece;
	stepper->pieces[1] = (struct bee_memory){
		.address = start,
		.size = read_memory(tid, start, stepper->code, sizeof(stepper->code)),
		.bytes = stepper->code,
	};
	state->pieces = stepper->pieces;
	state->nr_pieces = BEE_ARRAY_LEN(stepper->pieces);
}

static void take_stack(struct stepper *stepper, pid_t tid)
{
	if (!copy_stack(&stepper->tracee, tid))
		return;
	copy_code(stepper, tid);
	unwind(&stepper->tracee, &stepper->tracee.state, &stepper->trail, &stepper->unwound);
	if (stepper->unwound.stop == BEE_STOP_ROOT && stepper->trail.is_complete)
		check_trail(stepper, stepper->tracee.state);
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

	int status = step_to_the_end(&stepper, start_tracee(&stepper.tracee, argv + 2));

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
