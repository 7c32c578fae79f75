// SPDX-License-Identifier: GPL-2.0-or-later
/* Has libdw interpret one function's call frame information, and turns the result into a rule. */
#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/intern.h"

#define MAX_DWARF_REG 320
#define MAX_REMEMBERED_STATES 256
#define MAX_CACHED_RULES 1024

/*
 * libdw takes CFI only from an ELF file, and keeps all of it in memory. So it is handed a tiny file
 * that holds the one function.
 */
#define SECTION_NAMES "\0.eh_frame"

struct wrapper {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
};

static struct wrapper make_wrapper(uint16_t machine, size_t cfi_bytes)
{
	return (struct wrapper){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct wrapper, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct wrapper, names),
				 .sh_size = sizeof(SECTION_NAMES) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_offset = sizeof(struct wrapper),
				 .sh_size = cfi_bytes },
		.names = SECTION_NAMES,
	};
}

/* Gives where the entry starts. @id is 0 for a CIE, and for an FDE the way back to its CIE. */
static size_t begin_entry(struct bee_buf *image, uint32_t id)
{
	const uint32_t fields[] = { 0, id };

	bee_buf_add(image, fields, sizeof(fields));
	return image->len - sizeof(fields);
}

/* False if libdw must not have them: it allocates by register number. */
static bool skip_operands(struct bee_cursor *cur, uint8_t opcode)
{
	/* By opcode: a register, a number, or a block. An x is an opcode that is not for here. */
	static const char *const operands[] = {
		"",   "x",  "x",  "x", "x",  "rn", "r",	 "r",
		"r",  "rr", "",	  "",  "rn", "r",  "n",	 "b",
		"rb", "rn", "rn", "n", "rn", "rn", "rb", [DW_CFA_GNU_window_save] = "",
		"n",  "rn",
	};
	const char *form = opcode < BEE_ARRAY_LEN(operands) ? operands[opcode] : NULL;

	if (!form || *form == 'x')
		return false;
	for (; *form; form++) {
		uint64_t value = bee_take_varint(cur);

		if (*form == 'r' && value > MAX_DWARF_REG)
			return false;
		if (*form == 'b')
			bee_take_bytes(cur, value);
	}
	return true;
}

/*
 * Says whether libdw may have these instructions, and cuts @size where they have advanced by more
 * than @distance. libdw allocates for each remembered state. Blanks arm64's mark of a signed return
 * address, which is of no use here, and which an old libdw takes for SPARC's saving of registers.
 */
static bool vet(uint8_t *instructions, size_t *size, uint64_t distance)
{
	struct bee_cursor cur = bee_cursor(instructions, *size);
	uint64_t advance = 0;

	for (int depth = 0; advance <= distance && bee_cursor_left(&cur);) {
		uint8_t opcode = *cur.at++;

		/* The first three hold an operand in their low bits. */
		if (opcode >> 6 == DW_CFA_advance_loc >> 6) {
			advance += opcode & 0x3f;
		} else if (opcode >> 6 == DW_CFA_offset >> 6 || opcode == DW_CFA_def_cfa_offset) {
			bee_take_varint(&cur);
		} else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4) {
			advance += bee_take_le(&cur, 1U << (opcode - DW_CFA_advance_loc1));
		} else if (opcode == DW_CFA_GNU_window_save) {
			instructions[cur.at - 1 - instructions] = DW_CFA_nop;
		} else if (opcode >> 6 != DW_CFA_restore >> 6) {
			depth += (opcode == DW_CFA_remember_state) -
				 (opcode == DW_CFA_restore_state);
			if (depth > MAX_REMEMBERED_STATES || !skip_operands(&cur, opcode))
				return false;
		}
	}
	*size -= bee_cursor_left(&cur);
	/* libdw reads on past a number that is too long, into what has not been checked. */
	return !cur.failed;
}

static bool end_entry(struct bee_buf *image, size_t start, const struct bee_cursor *instructions,
		      uint64_t distance)
{
	size_t size = bee_cursor_left(instructions), first = image->len;

	bee_buf_add(image, instructions->at, size);
	if (!vet(image->at + first, &size, distance))
		return false;
	image->len = first + size;

	uint32_t length = (uint32_t)(image->len - start - sizeof(length));

	memcpy(image->at + start, &length, sizeof(length));
	return true;
}

/* @hash is of all that decides the rule, which leaves out where the function lies. */
static bool wrap(const struct bee_arch *arch, const struct bee_fde *fde, uint64_t address,
		 struct bee_buf *image, uint64_t *hash)
{
	const uint8_t cie_fields[] = { 1 /* version */, 0 /* no augmentation */,
				       fde->code_alignment & 0x7f, fde->data_alignment & 0x7f,
				       (uint8_t)fde->return_reg };
	const uint64_t range[] = { fde->start, fde->end - fde->start };

	bee_vec_reserve(image, sizeof(struct wrapper) + 1024);
	image->len = sizeof(struct wrapper);

	size_t cie = begin_entry(image, 0);

	bee_buf_add(image, cie_fields, sizeof(cie_fields));
	/* libdw's defaults would not tell a register that is left alone from one that is lost. */
	for (uint8_t reg = 0; reg < arch->nr_regs; reg++) {
		image->at[image->len++] = DW_CFA_same_value;
		image->at[image->len++] = reg;
	}
	if (arch->has_terse_cfi)
		bee_buf_add(image, (const uint8_t[]){ DW_CFA_def_cfa, arch->sp, 0 }, 3);
	if (!end_entry(image, cie, &fde->initial_instructions, UINT64_MAX))
		return false;

	size_t entry = begin_entry(image, (uint32_t)(image->len + 4 - cie));

	bee_buf_add(image, range, sizeof(range));
	if (!end_entry(image, entry, &fde->instructions,
		       fde->code_alignment ? (address - fde->start) / fde->code_alignment :
					     UINT64_MAX))
		return false;

	size_t instructions = entry + 2 * sizeof(uint32_t) + sizeof(range);
	/* libdw refuses a machine that it does not know, though none of its defaults is used. */
	uint16_t machine = arch->has_terse_cfi ? EM_X86_64 : arch->machine;
	struct wrapper wrapper = make_wrapper(machine, image->len - sizeof(wrapper));

	*hash = bee_hash_u64(bee_hash_bytes(image->at + cie, entry - cie) + fde->is_signal_frame) +
		bee_hash_bytes(image->at + instructions, image->len - instructions);
	memcpy(image->at, &wrapper, sizeof(wrapper));
	return true;
}

/* The number of the operation that the branch @from leads to. Past the last one is the end. */
static size_t branch_target(const Dwarf_Op *ops, size_t nr_ops, const Dwarf_Op *from)
{
	uint64_t offset = from->offset + 3 + (uint64_t)(int16_t)from->number;
	size_t target = 0;

	while (target < nr_ops && ops[target].offset != offset)
		target++;
	return target;
}

static struct bee_op convert_op(const Dwarf_Op *ops, size_t nr_ops, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return (struct bee_op){ op->number, DW_OP_bregx, op->atom - DW_OP_breg0 };
	if (op->atom == DW_OP_bregx)
		return (struct bee_op){ op->number2, DW_OP_bregx, BEE_MIN(op->number, UINT8_MAX) };
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return (struct bee_op){ op->atom - DW_OP_lit0, DW_OP_constu };
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return (struct bee_op){ op->number, DW_OP_constu };
	if (op->atom == DW_OP_bra || op->atom == DW_OP_skip)
		return (struct bee_op){ branch_target(ops, nr_ops, op), op->atom };
	return (struct bee_op){ op->number, op->atom };
}

static struct bee_step expression_step(struct bee_rule_draft *draft, enum bee_step_kind kind,
				       const Dwarf_Op *ops, size_t nr_ops)
{
	uint32_t first = draft->rule.nr_ops;

	if (nr_ops > BEE_MAX_RULE_OPS - first)
		return (struct bee_step){ .kind = BEE_STEP_LOST };
	for (size_t i = 0; i < nr_ops; i++)
		draft->ops[draft->rule.nr_ops++] = convert_op(ops, nr_ops, &ops[i]);
	return (struct bee_step){ .kind = kind,
				  .nr_ops = (uint8_t)nr_ops,
				  .offset = (int32_t)first };
}

static bool fits_step(uint64_t offset)
{
	return (int64_t)offset == (int32_t)offset;
}

static struct bee_step cfa_step(const struct bee_arch *arch, struct bee_rule_draft *draft,
				const Dwarf_Op *ops, size_t nr_ops)
{
	if (nr_ops == 1 && ops->atom == DW_OP_bregx && ops->number < arch->nr_regs &&
	    fits_step(ops->number2))
		return (struct bee_step){ .kind = BEE_STEP_IS_REG,
					  .base = (uint8_t)ops->number,
					  .offset = (int32_t)ops->number2 };
	return expression_step(draft, BEE_STEP_IS_EXPRESSION, ops, nr_ops);
}

/* libdw gives even the plain rules as expressions. */
static struct bee_step register_step(const struct bee_arch *arch, struct bee_rule_draft *draft,
				     const Dwarf_Op *ops, size_t nr_ops)
{
	if (!nr_ops)
		return (struct bee_step){ .kind = BEE_STEP_LOST };
	if (nr_ops == 1 && ops->atom == DW_OP_regx && ops->number < arch->nr_regs)
		return (struct bee_step){ .kind = BEE_STEP_IS_REG, .base = (uint8_t)ops->number };

	bool is_value = ops[nr_ops - 1].atom == DW_OP_stack_value;

	nr_ops -= is_value;

	bool has_offset = nr_ops == 2 && ops[1].atom == DW_OP_plus_uconst &&
			  fits_step(ops[1].number);

	if (ops->atom == DW_OP_call_frame_cfa && (nr_ops == 1 || has_offset))
		return (struct bee_step){ .kind = is_value ? BEE_STEP_IS_CFA : BEE_STEP_AT_CFA,
					  .offset = has_offset ? (int32_t)ops[1].number : 0 };
	return expression_step(draft, is_value ? BEE_STEP_IS_EXPRESSION : BEE_STEP_AT_EXPRESSION,
			       ops, nr_ops);
}

static bool convert_frame(const struct bee_arch *arch, Dwarf_Frame *frame,
			  struct bee_rule_draft *out)
{
	Dwarf_Op scratch[3], *ops;
	size_t nr_ops;

	if (dwarf_frame_cfa(frame, &ops, &nr_ops) != 0)
		return false;
	out->rule.kind = BEE_RULE_STEPS;
	out->rule.cfa = cfa_step(arch, out, ops, nr_ops);
	for (uint8_t reg = 0; reg < arch->nr_regs; reg++) {
		if (dwarf_frame_register(frame, reg, scratch, &ops, &nr_ops) != 0)
			return false;
		if (!ops) /* unchanged */
			continue;
		/* This is how a program's or a thread's entry says that nothing called it. */
		if (!nr_ops && reg == out->rule.return_reg) {
			out->rule = (struct bee_rule){ .kind = BEE_RULE_ROOT };
			break;
		}

		struct bee_step step = register_step(arch, out, ops, nr_ops);

		step.reg = reg;
		bee_draft_step(out, step);
	}
	return true;
}

static bool interpret(const struct bee_arch *arch, struct bee_buf *image, uint64_t address,
		      struct bee_rule_draft *out)
{
	Elf *elf = elf_memory((char *)image->at, image->len);
	Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
	Dwarf_Frame *frame = NULL;
	bool is_made = cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 &&
		       convert_frame(arch, frame, out);

	free(frame);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return is_made;
}

void bee_cfi_cache_free(struct bee_cfi_cache *cache)
{
	bee_map_free(&cache->places);
	bee_vec_free(&cache->rules);
}

size_t bee_cfi_cache_bytes(const struct bee_cfi_cache *cache)
{
	return cache->places.len * 4 * sizeof(uint64_t) + cache->rules.cap;
}

static bool recall(const struct bee_cfi_cache *cache, uint64_t hash, struct bee_rule_draft *out)
{
	size_t place = (size_t)bee_map_get(&cache->places, hash);

	if (!place)
		return false;
	memcpy(&out->rule, cache->rules.at + place - 1, sizeof(out->rule));
	memcpy(out->steps, cache->rules.at + place - 1 + sizeof(out->rule),
	       out->rule.nr_steps * sizeof(*out->steps));
	return true;
}

/* The few rules with expressions are not kept. */
static void keep(struct bee_cfi_cache *cache, uint64_t hash, const struct bee_rule_draft *draft)
{
	if (draft->rule.nr_ops)
		return;
	if (cache->places.len == MAX_CACHED_RULES)
		bee_cfi_cache_free(cache);
	bee_map_put(&cache->places, hash, cache->rules.len + 1);
	bee_buf_add(&cache->rules, &draft->rule, sizeof(draft->rule));
	bee_buf_add(&cache->rules, draft->steps, draft->rule.nr_steps * sizeof(*draft->steps));
}

bool bee_cfi_rule(const struct bee_arch *arch, const struct bee_fde *fde, uint64_t address,
		  struct bee_cfi_cache *cache, struct bee_rule_draft *out)
{
	struct bee_buf image = { 0 };
	uint64_t hash;

	if (fde->return_reg >= arch->nr_regs || fde->code_alignment > 0x7f ||
	    fde->data_alignment < -0x40 || fde->data_alignment >= 0x40)
		return false;
	out->rule.return_reg = (uint8_t)fde->return_reg;
	out->rule.flags = fde->is_signal_frame ? BEE_RULE_SIGNAL : 0;

	bool is_made = wrap(arch, fde, address, &image, &hash);

	if (is_made && !recall(cache, hash, out)) {
		is_made = interpret(arch, &image, address, out);
		if (is_made)
			keep(cache, hash, out);
	}
	bee_vec_free(&image);
	return is_made;
}
