// SPDX-License-Identifier: GPL-2.0-or-later
/* Answers the encoder's questions from this machine's /proc, /sys and clocks. */
#include "record/encode/machine.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"
#include "process/procfs.h"

struct this_host {
	struct bee_host host;
	struct utsname names;
	struct bee_kallsyms *kallsyms;
};

static struct this_host *this_host(struct bee_host *host)
{
	return BEE_CONTAINER_OF(host, struct this_host, host);
}

bool bee_has_precise_timers(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC, &resolution);
	return resolution.tv_nsec == 1;
}

static uint32_t numa_node(struct bee_host *host, uint32_t cpu)
{
	char *pattern = bee_format("/sys/devices/system/cpu/cpu%u/node[0-9]*", cpu);
	uint32_t node = 0;
	glob_t found;

	(void)host;
	if (glob(pattern, 0, NULL, &found) == 0) {
		node = (uint32_t)strtoul(found.gl_pathv[0] + strlen(pattern) - strlen("[0-9]*"),
					 NULL, 10);
		globfree(&found);
	}
	free(pattern);
	return node;
}

uint32_t bee_cpu_frequency_khz(uint32_t cpu)
{
	char *path = bee_format("/sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq", cpu);
	struct bee_buf text = { 0 };

	bee_read_file(AT_FDCWD, path, BEE_KIB, &text);

	uint32_t khz = (uint32_t)strtoul(bee_buf_text(&text), NULL, 10);

	free(text.at);
	free(path);
	return khz;
}

void bee_read_kernel_build_id(const char *module, struct bee_buf *out)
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

static void kernel_build_id(struct bee_host *host, const char *module, struct bee_buf *out)
{
	(void)host;
	bee_read_kernel_build_id(module, out);
}

static uint32_t frequency_khz(struct bee_host *host, uint32_t cpu)
{
	(void)host;
	return bee_cpu_frequency_khz(cpu);
}

static bool find_kernel_place(struct bee_host *host, uint64_t address, struct bee_kernel_place *out)
{
	return bee_kallsyms_find(this_host(host)->kallsyms, address, out);
}

static bool refresh_modules(struct bee_host *host)
{
	return bee_kallsyms_refresh(this_host(host)->kallsyms);
}

struct bee_host *bee_this_host_create(uint32_t nr_cpus, uint64_t clock_offset_ns,
				      const struct bee_symbol_finder *symbols)
{
	struct this_host *this = bee_new(struct this_host);

	uname(&this->names);
	this->kallsyms = symbols ? bee_kallsyms_create("/proc", symbols) : NULL;

	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC) + clock_offset_ns;

	this->host = (struct bee_host){
		.hostname = this->names.nodename,
		.release = this->names.release,
		.version = this->names.version,
		.arch = this->names.machine,
		.nr_cpus = nr_cpus,
		.page_size = (uint32_t)sysconf(_SC_PAGESIZE),
		.boottime_offset_ns = bee_clock_ns(CLOCK_BOOTTIME) - now_ns,
		.realtime_offset_ns = bee_clock_ns(CLOCK_REALTIME) - now_ns,
		.find_kernel_place = symbols ? find_kernel_place : NULL,
		.refresh_modules = symbols ? refresh_modules : NULL,
		.kernel_build_id = kernel_build_id,
		.disown_jit = bee_disown_jit,
		.is_gone = bee_proc_is_gone,
		.numa_node = numa_node,
		.frequency_khz = frequency_khz,
	};
	return &this->host;
}

void bee_this_host_destroy(struct bee_host *host)
{
	bee_kallsyms_destroy(this_host(host)->kallsyms);
	free(this_host(host));
}
