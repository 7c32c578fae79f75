/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches debug files from the servers in DEBUGINFOD_URLS, through elfutils' own client. */
#ifndef BEE_ELF_DEBUGINFOD_H
#define BEE_ELF_DEBUGINFOD_H

/* The path of the file in the client's cache, to free; or NULL. */
char *bee_debuginfod_fetch(const char *hex_build_id);

#endif
