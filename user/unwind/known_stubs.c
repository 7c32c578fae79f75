// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognises signal trampolines, thread and fibre entries, and PLTs by their bytes. */
#include "unwind/known_stubs.h"

#include "unwind/follow.h"

static bool matches(const struct bee_stub *stub, const char *bytes)
{
	for (size_t i = 0; i < stub->size; i++)
		if ((bytes[i] ^ stub->bytes[i]) & (stub->mask ? stub->mask[i] : ~0))
			return false;
	return true;
}

static const struct bee_stub *find(enum bee_stub_kind kind, const struct bee_arch *arch,
				   struct bee_code_reader *code, struct bee_site site)
{
	for (const struct bee_stub *stub = arch->stubs; stub->kind; stub++) {
		unsigned int last = site.is_caller ? 0 : stub->last;

		if (stub->kind != kind)
			continue;
		for (unsigned int back = stub->first; back <= last; back++) {
			struct bee_cursor cur = bee_code_view(code, site.offset - back);
			const void *bytes = bee_take_bytes(&cur, stub->size);

			if (bytes && matches(stub, bytes))
				return stub;
		}
	}
	return NULL;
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
	const struct bee_stub *stub = find(BEE_STUB_SIGNAL_RETURN, arch, code, site);

	if (!stub) {
		if (!site.is_caller || !find(BEE_STUB_THREAD_EXIT, arch, code, site))
			return rule_from_plt(arch, code, site, out);
		out->rule.kind = BEE_RULE_ROOT;
		return true;
	}
	bee_draft_begin(out, BEE_RULE_SIGNAL, arch->pc, arch->sp, stub->context_offset);
	for (uint8_t reg = 0; reg < arch->nr_regs; reg++)
		bee_draft_saved(out, reg,
				(arch->context_slots ? arch->context_slots[reg] : reg) *
					arch->word_bytes);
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
	return find(BEE_STUB_FIBRE_EXIT, arch, code, site);
}

bool bee_is_after_clone(const struct bee_arch *arch, struct bee_code_reader *code,
			struct bee_site site)
{
	return find(BEE_STUB_CLONE, arch, code, site);
}
