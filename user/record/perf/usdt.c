// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/perf/usdt.h"

#include <ctype.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "record/config/config.h"

#define NT_STAPSDT 3

struct reading {
	struct bee_elf *file;
	Elf *elf;
	struct bee_probe_sites *sites;
	uint64_t base; /* the address of .stapsdt.base, or 0 */
};

static const char *keep(struct reading *reading, const char *text)
{
	struct bee_intern *texts = &reading->sites->texts;

	return bee_intern_get(texts, bee_intern_text(texts, text));
}

/* 0 if the file has no such address. */
static uint64_t offset_of(const struct reading *reading, uint64_t address)
{
	struct bee_extent extent;

	return address && bee_elf_extent_from(reading->file, address, &extent) ? extent.offset : 0;
}

static void add_probe(struct reading *reading, struct bee_cursor cur)
{
	const struct bee_elf_facts *facts = bee_elf_facts(reading->file);
	uint64_t address = bee_take_le(&cur, facts->word_bytes);
	uint64_t linked_base = bee_take_le(&cur, facts->word_bytes);
	uint64_t semaphore = bee_take_le(&cur, facts->word_bytes);
	/* Prelinking moves the code, and leaves the notes as they were. */
	uint64_t shift = reading->base && linked_base ? reading->base - linked_base : 0;
	struct bee_probe_site site = { keep(reading, bee_take_text(&cur)) };

	site.name = keep(reading, bee_take_text(&cur));
	site.arguments = keep(reading, bee_take_text(&cur));
	site.offset = offset_of(reading, bee_without_thumb_bit(facts->machine, address + shift));
	site.semaphore_offset = semaphore ? offset_of(reading, semaphore + shift) : 0;
	if (!cur.failed && site.offset)
		bee_vec_push(&reading->sites->all, site);
}

static void add_probes(struct reading *reading, Elf_Data *data)
{
	size_t at = 0, owner, content;
	GElf_Nhdr note;

	while ((at = gelf_getnote(data, at, &note, &owner, &content)))
		if (note.n_type == NT_STAPSDT && note.n_namesz == sizeof("stapsdt") &&
		    !memcmp((char *)data->d_buf + owner, "stapsdt", sizeof("stapsdt")))
			add_probe(reading,
				  bee_cursor((char *)data->d_buf + content, note.n_descsz));
}

static void add_functions(struct reading *reading, Elf_Data *data, size_t names)
{
	uint16_t machine = bee_elf_facts(reading->file)->machine;
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(reading->elf, names, symbol.st_name);
		uint64_t offset =
			offset_of(reading, bee_without_thumb_bit(machine, symbol.st_value));

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    name && *name && offset)
			bee_vec_push(&reading->sites->all,
				     (struct bee_probe_site){ NULL, keep(reading, name), "",
							      offset });
	}
}

static void read_sections(struct reading *reading)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names = 0;

	elf_getshdrstrndx(reading->elf, &names);
	while ((section = elf_nextscn(reading->elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(reading->elf, names, header.sh_name);

		if (name && !strcmp(name, ".stapsdt.base"))
			reading->base = header.sh_addr;
	}
	section = NULL;
	while ((section = elf_nextscn(reading->elf, section)) && gelf_getshdr(section, &header)) {
		bool has_symbols = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM;
		Elf_Data *data = has_symbols || header.sh_type == SHT_NOTE ?
					 elf_getdata(section, NULL) :
					 NULL;

		if (data && has_symbols)
			add_functions(reading, data, header.sh_link);
		else if (data)
			add_probes(reading, data);
	}
}

static int compare_sites(const void *a, const void *b)
{
	const struct bee_probe_site *one = a, *other = b;
	int order = one->provider && other->provider ? strcmp(one->provider, other->provider) :
						       !one->provider - !other->provider;

	order = order ? order : strcmp(one->name, other->name);
	return order ? order : BEE_COMPARE(one->offset, other->offset);
}

void bee_probe_sites_read(struct bee_elf *elf, struct bee_probe_sites *out)
{
	struct reading reading = { elf, bee_elf_begin(elf), out };
	size_t kept = 0;

	*out = (struct bee_probe_sites){ 0 };
	if (!reading.elf)
		return;
	read_sections(&reading);
	elf_end(reading.elf);
	bee_vec_sort(&out->all, compare_sites);
	bee_vec_for_each(site, &out->all)
		if (!kept || compare_sites(site, &out->all.at[kept - 1]))
			out->all.at[kept++] = *site;
	out->all.len = kept;
}

void bee_probe_sites_free(struct bee_probe_sites *sites)
{
	bee_vec_free(&sites->all);
	bee_intern_free(&sites->texts);
}

/* tracefs has one name for all widths of a register. False if it has none for this one. */
static bool spell_register(const char *name, size_t length, char out[8])
{
	static const char *const x86[][2] = { { "ax", "al" },  { "bx", "bl" },	{ "cx", "cl" },
					      { "dx", "dl" },  { "si", "sil" }, { "di", "dil" },
					      { "bp", "bpl" }, { "sp", "spl" } };

	if (length < 2 || length > 5)
		return false;
	memcpy(out, name, length);
	out[length] = 0;
	if (*name != '%') {
		*out = *name == 'w' ? 'x' : *name;
		return isalpha((unsigned char)*name);
	}
	if (out[1] == 'r' && isdigit((unsigned char)out[2])) {
		out[2 + strspn(out + 2, "0123456789")] = 0;
		memmove(out, out + 1, length);
		return true;
	}
	for (size_t i = 0; i < BEE_ARRAY_LEN(x86); i++) {
		if (!strcmp(out + 1 + (out[1] == 'r' || out[1] == 'e'), x86[i][0]) ||
		    !strcmp(out + 1, x86[i][1])) {
			memcpy(out, x86[i][0], 3);
			return true;
		}
	}
	return false;
}

/* As in "%rdi", "-8(%rbp)" or "$5" on x86, and "x0", "[sp, 8]" or "#5" on Arm. */
static char *spell_operand(const char *operand)
{
	bool is_arm_memory = *operand == '[';
	char name[8], *rest;
	long long number = strtoll(operand + (*operand == '$' || *operand == '#'), &rest, 0);
	size_t length;

	if (rest > operand + (*operand == '$' || *operand == '#') && (!*rest || *rest == ' '))
		return bee_format("\\%lld", number);
	if (!is_arm_memory && *rest != '(') {
		length = strcspn(operand, " ");
		return !memchr(operand, '(', length) && spell_register(operand, length, name) ?
			       bee_format("%%%s", name) :
			       NULL;
	}
	length = strcspn(++rest, ",)]");
	if (!spell_register(rest, length, name))
		return NULL;
	rest += length;
	if (is_arm_memory && *rest == ',')
		number = strtoll(rest + strspn(rest, ", #"), &rest, 0);
	return *rest == (is_arm_memory ? ']' : ')') ? bee_format("%+lld(%%%s)", number, name) :
						      NULL;
}

char *bee_usdt_argument(const char *arguments, unsigned int number)
{
	const char *at = arguments - 1, *size;
	char *operand, *spelt;
	long bytes;

	while (number-- && at)
		at = strchr(at + 1, '@');
	if (!at || at < arguments)
		return NULL;
	for (size = at; size > arguments && size[-1] != ' ';)
		size--;
	bytes = labs(strtol(size, NULL, 10));
	operand = bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8 ? spell_operand(at + 1) :
									 NULL;
	spelt = operand ? bee_format("%s:u%ld", operand, bytes * 8) : NULL;
	free(operand);
	return spelt;
}

/*
 * tracefs has a type for strings, but a long one overflows perf's buffer for the event: the kernel
 * then warns, and drops the hit.
 */
char *bee_usdt_string(const char *arguments, unsigned int number)
{
	char *pointer = bee_usdt_argument(arguments, number);
	struct bee_buf fields = { 0 };

	if (!pointer)
		return NULL;
	*strrchr(pointer, ':') = 0;
	bee_buf_add_text(&fields, pointer);
	bee_buf_add_text(&fields, ":u64");
	for (unsigned int at = 0; at < BEE_REQUEST_NAME_BYTES; at += sizeof(uint64_t)) {
		char *field = bee_format(" name%u=+%u(%s):u64", at, at, pointer);

		bee_buf_add_text(&fields, field);
		free(field);
	}
	free(pointer);
	return bee_buf_text(&fields);
}
