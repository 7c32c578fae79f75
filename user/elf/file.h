/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An ELF file that is held open. Its content is read only when something asks for it. */
#ifndef BEE_ELF_FILE_H
#define BEE_ELF_FILE_H

#include "base/error.h"

struct bee_elf;

/*
 * Takes over @fd, a regular file, also when it fails. Reads no more than the headers and the build
 * ID. @path is for messages and for finding debug files.
 */
int bee_elf_open(int fd, const char *path, struct bee_error *err, struct bee_elf **out);
/* For the vDSO. Copies @image. */
int bee_elf_open_image(const void *image, size_t size, const char *path, struct bee_error *err,
		       struct bee_elf **out);
void bee_elf_close(struct bee_elf *elf);

/* Gives the ID's size: 0 if the file has none. */
size_t bee_elf_build_id(const struct bee_elf *elf, const uint8_t **id);

#endif
