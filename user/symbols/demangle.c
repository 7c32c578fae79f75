// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/demangle.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Or libiberty declares a basename() that clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

static char *demangle(const char *symbol, int options)
{
	return symbol[0] == '_' ? cplus_demangle(symbol, options | DMGL_ANSI | DMGL_AUTO) : NULL;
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
