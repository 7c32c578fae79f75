// SPDX-License-Identifier: GPL-2.0-or-later
/* Exports the version of a V8 that nobody knows, and keeps busy. Link it with -rdynamic. */
#include <time.h>

int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 4)
		continue;
	return 0;
}
