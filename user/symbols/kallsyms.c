// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the kernel's symbols, and keeps them current as modules come and go. They are read from
 * /proc/kallsyms, or where the kernel can be asked, are learnt one by one as their addresses turn up.
 */
#include "symbols/kallsyms.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/search.h"
#include "symbols/kernel_symbol.h"
#include "symbols/unloads.h"

#define MAX_MODULE_LIST_BYTES (4 * BEE_MIB)
#define READ_BYTES (16 * BEE_KIB)
#define MIN_PAGE_BYTES 4096
/* Addresses are asked about some time after they ran, but not this many refreshes after. */
#define GRACE_REFRESHES 2
#define NOT_ASKED UINT32_MAX
#define MAX_MARKS_IN_A_ROW 4

/* Symbols in one region lie within 4 GiB of its base, which halves the table. */
struct symbol {
	uint32_t offset;
	uint32_t name; /* a position in the names, or NOT_ASKED */
};

/* The kernel proper, or a module. */
struct region {
	char name[64];
	uint64_t base, size;
	bool is_live;
	bool is_asked; /* its symbols are only those that have turned up */
	bool is_gone; /* from the list; it is kept until @age reaches the grace */
	bool is_in_doubt; /* until then too: a module that we never saw may have had its place */
	unsigned int age; /* refreshes since it came or went */
	BEE_VEC(struct symbol) symbols;
	struct bee_buf names;
};

struct module_list {
	struct region *at;
	size_t len, cap;
};

struct bee_kallsyms {
	char *symbols_path, *modules_path;
	struct region kernel;
	struct module_list modules;
	struct bee_symbol_finder finder;
	int unloads_fd;
};

struct line {
	uint64_t address;
	char type;
	const char *name, *module;
	size_t name_size;
};

struct reading {
	struct bee_kallsyms *kallsyms;
	bool has_kernel; /* all of its code */
	bool has_stext;
	bool is_done;
	uint64_t last_address;
	struct region *module; /* the last line's */
};

static void free_region(struct region *region)
{
	bee_vec_free(&region->symbols);
	bee_vec_free(&region->names);
}

/* A line is "name size users dependents state address". A kernel without modules has no list. */
static struct module_list read_modules(const char *path)
{
	struct module_list modules = { 0 };
	struct bee_buf text = { 0 };
	char *rest, state[16];

	if (bee_read_file(AT_FDCWD, path, MAX_MODULE_LIST_BYTES, &text) != 0)
		text.len = 0;
	for (char *line = strtok_r(bee_buf_text(&text), "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct region module = { 0 };

		/* NOLINTNEXTLINE(cert-err34-c): the kernel prints these numbers, and they fit */
		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %15s %" SCNx64, module.name,
			   &module.size, state, &module.base) != 4)
			continue;
		module.is_live = strcmp(state, "Live") == 0;
		bee_vec_push(&modules, module);
	}
	bee_vec_free(&text);
	return modules;
}

/* "address type name\t[module]". There are 100,000 of them, and libc's parsers double a start. */
static bool parse_line(char *text, char *end, struct line *out)
{
	uint64_t address = 0;
	char *at = text, *name_end = end;

	for (; (unsigned char)*at > ' '; at++)
		address = address << 4 | (uint64_t)((*at & 15) + (*at >> 6) * 9);
	if (at == text || end - at < 4 || at[2] != ' ')
		return false;
	*out = (struct line){ address, at[1], at + 3 };
	if (end[-1] == ']') {
		end[-1] = 0;
		for (name_end = at + 3; (unsigned char)*name_end > ' ';)
			name_end++;
		if (end - name_end < 3 || name_end[1] != '[')
			return false;
		out->module = name_end + 2;
	}
	*name_end = 0;
	out->name_size = (size_t)(name_end - out->name);
	return true;
}

#define STARTS_WITH(line, text) \
	((line)->name_size >= sizeof(text) - 1 && memcmp((line)->name, text, sizeof(text) - 1) == 0)
#define IS_NAMED(line, text) ((line)->name_size == sizeof(text) - 1 && STARTS_WITH(line, text))

/* Not the padding before a function, nor an assembler's marks. */
static bool is_function(const struct line *line)
{
	return (line->type == 't' || line->type == 'T' || line->type == 'w' || line->type == 'W') &&
	       !STARTS_WITH(line, "$") && !STARTS_WITH(line, ".L") &&
	       !STARTS_WITH(line, "__pfx_") && !STARTS_WITH(line, "__cfi_");
}

static void add_function(struct region *region, const struct line *line)
{
	uint64_t offset = line->address - region->base;

	if (offset >= BEE_MIN(region->size, UINT32_MAX))
		return;
	bee_vec_push(&region->symbols, { (uint32_t)offset, (uint32_t)region->names.len });
	bee_buf_add(&region->names, line->name, line->name_size + 1);
}

/* The kernel's own symbols come in order of address. What follows _etext is freed or is data. */
static void add_kernel_symbol(struct reading *reading, const struct line *line)
{
	struct region *kernel = &reading->kallsyms->kernel;
	bool is_start = IS_NAMED(line, "_text") || IS_NAMED(line, "_stext");

	/* Asking gives only a symbol's first alias, and for the first function that may be _stext. */
	if (kernel->is_asked && reading->has_stext && line->address > kernel->base) {
		bee_vec_push(&kernel->symbols,
			     { (uint32_t)(line->address - kernel->base), NOT_ASKED });
		reading->is_done = true;
		return;
	}
	reading->has_stext |= IS_NAMED(line, "_stext");
	/* Every kernel lists _stext. Before it come per-CPU symbols, and on Arm the boot code. */
	if (line->address > kernel->base &&
	    (IS_NAMED(line, "_stext") || (!kernel->base && (is_start || is_function(line))))) {
		kernel->symbols.len = 0;
		kernel->base = line->address;
		kernel->size = UINT32_MAX;
	}
	if (!kernel->base)
		return;
	if (IS_NAMED(line, "_etext")) {
		kernel->size = line->address - kernel->base;
		reading->has_kernel = true;
		reading->is_done = !reading->kallsyms->modules.len;
	}
	/* Of aliases, the kernel lists the best first. */
	if (!is_start && line->address != reading->last_address && is_function(line)) {
		add_function(kernel, line);
		reading->last_address = line->address;
	}
}

static struct region *find_module(struct module_list *modules, const char *name)
{
	bee_vec_for_each(module, modules)
		if (!module->is_gone && strcmp(module->name, name) == 0)
			return module;
	return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	/* A search finds the last of equals, which is to be the one listed first. */
	return BEE_COMPARE(a->offset, b->offset) ?: BEE_COMPARE(b->name, a->name);
}

static void take_line(struct reading *reading, char *text, char *end)
{
	struct line line;

	if (text == end || reading->is_done || (reading->has_kernel && end[-1] != ']') ||
	    !parse_line(text, end, &line))
		return;
	if (!line.module) {
		add_kernel_symbol(reading, &line);
		return;
	}
	if (!is_function(&line))
		return;
	/* BPF programs and trampolines pose as modules that are not listed. */
	if (!reading->module || strcmp(reading->module->name, line.module) != 0)
		reading->module = find_module(&reading->kallsyms->modules, line.module);
	if (reading->module && reading->module->base && !reading->module->age)
		add_function(reading->module, &line);
}

/* Fills in the kernel, the first time, and the modules that are new. */
static int read_symbols(struct bee_kallsyms *kallsyms)
{
	struct reading reading = { kallsyms, kallsyms->kernel.base };
	int fd = open(kallsyms->symbols_path, O_RDONLY | O_CLOEXEC);
	char text[READ_BYTES];
	size_t kept = 0;

	if (fd < 0)
		return -1;
	for (ssize_t got;
	     !reading.is_done && (got = read(fd, text + kept, sizeof(text) - kept)) > 0;) {
		char *line = text, *end = text + kept + got;

		for (char *next; (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1)
			take_line(&reading, line, next);
		kept = (size_t)(end - line);
		memmove(text, line, kept);
	}
	close(fd);
	bee_vec_for_each(region, &kallsyms->modules)
		if (!region->age)
			bee_vec_sort(&region->symbols, compare_symbols);
	return 0;
}

struct bee_kallsyms *bee_kallsyms_create(const char *proc_path,
					 const struct bee_symbol_finder *finder)
{
	struct bee_kallsyms *kallsyms = bee_new(struct bee_kallsyms);
	uint64_t code_limit = finder ? bee_kernel_code_limit(finder) : 0;
	struct region *kernel = &kallsyms->kernel;

	kernel->is_asked = code_limit;
	kallsyms->symbols_path = bee_format("%s/kallsyms", proc_path);
	kallsyms->modules_path = bee_format("%s/modules", proc_path);
	kallsyms->unloads_fd = bee_unloads_open();
	kallsyms->modules = read_modules(kallsyms->modules_path);
	if (read_symbols(kallsyms) != 0)
		bee_warn("kernel frames will have no names: cannot read %s (%s); it needs "
			 "CONFIG_KALLSYMS",
			 kallsyms->symbols_path, strerror(errno));
	else if (!kernel->base)
		bee_warn("kernel frames will have no names: %s hides its addresses; run 'sysctl "
			 "kernel.kptr_restrict=1', and record with CAP_SYSLOG",
			 kallsyms->symbols_path);
	if (code_limit && kernel->base) {
		kallsyms->finder = *finder;
		kernel->size = code_limit - kernel->base;
	}
	bee_vec_for_each(module, &kallsyms->modules) {
		module->age = GRACE_REFRESHES;
		module->is_asked = kernel->is_asked;
	}
	return kallsyms;
}

void bee_kallsyms_destroy(struct bee_kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	bee_vec_for_each(module, &kallsyms->modules)
		free_region(module);
	bee_vec_free(&kallsyms->modules);
	free_region(&kallsyms->kernel);
	if (kallsyms->unloads_fd >= 0)
		close(kallsyms->unloads_fd);
	free(kallsyms->symbols_path);
	free(kallsyms->modules_path);
	free(kallsyms);
}

uint64_t bee_kallsyms_text_end(const struct bee_kallsyms *kallsyms)
{
	const struct region *kernel = &kallsyms->kernel;

	return kernel->size == UINT32_MAX ? 0 : kernel->base + kernel->size;
}

/* Ages the modules by one refresh. True if that ends some module's grace. */
static bool age_modules(struct module_list *modules)
{
	bool has_ended = false;
	size_t kept = 0;

	bee_vec_for_each(module, modules) {
		if (module->age < GRACE_REFRESHES && ++module->age == GRACE_REFRESHES) {
			has_ended |= module->is_gone || module->is_in_doubt;
			module->is_in_doubt = false;
		}
		if (module->is_gone && module->age == GRACE_REFRESHES)
			free_region(module);
		else
			modules->at[kept++] = *module;
	}
	modules->len = kept;
	return has_ended;
}

/* Marks the modules that are no longer listed, and gives their number. */
static size_t mark_gone(struct module_list *modules, struct module_list *listed)
{
	size_t count = 0;

	bee_vec_for_each(module, modules) {
		const struct region *now = find_module(listed, module->name);

		if (module->is_gone || (now && now->base == module->base))
			continue;
		module->is_gone = true;
		module->age = 0;
		count++;
	}
	return count;
}

/*
 * Adds newly listed modules. True if any needs its symbols read, as does one that was still loading
 * the last time.
 */
static bool add_new(struct module_list *modules, struct module_list *listed, bool may_be_reloaded)
{
	bool has_new = false;

	bee_vec_for_each(now, listed) {
		struct region *module = find_module(modules, now->name);

		if (module && !may_be_reloaded && (module->is_live || !now->is_live))
			continue;
		has_new = true;
		if (module) {
			free_region(module);
			*module = *now;
		} else {
			now->is_in_doubt = may_be_reloaded;
			bee_vec_push(modules, *now);
		}
	}
	return has_new;
}

bool bee_kallsyms_refresh(struct bee_kallsyms *kallsyms)
{
	if (!kallsyms->kernel.base)
		return false;

	/*
	 * Read the list before the unloads: an unload is reported before its memory can be reused.
	 */
	struct module_list listed = read_modules(kallsyms->modules_path);
	size_t nr_unloads = bee_unloads_take(kallsyms->unloads_fd);
	bool has_aged = age_modules(&kallsyms->modules);
	size_t nr_gone = mark_gone(&kallsyms->modules, &listed);
	bool has_missed_one = nr_unloads > nr_gone;

	bee_vec_for_each(module, &kallsyms->modules)
		module->is_in_doubt |= has_missed_one && module->is_gone;

	bool has_new = add_new(&kallsyms->modules, &listed, has_missed_one);

	if (has_new)
		read_symbols(kallsyms);
	bee_vec_free(&listed);
	return has_aged || nr_gone || has_new;
}

/*
 * No size is published for a region's last function, nor for a module's code alone, and a BPF
 * program may lie just beyond. Only the rest of that function's page is sure to be the region's.
 */
static uint64_t sure_size(const struct region *region, bool has_exact_size)
{
	if (!region->symbols.len)
		return 0;
	if (has_exact_size)
		return region->size;

	const struct symbol *symbol = &region->symbols.at[region->symbols.len - 1];
	uint64_t last = region->base + symbol->offset - (symbol->name == NOT_ASKED);

	return (last | (MIN_PAGE_BYTES - 1)) + 1 - region->base;
}

/* The position of the first symbol above @offset. */
static size_t position_above(const struct region *region, uint64_t offset)
{
	return bee_count_leading(i, region->symbols.len, region->symbols.at[i].offset <= offset);
}

static bool find_in(const struct bee_kallsyms *kallsyms, const struct region *region,
		    uint64_t address, struct bee_kernel_place *out)
{
	bool is_kernel = region == &kallsyms->kernel;
	uint64_t offset = address - region->base;

	if (offset >= sure_size(region, is_kernel && region->size != UINT32_MAX))
		return false;

	size_t above = position_above(region, offset);
	uint32_t name = above ? region->symbols.at[above - 1].name : NOT_ASKED;

	*out = (struct bee_kernel_place){ is_kernel ? NULL : region->name, offset, NULL };
	if (name != NOT_ASKED)
		out->function = (const char *)region->names.at + name;
	return true;
}

static void insert_symbol(struct region *region, size_t position, struct symbol symbol)
{
	bee_vec_push(&region->symbols, symbol);
	memmove(&region->symbols.at[position + 1], &region->symbols.at[position],
		(region->symbols.len - 1 - position) * sizeof(symbol));
	region->symbols.at[position] = symbol;
}

/* What follows the function is marked as not asked about, unless it is known. */
static void insert_function(struct region *region, uint32_t start, uint32_t end, const char *name)
{
	size_t above = position_above(region, start);
	struct symbol symbol = { .offset = start, .name = (uint32_t)region->names.len };

	if (above && region->symbols.at[above - 1].offset == start)
		region->symbols.at[above - 1] = symbol;
	else
		insert_symbol(region, above++, symbol);
	if (above == region->symbols.len || region->symbols.at[above].offset > end)
		insert_symbol(region, above, (struct symbol){ .offset = end, .name = NOT_ASKED });
	bee_buf_add(&region->names, name, strlen(name) + 1);
}

/* Padding and marks belong to the function before them, as they do when the list is read. */
static bool step_back_to_function(const struct bee_kallsyms *kallsyms,
				  struct bee_found_symbol *found)
{
	for (int left = MAX_MARKS_IN_A_ROW; left; left--) {
		if (is_function(&(struct line){
			    .type = 't', .name = found->name, .name_size = strlen(found->name) }))
			return true;
		if (!bee_find_kernel_symbol(&kallsyms->finder, found->start - 1, found))
			break;
	}
	return false;
}

static void learn(struct bee_kallsyms *kallsyms, uint64_t address)
{
	struct bee_found_symbol found;

	if (!bee_find_kernel_symbol(&kallsyms->finder, address, &found))
		return;

	struct region *region = found.module ? find_module(&kallsyms->modules, found.module) :
					       &kallsyms->kernel;
	uint64_t start = region ? found.start - region->base : 0, end = start + found.size;

	/* BPF programs come with no module, too. The kernel's first function has been read. */
	if (region && region->is_asked && start < region->size && (start || found.module) &&
	    step_back_to_function(kallsyms, &found))
		insert_function(region, (uint32_t)start, (uint32_t)BEE_MIN(end, region->size),
				found.name);
}

static bool find_known(const struct bee_kallsyms *kallsyms, uint64_t address,
		       struct bee_kernel_place *out)
{
	const struct region *owner = NULL;

	if (find_in(kallsyms, &kallsyms->kernel, address, out))
		return true;
	bee_vec_for_each(module, &kallsyms->modules)
		if (find_in(kallsyms, module, address, out))
			owner = module;
	if (!owner || owner->is_in_doubt)
		return false;
	/* If two modules have lately had the address, there is no telling which of them ran. */
	bee_vec_for_each(module, &kallsyms->modules)
		if (module != owner && (module->is_gone || owner->is_gone) &&
		    address - module->base < module->size)
			return false;
	return true;
}

bool bee_kallsyms_find(struct bee_kallsyms *kallsyms, uint64_t address,
		       struct bee_kernel_place *out)
{
	bool is_known = find_known(kallsyms, address, out);

	if (!kallsyms->finder.find || (is_known && out->function))
		return is_known;
	learn(kallsyms, address);
	return find_known(kallsyms, address, out);
}
