/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An ELF file that is held open. Its content is read only when something asks for it, and mapped
 * only by a child that may die: its owner may truncate it at any time.
 */
#ifndef BEE_ELF_FILE_H
#define BEE_ELF_FILE_H

#include <gelf.h>

#include "base/held.h"

/* The most that is read from end to end. A sparse file can hold hours of reading for nothing. */
#define BEE_ELF_MAX_SCAN_BYTES (1024 * BEE_MIB)

struct bee_elf;

/* The part of an archive that is an ELF file. Zeroed, it is the whole of a file. */
struct bee_member {
	uint64_t offset, size;
};

/*
 * Takes over @fd, a regular file, also when it fails. Reads no more than the headers and the build
 * ID. @path is for messages and for finding debug files.
 */
int bee_elf_open(int fd, const char *path, struct bee_error *err, struct bee_elf **out);
/* The same for a file that may be on a mount that hangs. @handle stays the caller's. */
int bee_elf_open_held(bee_handle handle, struct bee_member member, const char *path,
		      struct bee_error *err, struct bee_elf **out);
/* Opens a regular file at @where: through the proxy, if one runs. */
int bee_elf_open_path(const struct bee_file_path *where, const char *path, struct bee_error *err,
		      struct bee_elf **out);
/* For the vDSO. Copies @image. */
int bee_elf_open_image(const void *image, size_t size, const char *path, struct bee_error *err,
		       struct bee_elf **out);
void bee_elf_close(struct bee_elf *elf);

struct bee_elf_facts {
	const char *path;
	uint64_t size, mtime_ns; /* when it was opened */
	uint64_t entry;
	uint16_t type, machine;
	uint8_t word_bytes;
	bool is_image;
};

/* On Arm, the lowest bit of a code address only tells the instruction set. */
static inline uint64_t bee_without_thumb_bit(uint16_t machine, uint64_t address)
{
	return machine == EM_ARM ? address & ~(uint64_t)1 : address;
}

const struct bee_elf_facts *bee_elf_facts(const struct bee_elf *elf);
/* Where the open file really lies, as a string to free. */
char *bee_elf_real_directory(const struct bee_elf *elf);
/* Gives the ID's size: 0 if the file has none. */
size_t bee_elf_build_id(const struct bee_elf *elf, const uint8_t **id);

/* A segment or a section. */
struct bee_extent {
	uint64_t address, offset, size;
};

struct bee_section {
	GElf_Shdr header;
	char name[32]; /* empty if it is longer */
};

/* By index. */
struct bee_sections {
	struct bee_section *at;
	size_t len, cap;
};

/* Where sections.h keeps them. */
struct bee_sections *bee_elf_kept_sections(struct bee_elf *elf);

/* An address is the one that the file was linked for. These two fail outside its segments. */
bool bee_elf_code_address(const struct bee_elf *elf, uint64_t offset, uint64_t *address);
/* From @address to the end of its segment. */
bool bee_elf_extent_from(const struct bee_elf *elf, uint64_t address, struct bee_extent *out);
/* Whether a writable segment covers @address in memory, as it does the bss. */
bool bee_elf_has_data_at(const struct bee_elf *elf, uint64_t address);
/* The next PT_LOAD segment that has these PF_ @flags. @next starts as 0. */
bool bee_elf_next_segment(const struct bee_elf *elf, uint32_t flags, size_t *next,
			  struct bee_extent *out);
/* The first segment of a PT_ type. */
bool bee_elf_segment(const struct bee_elf *elf, uint32_t type, struct bee_extent *out);
/* Whether the kernel starts processes at its entry point. Libraries may have one that is idle. */
bool bee_elf_is_program(struct bee_elf *elf);

/* Gives the bytes that the file had when it was opened, or fails with a warning. */
bool bee_elf_read(struct bee_elf *elf, uint64_t offset, void *bytes, size_t size);
/* The same for bytes that are unlikely to be wanted again, and should not displace others. */
bool bee_elf_read_once(struct bee_elf *elf, uint64_t offset, void *bytes, size_t size);
/* Until it rests, reading may keep so many @bytes at hand. It may always keep 128 KiB. */
void bee_elf_limit_cache(struct bee_elf *elf, size_t bytes);
/* Frees what reading keeps at hand. */
void bee_elf_rest(struct bee_elf *elf);
size_t bee_elf_cached_bytes(const struct bee_elf *elf);

/*
 * A libelf handle, or NULL. It keeps all that it reads, so elf_end() it soon. Trust what it gave
 * only if the file is unchanged afterwards. Of a held file it sees the headers and the sections'
 * names, and otherwise zeros, except where bee_elf_load() has been called since.
 */
Elf *bee_elf_begin(struct bee_elf *elf);
bool bee_elf_load(struct bee_elf *elf, uint64_t offset, uint64_t size);
bool bee_elf_is_unchanged(struct bee_elf *elf);

/* For a child that may be left stuck: from now on libelf reads held files itself, and sees all. */
void bee_elf_allow_blocking(void);
/* The descriptor that such a child has to keep, or -1. */
int bee_elf_fd(const struct bee_elf *elf);

/* Its mount has not answered in time. Every read fails from then on, until bee_elf_retry(). */
bool bee_elf_has_timed_out(const struct bee_elf *elf);
/* True if the mount answers again. Whatever was made of the failed reads must be made anew. */
bool bee_elf_retry(struct bee_elf *elf);

/* Warns of damage, once for each file. @problem completes "PATH ...". Gives false. */
bool bee_elf_complain(struct bee_elf *elf, const char *problem);

#endif
