// SPDX-License-Identifier: GPL-2.0-or-later
/* Demangles C++ and Rust symbols, and shortens the result. */
#include "symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/buf.h"
#include "base/error.h"
#include "found.h"

/* Or libiberty declares a basename() that clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#if BEE_HAS_LIBIBERTY_FOLDER
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* Each substitution in a symbol can double its length. */
#define MAX_NAME_BYTES (64 * BEE_KIB)
/* libiberty's own limit for C++, without which its older versions overflow the stack. */
#define MAX_SYMBOL_BYTES 1024

struct output {
	struct bee_buf text;
	jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	if (output->text.len + size > MAX_NAME_BYTES)
		longjmp(output->too_long, 1);
	bee_buf_add(&output->text, piece, size);
}

#if BEE_HAS_RUST_DEMANGLER
static bool demangle_rust(const char *symbol, int options, struct output *output)
{
	return rust_demangle_callback(symbol, options, add_piece, output);
}
#else
/* The older mangling ends in a hash: "17h", 16 digits and "E". */
static bool is_rust(const char *symbol)
{
	const char *hash = strstr(symbol, "17h");

	if (strncmp(symbol, "_RN", 3) == 0 || strncmp(symbol, "_RIN", 4) == 0)
		return true;
	return hash && strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E';
}

static bool demangle_rust(const char *symbol, int options, struct output *output)
{
	static int has_warned;

	(void)options;
	(void)output;
	if (is_rust(symbol) && !__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
		bee_warn("Rust's names stay partly mangled, as this beeread has an old libiberty; "
			 "read the capture with one built with binutils 2.34 or later");
	return false;
}
#endif

/* Rust's older mangling is valid C++ too, so it goes first. */
static bool run_demanglers(const char *symbol, int options, struct output *output)
{
	if (setjmp(output->too_long))
		return false;
	if (demangle_rust(symbol, options, output))
		return true;
	output->text.len = 0;
	return strlen(symbol) <= MAX_SYMBOL_BYTES &&
	       cplus_demangle_v3_callback(symbol, options, add_piece, output);
}

static char *demangle(const char *symbol, int options)
{
	if (symbol[0] != '_')
		return NULL;

	const char *suffix = symbol + strcspn(symbol, "@"); /* as in "@plt" */
	char *bare = bee_memdup(symbol, (size_t)(suffix - symbol));
	struct output output = { 0 };
	bool is_mangled = run_demanglers(bare, options | DMGL_ANSI, &output);

	free(bare);
	if (!is_mangled) {
		bee_vec_free(&output.text);
		return NULL;
	}
	bee_buf_add_text(&output.text, suffix);
	return bee_buf_text(&output.text);
}

char *bee_demangle(const char *symbol)
{
	return demangle(symbol, DMGL_PARAMS);
}

static bool is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* The length of an operator's name at @at whose signs could be taken for brackets, or 0. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const operators[] = {
		"operator<=>", "operator<<=", "operator>>=", "operator<<", "operator>>",
		"operator<=",  "operator>=",  "operator->",  "operator<",  "operator>"
	};

	if (*at != 'o' || (at > name && is_word_char(at[-1])))
		return 0;
	for (size_t i = 0; i < sizeof(operators) / sizeof(*operators); i++)
		if (strncmp(at, operators[i], strlen(operators[i])) == 0)
			return strlen(operators[i]);
	return 0;
}

/* Past the '>' that closes the '<' at @at, or NULL. Comparisons come in parentheses. */
static const char *skip_arguments(const char *name, const char *at)
{
	for (int angles = 0, parentheses = 0; *at;) {
		size_t length = operator_length(name, at);
		char c = *at;

		at += length ?: 1;
		parentheses += (c == '(') - (c == ')');
		if (!parentheses && c == '<')
			angles++;
		else if (!parentheses && c == '>' && at[-2] != '-' && !--angles)
			return at;
	}
	return NULL;
}

/* Past what is to be left out at @at, or NULL. Rust's "<T as Trait>" and "<impl T>" stay. */
static const char *skip_detail(const char *name, const char *at, bool follows_operator)
{
	if (strncmp(at, "[abi:", 5) == 0 && strchr(at, ']'))
		return strchr(at, ']') + 1;
	if (strncmp(at, "::<", 3) == 0 && strncmp(at, "::<impl ", 8) != 0)
		return skip_arguments(name, at + 2);
	if (follows_operator && strncmp(at, " <", 2) == 0)
		return skip_arguments(name, at + 1);
	if (*at == '<' && at > name && !strchr(" :<(&,", at[-1]))
		return skip_arguments(name, at);
	return NULL;
}

char *bee_demangle_short(const char *symbol)
{
	char *name = demangle(symbol, 0), *shortened = name ? strdup(name) : NULL, *out = shortened;
	size_t length = 0;

	if (!shortened)
		return name;
	for (const char *at = name; *at;) {
		const char *next = skip_detail(name, at, length);

		length = next ? 0 : operator_length(name, at);
		if (!next) {
			out = mempcpy(out, at, length ?: 1);
			next = at + (length ?: 1);
		}
		at = next;
	}
	*out = 0;
	free(name);
	return shortened;
}
