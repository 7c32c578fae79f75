// SPDX-License-Identifier: GPL-2.0-or-later
#include "import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/io.h"
#include "base/text.h"
#include "import/foreign.h"

#define READ_BYTES ((unsigned int)BEE_MIB)
#define PIECE_BYTES (256 * BEE_KIB)
#define LINE_STRETCH_BYTES 1024U
#define SNIFFED_BYTES 64

int bee_import_fail(const struct bee_import *import, const char *format, ...)
{
	char text[sizeof(import->err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (import->line)
		return bee_fail(import->err, EBADMSG, "%s:%zu: %s", import->path, import->line,
				text);
	return bee_fail(import->err, EBADMSG, "%s: %s", import->path, text);
}

static int fail_too_big(const struct bee_import *import)
{
	return bee_import_fail(import,
			       "holds more than the limit of 1 GiB; split it into several inputs");
}

/* What a regular file says it holds, so that most files past the limit are refused unread. */
static uint64_t declared_size(int fd, uint64_t size)
{
	uint8_t magic[2], trailer[4] = { 0 };
	struct bee_cursor cursor = bee_cursor(trailer, sizeof(trailer));
	uint64_t unpacked;

	if (bee_read_at(fd, magic, sizeof(magic), 0) < 0 || magic[0] != 0x1f || magic[1] != 0x8b ||
	    size < sizeof(trailer) ||
	    bee_read_at(fd, trailer, sizeof(trailer), size - sizeof(trailer)) < 0)
		return size;
	unpacked = bee_take_le(&cursor, sizeof(trailer));
	/* Deflate packs at most 1032 to 1: anything more is not a trailer, and the file is cut. */
	return unpacked / 1032 <= size ? BEE_MAX(size, unpacked) : size;
}

static int read_through_zlib(struct bee_import *import, gzFile file)
{
	struct bee_buf *bytes = &import->bytes;
	int count, code;

	do {
		bee_vec_reserve(bytes, bytes->len + READ_BYTES);
		count = gzread(file, bytes->at + bytes->len, READ_BYTES);
		bytes->len += (size_t)BEE_MAX(count, 0);
		if (bytes->len > BEE_IMPORT_MAX_BYTES)
			return fail_too_big(import);
	} while (count > 0);
	gzerror(file, &code);
	if (code == Z_ERRNO)
		return bee_import_fail(import, "%s; name a file that can be read", strerror(errno));
	if (code != Z_OK)
		return bee_import_fail(import,
				       "its gzip data is cut short or damaged; copy it again");
	bee_buf_text(bytes);
	return 0;
}

static int read_all(struct bee_import *import)
{
	gzFile file = gzdopen(fcntl(import->fd, F_DUPFD_CLOEXEC, 0), "rb");
	int result;

	if (!file)
		return bee_import_fail(import, "cannot be read: %s", strerror(errno));
	result = read_through_zlib(import, file);
	gzclose(file);
	return result;
}

int bee_import_read_whole(struct bee_import *import)
{
	if (!import->file_bytes)
		return 0;
	import->piece_end = import->file_bytes = 0;
	import->bytes.len = import->next_line_at = import->line = 0;
	return read_all(import);
}

int bee_import_next_piece(struct bee_import *import)
{
	struct bee_buf *bytes = &import->bytes;
	uint64_t left = import->file_bytes - import->piece_end;
	const uint8_t *last = NULL;

	if (!left)
		return 0;
	for (uint64_t size = PIECE_BYTES; !last; size *= 2) {
		bytes->len = (size_t)BEE_MIN(size, left);
		bee_vec_reserve(bytes, bytes->len + 1);
		if (bee_read_at(import->fd, bytes->at, bytes->len, import->piece_end) < 0)
			return bee_import_fail(import, "%s; name a file that can be read",
					       errno == ENODATA ? "it shrank while it was read" :
								  strerror(errno));
		last = bytes->len == left ? bytes->at + bytes->len - 1 :
					    memrchr(bytes->at, '\n', bytes->len);
	}
	bytes->len = (size_t)(last + 1 - bytes->at);
	bee_buf_text(bytes);
	import->piece_end += bytes->len;
	import->next_line_at = 0;
	return 1;
}

static bool looks_binary(const struct bee_buf *bytes)
{
	for (size_t i = 0; i < BEE_MIN(bytes->len, SNIFFED_BYTES); i++)
		if (bytes->at[i] < '\t')
			return true;
	return false;
}

/* Whether @piece is text, with enough lines that are not comments to know its format by. */
static bool tells_kind(const struct bee_buf *piece)
{
	const uint8_t *half = piece->at + piece->len / 2;

	return piece->len > PIECE_BYTES / 2 && !looks_binary(piece) &&
	       !memchr(piece->at, 0, piece->len) && memchr(half, '\n', piece->len / 4) &&
	       !memmem(half, piece->len / 2, "\n#", 2);
}

/* Text can be far larger than its profile, and is quicker to read while it is in the cache. */
static int read_first_piece(struct bee_import *import, uint64_t file_bytes)
{
	import->file_bytes = file_bytes;
	if (bee_import_next_piece(import) < 0)
		return -1;
	if (tells_kind(&import->bytes))
		return 0;
	return bee_import_read_whole(import);
}

int bee_import_read(struct bee_import *import, int fd)
{
	struct stat st;

	import->fd = fd;
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return read_all(import);
	import->mtime_s = st.st_mtime;
	if (declared_size(fd, (uint64_t)st.st_size) > BEE_IMPORT_MAX_BYTES)
		return bee_import_fail(import, "is damaged, or holds more than the limit of "
					       "1 GiB; split it into several inputs");
	return (uint64_t)st.st_size > PIECE_BYTES && lseek(fd, 0, SEEK_CUR) == 0 ?
		       read_first_piece(import, (uint64_t)st.st_size) :
		       read_all(import);
}

static char *without_bom(char *text)
{
	return text + bee_bom_bytes(text);
}

static int import_by_content(struct bee_import *import)
{
	char *text = without_bom(bee_buf_text(&import->bytes));

	if (bee_is_pprof(&import->bytes))
		return bee_import_pprof(import);
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		return bee_import_fail(import,
				       "is UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8");
	if (looks_binary(&import->bytes))
		return bee_import_fail(import,
				       "is damaged, or of another kind; give a capture, perf.data, "
				       "folded stacks, a pprof file or a jemalloc heap dump");
	if (bee_is_jemalloc(text + strspn(text, " \t\r\n")))
		return bee_import_read_whole(import) ?: bee_import_jemalloc(import);
	if (bee_is_perf_script(text))
		return bee_import_read_whole(import) ?: bee_import_perf_script(import);
	return bee_import_folded(import);
}

int bee_import(struct bee_import *import)
{
	const char *first = bee_buf_text(&import->bytes), *text = without_bom((char *)first);
	/* Asked first, since importers write in the bytes. Folded stacks may begin with anything. */
	const struct bee_foreign_kind *kind =
		bee_foreign_kind_of(text, import->bytes.len - (size_t)(text - first));

	if (import_by_content(import) == 0)
		return 0;
	import->line = 0;
	return !kind ? -1 :
		       bee_import_fail(import, "is %s, which beeread does not read; %s", kind->name,
				       kind->remedy);
}

int bee_import_begin_base(struct bee_import *import)
{
	if (!import->is_alone)
		return bee_import_fail(
			import, "is a comparison already; give it alone, with -i and no --base");
	import->profile->nr_base_inputs = 1;
	return 0;
}

/* memchr() is many times quicker than strcspn(). The stretches keep lines that end in CR cheap. */
static char *find_line_end(char *at, char *last)
{
	for (size_t size; at < last; at += size) {
		size = BEE_MIN((size_t)(last - at), LINE_STRETCH_BYTES);

		char *feed = memchr(at, '\n', size);
		char *end = memchr(at, '\r', feed ? (size_t)(feed - at) : size) ?: feed;

		if (end)
			return end;
	}
	return last;
}

char *bee_import_line(struct bee_import *import, size_t *length)
{
	char *bytes = (char *)import->bytes.at, *last = bytes + import->bytes.len;
	char *start = bytes + import->next_line_at, *end;

	if (start >= last)
		return NULL;
	/* Files that were joined with cat have marks in the middle too. */
	start = without_bom(start);
	end = find_line_end(start, last);
	import->next_line_at = (size_t)(end - bytes) + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	import->line++;
	while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	*end = 0;
	*length = (size_t)(end - start);
	return start;
}

int bee_import_count_stack(struct bee_import *import, size_t depth)
{
	import->nr_frames += depth;
	if (depth > BEE_IMPORT_MAX_DEPTH)
		return bee_import_fail(import, "a stack is deeper than the limit of 10,000 frames; "
					       "shorten it or leave it out");
	if (import->nr_frames > BEE_IMPORT_MAX_FRAMES ||
	    import->profile->nodes.len > BEE_IMPORT_MAX_NODES)
		return bee_import_fail(import,
				       "past the limit of 500 million frames, or 50 million "
				       "distinct calls; read fewer stacks at a time");
	return 0;
}

enum bee_frame_kind bee_kind_of_name(const char *name)
{
	return name[0] == '[' && name[strlen(name) - 1] == ']' ? BEE_FRAME_MARKER : BEE_FRAME_USER;
}
