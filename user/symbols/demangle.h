/* SPDX-License-Identifier: GPL-2.0-or-later */
/* C++ and Rust symbols as people write them. */
#ifndef BEE_SYMBOLS_DEMANGLE_H
#define BEE_SYMBOLS_DEMANGLE_H

/* Both give a string to free, or NULL if @symbol is not mangled. */
char *bee_demangle(const char *symbol);
/* Without return type, parameters, template arguments and ABI tags. */
char *bee_demangle_short(const char *symbol);

#endif
