// SPDX-License-Identifier: GPL-2.0-or-later
#include "import/addresses.h"

#include <fcntl.h>

#include "analysis/views/frame_projection.h"
#include "base/io.h"

struct bee_addresses {
	struct bee_import *import;
	struct bee_intern texts, frame_ids;
	BEE_VEC(struct bee_file_info) files;
	BEE_VEC(struct bee_frame) frames;
	struct bee_frame_projection projection; /* it has no namer until the first call is added */
};

struct bee_addresses *bee_addresses_create(struct bee_import *import)
{
	struct bee_addresses *addresses = bee_new(struct bee_addresses);

	addresses->import = import;
	addresses->projection.profile = import->profile;
	bee_vec_push(&addresses->files, (struct bee_file_info){ 0 });
	bee_vec_push(&addresses->frames, (struct bee_frame){ 0 });
	return addresses;
}

void bee_addresses_destroy(struct bee_addresses *addresses)
{
	if (!addresses)
		return;
	bee_frame_projection_free(&addresses->projection);
	if (addresses->projection.namer)
		bee_namer_add_notes(addresses->projection.namer,
				    &addresses->import->profile->report);
	bee_namer_destroy(addresses->projection.namer);
	bee_intern_free(&addresses->frame_ids);
	bee_intern_free(&addresses->texts);
	bee_vec_free(&addresses->files);
	bee_vec_free(&addresses->frames);
	free(addresses);
}

uint32_t bee_addresses_add_build(struct bee_addresses *addresses, const char *path,
				 const void *build_id, size_t build_id_size)
{
	struct bee_file_info file = { .serial = (uint32_t)addresses->files.len,
				      .kind = BEE_FILE_ELF };

	file.path = bee_intern_text(&addresses->texts, path);
	file.build_id = bee_intern(&addresses->texts, build_id, build_id_size);
	bee_vec_push(&addresses->files, file);
	return file.serial;
}

static int open_mapped(const struct bee_naming_options *naming, const char *path)
{
	char *copy = naming->symfs ? bee_format("%s/%s", naming->symfs, path) : NULL;
	int fd = copy ? bee_open_regular(AT_FDCWD, copy) : -1;

	free(copy);
	return fd >= 0 ? fd : bee_open_regular(AT_FDCWD, path);
}

uint32_t bee_addresses_add_path(struct bee_addresses *addresses, const char *path)
{
	const struct bee_import *import = addresses->import;
	int fd = open_mapped(import->naming, path);
	const struct bee_elf_facts *facts;
	struct bee_error ignored; /* naming fails in the same way, and says so */
	const uint8_t *build_id;
	struct bee_elf *elf;
	uint32_t file;
	size_t size;

	if (fd < 0 || bee_elf_open(fd, path, &ignored, &elf) < 0)
		return bee_addresses_add_build(addresses, path, NULL, 0);
	facts = bee_elf_facts(elf);
	if (import->mtime_s && (int64_t)(facts->mtime_ns / BEE_NS_PER_S) > import->mtime_s)
		bee_warn("%s is newer than %s; if it was rebuilt since, the names in it are wrong, "
			 "so put the earlier build back",
			 path, import->path);
	size = bee_elf_build_id(elf, &build_id);
	file = bee_addresses_add_build(addresses, path, build_id, size);
	addresses->files.at[file].size = facts->size;
	addresses->files.at[file].mtime_ns = facts->mtime_ns;
	bee_elf_close(elf);
	return file;
}

uint32_t bee_addresses_add_frame(struct bee_addresses *addresses, uint32_t file, uint64_t offset)
{
	uint64_t key[] = { file, offset };
	uint32_t frame = bee_intern(&addresses->frame_ids, key, sizeof(key));

	if (frame == addresses->frames.len)
		bee_vec_push(&addresses->frames,
			     (struct bee_frame){ .file = file, .offset = offset });
	return frame;
}

uint32_t bee_addresses_add_call(struct bee_addresses *addresses, uint32_t caller, uint32_t frame)
{
	if (!addresses->projection.namer) {
		struct bee_frame_table table = { .texts = &addresses->texts,
						 .files = addresses->files.at,
						 .frames = addresses->frames.at,
						 .nr_frames = addresses->frames.len };

		addresses->projection.namer = bee_namer_create(&table, addresses->import->naming);
	}
	return bee_project_frame(&addresses->projection, caller, frame);
}
