// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/sample_events.h"

bool bee_samples_only(const struct bee_capture *capture, const char *name)
{
	return capture->sample_events.len == 1 &&
	       !strcmp(bee_capture_text(capture, capture->sample_events.at[0]), name);
}

bool bee_samples_a_clock(const struct bee_capture *capture)
{
	return bee_samples_only(capture, "cpu-clock") || bee_samples_only(capture, "task-clock") ||
	       bee_samples_only(capture, "");
}

const char *bee_sampler_name(const struct bee_capture *capture, uint32_t sampler)
{
	if (capture->sample_events.len == 1 || sampler >= capture->sample_events.len)
		return NULL;
	return bee_capture_text(capture, capture->sample_events.at[sampler]);
}

const char *bee_join_sample_events(const struct bee_capture *capture, struct bee_buf *scratch)
{
	scratch->len = 0;
	for (size_t i = 0; i < capture->sample_events.len; i++) {
		bee_buf_add_text(scratch, i ? "," : "");
		bee_buf_add_text(scratch, bee_capture_text(capture, capture->sample_events.at[i]));
	}
	return bee_buf_text(scratch);
}
