// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/naming.h"

#include "base/budget.h"
#include "record/opener.h"

static struct bee_held_file held_file(void *files, uint32_t serial)
{
	struct bee_file *file = bee_files_by_serial(files, serial);

	if (!file)
		return (struct bee_held_file){ NULL, -1, -1 };
	return (struct bee_held_file){ file->elf,
				       file->key.kind == BEE_FILE_JIT ? bee_open_jit_map(file) : -1,
				       file->root_fd };
}

int bee_name_recording(int fd, const char *path, const struct bee_naming_options *options,
		       struct bee_files *files, struct bee_writer *writer, struct bee_error *err)
{
	struct bee_capture *capture;

	/* The capture is whole by now, so running out of memory may end the program. */
	bee_budget_set_recording(false);
	if (bee_capture_open(fd, path, err, &capture) < 0)
		return -1;
	bee_append_names(capture, options, held_file, files, writer);
	bee_capture_close(capture);
	return bee_writer_flush(writer, 0, err);
}
