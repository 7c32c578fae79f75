// SPDX-License-Identifier: GPL-2.0-or-later
/* Hand-made stacks, over x86-64 functions of this program whose CFI is written out below. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>

#include "unwind/unwind.h"

__asm__(".text\n"
	"plain: .cfi_startproc; nop; nop; .cfi_endproc\n"
	"saves_both: .cfi_startproc; .cfi_def_cfa_offset 24\n"
	"	.cfi_offset rbp, -16; .cfi_offset rbx, -24; nop; nop; .cfi_endproc\n"
	"uses_rbp: .cfi_startproc; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16\n"
	"	nop; nop; .cfi_endproc\n"
	"uses_rbx: .cfi_startproc; .cfi_def_cfa rbx, 8; nop; nop; .cfi_endproc\n"
	"has_popped: .cfi_startproc; .cfi_offset rbp, -16; nop; nop; .cfi_endproc\n"
	"entry: .cfi_startproc; .cfi_undefined rip; nop; nop; .cfi_endproc\n"
	"frameless: .cfi_startproc; .cfi_def_cfa_offset 0; .cfi_offset rip, 0\n"
	"	nop; nop; .cfi_endproc\n"
	/* DW_CFA_def_cfa_expression: DW_OP_skip back to itself */
	"loops: .cfi_startproc; .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff; nop; nop; .cfi_endproc\n"
	/* The CFA is rsp + (rax ? 16 : 8). */
	"branches: .cfi_startproc\n"
	"	.cfi_escape 0x0f, 12, 0x77, 16, 0x70, 0, 0x28, 2, 0, 0x38, 0x1c, 0x96, 0x96, 0x96\n"
	"	nop; nop; .cfi_endproc\n"
	/* A number of eleven bytes, and a rule for register 100,000,000. */
	"overlong: .cfi_startproc; .cfi_escape 0x2e, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80\n"
	"	.cfi_escape 0x80, 0x80, 0x80, 0x00, 0x07, 0x80, 0xc2, 0xd7, 0x2f\n"
	"	nop; nop; .cfi_endproc\n"
	/* The CFA is rsp + 8, after a count down from 200. */
	"dawdles: .cfi_startproc\n"
	"	.cfi_escape 0x0f, 11, 0x08, 200, 0x31, 0x1c, 0x12, 0x28, 0xfa, 0xff, 0x13, 0x77, 8\n"
	"	nop; nop; .cfi_endproc\n"
	/* An epilogue in the middle, and the frame pointer in a register after that. */
	"returns_early: .cfi_startproc; .cfi_def_cfa_offset 24; .cfi_offset rbp, -16; nop\n"
	"	.cfi_remember_state; .cfi_def_cfa_offset 8; .cfi_restore rbp; nop\n"
	"	.cfi_restore_state; nop; .cfi_register rbp, rax; nop\n"
	"	.cfi_val_offset rbp, 16; nop; .cfi_endproc\n"
	/* DW_CFA_restore_state, with nothing remembered */
	"forgets: .cfi_startproc; .cfi_escape 0x0b; nop; nop; .cfi_endproc\n"
	"no_cfi: nop; nop; ud2\n"
	"pops: nop; nop; add $8, %rsp; pop %rbx; pop %rbp; ret\n"
	/* As if its call never returned, and another function followed. */
	"runs_on: nop; nop; push %rbx; pop %rbx; ret\n"
	/* As V8's way into C++: it drops its arguments, whose end only a register knows. */
	"leaves_by_r15: nop; nop; mov 8(%rbp), %rcx; mov (%rbp), %rbp; lea 8(%r15), %rsp\n"
	"	push %rcx; ret\n"
	"functions_end:\n");

extern const char plain[], saves_both[], uses_rbp[], uses_rbx[], has_popped[], entry[], frameless[],
	loops[], branches[], overlong[], dawdles[], no_cfi[], pops[], runs_on[], leaves_by_r15[],
	returns_early[], forgets[], functions_end[];
extern const char file_start[] __asm__("__ehdr_start");

enum { RAX = 0, RBP = 6, RSP = 7, R15 = 15, RIP = 16 };

#define STACK ((uint64_t)0x7000)
#define JIT ((uint64_t)0x1000)
#define UNREADABLE_FILE ((uint64_t)0x2000)
#define BIT(reg) ((uint64_t)1 << (reg))
#define IN(function) ((uintptr_t)(function) + 1)
/* The return address of a call that is the function's last instruction. */
#define AFTER(function) ((uintptr_t)(function) + 2)

struct fixture {
	struct bee_unwinder *unwinder;
	struct bee_elf *elf;
	struct bee_code code[3];
	struct bee_user_state state;
	struct bee_unwind_trail trail;
	struct bee_unwound out;
};

static int set_up(void **state)
{
	struct fixture *f = test_calloc(1, sizeof(*f));
	struct bee_error err;

	assert_int_equal(bee_elf_open(open("/proc/self/exe", O_RDONLY), "self", &err, &f->elf), 0);
	/* With no budget, rules are dropped all the time. */
	f->unwinder = bee_unwinder_create(0);
	f->code[0] = (struct bee_code){ JIT, JIT + 0x100, .is_anonymous = true };
	f->code[1] = (struct bee_code){ UNREADABLE_FILE, UNREADABLE_FILE + 0x100 };
	f->code[2] = (struct bee_code){ (uintptr_t)file_start, (uintptr_t)functions_end, 0,
					bee_rules_create(f->unwinder, f->elf) };
	f->state = (struct bee_user_state){ .abi = BEE_ABI_X86_64,
					    .regs[RSP] = STACK,
					    .valid_regs = BIT(17) - 1,
					    .address_mask = UINT64_MAX,
					    .when_missing = BEE_STOP_COPY_LIMIT };
	*state = f;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	bee_rules_destroy(f->code[2].rules);
	bee_unwinder_destroy(f->unwinder);
	bee_elf_close(f->elf);
	test_free(f);
	return 0;
}

/* With room for its rules, and at the second time, a walk takes the quick way where it can. */
static void check_quick_walk(const struct fixture *f, const struct bee_user_state *state)
{
	static struct bee_unwound out;
	struct bee_unwinder *unwinder = bee_unwinder_create(BEE_MIB);
	struct bee_unwind_trail trail;
	struct bee_code code[BEE_ARRAY_LEN(f->code)];

	memcpy(code, f->code, sizeof(code));
	code[2].rules = bee_rules_create(unwinder, f->elf);
	for (int times = 0; times < 2; times++)
		bee_unwind(unwinder, state, code, BEE_ARRAY_LEN(code), &trail, &out);
	assert_int_equal(out.stop, f->out.stop);
	assert_int_equal(out.nr_frames, f->out.nr_frames);
	for (size_t i = 0; i < out.nr_frames; i++) {
		assert_int_equal(out.frames[i].address, f->out.frames[i].address);
		assert_int_equal(out.frames[i].sp, f->out.frames[i].sp);
	}
	assert_int_equal(trail.regs, f->trail.regs);
	assert_int_equal(trail.is_complete, f->trail.is_complete);
	assert_int_equal(trail.nr_words, f->trail.nr_words);
	assert_memory_equal(trail.words, f->trail.words, trail.nr_words * sizeof(*trail.words));
	bee_rules_destroy(code[2].rules);
	bee_unwinder_destroy(unwinder);
}

static enum bee_stop walk(struct fixture *f, uint64_t pc, const uint64_t *stack, size_t size)
{
	const struct bee_memory piece = { STACK, size, (const uint8_t *)stack };
	struct bee_user_state state = f->state;

	state.regs[RIP] = pc;
	state.pieces = &piece;
	state.nr_pieces = 1;
	bee_unwind(f->unwinder, &state, f->code, BEE_ARRAY_LEN(f->code), &f->trail, &f->out);
	check_quick_walk(f, &state);
	return f->out.stop;
}

#define WALK(f, pc, ...) \
	walk(f, pc, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static void callers_lie_inside_their_calls(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(plain), AFTER(plain), AFTER(entry)), BEE_STOP_ROOT);
	assert_int_equal(f->out.nr_frames, 3);
	assert_int_equal(f->out.frames[0].address, IN(plain));
	assert_int_equal(f->out.frames[1].address, IN(plain));
	assert_int_equal(f->out.frames[2].address, IN(entry));
}

/* perf copies nothing below the stack pointer, so such stacks were cut. */
static void popped_frame_pointer_comes_from_its_register(void **state)
{
	struct fixture *f = *state;

	f->state.regs[RBP] = STACK + 8;
	assert_int_equal(WALK(f, IN(has_popped), AFTER(uses_rbp), 0, AFTER(entry)), BEE_STOP_ROOT);
	assert_int_equal(f->out.nr_frames, 3);
}

static void trail_leaves_out_saved_registers_that_no_rule_used(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(saves_both), 1, 2, AFTER(entry)), BEE_STOP_ROOT);
	assert_int_equal(f->trail.regs, BIT(RIP) | BIT(RSP));
	assert_int_equal(f->trail.nr_words, 1);
	assert_int_equal(f->trail.words[0].address, STACK + 16);
	assert_int_equal(f->trail.words[0].value, AFTER(entry));
}

static void trail_holds_a_saved_register_that_a_later_rule_used(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(saves_both), 1, STACK + 32, AFTER(plain), AFTER(uses_rbp), 2,
			      AFTER(entry)),
			 BEE_STOP_ROOT);
	assert_int_equal(f->trail.regs, BIT(RIP) | BIT(RSP));
	assert_int_equal(f->trail.nr_words, 4);
	assert_int_equal(f->trail.words[2].address, STACK + 8);
}

static void a_register_comes_from_the_last_caller_that_saved_it(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(plain), AFTER(saves_both), 1, 2, AFTER(saves_both), STACK + 72,
			      2, AFTER(plain), AFTER(uses_rbx), 3, AFTER(entry)),
			 BEE_STOP_ROOT);
	assert_int_equal(f->out.nr_frames, 6);
}

static void trail_holds_a_live_register_that_a_caller_used(void **state)
{
	struct fixture *f = *state;

	f->state.regs[RBP] = STACK + 8;
	assert_int_equal(WALK(f, IN(plain), AFTER(uses_rbp), 2, AFTER(entry)), BEE_STOP_ROOT);
	assert_int_equal(f->trail.regs, BIT(RIP) | BIT(RSP) | BIT(RBP));
	assert_int_equal(f->trail.nr_words, 2);

	f->state.valid_regs &= ~BIT(RBP);
	assert_int_equal(WALK(f, IN(plain), AFTER(uses_rbp), 2, AFTER(entry)), BEE_STOP_UNREADABLE);
}

static void deep_stacks_stop_at_the_cap(void **state)
{
	static uint64_t stack[BEE_MAX_FRAMES];
	struct fixture *f = *state;

	for (size_t i = 0; i < BEE_MAX_FRAMES; i++)
		stack[i] = AFTER(plain);
	assert_int_equal(walk(f, IN(plain), stack, sizeof(stack)), BEE_STOP_DEPTH);
	stack[BEE_MAX_FRAMES - 2] = AFTER(entry);
	assert_int_equal(walk(f, IN(plain), stack, sizeof(stack)), BEE_STOP_ROOT);
	assert_false(f->trail.is_complete);
}

static void the_method_changes_from_frame_to_frame(void **state)
{
	struct fixture *f = *state;

	f->state.regs[RBP] = STACK + 8;
	assert_int_equal(WALK(f, IN(plain), JIT + 9, STACK + 24, AFTER(no_cfi), 0, AFTER(plain),
			      AFTER(entry)),
			 BEE_STOP_ROOT);
	assert_int_equal(f->out.nr_frames, 5);
	assert_ptr_equal(f->out.frames[1].code, &f->code[0]);
}

static void each_dead_end_has_its_reason(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(plain), AFTER(plain)), BEE_STOP_COPY_LIMIT);
	assert_int_equal(WALK(f, IN(plain), 0), BEE_STOP_NO_MAPPING);
	assert_int_equal(WALK(f, IN(plain), UNREADABLE_FILE + 1), BEE_STOP_NO_FILE);
	assert_int_equal(f->out.nr_frames, 2);
	assert_int_equal(WALK(f, IN(plain), AFTER(frameless), AFTER(frameless)), BEE_STOP_STUCK);
	assert_int_equal(WALK(f, IN(loops), 0), BEE_STOP_STUCK);
	/* A null frame pointer is no proof of an entry point. */
	assert_int_equal(WALK(f, JIT, 0), BEE_STOP_GENERATED);
}

static void a_frame_pointer_to_itself_ends_the_walk(void **state)
{
	struct fixture *f = *state;

	f->state.regs[RBP] = STACK;
	assert_int_equal(WALK(f, JIT, STACK, JIT + 9), BEE_STOP_GENERATED);
	assert_int_equal(f->out.nr_frames, 2);
}

static void code_with_no_cfi_is_followed_to_its_return(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(plain), AFTER(pops), 0, 0, STACK + 40, AFTER(uses_rbp), 0,
			      AFTER(entry)),
			 BEE_STOP_ROOT);
	assert_int_equal(f->out.nr_frames, 4);
	assert_int_equal(WALK(f, IN(plain), AFTER(runs_on), AFTER(entry)), BEE_STOP_UNCOVERED);
}

/* This cut four in ten of Node's stacks. */
static void code_that_does_not_return_as_c_does_is_left_to_the_frame_pointer(void **state)
{
	struct fixture *f = *state;

	f->state.regs[RBP] = STACK + 16;
	f->state.regs[R15] = STACK + 8;
	assert_int_equal(WALK(f, IN(plain), AFTER(leaves_by_r15), 0, 0, AFTER(entry)),
			 BEE_STOP_ROOT);
}

static void expressions_branch(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(branches), AFTER(entry), 0), BEE_STOP_ROOT);
	f->state.regs[RAX] = 1;
	assert_int_equal(WALK(f, IN(branches), 0, AFTER(entry)), BEE_STOP_ROOT);
}

static void each_address_has_its_own_row(void **state)
{
	const uintptr_t start = (uintptr_t)returns_early;
	struct fixture *f = *state;

	assert_int_equal(WALK(f, start, 0, STACK + 24, AFTER(uses_rbp), 0, AFTER(entry)),
			 BEE_STOP_ROOT);
	assert_int_equal(WALK(f, start + 2, 0, STACK + 24, AFTER(uses_rbp), 0, AFTER(entry)),
			 BEE_STOP_ROOT);
	assert_int_equal(WALK(f, start + 4, 0, 0, AFTER(uses_rbp), 0, 0, 0, AFTER(entry)),
			 BEE_STOP_ROOT);
	f->state.regs[RAX] = STACK + 32;
	assert_int_equal(WALK(f, start + 3, 0, 0, AFTER(uses_rbp), 0, 0, AFTER(entry)),
			 BEE_STOP_ROOT);
	f->state.regs[RBP] = STACK + 8;
	assert_int_equal(WALK(f, start + 1, AFTER(uses_rbp), 0, AFTER(entry)), BEE_STOP_ROOT);
}

static void damaged_instructions_give_no_rule(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(overlong), AFTER(entry)), BEE_STOP_NO_FILE);
	assert_int_equal(WALK(f, IN(forgets), AFTER(entry)), BEE_STOP_NO_FILE);
}

static void a_whole_walk_has_a_limit_on_its_expressions(void **state)
{
	static uint64_t stack[1000];
	struct fixture *f = *state;

	assert_int_equal(WALK(f, IN(dawdles), AFTER(dawdles), AFTER(entry)), BEE_STOP_ROOT);
	for (size_t i = 0; i < BEE_ARRAY_LEN(stack); i++)
		stack[i] = AFTER(dawdles);
	assert_int_equal(walk(f, IN(dawdles), stack, sizeof(stack)), BEE_STOP_STUCK);
}

int main(void)
{
	const struct CMUnitTest cases[] = {
		cmocka_unit_test(callers_lie_inside_their_calls),
		cmocka_unit_test(popped_frame_pointer_comes_from_its_register),
		cmocka_unit_test(trail_leaves_out_saved_registers_that_no_rule_used),
		cmocka_unit_test(trail_holds_a_saved_register_that_a_later_rule_used),
		cmocka_unit_test(a_register_comes_from_the_last_caller_that_saved_it),
		cmocka_unit_test(trail_holds_a_live_register_that_a_caller_used),
		cmocka_unit_test(deep_stacks_stop_at_the_cap),
		cmocka_unit_test(the_method_changes_from_frame_to_frame),
		cmocka_unit_test(each_dead_end_has_its_reason),
		cmocka_unit_test(a_frame_pointer_to_itself_ends_the_walk),
		cmocka_unit_test(code_with_no_cfi_is_followed_to_its_return),
		cmocka_unit_test(code_that_does_not_return_as_c_does_is_left_to_the_frame_pointer),
		cmocka_unit_test(expressions_branch),
		cmocka_unit_test(each_address_has_its_own_row),
		cmocka_unit_test(damaged_instructions_give_no_rule),
		cmocka_unit_test(a_whole_walk_has_a_limit_on_its_expressions),
	};
	struct CMUnitTest tests[BEE_ARRAY_LEN(cases)];

	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++)
		tests[i] =
			(struct CMUnitTest){ cases[i].name, cases[i].test_func, set_up, tear_down };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
