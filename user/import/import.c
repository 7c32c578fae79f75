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

int bee_import_read(struct bee_import *import, int fd)
{
	struct stat st;
	gzFile file;
	int result;

	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode)) {
		import->mtime_s = st.st_mtime;
		if (declared_size(fd, (uint64_t)st.st_size) > BEE_IMPORT_MAX_BYTES)
			return bee_import_fail(import,
					       "is damaged, or holds more than the limit of "
					       "1 GiB; split it into several inputs");
	}
	file = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "rb");
	if (!file)
		return bee_import_fail(import, "cannot be read: %s", strerror(errno));
	result = read_through_zlib(import, file);
	gzclose(file);
	return result;
}

static char *without_bom(char *text)
{
	return text + bee_bom_bytes(text);
}

static bool looks_binary(const struct bee_buf *bytes)
{
	for (size_t i = 0; i < BEE_MIN(bytes->len, SNIFFED_BYTES); i++)
		if (bytes->at[i] < '\t')
			return true;
	return false;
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
		return bee_import_jemalloc(import);
	if (bee_is_perf_script(text))
		return bee_import_perf_script(import);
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

char *bee_import_line(struct bee_import *import, size_t *length)
{
	char *bytes = (char *)import->bytes.at, *last = bytes + import->bytes.len;
	char *start = bytes + import->next_line_at, *end;

	if (start >= last)
		return NULL;
	/* Files that were joined with cat have marks in the middle too. */
	start = without_bom(start);
	for (end = start + strcspn(start, "\r\n"); end < last && !*end;)
		end += 1 + strcspn(end + 1, "\r\n");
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
