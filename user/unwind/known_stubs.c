// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognises signal trampolines, thread and fibre entries, and PLTs by their bytes. */
#include "unwind/known_stubs.h"

#include "unwind/follow.h"

struct stub {
	uint16_t machine;
	const char *bytes;
	uint8_t size;
	uint8_t first, last; /* a site matches from this far into it, up to this far */
	uint16_t context_offset; /* from the stack pointer to the interrupted registers */
	const char *mask; /* of the bits that must match; NULL for all */
};

#define BYTES(text) text, sizeof(text) - 1

/* Each loads the number of sigreturn or rt_sigreturn, and makes the system call. */
static const struct stub signal_returns[] = {
	{ EM_X86_64, BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 0, 9, 40 },
	{ EM_X86_64, BYTES("\xb8\x0f\0\0\0\x0f\x05"), 0, 7, 40 },
	{ EM_386, BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 0, 0, 20 },
	{ EM_386, BYTES("\xb8\xad\0\0\0\xcd\x80"), 0, 7, 176 },
	{ EM_AARCH64, BYTES("\x68\x11\x80\xd2\x01\0\0\xd4"), 0, 8, 312 },
	{ EM_ARM, BYTES("\x77\x70\xa0\xe3\0\0\0\xef"), 0, 8, 32 },
	{ EM_ARM, BYTES("\xad\x70\xa0\xe3\0\0\0\xef"), 0, 8, 160 },
	{ EM_ARM, BYTES("\x4f\xf0\x77\x07\0\xdf"), 0, 6, 32 },
	{ EM_ARM, BYTES("\x4f\xf0\xad\x07\0\xdf"), 0, 6, 160 },
	{ EM_ARM, BYTES("\x77\x27\0\xdf"), 0, 4, 32 },
	{ EM_ARM, BYTES("\xad\x27\0\xdf"), 0, 4, 160 },
};

/* Each passes what the thread's function returned to the exit system call. */
static const struct stub thread_exits[] = {
	{ EM_X86_64, BYTES("\x89\xc7\x31\xc0\xb0\x3c\x0f\x05") },
	{ EM_386, BYTES("\x89\xc3\x31\xc0\x40\xcd\x80") },
	{ EM_AARCH64, BYTES("\xa8\x0b\x80\xd2\x01\0\0\xd4") },
	{ EM_ARM, BYTES("\x01\x70\xa0\xe3\0\0\0\xef") },
	{ EM_ARM, BYTES("\x4f\xf0\x01\x07\0\xdf") },
	{ EM_ARM, BYTES("\x01\x27\0\xdf") },
};

/* Where a fibre's function would return to: glibc's makecontext(), then Boost's make_fcontext(). */
static const struct stub fibre_exits[] = {
	{ EM_X86_64, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 0, 12 },
	{ EM_X86_64, BYTES("\x48\x89\xdc\x5f\x48\x85\xff"), 0, 9 },
	{ EM_386, BYTES("\x8d\x24\x9c\x83\x3c\x24\0"), 0, 9 },
	{ EM_AARCH64, BYTES("\xe0\x03\x13\xaa\0\0\0\xb4"), .mask = "\xff\xff\xff\xff\x1f\0\0\xfe" },
	{ EM_ARM, BYTES("\x04\0\xb0\xe1\0\0\0\x1a"), .mask = "\xff\xff\xff\xff\0\0\0\xff" },
	{ EM_X86_64, BYTES("\x48\x31\xff\xe8\0\0\0\0\xf4"),
	  .mask = "\xff\xff\xff\xff\0\0\0\0\xff" },
	{ EM_AARCH64, BYTES("\0\0\x80\xd2\0\0\0\x94"), .mask = "\xff\xff\xff\xff\0\0\0\xfc" },
};

/* Each has the system call and the test of its result, which sets it apart from fork's. */
static const struct stub clone_calls[] = {
	{ EM_X86_64, BYTES("\x38\0\0\0\x0f\x05\x48\x85\xc0\x7c"), 6, 11 },
	{ EM_X86_64, BYTES("\xb3\x01\0\0\x0f\x05\x48\x85\xc0\x7c"), 6, 11 },
	{ EM_X86_64, BYTES("\x48\x89\x0e\x0f\x05\x85\xc0\x75"), 5, 7 },
	{ EM_386, BYTES("\xb8\x78\0\0\0\xcd\x80\x5f"), 7, 12 },
	{ EM_386, BYTES("\xb8\xb3\x01\0\0\xcd\x80"), 7, 12 },
	{ EM_AARCH64, BYTES("\x88\x1b\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1"), 8, 12 },
	{ EM_AARCH64, BYTES("\x68\x36\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1"), 8, 12 },
	{ EM_ARM, BYTES("\x4f\xf0\x78\x07\0\xdf\0\x28"), 6, 8 },
	{ EM_ARM, BYTES("\x78\x70\xa0\xe3\0\0\0\xef\0\0\x50\xe3"), 8, 12 },
};

static bool matches(const struct stub *stub, const char *bytes)
{
	for (size_t i = 0; i < stub->size; i++)
		if ((bytes[i] ^ stub->bytes[i]) & (stub->mask ? stub->mask[i] : ~0))
			return false;
	return true;
}

static const struct stub *find(const struct stub *list, size_t count, uint16_t machine,
			       struct bee_code_reader *code, struct bee_site site)
{
	for (const struct stub *stub = list; stub < list + count; stub++) {
		for (unsigned int back = stub->first;
		     stub->machine == machine && back <= (site.is_caller ? 0 : stub->last);
		     back++) {
			struct bee_cursor cur = bee_code_view(code, site.offset - back);
			const void *bytes = bee_take_bytes(&cur, stub->size);

			if (bytes && matches(stub, bytes))
				return stub;
		}
	}
	return NULL;
}

#define FIND(list, ...) find(list, BEE_ARRAY_LEN(list), __VA_ARGS__)

/* Where the kernel's struct sigcontext has a register, in words after the first one. */
static unsigned int context_slot(const struct bee_arch *arch, unsigned int reg)
{
	static const uint8_t x86_64[] = {
		13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16
	};
	static const uint8_t i386_slots[] = { 7, 6, 5, 4, 3, 2, 1, 0, 10 };

	if (arch->machine == EM_X86_64)
		return x86_64[reg];
	return arch->machine == EM_386 ? i386_slots[reg] : reg;
}

/* What a PLT has pushed on its way to the loader, or -1 if @site is not on that way. */
static int32_t pushed_by_plt(uint16_t machine, struct bee_code_reader *code, uint64_t offset)
{
	uint64_t stub = offset & ~(uint64_t)15, into = offset - stub;
	uint32_t first = bee_code_number(code, stub, 2),
		 second = bee_code_number(code, stub + 6, 2);

	if (machine == EM_AARCH64 && offset % 4 == 0) /* stp x16, x30, [sp, #-16]!; adrp x16 */
		for (uint64_t back = 4; back <= 16; back += 4)
			if (bee_code_number(code, offset - back, 4) == 0xa9bf7bf0 &&
			    (bee_code_number(code, offset - back + 4, 4) & 0x9f00001f) ==
				    0x90000010)
				return 16;
	if (machine != EM_X86_64)
		return -1;
	if (first == 0x35ff && second == 0x25ff) /* push slot; jmp *slot */
		return into ? 16 : 8;
	if (first == 0x25ff && (second & 0xff) == 0x68 &&
	    bee_code_number(code, stub + 11, 1) == 0xe9)
		return into == 11 ? 8 : 0; /* jmp *slot; push index; jmp */
	return -1;
}

static bool rule_from_plt(const struct bee_arch *arch, struct bee_code_reader *code,
			  struct bee_site site, struct bee_rule_draft *out)
{
	int32_t pushed = site.is_caller ? -1 : pushed_by_plt(arch->machine, code, site.offset);
	int32_t return_bytes = arch->return_reg == arch->pc ? arch->word_bytes : 0;

	if (pushed < 0)
		return false;
	bee_draft_begin(out, 0, arch->return_reg, arch->sp, pushed + return_bytes);
	if (return_bytes)
		bee_draft_saved(out, arch->pc, -return_bytes);
	return true;
}

bool bee_rule_from_known_stub(const struct bee_arch *arch, struct bee_code_reader *code,
			      struct bee_site site, struct bee_rule_draft *out)
{
	const struct stub *stub = FIND(signal_returns, arch->machine, code, site);

	if (!stub) {
		if (!site.is_caller || !FIND(thread_exits, arch->machine, code, site))
			return rule_from_plt(arch, code, site, out);
		out->rule.kind = BEE_RULE_ROOT;
		return true;
	}
	bee_draft_begin(out, BEE_RULE_SIGNAL, arch->pc, arch->sp, stub->context_offset);
	for (uint8_t reg = 0; reg < arch->nr_regs; reg++)
		bee_draft_saved(out, reg, (int32_t)(context_slot(arch, reg) * arch->word_bytes));
	return true;
}

/* endbr64, or bti c, or the nop that stands in for it. */
static bool is_landing_pad(uint16_t machine, uint32_t word)
{
	return machine == EM_AARCH64 ? word == 0xd503201f || word == 0xd503245f :
				       machine == EM_X86_64 && word == 0xfa1e0ff3;
}

bool bee_is_fibre_exit(const struct bee_arch *arch, struct bee_code_reader *code,
		       struct bee_site site)
{
	/* Arm's stubs are short enough to match other code. A real one never follows a call. */
	if (arch->return_reg != arch->pc &&
	    (!site.is_caller || arch->isa->follows_call(code, site)))
		return false;
	if (is_landing_pad(arch->machine, bee_code_number(code, site.offset, 4)))
		site.offset += 4;
	return FIND(fibre_exits, arch->machine, code, site);
}

bool bee_is_after_clone(const struct bee_arch *arch, struct bee_code_reader *code,
			struct bee_site site)
{
	return FIND(clone_calls, arch->machine, code, site);
}
