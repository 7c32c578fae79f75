// SPDX-License-Identifier: GPL-2.0-or-later
#include "import/addresses.h"

#include <fcntl.h>

#include "analysis/views/projection.h"
#include "base/io.h"

struct bee_addresses {
	struct bee_import *import;
	struct bee_capture capture; /* only its texts, files and frames */
	struct bee_intern frame_ids;
	struct bee_timeline timeline;
	struct bee_projection projection;
};

struct bee_addresses *bee_addresses_create(struct bee_import *import)
{
	struct bee_addresses *addresses = bee_new(struct bee_addresses);

	addresses->import = import;
	addresses->capture.path = bee_strdup(import->path);
	addresses->timeline.capture = &addresses->capture;
	addresses->projection = (struct bee_projection){ &addresses->timeline, import->profile };
	bee_vec_push(&addresses->capture.files, (struct bee_file_info){ 0 });
	bee_vec_push(&addresses->capture.frames, (struct bee_frame){ 0 });
	return addresses;
}

void bee_addresses_destroy(struct bee_addresses *addresses)
{
	if (!addresses)
		return;
	bee_projection_free(&addresses->projection);
	if (addresses->timeline.namer)
		bee_namer_add_notes(addresses->timeline.namer, &addresses->import->profile->report);
	bee_namer_destroy(addresses->timeline.namer);
	bee_intern_free(&addresses->frame_ids);
	bee_intern_free(&addresses->capture.texts);
	bee_vec_free(&addresses->capture.files);
	bee_vec_free(&addresses->capture.frames);
	bee_vec_free(&addresses->capture.frame_names);
	free(addresses->capture.path);
	free(addresses);
}

uint32_t bee_addresses_add_build(struct bee_addresses *addresses, const char *path,
				 const void *build_id, size_t build_id_size)
{
	struct bee_capture *capture = &addresses->capture;
	struct bee_file_info file = { .serial = (uint32_t)capture->files.len,
				      .kind = BEE_FILE_ELF };

	file.path = bee_intern_text(&capture->texts, path);
	file.build_id = bee_intern(&capture->texts, build_id, build_id_size);
	bee_vec_push(&capture->files, file);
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
	addresses->capture.files.at[file].size = facts->size;
	addresses->capture.files.at[file].mtime_ns = facts->mtime_ns;
	bee_elf_close(elf);
	return file;
}

uint32_t bee_addresses_add_frame(struct bee_addresses *addresses, uint32_t file, uint64_t offset)
{
	uint64_t key[] = { file, offset };
	uint32_t frame = bee_intern(&addresses->frame_ids, key, sizeof(key));

	if (frame == addresses->capture.frames.len)
		bee_vec_push(&addresses->capture.frames, (struct bee_frame){ file, offset });
	return frame;
}

uint32_t bee_addresses_add_call(struct bee_addresses *addresses, uint32_t caller, uint32_t frame)
{
	struct bee_capture *capture = &addresses->capture;

	if (!addresses->timeline.namer) {
		bee_vec_slot(&capture->frame_names, capture->frames.len - 1)->count = 0;
		addresses->timeline.namer = bee_namer_create(capture, addresses->import->naming);
	}
	return bee_project_frame(&addresses->projection, caller, frame);
}
