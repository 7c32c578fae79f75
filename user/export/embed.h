/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds a script or a style sheet into the program. mk/embed.mk lists the objects that do. */
#ifndef BEE_EXPORT_EMBED_H
#define BEE_EXPORT_EMBED_H

/* Defines @name as the content of user/export/web/@file, followed by a NUL. */
#define BEE_EMBED(name, file)                            \
	__asm__(".pushsection .rodata\n"                 \
		".global " #name "\n" #name ":\n"        \
		".incbin \"user/export/web/" file "\"\n" \
		".byte 0\n"                              \
		".popsection");                          \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

#endif
