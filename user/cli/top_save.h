/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key that saves a moment. */
#ifndef BEE_CLI_TOP_SAVE_H
#define BEE_CLI_TOP_SAVE_H

#include "cli/options.h"
#include "top/browser.h"

/* Writes each -o under its next free number, and says so. With a @capture_fd of -1, from the profile. */
void bee_top_save(const struct bee_options *options, struct bee_browser *browser, int capture_fd);

#endif
