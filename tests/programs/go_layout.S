/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Only named, never run. Lays out two functions and their table as Go's linker does for a program
 * with cgo: after C code. With -DMODULE as from Go 1.26 on, and otherwise as in an earlier PIE.
 */
	.text
	.globl main
main:	.fill 32, 1, 0xc3
text:	.fill 32, 1, 0xc3
second:	.fill 32, 1, 0xc3

#ifdef MODULE
	.section .go.module, "aw"
	.quad table
	.fill 21, 8, 0
	.quad text
	.section .gopclntab, "a"
#define TEXT_START 0
#else
	.section .data.rel.ro, "aw"
	.fill 5000, 8, 7
#define TEXT_START text
#endif
	.balign 32
table:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 2, 0, TEXT_START, names - table, 0, 0, names - table, rows - table
names:	.asciz "main.first"
name_2:	.asciz "main.second"
	.balign 8
rows:	.long 0, func_1 - rows, 32, func_2 - rows, 64, 0
func_1:	.long 0, 0
	.fill 36
func_2:	.long 32, name_2 - names
	.fill 36

	.section .go.buildinfo, "aw"
	.quad 0
	.section .note.GNU-stack, "", @progbits
