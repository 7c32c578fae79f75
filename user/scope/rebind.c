// SPDX-License-Identifier: MIT
/*
 * As the program starts, leads the calls that preloading does not catch to the hooks: C++ operators
 * in an allocator, its own entry points, and malloc() as a library finds it with RTLD_DEEPBIND.
 *
 * The allocator's symbols are pointed at the hooks, which serves every later lookup, and then what
 * the loader has bound already is corrected. So each call still reaches the function that it would have.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "scope/hooks.h"

#if __SIZEOF_POINTER__ == 8
#define SYMBOL_OF ELF64_R_SYM
#else
#define SYMBOL_OF ELF32_R_SYM
#endif

struct rebinding {
	size_t nr_images;
	bool has_passed_us;
	uintptr_t lowest, highest; /* of the functions that have hooks */
	/* An allocator that may have ways to free that no hook knows. */
	struct bee_image unknown;
	struct bee_symbols unknown_symbols;
};

/* Pages of one protection. They change as a whole, so that the mapping is not split. */
struct region {
	uintptr_t start, end;
	int protection;
};

static struct region region_of(const struct bee_image *image, uintptr_t address)
{
	uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
	struct region found = { 0 };
	ElfW(Phdr) header;

	for (size_t i = 0; bee_image_header(NULL, image, i, &header); i++) {
		uintptr_t start = image->bias + header.p_vaddr, end = start + header.p_memsz;

		if (header.p_type == PT_GNU_RELRO && address >= (start & ~page_mask) &&
		    address < (end & ~page_mask))
			return (struct region){ .start = start & ~page_mask,
						.end = end & ~page_mask,
						.protection = PROT_READ };
		if (header.p_type == PT_LOAD && address >= start && address < end)
			found = (struct region){ .start = start & ~page_mask,
						 .end = end,
						 .protection =
							 PROT_READ |
							 (header.p_flags & PF_W ? PROT_WRITE : 0) |
							 (header.p_flags & PF_X ? PROT_EXEC : 0) };
	}
	return found;
}

static bool allow_writes(const struct region *region, bool are_allowed)
{
	return region->protection & PROT_WRITE ||
	       (region->end && mprotect(bee_pointer(region->start), region->end - region->start,
					region->protection | (are_allowed ? PROT_WRITE : 0)) == 0);
}

static struct bee_image image_of(const struct dl_phdr_info *info, bool is_program)
{
	return (struct bee_image){ .bias = info->dlpi_addr,
				   .headers = (uintptr_t)info->dlpi_phdr,
				   .nr_headers = info->dlpi_phnum,
				   .name = is_program ? 0 : (uintptr_t)info->dlpi_name };
}

static bool is_hook(const void *function)
{
	for (const struct bee_hook *hook = bee_hooks; hook < bee_hooks + bee_nr_hooks; hook++)
		if (hook->function == function)
			return true;
	return false;
}

/* Of two allocators that define one name, the first gets the first hook of that name. */
static bool hook_symbols(struct rebinding *rebinding, const struct bee_image *image,
			 const struct bee_symbols *symbols)
{
	struct region region = region_of(image, symbols->table);
	bool is_writable = allow_writes(&region, true);

	for (const struct bee_hook *hook = bee_hooks; hook < bee_hooks + bee_nr_hooks; hook++) {
		ElfW(Sym) *symbol = bee_pointer(bee_find_symbol(NULL, symbols, hook->name));
		void *function;

		if (!symbol)
			continue;
		function = ELF32_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ?
				   dlsym(RTLD_NEXT, hook->name) :
				   bee_pointer(image->bias + symbol->st_value);
		if ((*hook->next && *hook->next != function) || is_hook(function))
			continue;
		*hook->next = function;
		rebinding->lowest = BEE_MIN(rebinding->lowest, (uintptr_t)function);
		rebinding->highest = BEE_MAX(rebinding->highest, (uintptr_t)function);
		if (!is_writable)
			continue;
		symbol->st_info = ELF32_ST_INFO(ELF32_ST_BIND(symbol->st_info), STT_FUNC);
		symbol->st_value = (uintptr_t)hook->function - image->bias;
	}
	return is_writable && allow_writes(&region, false);
}

static bool is_c_library(const struct bee_symbols *symbols)
{
	return bee_find_symbol(NULL, symbols, "__libc_start_main");
}

static int hook_allocator(struct dl_phdr_info *info, size_t size, void *context)
{
	struct rebinding *rebinding = context;
	struct bee_image image = image_of(info, !rebinding->nr_images++);
	struct bee_symbols symbols = bee_image_symbols(NULL, &image);
	bool is_libc = is_c_library(&symbols);

	(void)size;
	if (region_of(&image, (uintptr_t)bee_hooks).end) {
		rebinding->has_passed_us = true;
	} else if (!is_libc && image.name && image.bias == getauxval(AT_BASE)) {
		/* An old loader has a malloc() for its own start. */
	} else if (!rebinding->has_passed_us || !bee_find_symbol(NULL, &symbols, "malloc")) {
		bee_check_image(NULL, &image);
	} else if (!hook_symbols(rebinding, &image, &symbols)) {
		/* The C library's callers all come through the malloc family that we export. */
		if (!is_libc)
			bee_report_bypass(NULL, &image, BEE_SHARED_UNSEEN_FREES);
	} else if (!is_libc && !rebinding->unknown.headers &&
		   !bee_find_symbol(NULL, &symbols, "mallctl") &&
		   !bee_find_symbol(NULL, &symbols, "tc_malloc")) {
		rebinding->unknown = image;
		rebinding->unknown_symbols = symbols;
	}
	return 0;
}

/* The hook for @name that calls on to @next; or if that is NULL, any hook for it that is in use. */
static const struct bee_hook *hook_named(const char *name, const void *next)
{
	for (const struct bee_hook *hook = bee_hooks; hook < bee_hooks + bee_nr_hooks; hook++)
		if (*hook->next && (!next || *hook->next == next) && !strcmp(hook->name, name))
			return hook;
	return NULL;
}

/* Queries and settings apart, any function of an allocator might free without calling free(). */
static bool may_free_unseen(const struct rebinding *rebinding, const char *name)
{
	static const char *const harmless[] = { "mall",	      "mi_option",	"mi_stats",
						"mi_version", "mi_usable_size", "mi_good_size",
						"mi_collect", "mi_process_info" };
	const ElfW(Sym) *symbol =
		bee_pointer(bee_find_symbol(NULL, &rebinding->unknown_symbols, name));

	if (!symbol || ELF32_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    ELF32_ST_BIND(symbol->st_info) == STB_WEAK)
		return false;
	for (size_t i = 0; i < BEE_ARRAY_LEN(harmless); i++)
		if (!strncmp(name, harmless[i], strlen(harmless[i])))
			return false;
	return !hook_named(name, NULL);
}

static bool rebind_slot(const struct rebinding *rebinding, const struct bee_image *image,
			uintptr_t address, const char *name)
{
	void **slot = bee_pointer(address);
	const struct bee_hook *hook;
	struct region region;

	if (address % sizeof(*slot) || (uintptr_t)*slot < rebinding->lowest ||
	    (uintptr_t)*slot > rebinding->highest || !(hook = hook_named(name, *slot)))
		return true;
	region = region_of(image, address);
	if (!allow_writes(&region, true))
		return false;
	*slot = hook->function;
	return allow_writes(&region, false);
}

static void rebind_table(const struct rebinding *rebinding, const struct bee_image *image,
			 intptr_t table_tag, intptr_t size_tag, bool has_addends)
{
	struct bee_symbols symbols = bee_image_symbols(NULL, image);
	uintptr_t at = bee_image_table(NULL, image, table_tag);
	uintptr_t end = at + bee_image_tag(NULL, image, size_tag);

	for (; at && at < end; at += has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel))) {
		const ElfW(Rel) *relocation = bee_pointer(at);
		const ElfW(Sym) *symbol =
			(ElfW(Sym) *)bee_pointer(symbols.table) + SYMBOL_OF(relocation->r_info);
		const char *name = bee_pointer(symbols.names + symbol->st_name);

		if (!symbol->st_name)
			continue;
		if (!rebind_slot(rebinding, image, image->bias + relocation->r_offset, name))
			bee_report_bypass(NULL, image, BEE_SHARED_UNSEEN_FREES);
		if (symbol->st_shndx == SHN_UNDEF && may_free_unseen(rebinding, name))
			bee_report_bypass(NULL, &rebinding->unknown, BEE_SHARED_UNSEEN_FREES);
	}
}

static int rebind_image(struct dl_phdr_info *info, size_t size, void *context)
{
	struct bee_image image = image_of(info, !*info->dlpi_name);

	(void)size;
	rebind_table(context, &image, DT_RELA, DT_RELASZ, true);
	rebind_table(context, &image, DT_REL, DT_RELSZ, false);
	rebind_table(context, &image, DT_JMPREL, DT_PLTRELSZ,
		     bee_image_tag(NULL, &image, DT_PLTREL) == DT_RELA);
	return 0;
}

/* Runs after the shared memory is made, and before the program's own code, so no lock is held. */
static __attribute__((constructor(102))) void rebind(void)
{
	struct rebinding rebinding = { .lowest = UINTPTR_MAX };
	int code = errno;

	bee_hides_own_frames = true;
	bee_find_next_allocator();
	dl_iterate_phdr(hook_allocator, &rebinding);
	dl_iterate_phdr(rebind_image, &rebinding);
	bee_watch_libraries(rebinding.nr_images);
	errno = code;
}
