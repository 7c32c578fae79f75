/* SPDX-License-Identifier: MIT */
/* The languages whose own frames are named. Captures store these numbers: append only. */
#ifndef BEE_BASE_LANGUAGE_H
#define BEE_BASE_LANGUAGE_H

enum bee_language {
	BEE_LANGUAGE_NONE,
	BEE_LANGUAGE_PYTHON,
	BEE_LANGUAGE_JAVA,
	BEE_LANGUAGE_JAVASCRIPT,
	BEE_LANGUAGE_LUA,
	BEE_LANGUAGE_PHP,
	BEE_LANGUAGE_RUBY,
	BEE_LANGUAGE_PERL,
	BEE_NR_LANGUAGES
};

static inline const char *bee_language_name(enum bee_language language)
{
	static const char *const names[BEE_NR_LANGUAGES] = {
		"", "Python", "Java", "JavaScript", "Lua", "PHP", "Ruby", "Perl",
	};

	return names[language];
}

#endif
