// SPDX-License-Identifier: GPL-2.0-or-later
/* Caches unwind rules by file and offset, within the memory budget. */
#include "unwind/rules.h"

#include "base/intern.h"
#include "base/map.h"
#include "elf/sections.h"
#include "unwind/methods.h"

#define WAYS 4
#define MIN_SETS 256
#define MAX_SETS 16384
/* The most files whose tables stay loaded, since each may hold a debug file open. */
#define MAX_LOADED 128
/* One file's bytes may take this share of the budget, while the tables leave room. */
#define CACHE_SHARE_OF_BUDGET 8

struct slot {
	uint64_t place; /* a packed struct bee_site */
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
	struct bee_debug_search search;
	struct set *sets;
	size_t nr_sets, nr_made; /* rules, since the sets were last doubled */
	struct bee_intern distinct_rules;
	uint32_t last_serial;
	BEE_VEC(struct bee_rules *) loaded; /* those with a table, least recently used first */
	size_t table_bytes;
	struct bee_plain_rule plain_rules[1 << BEE_PLAIN_RULE_BITS];
};

struct bee_rules {
	struct bee_unwinder *unwinder;
	struct bee_elf *elf;
	const struct bee_arch *arch;
	uint32_t serial; /* never reused, so that a closed file's slots can be left to age */
	struct bee_methods *methods; /* NULL while not loaded */
	enum { NOT_ASKED, IS_PYTHON, IS_OTHER } runtime;
	bool has_sought_paths;
	size_t nr_paths;
	struct bee_pointer_path paths[BEE_MAX_PATHS];
	size_t table_bytes;
};

struct bee_unwinder *bee_unwinder_create(size_t budget_bytes)
{
	struct bee_unwinder *unwinder = bee_new(struct bee_unwinder);

	unwinder->budget_bytes = budget_bytes;
	unwinder->nr_sets = MIN_SETS;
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

void bee_unwinder_set_search(struct bee_unwinder *unwinder, const struct bee_debug_search *search)
{
	unwinder->search = *search;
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
	bee_methods_destroy(rules->methods);
	rules->methods = NULL;
}

void bee_rules_destroy(struct bee_rules *rules)
{
	if (!rules)
		return;
	drop_table(rules);
	free(rules);
}

static void recount(struct bee_rules *rules)
{
	rules->unwinder->table_bytes -= rules->table_bytes;
	rules->table_bytes = bee_methods_bytes(rules->methods);
	rules->unwinder->table_bytes += rules->table_bytes;
}

/* A file's bytes are cheaper to get again than its table, so they go first. */
static void shrink_caches(struct bee_unwinder *unwinder)
{
	bee_vec_for_each(rules, &unwinder->loaded) {
		if (unwinder->table_bytes <= unwinder->budget_bytes / 2)
			return;
		bee_elf_limit_cache((*rules)->elf, 0);
		recount(*rules);
	}
}

static void note_table_use(struct bee_rules *rules)
{
	struct bee_unwinder *unwinder = rules->unwinder;

	unlist(rules);
	recount(rules);
	shrink_caches(unwinder);
	while (unwinder->loaded.len == MAX_LOADED ||
	       (unwinder->table_bytes > unwinder->budget_bytes / 2 && unwinder->loaded.len))
		drop_table(unwinder->loaded.at[0]);
	bee_vec_push(&unwinder->loaded, rules);
}

static uint32_t intern_rule(struct bee_unwinder *unwinder, const struct bee_rule_draft *draft)
{
	size_t head_bytes = sizeof(draft->rule) + draft->rule.nr_steps * sizeof(*draft->steps);
	size_t op_bytes = draft->rule.nr_ops * sizeof(*draft->ops);
	uint8_t packed[sizeof(*draft)];

	/*
	 * Start afresh when the distinct rules outgrow their share. That is rare: programs share a
	 * few thousand.
	 */
	if (unwinder->distinct_rules.stored_bytes > unwinder->budget_bytes / 4) {
		bee_intern_free(&unwinder->distinct_rules);
		memset(unwinder->sets, 0, unwinder->nr_sets * sizeof(struct set));
		memset(unwinder->plain_rules, 0, sizeof(unwinder->plain_rules));
	}
	memcpy(packed, draft, head_bytes);
	memcpy(packed + head_bytes, draft->ops, op_bytes);
	return bee_intern(&unwinder->distinct_rules, packed, head_bytes + op_bytes);
}

static struct bee_methods *load_methods(struct bee_rules *rules)
{
	if (!rules->methods)
		rules->methods = bee_methods_create(rules->elf, &rules->unwinder->search);
	return rules->methods;
}

/* Not inlined, to keep its large frame off the path that hits. */
static __attribute__((noinline)) uint32_t make_rule(struct bee_rules *rules, struct bee_site site)
{
	struct bee_rule_draft draft; /* only what its rule counts is ever read */

	draft.rule = (struct bee_rule){ 0 };
	bee_elf_limit_cache(rules->elf, rules->unwinder->budget_bytes / CACHE_SHARE_OF_BUDGET);
	bee_methods_draft(load_methods(rules), site, &draft);
	note_table_use(rules);
	return intern_rule(rules->unwinder, &draft);
}

size_t bee_rules_pointer_paths(struct bee_rules *rules, uint64_t offset,
			       const struct bee_pointer_path **out)
{
	if (!rules->has_sought_paths) {
		rules->nr_paths =
			bee_methods_pointer_paths(load_methods(rules), offset, rules->paths);
		rules->has_sought_paths = true;
		note_table_use(rules);
	}
	*out = rules->paths;
	return rules->nr_paths;
}

bool bee_rules_are_pythons(struct bee_rules *rules)
{
	struct bee_extent section;

	if (rules->runtime == NOT_ASKED)
		rules->runtime = bee_elf_section(rules->elf, ".PyRuntime", &section) ? IS_PYTHON :
										       IS_OTHER;
	return rules->runtime == IS_PYTHON;
}

const struct bee_plain_rule *bee_plain_rules(const struct bee_unwinder *unwinder)
{
	return unwinder->plain_rules;
}

uint32_t bee_rules_serial(const struct bee_rules *rules, const struct bee_arch *arch)
{
	return rules->arch == arch ? rules->serial : 0;
}

const struct bee_rule *bee_rule_of_id(const struct bee_unwinder *unwinder, uint32_t id)
{
	return (const struct bee_rule *)bee_intern_get(&unwinder->distinct_rules, id);
}

static inline struct slot *slots_of(const struct bee_unwinder *unwinder, struct slot wanted)
{
	uint64_t hash = bee_hash_u64(wanted.place + ((uint64_t)wanted.file << 40));

	return unwinder->sets[hash & (unwinder->nr_sets - 1)].slots;
}

/* They start few, since touching a page for the first time costs more than making a rule. */
static __attribute__((noinline)) void grow_sets(struct bee_unwinder *unwinder)
{
	struct set *old = unwinder->sets;
	size_t nr_old = unwinder->nr_sets;

	if (++unwinder->nr_made < nr_old / 2 || nr_old == MAX_SETS ||
	    2 * nr_old * sizeof(*old) > unwinder->budget_bytes / 4)
		return;
	unwinder->nr_made = 0;
	unwinder->nr_sets *= 2;
	unwinder->sets = bee_alloc(unwinder->nr_sets, sizeof(*old));
	for (const struct set *set = old; set < old + nr_old; set++) {
		for (size_t way = 0; way < WAYS && set->slots[way].file; way++) {
			struct slot *slot = slots_of(unwinder, set->slots[way]);

			while (slot->file)
				slot++;
			*slot = set->slots[way];
		}
	}
	free(old);
}

const struct bee_rule *bee_rules_find(struct bee_unwinder *unwinder, struct bee_rules *rules,
				      const struct bee_arch *arch, struct bee_site site)
{
	static const struct bee_rule damaged = { BEE_RULE_DAMAGED };
	struct slot wanted = { bee_site_pack(site), rules->serial };
	struct slot *slots = slots_of(unwinder, wanted);
	size_t way = 0;

	if (rules->arch != arch)
		return &damaged;
	while (way < WAYS && (slots[way].place != wanted.place || slots[way].file != wanted.file))
		way++;
	wanted.rule = way < WAYS ? slots[way].rule : make_rule(rules, site);
	if (way) {
		memmove(slots + 1, slots, BEE_MIN(way, WAYS - 1) * sizeof(*slots));
		slots[0] = wanted;
	}
	if (way == WAYS)
		grow_sets(unwinder);

	const struct bee_rule *rule = bee_rule_of_id(unwinder, wanted.rule);

	if (site.is_certain)
		bee_plain_rule_keep(unwinder->plain_rules, arch, wanted.place, wanted.file,
				    wanted.rule, rule);
	return rule;
}
