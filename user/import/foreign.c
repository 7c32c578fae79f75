// SPDX-License-Identifier: GPL-2.0-or-later
#include "import/foreign.h"

#include <string.h>

/* A JSON file's telling key may follow a long header. */
#define SEARCHED_BYTES 4096

#define TO_FOLDED "convert it to folded stacks or pprof"
#define FROM_CAPTURE "give the capture or profile that it was made from"
#define UNPACK "unpack it, or pack it with gzip"
#define GPERFTOOLS "convert it with 'pprof -proto PROGRAM FILE'"
#define START(text) text, sizeof(text) - 1

/* The first row that fits wins. */
static const struct {
	const char *start;
	size_t start_size;
	const char *key; /* if not NULL, it must occur too */
	struct bee_foreign_kind kind;
} kinds[] = {
	/* Its header is the words 0 and 3, in either size and byte order. */
	{ START("\0\0\0\0\0\0\0\0\3\0\0\0"), NULL, { "a gperftools CPU profile", GPERFTOOLS } },
	{ START("\0\0\0\0\3\0\0\0"), NULL, { "a gperftools CPU profile", GPERFTOOLS } },
	{ START("\0\0\0\0\0\0\0\3"), NULL, { "a gperftools CPU profile", GPERFTOOLS } },
	{ START("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3"),
	  NULL,
	  { "a gperftools CPU profile", GPERFTOOLS } },
	{ START("heap profile: "),
	  NULL,
	  { "a gperftools or Go heap profile in text", GPERFTOOLS } },
	{ START("#"),
	  "\n# Overhead ",
	  { "the output of perf report", "give perf.data, or the output of perf script" } },
	{ START("#"),
	  "\n# Children ",
	  { "the output of perf report", "give perf.data, or the output of perf script" } },
	{ START("FLR\0"), NULL, { "a Java Flight Recorder file", TO_FOLDED } },
	{ START("gmon\1\0"), NULL, { "gprof's gmon.out", "read it with gprof" } },
	{ START("\x17\x08\x44tracing"), NULL, { "an ftrace recording", "read it with trace-cmd" } },
	{ START("# callgrind format"),
	  NULL,
	  { "a Callgrind profile", "read it with KCachegrind" } },
	{ START("version: 1\n"),
	  "\ncreator: ",
	  { "a Callgrind profile", "read it with KCachegrind" } },
	{ START("desc: "), "\ntime_unit: ", { "a Massif profile", "read it with ms_print" } },
	{ START("desc: "), "\nevents: ", { "a Cachegrind profile", "read it with cg_annotate" } },
	{ START("{\"type\":\"capture\""), NULL, { "an event log", FROM_CAPTURE } },
	{ START("{"), "speedscope.app", { "a speedscope profile", TO_FOLDED } },
	{ START("{"), "\"traceEvents\"", { "a Chrome trace", "open it in Perfetto" } },
	{ START("{"), "\"selfSize\"", { "a V8 .heapprofile", "open it in Chrome's DevTools" } },
	{ START("{"),
	  "\"callFrame\"",
	  { "a V8 .cpuprofile", "open it in Chrome's DevTools, or " TO_FOLDED } },
	{ START("{"), "\"stackwalk\"", { "a Firefox Profiler file", "open it in that profiler" } },
	{ START("{\""), NULL, { "JSON", TO_FOLDED } },
	{ START("{\n"), NULL, { "JSON", TO_FOLDED } },
	{ START("{\r"), NULL, { "JSON", TO_FOLDED } },
	{ START("[{"), NULL, { "JSON", TO_FOLDED } },
	{ START("<"), "<html", { "an HTML page", FROM_CAPTURE } },
	{ START("<"), "<svg", { "an SVG picture", FROM_CAPTURE } },
	{ START("<?xml"), NULL, { "XML", FROM_CAPTURE } },
	{ START("\177ELF"),
	  NULL,
	  { "a program or core dump", "to profile a program, put it after --" } },
	{ START("\3757zXZ"), NULL, { "packed with xz", UNPACK } },
	{ START("\x28\xb5\x2f\xfd"), NULL, { "packed with zstd", UNPACK } },
	{ START("BZh"), "1AY&SY", { "packed with bzip2", UNPACK } },
	{ START("PK\3\4"), NULL, { "a zip archive", UNPACK } },
};

const struct bee_foreign_kind *bee_foreign_kind_of(const char *bytes, size_t size)
{
	size = BEE_MIN(size, SEARCHED_BYTES);
	for (size_t i = 0; i < BEE_ARRAY_LEN(kinds); i++) {
		const char *key = kinds[i].key;

		if (size >= kinds[i].start_size &&
		    memcmp(bytes, kinds[i].start, kinds[i].start_size) == 0 &&
		    (!key || memmem(bytes, size, key, strlen(key))))
			return &kinds[i].kind;
	}
	return NULL;
}
