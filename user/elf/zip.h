/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a library in a zip archive, such as an APK, from which it is mapped without being unpacked. */
#ifndef BEE_ELF_ZIP_H
#define BEE_ELF_ZIP_H

#include "elf/file.h"

#define BEE_ZIP_MAGIC "PK\3\4"

/* The uncompressed ELF file that holds the byte at @offset. Gives its name, to free; or NULL. */
char *bee_zip_find_elf(bee_handle archive, uint64_t archive_bytes, uint64_t offset,
		       struct bee_member *out);

#endif
