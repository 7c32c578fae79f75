// SPDX-License-Identifier: GPL-2.0-or-later
/* Names kernel addresses through the host, and remembers their frames. */
#include "record/encode/kernel_frames.h"

#include "unwind/arch.h"

#define IN_MODULE ((uint64_t)1 << 32)
#define IN_PROBE_LOOP ((uint64_t)1 << 33)
#define PROBE_LOOP_PREFIX "__traceiter_"
/* Offsets from _stext that no return address or sampled pc can have. */
#define UNKNOWN_OFFSET 0
#define GAP_OFFSET 1

void bee_kernel_frames_init(struct bee_kernel_frames *frames, struct bee_files *files,
			    struct bee_host *host)
{
	const struct bee_arch *arch = host->arch ? bee_arch_of_name(host->arch) : NULL;

	*frames = (struct bee_kernel_frames){
		.host = host,
		.files = files,
		.is_arm32 = arch && arch->abi == BEE_ABI_ARM,
		.returns_to_labels = arch && arch->returns_to_labels,
	};
}

static bool find_place(struct bee_kernel_frames *frames, uint64_t address,
		       struct bee_kernel_place *out)
{
	struct bee_host *host = frames->host;

	return host->find_kernel_place && host->find_kernel_place(host, address, out);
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
}

static uint32_t file_id(struct bee_kernel_frames *frames, struct bee_writer *writer,
			const char *module)
{
	uint32_t index = bee_intern_text(&frames->module_names, module);
	struct bee_kernel_file *file = bee_vec_slot(&frames->kernel_files, index);

	if (!file->serial) {
		file->serial = bee_files_new_serial(frames->files);
		if (frames->host->kernel_build_id)
			frames->host->kernel_build_id(frames->host, module, &file->build_id);
	}

	struct bee_file_info info = { .serial = file->serial,
				      .kind = module ? BEE_FILE_MODULE : BEE_FILE_KERNEL };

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
			   &(struct bee_kernel_place){ .offset = GAP_OFFSET,
						       .function = "[truncated]" });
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

	bool is_known = (frames->returns_to_labels && is_return &&
			 find_place(frames, address, &place) && is_return_label(place.function)) ||
			find_place(frames, inside, &place);

	if (!is_known)
		place = (struct bee_kernel_place){ .offset = UNKNOWN_OFFSET };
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
	if (!frames->host->refresh_modules || !frames->host->refresh_modules(frames->host))
		return false;
	forget_modules(frames, 1);
	return true;
}

const char *bee_kernel_function(struct bee_kernel_frames *frames, uint64_t address)
{
	struct bee_kernel_place place;
	bool is_known = find_place(frames, address, &place);

	if ((!is_known || place.module) && modules_have_changed(frames))
		is_known = find_place(frames, address, &place);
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
