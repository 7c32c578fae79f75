// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the name of code that has several symbols, and tells aliases from folded functions. */
#include "symbols/aliases.h"

#include "base/intern.h"
#include "elf/sections.h"
#include "symbols/demangle.h"

#define MAX_NAMES_SHOWN 3

bool bee_linker_may_fold(struct bee_elf *elf)
{
	struct bee_extent section;
	char comment[4096];

	if (bee_elf_section(elf, ".note.gnu.gold-version", &section))
		return true;
	if (!bee_elf_section(elf, ".comment", &section))
		return false;

	size_t size = BEE_MIN(section.size, sizeof(comment));

	return bee_elf_read(elf, section.offset, comment, size) &&
	       (memmem(comment, size, "LLD ", 4) || memmem(comment, size, "mold ", 5));
}

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static bool is_reserved(const char *name)
{
	return name[0] == '_' && !is_mangled(name);
}

static bool is_old_version(const char *name)
{
	const char *version = strchr(name, '@');

	return version && version[1] != '@';
}

/* Lower is better: the name that callers write, such as free before __libc_free and cfree. */
static uint64_t rank(const struct bee_alias *alias)
{
	return (uint64_t)alias->is_local << 49 | (uint64_t)is_old_version(alias->name) << 48 |
	       (uint64_t)strspn(alias->name, "_") << 24 | strcspn(alias->name, "@");
}

static int compare_aliases(const void *left, const void *right)
{
	const struct bee_alias *a = left, *b = right;

	return BEE_COMPARE(rank(a), rank(b)) ?: strcmp(a->name, b->name);
}

/* Whether @name is reserved, and is made from @other: __libc_free from free, or from __free. */
static bool is_made_from(const char *name, const char *other)
{
	const char *stem = other + strspn(other, "_");
	size_t length = strcspn(stem, "@.");

	if (!is_reserved(name) || !length || strcspn(name, "@") <= strcspn(other, "@"))
		return false;
	for (const char *at = name; (at = strchr(at, '_')); at++)
		if (strncmp(at + 1, stem, length) == 0 && strchr("_@.", at[1 + length]))
			return true;
	return false;
}

/* A weak name stands for a strong one. If that is reserved, the best weak name stands for both. */
static bool is_weak_alias(const struct bee_alias *alias, const struct bee_alias *all, size_t count)
{
	bool has_strong = false, has_other_name = false;

	if (!alias->is_weak || is_mangled(alias->name))
		return false;
	for (const struct bee_alias *other = all; other < all + count; other++) {
		has_strong |= !other->is_weak;
		has_other_name |= other->is_weak ? other < alias : !is_reserved(other->name);
	}
	return has_strong && has_other_name;
}

/* A symbol table does not say what is an alias. These are the ways in which libraries make one. */
static bool is_alias(const struct bee_alias *alias, const struct bee_alias *all, size_t count)
{
	for (const struct bee_alias *other = all; other < all + count; other++)
		if (is_made_from(alias->name, other->name))
			return true;
	return !alias->is_function || is_old_version(alias->name) ||
	       is_weak_alias(alias, all, count);
}

/* Compilers fold too, but only C++ and Rust functions, and static ones. */
static bool compiler_may_have_folded(const struct bee_alias *aliases, size_t count)
{
	bool has_local = false, has_version = false;

	for (const struct bee_alias *alias = aliases; alias < aliases + count; alias++) {
		if (!is_mangled(alias->name) && (!alias->is_local || is_reserved(alias->name)))
			return false;
		has_local |= alias->is_local;
		has_version |= strchr(alias->name, '@') != NULL;
	}
	/* A local and a versioned symbol together are how a library exports an alias. */
	return !(has_local && has_version);
}

/* A part or a clone, such as parse.cold, and each variant of a constructor, is the same function. */
static void add_function(const char *symbol, struct bee_intern *full_names,
			 struct bee_intern *short_names)
{
	/* Rust's older mangling has dots of its own, and ends in a hash and an E. */
	const char *rust_end = is_mangled(symbol) && strstr(symbol, "17h") ? strrchr(symbol, 'E') :
									     NULL;
	const char *tail = rust_end ?: symbol;
	char *bare = bee_memdup(symbol, (size_t)(tail - symbol) + strcspn(tail, "@."));
	char *full = bee_demangle(bare), *shortened = bee_demangle_short(bare);

	bee_intern_text(full_names, full ?: bare);
	bee_intern_text(short_names, shortened ?: bare);
	free(shortened);
	free(full);
	free(bare);
}

static void list_names(const struct bee_intern *names, bool has_more, struct bee_buf *out)
{
	uint32_t count = bee_intern_last(names);

	/* The instances of one template keep their common name. */
	if (count == 1 && !has_more) {
		bee_buf_add_text(out, bee_intern_get(names, 1));
		return;
	}
	for (uint32_t id = 1; id <= BEE_MIN(count, MAX_NAMES_SHOWN); id++) {
		bee_buf_add_text(out, id == 1 ? "[one of " : ", ");
		bee_buf_add_text(out, bee_intern_get(names, id));
	}
	bee_buf_add_text(out, has_more || count > MAX_NAMES_SHOWN ? ", ...]" : "]");
}

bool bee_name_aliases(struct bee_alias *aliases, size_t count, bool linker_may_fold,
		      struct bee_buf *out)
{
	struct bee_intern full_names = { 0 }, short_names = { 0 };

	bee_vec_qsort(aliases, count, sizeof(*aliases), compare_aliases);
	if (count > 1 && (linker_may_fold || compiler_may_have_folded(aliases, count)))
		for (const struct bee_alias *alias = aliases; alias < aliases + count; alias++)
			if (!is_alias(alias, aliases, count))
				add_function(alias->name, &full_names, &short_names);

	/* A compiler also gives one function several manglings, for the sake of older ABIs. */
	bool is_folded = bee_intern_last(linker_may_fold ? &full_names : &short_names) > 1;

	out->len = 0;
	if (is_folded)
		list_names(&short_names, count == BEE_MAX_ALIASES, out);
	else
		bee_buf_add(out, aliases->name, strcspn(aliases->name, "@"));
	bee_intern_free(&full_names);
	bee_intern_free(&short_names);
	return is_folded;
}
