// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/encode/kernel_frames.h"

#include <elf.h>
#include <fcntl.h>

#include "base/cursor.h"
#include "base/io.h"

#define IN_MODULE ((uint64_t)1 << 32)
#define IN_PROBE_LOOP ((uint64_t)1 << 33)
#define PROBE_LOOP_PREFIX "__traceiter_"
/* Offsets from _stext that no return address or sampled pc can have. */
#define UNKNOWN_OFFSET 0
#define GAP_OFFSET 1

/* On 32-bit Arm, entry code has its callees return to a label, with no call before it. */
#ifdef __arm__
#define RETURNS_TO_LABELS true
#else
#define RETURNS_TO_LABELS false
#endif

void bee_kernel_frames_init(struct bee_kernel_frames *frames, struct bee_files *files)
{
	*frames = (struct bee_kernel_frames){ bee_kallsyms_create("/proc"), files };
}

static void forget_modules(struct bee_kernel_frames *frames, size_t nr_kept)
{
	while (frames->kernel_files.len > nr_kept)
		free(frames->kernel_files.at[--frames->kernel_files.len].build_id.at);
	bee_intern_free(&frames->module_names);
	bee_map_free(&frames->by_address);
}

void bee_kernel_frames_free(struct bee_kernel_frames *frames)
{
	forget_modules(frames, 0);
	bee_vec_free(&frames->kernel_files);
	bee_kallsyms_destroy(frames->kallsyms);
}

static void read_build_id(const char *module, struct bee_buf *out)
{
	char *path = module ? bee_format("/sys/module/%s/notes/.note.gnu.build-id", module) :
			      bee_strdup("/sys/kernel/notes");
	struct bee_buf notes = { 0 };
	const Elf32_Nhdr *note;

	bee_read_file(AT_FDCWD, path, BEE_MIB, &notes);
	for (struct bee_cursor cur = bee_cursor(notes.at, notes.len);
	     !out->len && (note = bee_take_bytes(&cur, sizeof(*note)));) {
		const char *name = bee_take_bytes(&cur, ((uint64_t)note->n_namesz + 3) & ~3ULL);
		const void *id = bee_take_bytes(&cur, ((uint64_t)note->n_descsz + 3) & ~3ULL);

		if (!cur.failed && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			bee_buf_add(out, id, note->n_descsz);
	}
	free(notes.at);
	free(path);
}

static uint32_t file_id(struct bee_kernel_frames *frames, struct bee_writer *writer,
			const char *module)
{
	uint32_t index = bee_intern_text(&frames->module_names, module);
	struct bee_kernel_file *file = bee_vec_slot(&frames->kernel_files, index);

	if (!file->serial) {
		file->serial = bee_files_new_serial(frames->files);
		read_build_id(module, &file->build_id);
	}

	struct bee_file_info info = { file->serial, module ? BEE_FILE_MODULE : BEE_FILE_KERNEL };

	info.path = bee_writer_text(writer, module ? module : "[kernel]");
	info.build_id = bee_writer_bytes(writer, file->build_id.at, file->build_id.len);
	return bee_writer_file(writer, &info);
}

static uint32_t named_frame(struct bee_kernel_frames *frames, struct bee_writer *writer,
			    const struct bee_kernel_place *place)
{
	bool is_new;
	struct bee_name_info name = {
		.frame = bee_writer_frame(writer, file_id(frames, writer, place->module),
					  place->offset, &is_new),
	};

	/* With no name stored, replay calls it by its file. */
	if (is_new && place->function) {
		name.function = bee_writer_text(writer, place->function);
		bee_writer_name(writer, &name);
	}
	return name.frame;
}

uint32_t bee_kernel_gap_frame(struct bee_kernel_frames *frames, struct bee_writer *writer)
{
	return named_frame(frames, writer,
			   &(struct bee_kernel_place){ NULL, GAP_OFFSET, "[truncated]" });
}

static bool is_return_label(const char *function)
{
	function = function ? function + strspn(function, "_") : "";
	return strncmp(function, "ret_", 4) == 0 || strncmp(function, "sys_trace_return", 16) == 0;
}

static uint64_t look_up(struct bee_kernel_frames *frames, struct bee_writer *writer,
			uint64_t address, bool is_return)
{
	/* A return address may lie past the end of the function that made the call. */
	uint64_t inside = address - is_return, entry = bee_map_get(&frames->by_address, inside);
	struct bee_kernel_place place;

	if (entry)
		return entry;

	bool is_known = (RETURNS_TO_LABELS && is_return &&
			 bee_kallsyms_find(frames->kallsyms, address, &place) &&
			 is_return_label(place.function)) ||
			bee_kallsyms_find(frames->kallsyms, inside, &place);

	if (!is_known)
		place = (struct bee_kernel_place){ NULL, UNKNOWN_OFFSET };
	entry = named_frame(frames, writer, &place) | (!is_known || place.module ? IN_MODULE : 0);
	if (place.function &&
	    !strncmp(place.function, PROBE_LOOP_PREFIX, strlen(PROBE_LOOP_PREFIX)))
		entry |= IN_PROBE_LOOP;
	bee_map_put(&frames->by_address, inside, entry);
	return entry;
}

/* Modules come and go, and another may have taken an address. True if any has. */
static bool modules_have_changed(struct bee_kernel_frames *frames)
{
	if (frames->modules_are_checked)
		return false;
	frames->modules_are_checked = true;
	if (!bee_kallsyms_refresh(frames->kallsyms))
		return false;
	forget_modules(frames, 1);
	return true;
}

const char *bee_kernel_function(struct bee_kernel_frames *frames, uint64_t address)
{
	struct bee_kernel_place place;
	bool is_known = bee_kallsyms_find(frames->kallsyms, address, &place);

	if ((!is_known || place.module) && modules_have_changed(frames))
		is_known = bee_kallsyms_find(frames->kallsyms, address, &place);
	return is_known ? place.function : NULL;
}

static uint64_t find_entry(struct bee_kernel_frames *frames, struct bee_writer *writer,
			   uint64_t address, bool is_return)
{
	if (frames->segment != bee_writer_segment(writer)) {
		frames->segment = bee_writer_segment(writer);
		bee_map_free(&frames->by_address);
	}

	uint64_t entry = look_up(frames, writer, address, is_return);

	if (entry & IN_MODULE && modules_have_changed(frames))
		entry = look_up(frames, writer, address, is_return);
	return entry;
}

uint32_t bee_kernel_frame(struct bee_kernel_frames *frames, struct bee_writer *writer,
			  uint64_t address, bool is_return)
{
	return (uint32_t)find_entry(frames, writer, address, is_return);
}

bool bee_kernel_is_probe_loop(struct bee_kernel_frames *frames, struct bee_writer *writer,
			      uint64_t address)
{
	return find_entry(frames, writer, address, true) & IN_PROBE_LOOP;
}
