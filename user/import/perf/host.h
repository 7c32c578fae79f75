/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine that a perf.data file was recorded on, as far as its files and kernel can be had. */
#ifndef BEE_IMPORT_PERF_HOST_H
#define BEE_IMPORT_PERF_HOST_H

#include "import/perf/file.h"

struct bee_perf_module {
	uint64_t start, end;
	const char *name;
	struct bee_perf_build_id build_id;
	bool is_loaded_here; /* the same build, in the running kernel */
};

struct bee_perf_kernel {
	struct bee_perf_build_id build_id;
	uint64_t start, end; /* of its code */
	const char *anchor; /* "_text" or the like, which tells where it was loaded */
	uint64_t anchor_address;
	BEE_VEC(struct bee_perf_module) modules; /* by address, once the symbols have been sought */

	uint64_t stext; /* as recorded; 0 if no symbols of this build were found */
	struct bee_kallsyms *kallsyms; /* or NULL */
	uint64_t shift; /* from recorded addresses to those of @kallsyms */
};

struct bee_perf_mapped_file {
	struct bee_file *file; /* a reference */
	char *mismatch; /* the path of another build that was found instead, or NULL */
};

/* Set @file, and zero the rest. Show it every mapping, and then begin. */
struct bee_perf_host {
	struct bee_host host;
	const struct bee_perf_file *file;
	const struct bee_perf_mmap *mapping; /* the record that is being fed to the encoder */
	bool is_this_machine; /* by its name and its kernel's release */
	uint64_t ended_realtime_ns; /* the recording was over by then */

	struct bee_intern texts; /* paths and names */
	struct bee_map inodes; /* by path: the first that it had, or SEVERAL_INODES */
	struct bee_intern identities;
	BEE_VEC(struct bee_perf_mapped_file) files; /* by identity */
	struct bee_perf_kernel kernel;
};

void bee_perf_host_see_mapping(struct bee_perf_host *host, const struct bee_perf_record *record);
/* Fills in @host->host. @end_ns is the time of the last record. */
void bee_perf_host_begin(struct bee_perf_host *host, uint64_t end_ns);
/* Whether --symfs may supply a file that no build ID vouches for. */
bool bee_perf_host_trusts_symfs(const struct bee_perf_host *host);
/* Warns of each file that was needed, and of which only another build was found. */
void bee_perf_host_warn(const struct bee_perf_host *host);
/* The files themselves belong to their struct bee_files. */
void bee_perf_host_free(struct bee_perf_host *host);

/* The folder for @id in perf's build-ID cache, as a string to free. */
char *bee_perf_cache_path(const struct bee_perf_build_id *id);

/* kernel.c */

void bee_perf_kernel_see_mapping(struct bee_perf_host *host, const struct bee_perf_mmap *map);
/* Seeks the symbols of the recorded build. False if there are none. */
bool bee_perf_kernel_begin(struct bee_perf_host *host);
void bee_perf_kernel_free(struct bee_perf_kernel *kernel);

#endif
