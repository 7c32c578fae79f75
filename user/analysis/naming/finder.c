// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/naming/finder.h"

#include <errno.h>

void bee_finder_init(struct bee_finder *finder, const struct bee_frame_table *table,
		     const struct bee_naming_options *options)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	*finder = (struct bee_finder){ .table = *table, .options = options };
	finder->search = (struct bee_debug_search){
		.dirs = options->debug_dirs.at,
		.nr_dirs = options->debug_dirs.len,
		.root = options->symfs,
		.may_download = servers && *servers,
	};
}

void bee_finder_free(struct bee_finder *finder)
{
	bee_map_free(&finder->warned);
}

static bool is_recorded_build(const struct bee_frame_table *table, const struct bee_file_info *info,
			      const struct bee_elf *elf)
{
	const struct bee_elf_facts *facts = bee_elf_facts(elf);
	const uint8_t *id;
	size_t size = bee_elf_build_id(elf, &id);

	if (!info->build_id)
		return facts->size == info->size && facts->mtime_ns == info->mtime_ns;
	return size == bee_intern_size(table->texts, info->build_id) &&
	       memcmp(id, bee_frame_table_text(table, info->build_id), size) == 0;
}

/* Fails with ESTALE if another build is there. */
static struct bee_elf *open_build(const struct bee_frame_table *table,
				  const struct bee_file_info *info, const char *path,
				  struct bee_error *err)
{
	char *directory = bee_memdup(path, (size_t)(basename(path) - path));
	struct bee_elf *elf = NULL;

	bee_elf_open_path(&(struct bee_file_path){ .text = path, .directory = directory }, path,
			  err, &elf);
	free(directory);
	if (!elf || is_recorded_build(table, info, elf))
		return elf;
	bee_elf_close(elf);
	bee_error_set(err, ESTALE, false,
		      info->build_id ? "%s is not the build that was recorded" :
				       "%s may not be the build that was recorded, which had no "
				       "build ID (link with --build-id)",
		      path);
	return NULL;
}

/* A device's /lib may be its /usr/lib, where the build's tree has only one; or it may be flat. */
static struct bee_elf *open_in_symfs(const struct bee_finder *finder,
				     const struct bee_file_info *info, struct bee_error *mismatch)
{
	const char *path = bee_frame_table_text(&finder->table, info->path);
	const char *symfs = finder->options->symfs;
	char *candidates[] = {
		bee_format("%s%s", symfs, path),
		strncmp(path, "/usr/", 5) == 0 ? bee_format("%s%s", symfs, path + 4) :
						 bee_format("%s/usr%s", symfs, path),
		bee_format("%s/%s", symfs, basename(path)),
	};
	struct bee_elf *elf = NULL;
	struct bee_error err;

	for (size_t i = 0; i < BEE_ARRAY_LEN(candidates); i++) {
		if (!elf && !(elf = open_build(&finder->table, info, candidates[i], &err)) &&
		    err.code == ESTALE && !mismatch->code)
			*mismatch = err;
		free(candidates[i]);
	}
	return elf;
}

static void warn_once(struct bee_finder *finder, uint32_t file, const char *cause,
		      const char *effect)
{
	if (!bee_map_get(&finder->warned, file))
		bee_warn("%s; %s", cause, effect);
	bee_map_put(&finder->warned, file, 1);
}

struct bee_elf *bee_finder_open(struct bee_finder *finder, uint32_t file, enum bee_want want)
{
	const struct bee_frame_table *table = &finder->table;
	const struct bee_file_info *info = &table->files[file];
	const struct bee_naming_options *options = finder->options;
	struct bee_error mismatch = { 0 }, err = { 0 };
	struct bee_elf *elf = NULL;

	if (options->opens_no_files)
		return NULL;
	if (info->kind == BEE_FILE_KERNEL && options->vmlinux)
		elf = open_build(table, info, options->vmlinux, &mismatch);
	if (info->kind == BEE_FILE_ELF && options->symfs)
		elf = open_in_symfs(finder, info, &mismatch);
	if (!elf && mismatch.code)
		warn_once(finder, file, mismatch.text, "it is not used");
	if (!elf && info->kind == BEE_FILE_ELF)
		elf = open_build(table, info, bee_frame_table_text(table, info->path), &err);
	if (!elf && err.code && want != BEE_WANT_QUIETLY)
		warn_once(
			finder, file, err.text,
			want == BEE_WANT_NAMES ?
				"the capture holds no names for it, so put that build under --symfs" :
				"to unwind through it, put that build under --symfs");
	return elf;
}
