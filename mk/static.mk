# SPDX-License-Identifier: GPL-2.0-or-later
# STATIC=1 is for boards, where the file's size counts.
ifeq ($(STATIC),1)
ifeq ($(origin CFLAGS),file)
CFLAGS := -Os -fomit-frame-pointer
endif
# libdw's table of architectures would bring in all of them, and their disassemblers, which nothing
# calls. A null entry there means an architecture without special support.
UNUSED_IN_LIBDW := i386_disasm x86_64_disasm $(addsuffix _init,alpha arc bpf csky hexagon ia64 \
	loongarch m68k mips ppc ppc64 riscv s390 sh sparc)
BEE_LDFLAGS += $(UNUSED_IN_LIBDW:%=-Wl,--defsym=%=0) -Wl,-z,noseparate-code
endif
