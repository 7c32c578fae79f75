/* SPDX-License-Identifier: MIT */
/* The runtimes that generate code, as far as their remedies differ. Captures store these numbers. */
#ifndef BEE_BASE_GENERATOR_H
#define BEE_BASE_GENERATOR_H

enum bee_generator {
	BEE_GENERATOR_UNKNOWN,
	BEE_GENERATOR_NODE,
	BEE_GENERATOR_JAVA,
	BEE_GENERATOR_DOTNET,
	BEE_GENERATOR_JULIA,
	BEE_GENERATOR_WASMTIME,
	BEE_GENERATOR_LUAJIT,
	BEE_GENERATOR_ERLANG,
	BEE_GENERATOR_POSTGRES,
	BEE_GENERATOR_RUBY,
	BEE_GENERATOR_PHP,
	BEE_NR_GENERATORS
};

/* The runtime that a mapped file belongs to, by its name. */
enum bee_generator bee_generator_of(const char *path);
/* "Node", or "a runtime". */
const char *bee_generator_name(enum bee_generator generator);
/* How to have it name its code. */
const char *bee_generator_remedy(enum bee_generator generator);

#endif
