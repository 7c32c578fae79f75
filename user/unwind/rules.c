// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/rules.h"

#include "base/intern.h"
#include "base/map.h"
#include "unwind/cfi.h"

#define WAYS 4
#define MIN_SETS 64
#define MAX_SETS 16384
#define CODE_CONTEXT_BYTES 512
/* An entry stub with no CFI reaches to the next function that has some, if that is this near. */
#define MAX_ENTRY_STUB_BYTES 128
#define MIN_ENTRY_STUB_BYTES 24

struct slot {
	uint64_t place; /* the file offset, doubled, and whether it is a caller's */
	uint32_t file; /* a serial; 0 in a free slot */
	uint32_t rule;
};

/* One cache line, with the most recently used first. */
struct set {
	struct slot slots[WAYS];
};

/* A quarter of the budget goes to the sets, a quarter to distinct rules, and half to tables. */
struct bee_unwinder {
	size_t budget_bytes;
	struct set *sets;
	size_t nr_sets;
	struct bee_intern distinct_rules;
	uint32_t last_serial;
	BEE_VEC(struct bee_rules *) loaded; /* those with a table, least recently used first */
	size_t table_bytes;
};

struct bee_rules {
	struct bee_unwinder *unwinder;
	struct bee_elf *elf;
	const struct bee_arch *arch;
	uint32_t serial; /* never reused, so that a closed file's slots can be left to age */
	struct bee_fde_table *table;
	size_t table_bytes;
};

struct bee_unwinder *bee_unwinder_create(size_t budget_bytes)
{
	struct bee_unwinder *unwinder = bee_new(struct bee_unwinder);

	unwinder->budget_bytes = budget_bytes;
	unwinder->nr_sets = MIN_SETS;
	while (unwinder->nr_sets < MAX_SETS &&
	       2 * unwinder->nr_sets * sizeof(struct set) <= budget_bytes / 4)
		unwinder->nr_sets *= 2;
	unwinder->sets = bee_alloc(unwinder->nr_sets, sizeof(struct set));
	return unwinder;
}

void bee_unwinder_destroy(struct bee_unwinder *unwinder)
{
	if (!unwinder)
		return;
	bee_intern_free(&unwinder->distinct_rules);
	bee_vec_free(&unwinder->loaded);
	free(unwinder->sets);
	free(unwinder);
}

struct bee_rules *bee_rules_create(struct bee_unwinder *unwinder, struct bee_elf *elf)
{
	struct bee_rules *rules = bee_new(struct bee_rules);

	*rules =
		(struct bee_rules){ unwinder, elf, bee_arch_of_file(elf), ++unwinder->last_serial };
	return rules;
}

static void unlist(struct bee_rules *rules)
{
	struct bee_unwinder *unwinder = rules->unwinder;
	size_t kept = 0;

	bee_vec_for_each(other, &unwinder->loaded)
		if (*other != rules)
			unwinder->loaded.at[kept++] = *other;
	unwinder->loaded.len = kept;
	unwinder->table_bytes -= rules->table_bytes;
	rules->table_bytes = 0;
}

static void drop_table(struct bee_rules *rules)
{
	unlist(rules);
	bee_fde_table_destroy(rules->table);
	rules->table = NULL;
}

void bee_rules_destroy(struct bee_rules *rules)
{
	if (!rules)
		return;
	drop_table(rules);
	free(rules);
}

static void note_table_use(struct bee_rules *rules)
{
	struct bee_unwinder *unwinder = rules->unwinder;

	unlist(rules);
	rules->table_bytes = bee_fde_table_bytes(rules->table);
	unwinder->table_bytes += rules->table_bytes;
	while (unwinder->table_bytes > unwinder->budget_bytes / 2 && unwinder->loaded.len)
		drop_table(unwinder->loaded.at[0]);
	bee_vec_push(&unwinder->loaded, rules);
}

/* The dynamic loader's entry has no CFI to say that it is one. */
static bool is_in_entry_stub(struct bee_rules *rules, uint64_t address)
{
	uint64_t entry = bee_elf_facts(rules->elf)->entry;
	struct bee_fde fde;

	if (address - entry >= MAX_ENTRY_STUB_BYTES ||
	    bee_fde_find(rules->table, entry, &fde) != BEE_FDE_NONE)
		return false;

	uint64_t size = bee_fde_next_start(rules->table, entry) - entry;

	return address - entry < (size <= MAX_ENTRY_STUB_BYTES ? size : MIN_ENTRY_STUB_BYTES) &&
	       bee_elf_is_program(rules->elf);
}

static bool rule_from_code(struct bee_rules *rules, uint64_t offset, bool is_caller,
			   struct bee_rule_draft *out)
{
	uint64_t file_size = bee_elf_facts(rules->elf)->size;
	uint8_t bytes[2 * CODE_CONTEXT_BYTES];

	if (!rules->arch->read_code || offset >= file_size)
		return false;

	size_t before = BEE_MIN(offset, CODE_CONTEXT_BYTES);
	size_t size = before + BEE_MIN(file_size - offset, CODE_CONTEXT_BYTES);
	const struct bee_code_bytes code = { bytes, bytes + before + is_caller, bytes + size,
					     is_caller };

	return bee_elf_read(rules->elf, offset - before, bytes, size) &&
	       rules->arch->read_code(rules->arch, &code, out);
}

/* Leaves @out zeroed, which means damaged, if the file cannot tell. */
static void draft_rule(struct bee_rules *rules, uint64_t offset, bool is_caller,
		       struct bee_rule_draft *out)
{
	struct bee_fde fde;
	uint64_t address;

	if (!bee_elf_code_address(rules->elf, offset, &address))
		return;
	switch (bee_fde_find(rules->table, address, &fde)) {
	case BEE_FDE_FOUND:
		if (!bee_cfi_rule(rules->arch, &fde, address, out)) {
			out->rule = (struct bee_rule){ 0 };
			bee_elf_complain(rules->elf, "has damaged unwind tables");
		}
		break;
	case BEE_FDE_NONE:
		if (is_in_entry_stub(rules, address))
			out->rule.kind = BEE_RULE_ROOT;
		else if (!rule_from_code(rules, offset, is_caller, out))
			out->rule.kind = BEE_RULE_FRAME_POINTER;
		if (!bee_elf_is_unchanged(rules->elf))
			out->rule = (struct bee_rule){ 0 };
		break;
	case BEE_FDE_DAMAGED:
		break;
	}
}

static uint32_t intern_rule(struct bee_unwinder *unwinder, const struct bee_rule_draft *draft)
{
	size_t head_bytes = sizeof(draft->rule) + draft->rule.nr_steps * sizeof(*draft->steps);
	size_t op_bytes = draft->rule.nr_ops * sizeof(*draft->ops);
	uint8_t packed[sizeof(*draft)];

	/* Programs share a few thousand rules, so this is rare. */
	if (unwinder->distinct_rules.stored_bytes > unwinder->budget_bytes / 4) {
		bee_intern_free(&unwinder->distinct_rules);
		memset(unwinder->sets, 0, unwinder->nr_sets * sizeof(struct set));
	}
	memcpy(packed, draft, head_bytes);
	memcpy(packed + head_bytes, draft->ops, op_bytes);
	return bee_intern(&unwinder->distinct_rules, packed, head_bytes + op_bytes);
}

/* Not inlined, to keep its large frame off the path that hits. */
static __attribute__((noinline)) uint32_t make_rule(struct bee_rules *rules, uint64_t offset,
						    bool is_caller)
{
	struct bee_rule_draft draft = { 0 };

	if (!rules->table)
		rules->table = bee_fde_table_create(rules->elf);
	draft_rule(rules, offset, is_caller, &draft);
	note_table_use(rules);
	return intern_rule(rules->unwinder, &draft);
}

const struct bee_rule *bee_rules_find(struct bee_unwinder *unwinder, struct bee_rules *rules,
				      const struct bee_arch *arch, uint64_t file_offset,
				      bool is_caller)
{
	static const struct bee_rule damaged = { BEE_RULE_DAMAGED };
	struct slot wanted = { file_offset * 2 + is_caller, rules->serial };
	uint64_t hash = bee_hash_u64(wanted.place + ((uint64_t)wanted.file << 40));
	struct slot *slots = unwinder->sets[hash & (unwinder->nr_sets - 1)].slots;
	size_t way = 0;

	if (rules->arch != arch)
		return &damaged;
	while (way < WAYS && (slots[way].place != wanted.place || slots[way].file != wanted.file))
		way++;
	wanted.rule = way < WAYS ? slots[way].rule : make_rule(rules, file_offset, is_caller);
	if (way) {
		memmove(slots + 1, slots, BEE_MIN(way, WAYS - 1) * sizeof(*slots));
		slots[0] = wanted;
	}
	return (const struct bee_rule *)bee_intern_get(&unwinder->distinct_rules, wanted.rule);
}
