// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens an ELF file, reads it on demand, and notices if it changes meanwhile. */
#include "elf/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/lent.h"
#include "base/proxy.h"

#define MAX_BUILD_ID_BYTES 64
/* libelf allocates for whatever a file claims, and a sparse file can claim terabytes for nothing. */
#define MAX_NOTE_BYTES (64 * BEE_KIB)
#define MAX_NOTES 64
#define MAX_SEGMENTS 256
#define MAX_SECTIONS UINT16_MAX
#define MAX_NAMES_BYTES BEE_MIB
#define MAX_RESTING_SECTIONS 64

struct segment {
	struct bee_extent extent;
	uint32_t type, flags;
	uint64_t memory_bytes;
};

/*
 * Searches read a few words here and there, and each read wakes the proxy. A file that outgrows its
 * small blocks is in steady use, and goes on to large ones if its owner has room for them.
 */
#define SMALL_BLOCK_BYTES (4 * BEE_KIB)
#define LARGE_BLOCK_BYTES (32 * BEE_KIB)
#define MIN_BLOCKS 32

struct block {
	uint64_t offset;
	uint8_t *bytes;
};

struct bee_elf {
	struct bee_elf_facts facts;
	char *path;
	/* It is read from the first of these that it has. */
	char *image;
	int fd; /* or -1 */
	bee_handle handle;
	bool owns_handle;
	uint64_t base, whole_bytes; /* of an archive: where its member starts, and its own size */
	char *outline; /* what libelf sees of a held file: as long as it, but filled only in parts */
	bool is_outline_whole, has_headers; /* in the outline */
	BEE_VEC(struct block) blocks; /* the most recently used first */
	size_t max_large_blocks;
	bool has_large_blocks;
	uint64_t ctime_ns;
	bool has_changed, has_timed_out, has_complained;
	BEE_VEC(struct segment) segments;
	struct bee_sections sections;
	unsigned int nr_notes_read;
	uint64_t build_id_offset;
	size_t build_id_size;
	uint8_t build_id[MAX_BUILD_ID_BYTES];
};

static bool may_block;

bool bee_elf_complain(struct bee_elf *elf, const char *problem)
{
	if (!elf->has_complained)
		bee_warn("%s %s; its frames may lack names, lines or callers", elf->path, problem);
	elf->has_complained = true;
	return false;
}

/*
 * Gives whether all was there to read, or -1. A write sets the mtime before it changes any byte, so
 * @after is taken second.
 */
static int read_and_stat(const struct bee_elf *elf, uint64_t offset, void *bytes, size_t size,
			 struct stat *after)
{
	int64_t got = (int64_t)size;

	offset += elf->base;
	if (elf->fd < 0)
		got = bee_held_read(elf->handle, bytes, size, offset, after);
	else if (bee_read_at(elf->fd, bytes, size, offset) < 0)
		got = 0;
	if (got < 0 || (elf->fd >= 0 && fstat(elf->fd, after) < 0))
		return -1;
	return (size_t)got == size;
}

static bool fail_to_read(struct bee_elf *elf)
{
	/* EBADF means that the handle was closed on purpose, and whoever did so reports why. */
	elf->has_complained |= errno == EBADF;
	elf->has_timed_out = errno == ETIMEDOUT;
	elf->has_changed = !elf->has_timed_out;
	return bee_elf_complain(elf, elf->has_timed_out ? "is on a mount that does not answer" :
							  "cannot be read");
}

static bool read_checked(struct bee_elf *elf, uint64_t offset, void *bytes, size_t size)
{
	uint8_t id[MAX_BUILD_ID_BYTES];
	struct stat st;

	if (elf->has_changed || elf->has_timed_out)
		return false;

	int result = read_and_stat(elf, offset, bytes, size, &st);

	/* A new ctime alone may be a harmless unlink, or a rewrite that put the mtime back. */
	if (result >= 0 && bee_timespec_ns(st.st_ctim) != elf->ctime_ns) {
		int has_id = read_and_stat(elf, elf->build_id_offset, id, elf->build_id_size, &st);

		if (has_id < 0)
			return fail_to_read(elf);
		elf->has_changed = !has_id || memcmp(id, elf->build_id, elf->build_id_size) != 0;
	}
	if (result < 0)
		return fail_to_read(elf);
	elf->has_changed |= (uint64_t)st.st_size != elf->whole_bytes ||
			    bee_timespec_ns(st.st_mtim) != elf->facts.mtime_ns;
	if (elf->has_changed)
		return bee_elf_complain(elf, "was changed while in use");
	return result || bee_elf_complain(elf, "cannot be read");
}

bool bee_elf_is_unchanged(struct bee_elf *elf)
{
	char nothing;

	/* Given a descriptor, libelf reads the file unchecked, so look at the file again. */
	if (elf->fd >= 0)
		return read_checked(elf, 0, &nothing, 0);
	return !elf->has_changed && !elf->has_timed_out;
}

bool bee_elf_has_timed_out(const struct bee_elf *elf)
{
	return elf->has_timed_out;
}

bool bee_elf_retry(struct bee_elf *elf)
{
	char nothing;

	elf->has_timed_out = false;
	return read_checked(elf, 0, &nothing, 0);
}

static void drop_blocks(struct bee_elf *elf)
{
	bee_vec_for_each(block, &elf->blocks)
		free(block->bytes);
	bee_vec_free(&elf->blocks);
	elf->has_large_blocks = false;
}

static size_t block_bytes(const struct bee_elf *elf)
{
	return elf->has_large_blocks ? LARGE_BLOCK_BYTES : SMALL_BLOCK_BYTES;
}

static const struct block *get_block(struct bee_elf *elf, uint64_t offset)
{
	size_t index = 0;

	if (elf->blocks.len && elf->blocks.at->offset == offset)
		return elf->blocks.at;
	while (index < elf->blocks.len && elf->blocks.at[index].offset != offset)
		index++;
	if (index == elf->blocks.len) {
		if (index < (elf->has_large_blocks ? elf->max_large_blocks : MIN_BLOCKS))
			bee_vec_push(&elf->blocks,
				     { .bytes = bee_realloc(NULL, block_bytes(elf), 1) });
		index = elf->blocks.len - 1;
		elf->blocks.at[index].offset = UINT64_MAX;
		if (!read_checked(elf, offset, elf->blocks.at[index].bytes,
				  BEE_MIN(block_bytes(elf), elf->facts.size - offset)))
			return NULL;
	}

	struct block block = { offset, elf->blocks.at[index].bytes };

	memmove(elf->blocks.at + 1, elf->blocks.at, index * sizeof(block));
	elf->blocks.at[0] = block;
	return elf->blocks.at;
}

bool bee_elf_read(struct bee_elf *elf, uint64_t offset, void *bytes, size_t size)
{
	if (offset > elf->facts.size || size > elf->facts.size - offset)
		return bee_elf_complain(elf, "is cut short or damaged");
	if (elf->image) {
		memcpy(bytes, elf->image + offset, size);
		return true;
	}
	if (elf->has_changed || elf->has_timed_out || size > SMALL_BLOCK_BYTES)
		return read_checked(elf, offset, bytes, size);
	if (!elf->has_large_blocks && elf->blocks.len == MIN_BLOCKS &&
	    elf->max_large_blocks >= MIN_BLOCKS) {
		drop_blocks(elf);
		elf->has_large_blocks = true;
	}
	for (size_t done = 0, count; done < size; done += count) {
		size_t skipped = (size_t)(offset + done) & (block_bytes(elf) - 1);
		const struct block *block = get_block(elf, offset + done - skipped);

		if (!block)
			return false;
		count = BEE_MIN(size - done, block_bytes(elf) - skipped);
		memcpy((uint8_t *)bytes + done, block->bytes + skipped, count);
	}
	return true;
}

bool bee_elf_read_once(struct bee_elf *elf, uint64_t offset, void *bytes, size_t size)
{
	bool needs_proxy = elf->fd < 0 && !(elf->handle & BEE_HANDLE_MARKS);

	/* A large block costs many such reads, but less than a call to the proxy. */
	if (!elf->has_large_blocks || needs_proxy || offset > elf->facts.size ||
	    size > elf->facts.size - offset)
		return bee_elf_read(elf, offset, bytes, size);
	return read_checked(elf, offset, bytes, size);
}

void bee_elf_limit_cache(struct bee_elf *elf, size_t bytes)
{
	elf->max_large_blocks = bytes / LARGE_BLOCK_BYTES;
	if (elf->has_large_blocks && elf->max_large_blocks < BEE_MAX(elf->blocks.len, MIN_BLOCKS))
		drop_blocks(elf);
}

void bee_elf_rest(struct bee_elf *elf)
{
	drop_blocks(elf);
	elf->max_large_blocks = 0;
	if (elf->sections.len > MAX_RESTING_SECTIONS)
		bee_vec_free(&elf->sections);
	if (elf->outline)
		munmap(elf->outline, (size_t)elf->facts.size);
	elf->outline = NULL;
	elf->is_outline_whole = elf->has_headers = false;
}

size_t bee_elf_cached_bytes(const struct bee_elf *elf)
{
	return elf->blocks.len * block_bytes(elf) + elf->sections.cap * sizeof(*elf->sections.at);
}

bool bee_elf_load(struct bee_elf *elf, uint64_t offset, uint64_t size)
{
	size_t skipped = (size_t)(offset % (uint64_t)getpagesize());

	if (!elf->outline || elf->fd >= 0)
		return true;
	/* libelf may change the header of a section that it is given, as when it inflates it. */
	elf->has_headers = false;
	return offset <= elf->facts.size && size <= elf->facts.size - offset &&
	       bee_budget_allows(size) &&
	       mprotect(elf->outline + offset - skipped, skipped + (size_t)size,
			PROT_READ | PROT_WRITE) == 0 &&
	       bee_elf_read(elf, offset, elf->outline + offset, (size_t)size);
}

/* The number at @offset as libelf will see it, or 0 outside the file. */
static uint64_t peek(struct bee_elf *elf, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset > elf->facts.size || size > elf->facts.size - offset)
		return 0;
	if (elf->fd < 0)
		bee_elf_read(elf, offset, &number, size);
	else
		bee_read_at(elf->fd, &number, size, elf->base + offset);
	return number;
}

#define PEEK_MEMBER(elf, base, type, member) \
	peek(elf, (base) + offsetof(type, member), sizeof(((type *)0)->member))
#define PEEK(elf, is_wide, base, type, member)                      \
	((is_wide) ? PEEK_MEMBER(elf, base, Elf64_##type, member) : \
		     PEEK_MEMBER(elf, base, Elf32_##type, member))

/* Gives why libelf must not be handed the file, or NULL. */
static const char *check_counts(struct bee_elf *elf)
{
	uint64_t start = peek(elf, 0, sizeof(start));
	const uint8_t *ident = (const uint8_t *)&start;
	bool is_wide = ident[EI_CLASS] == ELFCLASS64;

	if (memcmp(ident, ELFMAG, SELFMAG) != 0)
		return "is not an ELF file";
	if (ident[EI_DATA] != ELFDATA2LSB)
		return "is big-endian, which is not supported";
	if (PEEK(elf, is_wide, 0, Ehdr, e_phnum) > MAX_SEGMENTS)
		return "has damaged program headers";

	/* A count that the header cannot hold is in the first section's size. */
	uint64_t first =
		PEEK(elf, is_wide, 0, Ehdr, e_shnum) ? 0 : PEEK(elf, is_wide, 0, Ehdr, e_shoff);

	if (first && PEEK(elf, is_wide, first, Shdr, sh_size) > MAX_SECTIONS)
		return "has more than the limit of 65,535 sections";
	return NULL;
}

/* What lies outside the file is left for libelf to refuse. False if anything is missing. */
static bool load_headers(struct bee_elf *elf)
{
	bool is_wide = peek(elf, EI_CLASS, 1) == ELFCLASS64;
	uint64_t segment_bytes = is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	uint64_t section_bytes = is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	uint64_t first = PEEK(elf, is_wide, 0, Ehdr, e_shoff);
	uint64_t names = PEEK(elf, is_wide, 0, Ehdr, e_shstrndx);
	bool is_whole = bee_elf_load(elf, 0, BEE_MIN(sizeof(Elf64_Ehdr), elf->facts.size));

	is_whole &= bee_elf_load(elf, PEEK(elf, is_wide, 0, Ehdr, e_phoff),
				 PEEK(elf, is_wide, 0, Ehdr, e_phnum) * segment_bytes);
	if (!first)
		return is_whole;

	uint64_t count = PEEK(elf, is_wide, 0, Ehdr, e_shnum) ?:
				 PEEK(elf, is_wide, first, Shdr, sh_size);

	if (names == SHN_XINDEX)
		names = PEEK(elf, is_wide, first, Shdr, sh_link);
	names = first + names * section_bytes;
	is_whole &= bee_elf_load(elf, first, BEE_MIN(count, MAX_SECTIONS) * section_bytes);
	return bee_elf_load(elf, PEEK(elf, is_wide, names, Shdr, sh_offset),
			    BEE_MIN(PEEK(elf, is_wide, names, Shdr, sh_size), MAX_NAMES_BYTES)) &&
	       is_whole;
}

/* Pages that are not filled cost no memory, and being read-only are not even counted. */
static Elf *begin_outline(struct bee_elf *elf)
{
	if (!elf->outline && elf->facts.size <= SIZE_MAX) {
		void *pages = mmap(NULL, (size_t)elf->facts.size, PROT_READ,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		elf->outline = pages == MAP_FAILED ? NULL : pages;
	}
	if (!elf->outline) {
		bee_elf_complain(elf, "is too large for beeread's address space");
		return NULL;
	}
	if (!elf->has_headers)
		elf->has_headers = load_headers(elf);
	return bee_elf_is_unchanged(elf) ? elf_memory(elf->outline, (size_t)elf->facts.size) : NULL;
}

/* libelf reads only from a file's start. A fault on these pages can block or kill just this child. */
static Elf *begin_member(struct bee_elf *elf)
{
	if (!elf->is_outline_whole) {
		void *pages = mmap(NULL, (size_t)elf->facts.size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE, elf->fd, (off_t)elf->base);

		if (pages == MAP_FAILED)
			return NULL;
		bee_elf_rest(elf);
		elf->outline = pages;
		elf->is_outline_whole = true;
	}
	return elf_memory(elf->outline, (size_t)elf->facts.size);
}

void bee_elf_allow_blocking(void)
{
	may_block = true;
}

int bee_elf_fd(const struct bee_elf *elf)
{
	return elf->fd;
}

/* A child that may block has a descriptor from its first look at a file's sections on. */
static void borrow_if_allowed(struct bee_elf *elf)
{
	if (may_block && elf->handle && elf->fd < 0 && (elf->fd = bee_held_borrow(elf->handle)) < 0)
		fail_to_read(elf);
}

Elf *bee_elf_begin(struct bee_elf *elf)
{
	elf_version(EV_CURRENT);
	borrow_if_allowed(elf);
	if (elf->has_changed || elf->has_timed_out || check_counts(elf))
		return NULL;
	if (elf->image)
		return elf_memory(elf->image, elf->facts.size);
	if (elf->fd < 0)
		return begin_outline(elf);
	return elf->base ? begin_member(elf) : elf_begin(elf->fd, ELF_C_READ, NULL);
}

static void read_build_id(struct bee_elf *elf, Elf *handle, uint64_t offset, uint64_t size)
{
	if (elf->build_id_size || size > MAX_NOTE_BYTES || elf->nr_notes_read++ >= MAX_NOTES ||
	    !bee_elf_load(elf, offset, size))
		return;

	Elf_Data *data = elf_getdata_rawchunk(handle, (int64_t)offset, size, ELF_T_NHDR);
	size_t name, id;
	GElf_Nhdr note;

	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &id));) {
		const char *bytes = data->d_buf;

		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) != 0 ||
		    note.n_descsz > MAX_BUILD_ID_BYTES)
			continue;
		memcpy(elf->build_id, bytes + id, note.n_descsz);
		elf->build_id_size = note.n_descsz;
		elf->build_id_offset = offset + id;
		return;
	}
}

/* Segments come first, to spare a read. Go's linker leaves the note outside them. */
static void find_build_id(struct bee_elf *elf, Elf *handle)
{
	GElf_Shdr header;

	bee_vec_for_each(segment, &elf->segments)
		if (segment->type == PT_NOTE)
			read_build_id(elf, handle, segment->extent.offset, segment->extent.size);
	for (Elf_Scn *scn = NULL; !elf->build_id_size && (scn = elf_nextscn(handle, scn));)
		if (gelf_getshdr(scn, &header) && header.sh_type == SHT_NOTE)
			read_build_id(elf, handle, header.sh_offset, header.sh_size);
}

/* Gives what is wrong with the file, or NULL. */
static const char *read_headers(struct bee_elf *elf, Elf *handle)
{
	GElf_Ehdr header;
	GElf_Phdr phdr;

	if (!handle || !gelf_getehdr(handle, &header))
		return check_counts(elf) ?: "is not an ELF file";
	elf->facts.entry = bee_without_thumb_bit(header.e_machine, header.e_entry);
	elf->facts.type = header.e_type;
	elf->facts.machine = header.e_machine;
	elf->facts.word_bytes = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	for (int i = 0; i < header.e_phnum; i++) {
		if (i == MAX_SEGMENTS || !gelf_getphdr(handle, i, &phdr))
			return "has damaged program headers";
		bee_vec_push(&elf->segments, { { phdr.p_vaddr, phdr.p_offset, phdr.p_filesz },
					       phdr.p_type,
					       phdr.p_flags,
					       phdr.p_memsz });
	}
	find_build_id(elf, handle);
	return NULL;
}

static int fail_with_errno(struct bee_error *err, const char *path)
{
	return bee_fail(err, errno, "cannot open %s: %s", path,
			errno == ETIMEDOUT ? "its mount does not answer" : strerror(errno));
}

static int finish_opening(struct bee_elf *elf, const char *path, struct bee_error *err,
			  struct bee_elf **out)
{
	elf->path = bee_strdup(path);
	elf->facts.path = elf->path;

	Elf *handle = bee_elf_begin(elf);
	const char *problem = read_headers(elf, handle);
	bool has_timed_out = elf->has_timed_out;

	elf_end(handle);
	if (!problem && !has_timed_out) {
		*out = elf;
		return 0;
	}
	bee_elf_close(elf);
	errno = ETIMEDOUT;
	return has_timed_out ? fail_with_errno(err, path) :
			       bee_fail(err, ENOEXEC, "%s %s", path, problem);
}

static struct bee_elf *create(const struct stat *st)
{
	struct bee_elf *elf = bee_new(struct bee_elf);

	elf->fd = -1;
	elf->facts.size = elf->whole_bytes = (uint64_t)st->st_size;
	elf->facts.mtime_ns = bee_timespec_ns(st->st_mtim);
	elf->ctime_ns = bee_timespec_ns(st->st_ctim);
	return elf;
}

int bee_elf_open(int fd, const char *path, struct bee_error *err, struct bee_elf **out)
{
	struct stat st;

	if (fstat(fd, &st) != 0 || !S_ISREG(st.st_mode)) {
		close(fd);
		return bee_fail(err, EINVAL, "%s is not a regular file", path);
	}

	struct bee_elf *elf = create(&st);

	elf->fd = fd;
	return finish_opening(elf, path, err, out);
}

int bee_elf_open_held(bee_handle handle, struct bee_member member, const char *path,
		      struct bee_error *err, struct bee_elf **out)
{
	struct stat st;

	if (bee_held_stat(handle, &st) < 0)
		return fail_with_errno(err, path);

	struct bee_elf *elf = create(&st);

	elf->handle = handle;
	elf->base = member.offset;
	elf->facts.size = member.size ?: elf->whole_bytes;
	return finish_opening(elf, path, err, out);
}

int bee_elf_open_path(const struct bee_file_path *where, const char *path, struct bee_error *err,
		      struct bee_elf **out)
{
	if (!bee_proxy_pid()) {
		int fd = bee_open_regular(AT_FDCWD, where->text);

		return fd < 0 ? fail_with_errno(err, path) : bee_elf_open(fd, path, err, out);
	}

	struct bee_held_facts facts;
	bee_handle handle = bee_held_open(where, &facts);

	if (!handle)
		return fail_with_errno(err, path);
	/*
	 * A child that may block is killed when it is done, and would leave its handle open in the
	 * proxy. So it takes a descriptor instead.
	 */
	if (may_block) {
		int fd = bee_held_borrow(handle);

		bee_held_close(handle);
		return fd < 0 ? fail_with_errno(err, path) : bee_elf_open(fd, path, err, out);
	}

	struct bee_elf *elf = create(&facts.st);

	elf->handle = handle;
	elf->owns_handle = true;
	return finish_opening(elf, path, err, out);
}

int bee_elf_open_image(const void *image, size_t size, const char *path, struct bee_error *err,
		       struct bee_elf **out)
{
	struct bee_elf *elf = bee_new(struct bee_elf);

	elf->fd = -1;
	elf->image = bee_memdup(image, size);
	elf->facts.size = size;
	elf->facts.is_image = true;
	return finish_opening(elf, path, err, out);
}

void bee_elf_close(struct bee_elf *elf)
{
	if (!elf)
		return;
	if (elf->fd >= 0)
		close(elf->fd);
	if (elf->owns_handle)
		bee_held_close(elf->handle);
	bee_vec_free(&elf->segments);
	bee_vec_free(&elf->sections);
	bee_elf_rest(elf);
	free(elf->image);
	free(elf->path);
	free(elf);
}

const struct bee_elf_facts *bee_elf_facts(const struct bee_elf *elf)
{
	return &elf->facts;
}

struct bee_sections *bee_elf_kept_sections(struct bee_elf *elf)
{
	borrow_if_allowed(elf);
	return &elf->sections;
}

char *bee_elf_real_directory(const struct bee_elf *elf)
{
	char *link = bee_format("/proc/self/fd/%d", elf->fd);
	char *path = realpath(link, NULL) ?: bee_strdup(*elf->path == '/' ? elf->path : "/"),
	     *slash = strrchr(path, '/');

	*slash = 0;
	free(link);
	return path;
}

size_t bee_elf_build_id(const struct bee_elf *elf, const uint8_t **id)
{
	*id = elf->build_id;
	return elf->build_id_size;
}

bool bee_elf_code_address(const struct bee_elf *elf, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		const struct segment *segment = &elf->segments.at[i];

		if (segment->type == PT_LOAD &&
		    offset - segment->extent.offset < segment->extent.size) {
			*address = segment->extent.address + (offset - segment->extent.offset);
			return true;
		}
	}
	return false;
}

bool bee_elf_extent_from(const struct bee_elf *elf, uint64_t address, struct bee_extent *out)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		const struct segment *segment = &elf->segments.at[i];
		uint64_t skipped = address - segment->extent.address;

		if (segment->type == PT_LOAD && skipped < segment->extent.size) {
			*out = (struct bee_extent){ address, segment->extent.offset + skipped,
						    segment->extent.size - skipped };
			return true;
		}
	}
	return false;
}

bool bee_elf_has_data_at(const struct bee_elf *elf, uint64_t address)
{
	bee_vec_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_W &&
		    address - segment->extent.address < segment->memory_bytes)
			return true;
	return false;
}

bool bee_elf_next_segment(const struct bee_elf *elf, uint32_t flags, size_t *next,
			  struct bee_extent *out)
{
	while (*next < elf->segments.len) {
		const struct segment *segment = &elf->segments.at[(*next)++];

		if (segment->type == PT_LOAD && (segment->flags & flags) == flags) {
			*out = segment->extent;
			return true;
		}
	}
	return false;
}

bool bee_elf_segment(const struct bee_elf *elf, uint32_t type, struct bee_extent *out)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		const struct segment *segment = &elf->segments.at[i];

		if (segment->type == type) {
			*out = segment->extent;
			return true;
		}
	}
	return false;
}

/* The loader and static PIEs differ from libraries in that they need no other. */
static bool needs_libraries(struct bee_elf *elf)
{
	struct bee_extent dynamic;
	uint8_t bytes[1024];

	if (!bee_elf_segment(elf, PT_DYNAMIC, &dynamic))
		return false;

	struct bee_cursor cur = bee_cursor(bytes, BEE_MIN(dynamic.size, sizeof(bytes)));

	if (!bee_elf_read(elf, dynamic.offset, bytes, bee_cursor_left(&cur)))
		return true;
	for (uint64_t tag; (tag = bee_take_le(&cur, elf->facts.word_bytes)) != DT_NULL;) {
		if (tag == DT_NEEDED)
			return true;
		bee_take_bytes(&cur, elf->facts.word_bytes);
	}
	return false;
}

bool bee_elf_is_program(struct bee_elf *elf)
{
	struct bee_extent interpreter;

	return elf->facts.entry && !elf->image &&
	       (bee_elf_segment(elf, PT_INTERP, &interpreter) || !needs_libraries(elf));
}
