/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of Perl's decoder share. Offsets are those of 64-bit builds with threads. */
#ifndef BEE_RUNTIMES_PERL_PERL_H
#define BEE_RUNTIMES_PERL_PERL_H

#include "runtimes/runtime.h"

/* A COP is the op that begins a statement. Its line is in the upper half of a word. */
enum { BEE_PERL_COP_LINE = 32, BEE_PERL_COP_FILE = 48, BEE_PERL_COP_SEQUENCE = 56 };
/* In the bodies of a sub, a glob and a hash. The lower half of a sub's flags numbers its code. */
enum { BEE_PERL_SUB_NAME = 56, BEE_PERL_SUB_FLAGS = 88, BEE_PERL_HASH_BODY_BYTES = 32 };
enum { BEE_PERL_GLOB_NAME = 32, BEE_PERL_GLOB_STASH = 40 };

/* As a walk takes it. All but the address tell it from the next one there. */
struct bee_perl_statement {
	uint64_t address, line, digest, file_start;
};

/* The same for a sub. Its name is a glob, or by its flags a bare key, which opens with its hash. */
struct bee_perl_sub {
	uint64_t flags, name, bare_hash, glob_hash;
	uint64_t
		package; /* the hash of its name; or before 5.36, or if it has several, an address */
	uint64_t first_op;
};

struct bee_perl_reader {
	struct bee_runtime_stack *stack;
	unsigned int version; /* the 36 of 5.36 */
};

/* Of a statement's number and its file's name. Children of one parent count on from one number. */
extern const struct bee_walk_digest bee_perl_digest;

/* Whether its file is one such as "(eval 12)". */
bool bee_perl_is_evaluated(const struct bee_perl_statement *statement);
/* Code that is no sub. Both of these take NULL for a statement that is being compiled. */
struct bee_runtime_frame bee_perl_frame(const struct bee_perl_reader *reader, const char *name,
					const struct bee_perl_statement *statement);
struct bee_runtime_frame bee_perl_sub_frame(const struct bee_perl_reader *reader,
					    const struct bee_perl_sub *sub,
					    const struct bee_perl_statement *statement);

#endif
