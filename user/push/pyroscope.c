// SPDX-License-Identifier: GPL-2.0-or-later
/* Pyroscope's PushRequest: each series is its labels and a gzipped pprof file. */
#include "base/proto.h"
#include "export/format.h"
#include "push/series.h"

enum { REQUEST_SERIES = 1 };
enum { SERIES_LABEL = 1, SERIES_SAMPLE };
enum { PAIR_NAME = 1, PAIR_VALUE };
enum { RAW_PROFILE = 1 };

static void put_label(struct bee_buf *out, struct bee_label label)
{
	size_t start = bee_proto_begin(out, SERIES_LABEL);

	bee_proto_text(out, PAIR_NAME, label.key);
	bee_proto_text(out, PAIR_VALUE, label.value);
	bee_proto_end(out, start);
}

static void put_pprof(struct bee_buf *out, const struct bee_profile *profile)
{
	size_t start = bee_proto_begin(out, SERIES_SAMPLE), size = 0;
	char *bytes = NULL;
	FILE *file = open_memstream(&bytes, &size);

	if (!file)
		bee_out_of_memory();
	bee_write_pprof(profile, file);
	if (fclose(file) != 0)
		bee_out_of_memory();
	bee_proto_bytes(out, RAW_PROFILE, bytes, size);
	bee_proto_end(out, start);
	free(bytes);
}

void bee_encode_pyroscope(const struct bee_series_list *list, struct bee_buf *out)
{
	bee_vec_for_each(series, &list->all) {
		size_t start = bee_proto_begin(out, REQUEST_SERIES);

		put_label(out,
			  (struct bee_label){ "__name__",
					      series->is_off_cpu ? "off_cpu" : "process_cpu" });
		/* The weights are those of this period alone. */
		put_label(out, (struct bee_label){ "__delta__", "false" });
		for (size_t i = 0; i < series->nr_labels; i++)
			put_label(out, series->labels[i]);
		put_pprof(out, &series->profile);
		bee_proto_end(out, start);
	}
}
