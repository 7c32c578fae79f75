// SPDX-License-Identifier: GPL-2.0-or-later
/* Where each version of Lua keeps what is read of it, in its default configuration. */
#include <elf.h>

#include "runtimes/lua/lua.h"

/* By the size of a word, and then from 5.1 to 5.4. Each row is in the order of its structure. */
static const struct bee_lua_layout layouts[2][4] = {
	{
		{ .state = { 16, 20, 112, 24, 40 },
		  .call = { 4, 0, 12, 20, 24 },
		  .closure = { 16, 24 },
		  .proto = { 12, 8, 20, 0, 24, 28, 32, 44, 48, 0, 56, 60 },
		  .string = { 8, 16 } },
		{ .state = { 12, 16, 64, 0, 0 },
		  .call = { 0, 8, 28, 18, 0 },
		  .closure = { 12, 16 },
		  .proto = { 12, 8, 20, 0, 24, 28, 36, 48, 52, 0, 60, 64 },
		  .string = { 8, 16 } },
		{ .state = { 16, 20, 48, 0, 0 },
		  .call = { 0, 8, 20, 34, 0 },
		  .closure = { 12, 16 },
		  .proto = { 48, 44, 56, 0, 60, 64, 72, 20, 24, 0, 32, 36 },
		  .string = { 8, 16 } },
		{ .state = { 16, 20, 48, 0, 0 },
		  .call = { 0, 8, 16, 34, 0 },
		  .closure = { 12, 16 },
		  .proto = { 52, 48, 64, 68, 72, 60, 76, 20, 24, 36, 32, 40 },
		  .string = { 8, 16 } },
	},
	{
		{ .state = { 32, 40, 168, 48, 80 },
		  .call = { 8, 0, 24, 36, 40 },
		  .closure = { 32, 40 },
		  .proto = { 24, 16, 40, 0, 48, 56, 64, 80, 84, 0, 92, 96 },
		  .string = { 12, 24 } },
		{ .state = { 24, 32, 112, 0, 0 },
		  .call = { 0, 16, 56, 34, 0 },
		  .closure = { 24, 32 },
		  .proto = { 24, 16, 40, 0, 48, 56, 72, 88, 92, 0, 100, 104 },
		  .string = { 12, 24 } },
		{ .state = { 24, 32, 88, 0, 0 },
		  .call = { 0, 16, 40, 66, 0 },
		  .closure = { 24, 32 },
		  .proto = { 56, 48, 72, 0, 80, 88, 104, 24, 28, 0, 36, 40 },
		  .string = { 12, 24 } },
		{ .state = { 24, 32, 88, 0, 0 },
		  .call = { 0, 16, 32, 62, 0 },
		  .closure = { 24, 32 },
		  .proto = { 64, 56, 88, 96, 104, 80, 112, 24, 28, 40, 36, 44 },
		  .string = { 12, 24 } },
	},
};

bool bee_lua_find_layout(unsigned int minor, unsigned int release, const struct bee_arch *arch,
			 struct bee_lua_layout *out)
{
	/* The first releases of each version differ from the rest. */
	static const unsigned int first_releases[] = { 1, 3, 3, 2 };

	/* On 32-bit x86, values are packed. */
	if (minor < 1 || minor > 4 || release < first_releases[minor - 1] ||
	    arch->machine == EM_386)
		return false;
	*out = layouts[arch->word_bytes == 8][minor - 1];
	if (minor == 4 && release == 2)
		out->state.jump -= arch->word_bytes;
	return true;
}
