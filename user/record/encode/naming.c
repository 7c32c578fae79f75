// SPDX-License-Identifier: GPL-2.0-or-later
/* Lends the held files to the namer, once a capture is whole. */
#include "record/encode/naming.h"

#include "base/budget.h"
#include "base/detached.h"
#include "base/proxy.h"
#include "process/jit_files.h"

struct naming {
	struct bee_files *files;
	struct bee_file_list late_maps; /* opened only now, so a window's writer must close them */
};

static struct bee_held_file held_file(void *context, uint32_t serial)
{
	struct naming *naming = context;
	struct bee_files *files = naming->files;
	struct bee_file *file = bee_files_by_serial(files, serial);
	struct bee_held_file held = { 0 };

	if (!file) {
		if (bee_files_has_discarded(files, serial))
			held.lack = BEE_LACKS_ROOM_TO_KEEP;
		return held;
	}
	if (file->names.len) {
		held.names = &file->names;
	} else if (file->key.kind == BEE_FILE_JIT) {
		if (!file->handle)
			bee_vec_push(&naming->late_maps, file);
		bee_open_jit_map(file);
		held.jit_map = file->handle;
	} else {
		held.elf = bee_file_elf_for_naming(file);
	}
	held.root = file->root;
	held.lack = bee_file_lack(file);
	return held;
}

int bee_name_recording(int fd, const char *path, const struct bee_naming_options *options,
		       struct bee_files *files, struct bee_writer *writer, struct bee_error *err)
{
	struct naming naming = { .files = files };
	struct bee_capture *capture;

	/* The capture is whole by now, so running out of memory may end the program. */
	bee_budget_set_recording(false);
	if (bee_capture_open(fd, path, err, &capture) < 0)
		return -1;
	bee_proxy_set_patience(BEE_PATIENCE_MS, -1);
	bee_append_names(capture, options, held_file, &naming, writer);
	bee_vec_for_each(file, &naming.late_maps) {
		bee_held_close((*file)->handle);
		(*file)->handle = 0;
	}
	bee_vec_free(&naming.late_maps);
	bee_files_give_back(files);
	bee_capture_close(capture);
	return bee_writer_flush(writer, 0, err);
}
