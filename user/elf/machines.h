/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ELF's numbers for machines, with those that an old C library lacks. */
#ifndef BEE_ELF_MACHINES_H
#define BEE_ELF_MACHINES_H

#include <elf.h>

#ifndef EM_RISCV
#define EM_RISCV 243
#endif

#endif
