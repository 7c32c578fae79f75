// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/source_text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"

#define MAX_FILE_BYTES (32 * BEE_MIB)
#define LINE_COLUMNS 160

struct reading {
	struct bee_profile *profile;
	const char *root;
	struct bee_map wanted; /* by source and line */
	struct bee_map sources;
	struct bee_buf content, scratch;
	size_t nr_newer;
	const char *newer; /* the first of those */
};

static int open_source(const char *root, const char *path)
{
	char *rooted = root ? bee_format("%s/%s", root, path) : NULL;
	int fd = rooted ? bee_open_regular(AT_FDCWD, rooted) : -1;

	free(rooted);
	return fd >= 0 ? fd : bee_open_regular(AT_FDCWD, path);
}

static void keep_line(struct reading *r, uint64_t key, char *line)
{
	line += strspn(line, " \t");
	line[strcspn(line, "\r")] = 0;
	for (char *tab = line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	if (*line)
		bee_map_put(&r->profile->source_lines, key,
			    bee_profile_add_text(r->profile,
						 bee_text_fit(&r->scratch, line, LINE_COLUMNS)));
}

static void keep_lines(struct reading *r, uint32_t source)
{
	char *rest = bee_buf_text(&r->content), *line;

	rest += bee_bom_bytes(rest);
	for (uint32_t number = 1; (line = strsep(&rest, "\n")); number++)
		if (bee_map_get(&r->wanted, bee_pair(source, number)))
			keep_line(r, bee_pair(source, number), line);
}

static void read_source(struct reading *r, uint32_t source)
{
	const char *path = bee_profile_text(r->profile, source);
	time_t started = (time_t)(r->profile->start_realtime_ns / BEE_NS_PER_S);
	int fd = open_source(r->root, path);
	struct stat st;

	if (fd < 0)
		return;
	/* Files of the kernel's, whose reading may block or take data away, have no size. */
	if (fstat(fd, &st) == 0 && st.st_size &&
	    bee_read_all(fd, MAX_FILE_BYTES, &r->content) == 0) {
		keep_lines(r, source);
		if (started && st.st_mtime > started && !r->nr_newer++)
			r->newer = path;
	}
	close(fd);
}

static void add_notes(const struct reading *r)
{
	struct bee_report *report = &r->profile->report;

	if (!r->wanted.len)
		bee_report_note(report, "no source is shown, as no stack has line numbers; "
					"build with -g, or install the debug files");
	else if (!r->profile->source_lines.len)
		bee_report_note(report, "no source file was found; make the report where they are, "
					"or give --symfs DIR, where DIR has them at their paths");
	if (r->nr_newer)
		bee_report_note(report,
				"%s%s newer than the recording, so the lines shown may be others "
				"than those that ran",
				r->newer, r->nr_newer > 1 ? " and other sources are" : " is");
}

void bee_profile_read_sources(struct bee_profile *profile, const char *root)
{
	struct reading r = { .profile = profile, .root = root };

	for (uint32_t id = 1; id <= bee_intern_last(&profile->locations); id++) {
		const struct bee_profile_location *location = bee_profile_location(profile, id);
		uint32_t source = bee_profile_function(profile, location->function)->source;

		if (!source || !location->line)
			continue;
		bee_map_put(&r.wanted, bee_pair(source, location->line), true);
		bee_map_put(&r.sources, source, true);
	}
	bee_map_for_each(source, &r.sources)
		read_source(&r, (uint32_t)source->key);
	add_notes(&r);
	bee_map_free(&r.wanted);
	bee_map_free(&r.sources);
	bee_vec_free(&r.content);
	bee_vec_free(&r.scratch);
}
