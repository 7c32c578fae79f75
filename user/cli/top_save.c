// SPDX-License-Identifier: GPL-2.0-or-later
/* Saves what --top shows. */
#include "cli/top_save.h"

#include "cli/numbered_outputs.h"
#include "cli/output_file.h"
#include "cli/replay.h"
#include "top/terminal.h"

static int write_profiles(const struct bee_options *options, const struct bee_profile *profile,
			  struct bee_error *err)
{
	bee_vec_for_each(output, &options->output.files) {
		if (bee_output_write_profile(output, profile, err) < 0)
			return -1;
		bee_say("wrote %s", output->path);
	}
	return 0;
}

void bee_top_save(const struct bee_options *options, struct bee_browser *browser, int capture_fd)
{
	struct bee_options saving =
		bee_number_outputs(options, bee_last_output_number(options) + 1);
	struct bee_error err;
	int result;

	saving.top = false;
	saving.naming.opens_no_files = true;
	saving.naming.opens_no_files = true;
	bee_terminal_hold_signals();
	result = capture_fd < 0 ? write_profiles(&saving, browser->moment.profile, &err) :
				  bee_replay_unnamed(&saving, capture_fd, &err);
	bee_terminal_take_signals();
	bee_browser_say(browser, result < 0 ? err.text : "Saved");
	for (size_t i = 0; result == 0 && i < saving.output.files.len; i++) {
		bee_buf_add_text(&browser->message, " ");
		bee_buf_add_text(&browser->message, saving.output.files.at[i].path);
	}
	bee_free_numbered_outputs(&saving);
}
