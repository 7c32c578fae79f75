// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/format.h"

#include <string.h>
#include <strings.h>

#include "export/events/ndjson.h"
#include "export/perfetto/perfetto.h"
#include "export/events/xplane.h"

const struct bee_format bee_formats[] = {
	{ "perfetto",
	  { ".pb", ".pftrace" },
	  .begin_timeline = bee_perfetto_begin,
	  .is_binary = true },
	{ "svg", { ".svg" }, bee_write_svg },
	{ "html",
	  { ".html", ".htm" },
	  bee_write_html,
	  .shows_report = true,
	  .shows_all_views = true },
	{ "folded", { ".folded" }, bee_write_folded, .lacks_title = true },
	{ "pprof",
	  { ".pprof", ".pb.gz" },
	  bee_write_pprof,
	  .has_labels = true,
	  .is_binary = true,
	  .lacks_title = true },
	{ "d3", { ".json" }, bee_write_d3, .lacks_title = true },
	{ "dot", { ".dot", ".gv" }, bee_write_dot },
	{ "text", { ".txt" }, bee_write_text, .shows_report = true },
	{ "csv", { ".csv" }, bee_write_csv, .lacks_title = true, .shows_report = true },
	{ "stats", { ".stats.json" }, bee_write_stats, .shows_report = true },
	{ "xml", { ".xml" }, bee_write_xml, .shows_report = true },
	{ "ndjson", { ".ndjson", ".jsonl" }, .begin_timeline = bee_ndjson_begin },
	{ "xplane", { ".xplane.pb" }, .begin_timeline = bee_xplane_begin, .is_binary = true },
	{ 0 },
};

const struct bee_format *bee_format_by_name(const char *name)
{
	for (const struct bee_format *format = bee_formats; format->name; format++) {
		if (!strcasecmp(name, format->name))
			return format;
		for (const char *const *extension = format->extensions; *extension; extension++)
			if (!strcasecmp(name, *extension + 1))
				return format;
	}
	return NULL;
}

bool bee_has_extension(const char *path, const char *extension)
{
	size_t length = strlen(path), wanted = strlen(extension);

	return length >= wanted && !strcasecmp(path + length - wanted, extension);
}

const struct bee_format *bee_format_by_path(const char *path)
{
	const struct bee_format *best = NULL;
	size_t longest = 0;

	for (const struct bee_format *format = bee_formats; format->name; format++) {
		for (const char *const *extension = format->extensions; *extension; extension++) {
			if (strlen(*extension) > longest && bee_has_extension(path, *extension)) {
				best = format;
				longest = strlen(*extension);
			}
		}
	}
	return best;
}
