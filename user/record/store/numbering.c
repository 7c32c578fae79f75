// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/store/numbering.h"

#include <dirent.h>
#include <string.h>

#include "base/alloc.h"

/* A longer number is a date or the like, and no count of ours. */
#define MAX_DIGITS 9

char *bee_numbered_path(const char *path, size_t stem_size, unsigned int number)
{
	return number ? bee_format("%.*s.%u%s", (int)stem_size, path, number, path + stem_size) :
			bee_strdup(path);
}

static unsigned int number_in(const char *name, const char *stem, size_t stem_size,
			      const char *extension)
{
	if (strncmp(name, stem, stem_size) != 0 || name[stem_size] != '.')
		return 0;

	const char *digits = name + stem_size + 1;
	size_t nr_digits = strspn(digits, "0123456789");

	if (nr_digits > MAX_DIGITS || strcmp(digits + nr_digits, extension) != 0)
		return 0;
	return (unsigned int)strtoul(digits, NULL, 10);
}

unsigned int bee_last_number(const char *path, size_t stem_size)
{
	const char *slash = strrchr(path, '/');
	size_t folder_size = slash ? (size_t)(slash - path) + 1 : 0;
	char *folder = bee_format("%.*s.", (int)folder_size, path);
	DIR *listing = opendir(folder);
	unsigned int last = 0;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		unsigned int number = number_in(entry->d_name, path + folder_size,
						stem_size - folder_size, path + stem_size);

		last = BEE_MAX(last, number);
	}
	if (listing)
		closedir(listing);
	free(folder);
	return last;
}
