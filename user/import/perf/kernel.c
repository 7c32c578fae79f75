// SPDX-License-Identifier: GPL-2.0-or-later
/* Names the kernel addresses in perf.data, from symbols that are proven to be that kernel's. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "base/search.h"
#include "import/perf/host.h"
#include "record/encode/machine.h"
#include "symbols/symtab.h"

#define MAX_MODULE_NAME_BYTES 64

/* Where a table of symbols has them; 0 if it lacks or hides one. */
struct known_symbols {
	uint64_t anchor, stext;
};

/* "/lib/modules/.../snd-pcm.ko.xz" and "[snd_pcm]" are both snd_pcm. */
static const char *module_name(struct bee_perf_host *host, const char *path)
{
	char name[MAX_MODULE_NAME_BYTES];

	snprintf(name, sizeof(name), "%s", basename(path) + (path[0] == '[' && !strchr(path, '/')));
	name[strcspn(name, ".]")] = 0;
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return bee_intern_get(&host->texts, bee_intern_text(&host->texts, name));
}

void bee_perf_kernel_see_mapping(struct bee_perf_host *host, const struct bee_perf_mmap *map)
{
	struct bee_perf_kernel *kernel = &host->kernel;
	struct bee_perf_build_id id = bee_perf_build_id_of(map->build_id);

	if (strncmp(map->path, BEE_PERF_KERNEL_PATH, strlen(BEE_PERF_KERNEL_PATH)) != 0) {
		bee_vec_push(&kernel->modules,
			     { .start = map->start,
			       .end = map->end,
			       .name = module_name(host, map->path),
			       .build_id = id.size ?
						   id :
						   bee_perf_file_build_id(host->file, map->path) });
		return;
	}
	kernel->build_id = id;
	kernel->start = map->start;
	kernel->end = map->end;
	kernel->anchor = bee_intern_get(&host->texts,
					bee_intern_text(&host->texts,
							map->path + strlen(BEE_PERF_KERNEL_PATH)));
	kernel->anchor_address = map->file_offset;
}

static void see_symbol(const struct bee_perf_kernel *kernel, const char *name, uint64_t address,
		       struct known_symbols *known)
{
	if (!strcmp(name, kernel->anchor))
		known->anchor = address;
	if (!strcmp(name, "_stext"))
		known->stext = address;
}

/* Both are near the top. */
static struct known_symbols read_kallsyms(const struct bee_perf_kernel *kernel, const char *folder)
{
	char *path = bee_format("%s/kallsyms", folder), line[1024];
	int fd = bee_open_regular(AT_FDCWD, path);
	FILE *in = fd >= 0 ? fdopen(fd, "r") : NULL;
	struct known_symbols known = { 0 };

	while (in && !(known.anchor && known.stext) && fgets(line, sizeof(line), in)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		rest[strcspn(rest, "\n")] = 0;
		if (strlen(rest) > strlen(" T "))
			see_symbol(kernel, rest + strlen(" T "), address, &known);
	}
	if (in)
		fclose(in);
	free(path);
	return known;
}

static bool place_kernel(struct bee_perf_kernel *kernel, struct known_symbols known)
{
	if (!known.anchor || !known.stext)
		return false;
	kernel->shift = known.anchor - kernel->anchor_address;
	kernel->stext = known.stext - kernel->shift;
	return true;
}

static bool is_running_build(const char *module, const struct bee_perf_build_id *id)
{
	struct bee_buf running = { 0 };

	bee_read_kernel_build_id(module, &running);

	bool is_same = bee_perf_is_build(id, running.at, running.len);

	bee_vec_free(&running);
	return is_same;
}

static bool use_running_kernel(struct bee_perf_host *host)
{
	struct bee_perf_kernel *kernel = &host->kernel;

	if (kernel->build_id.size ? !is_running_build(NULL, &kernel->build_id) :
				    !host->is_this_machine)
		return false;

	struct known_symbols known = read_kallsyms(kernel, "/proc");

	/* Reading it all would warn of hidden addresses, though another source may have the names. */
	if (!known.anchor || !known.stext)
		return false;
	/* With no build ID, it must lie just where the recorded one did. Newer perfs map its data too. */
	if (!kernel->build_id.size && known.anchor != kernel->anchor_address)
		return false;

	struct bee_kallsyms *kallsyms = bee_kallsyms_create("/proc", NULL);

	if (!kernel->build_id.size && bee_kallsyms_text_end(kallsyms) > kernel->end) {
		bee_kallsyms_destroy(kallsyms);
		return false;
	}
	place_kernel(kernel, known);
	kernel->kallsyms = kallsyms;
	bee_vec_for_each(module, &kernel->modules)
		module->is_loaded_here = module->build_id.size ?
						 is_running_build(module->name, &module->build_id) :
						 host->is_this_machine && !kernel->shift;
	return true;
}

static bool use_cached_kallsyms(struct bee_perf_kernel *kernel)
{
	char *folder = bee_perf_cache_path(&kernel->build_id);

	if (place_kernel(kernel, read_kallsyms(kernel, folder)))
		kernel->kallsyms = bee_kallsyms_create(folder, NULL);
	free(folder);
	return kernel->kallsyms;
}

/* It gives only the offsets here. The namer reads the functions from it. */
static bool use_vmlinux(struct bee_perf_kernel *kernel, const char *path)
{
	int fd = path ? bee_open_regular(AT_FDCWD, path) : -1;
	struct bee_elf *elf = NULL;
	struct bee_error err;
	const uint8_t *id;

	if (fd < 0 || bee_elf_open(fd, path, &err, &elf) < 0)
		return false;

	size_t size = bee_elf_build_id(elf, &id);
	bool is_placed =
		bee_perf_is_build(&kernel->build_id, id, size) &&
		place_kernel(kernel, (struct known_symbols){
					     .anchor = bee_symbol_address(elf, kernel->anchor),
					     .stext = bee_symbol_address(elf, "_stext") });

	bee_elf_close(elf);
	return is_placed;
}

static const struct bee_perf_module *module_at(const struct bee_perf_kernel *kernel,
					       uint64_t address)
{
	size_t above =
		bee_count_leading(i, kernel->modules.len, kernel->modules.at[i].start <= address);

	return above && address < kernel->modules.at[above - 1].end ?
		       &kernel->modules.at[above - 1] :
		       NULL;
}

static bool find_place(struct bee_host *base, uint64_t address, struct bee_kernel_place *out)
{
	const struct bee_perf_kernel *kernel = &((struct bee_perf_host *)base)->kernel;
	const struct bee_perf_module *module = module_at(kernel, address);
	struct bee_kernel_place found;

	if (module) {
		*out = (struct bee_kernel_place){ .module = module->name,
						  .offset = address - module->start };
		if (module->is_loaded_here &&
		    bee_kallsyms_find(kernel->kallsyms, address, &found) && found.module &&
		    !strcmp(found.module, module->name) && found.offset == out->offset)
			out->function = found.function;
		return true;
	}
	if (kernel->kallsyms)
		return bee_kallsyms_find(kernel->kallsyms, address + kernel->shift, out) &&
		       !out->module;
	*out = (struct bee_kernel_place){ .offset = address - kernel->stext };
	return kernel->stext && address >= kernel->stext && address < kernel->end;
}

static void add_build_id(struct bee_host *base, const char *name, struct bee_buf *out)
{
	const struct bee_perf_kernel *kernel = &((struct bee_perf_host *)base)->kernel;
	const struct bee_perf_build_id *id = name ? NULL : &kernel->build_id;

	bee_vec_for_each(module, &kernel->modules)
		if (name && !strcmp(module->name, name))
			id = &module->build_id;
	if (id)
		bee_buf_add(out, id->bytes, id->size);
}

static int compare_modules(const void *left, const void *right)
{
	const struct bee_perf_module *a = left, *b = right;

	return BEE_COMPARE(a->start, b->start);
}

/* Where perf found a vmlinux, it lists the kernel's build ID under that file's path. */
static struct bee_perf_build_id listed_build_id(const struct bee_perf_file *file)
{
	for (uint32_t path = 1; path < file->build_ids.len; path++)
		if (!strncmp(basename(bee_intern_get(&file->texts, path)), "vmlinux", 7))
			return file->build_ids.at[path];
	return bee_perf_file_build_id(file, BEE_PERF_KERNEL_PATH);
}

bool bee_perf_kernel_begin(struct bee_perf_host *host)
{
	struct bee_perf_kernel *kernel = &host->kernel;

	host->host.find_kernel_place = find_place;
	host->host.kernel_build_id = add_build_id;
	bee_vec_sort(&kernel->modules, compare_modules);
	if (!kernel->build_id.size)
		kernel->build_id = listed_build_id(host->file);
	if (!kernel->anchor_address)
		return false;
	return use_running_kernel(host) ||
	       (kernel->build_id.size &&
		(use_cached_kallsyms(kernel) ||
		 use_vmlinux(kernel, host->file->import->naming->vmlinux)));
}

void bee_perf_kernel_free(struct bee_perf_kernel *kernel)
{
	bee_kallsyms_destroy(kernel->kallsyms);
	bee_vec_free(&kernel->modules);
}
