// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * jemalloc's heap dumps: a header, stacks of addresses with their counts, then /proc/PID/maps.
 * In jeprof's symbolized form a table of names comes first, and no file is needed.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/profile/metrics.h"
#include "base/text.h"
#include "import/addresses.h"
#include "symbols/demangle.h"

#define HEADER "heap_v2/"
#define SYMBOLS "--- symbol"

enum count { LIVE_OBJECTS, LIVE_BYTES, ALLOCATED_OBJECTS, ALLOCATED_BYTES, NR_COUNTS };

struct site {
	uint64_t address; /* inside the call instruction */
	const char *names; /* from the symbol table, or NULL */
	uint32_t frame;
	bool is_in_jemalloc;
};

struct record {
	size_t first, depth; /* its sites, the innermost first */
	double counts[NR_COUNTS];
};

struct mapping {
	uint64_t start, end, offset;
	const char *path;
	uint32_t file;
};

struct dump {
	struct bee_import *import;
	uint64_t interval; /* the mean number of bytes between samples */
	struct bee_map symbols; /* address to names */
	BEE_VEC(struct site) sites;
	BEE_VEC(struct record) records;
	BEE_VEC(struct mapping) mappings;
	struct bee_addresses *addresses;
	bool has_maps, awaits_counts, has_allocated;
};

bool bee_is_jemalloc(const char *text)
{
	return bee_starts_with(text, HEADER) || bee_starts_with(text, SYMBOLS) ||
	       bee_starts_with(text, "--- heap");
}

/* The next line that is not blank. */
static char *next_line(struct dump *dump)
{
	size_t length;

	for (char *line; (line = bee_import_line(dump->import, &length));)
		if (length)
			return line + strspn(line, " \t");
	return NULL;
}

static int read_symbols(struct dump *dump)
{
	struct bee_profile *profile = dump->import->profile;

	for (char *line, *names; (line = next_line(dump)) && !bee_starts_with(line, "---");) {
		uint64_t address = strtoull(line, &names, 16);

		if (bee_starts_with(line, "0x") && (*names == ' ' || *names == '\t'))
			bee_map_put_ptr(&dump->symbols, address, names + strspn(names, " \t"));
		else if (bee_starts_with(line, "binary=") && !profile->title)
			profile->title = bee_profile_add_text(profile, strchr(line, '=') + 1);
		else if (!strchr(line, '='))
			return bee_import_fail(dump->import, "a symbol must read '0xADDRESS name'; "
							     "mend or remove the line");
	}
	return 0;
}

static int read_header(struct dump *dump)
{
	char *line = next_line(dump), *end;

	if (line && bee_starts_with(line, SYMBOLS)) {
		if (read_symbols(dump) < 0)
			return -1;
		line = next_line(dump);
	}
	if (line && !strcmp(line, "--- heap"))
		line = next_line(dump);
	if (!line || !bee_starts_with(line, HEADER))
		return bee_import_fail(dump->import, "no '" HEADER "' line is here; of jeprof's "
						     "profiles, give only heap dumps");
	dump->interval = strtoull(line + strlen(HEADER), &end, 10);
	if (*end || end == line + strlen(HEADER))
		return bee_import_fail(dump->import, "the header must read '" HEADER "524288' or "
						     "the like; dump the heap again");
	return 0;
}

static int read_stack(struct dump *dump, char *text)
{
	struct record record = { .first = dump->sites.len };

	for (char *end; *text && record.depth <= BEE_IMPORT_MAX_DEPTH; text = end, record.depth++) {
		uint64_t address = strtoull(text, &end, 16);
		/* All but the innermost are return addresses, which may be past their function. */
		struct site site = { address - (record.depth > 0) };

		if (end == text)
			return bee_import_fail(dump->import,
					       "'%.40s' is not an address; dump the "
					       "heap again",
					       text);
		site.names = bee_map_get_ptr(&dump->symbols, site.address) ?:
				     bee_map_get_ptr(&dump->symbols, address);
		bee_vec_push(&dump->sites, site);
	}
	bee_vec_push(&dump->records, record);
	dump->awaits_counts = true;
	return bee_import_count_stack(dump->import, record.depth);
}

/* An allocation of s bytes is sampled with the probability 1 - exp(-s / interval). */
static void unsample(uint64_t interval, double *objects, double *bytes)
{
	if (interval && *objects > 0 && *bytes > 0) {
		double probability = -expm1(-*bytes / *objects / (double)interval);

		*objects /= probability;
		*bytes = round(*bytes / probability);
	}
}

/* "t*: 1: 64 [0: 0]" is for all threads, and "t3: ..." repeats one thread's part of it. */
static int read_counts(struct dump *dump, const char *line)
{
	static const char *const after[NR_COUNTS] = { ":", "[", ":", "]" };
	const char *at = line + strcspn(line, ":");
	double counts[NR_COUNTS];

	for (size_t i = 0; i < NR_COUNTS; i++) {
		char *end;

		at += *at ? 1 + strspn(at + 1, " \t") : 0;
		counts[i] = (double)strtoull(at, &end, 10);
		if (*at < '0' || *at > '9' || end[strspn(end, " \t")] != *after[i])
			return bee_import_fail(dump->import, "counts must read 't*: 1: 64 [0: 0]'; "
							     "dump the heap again");
		at = end + strspn(end, " \t");
	}
	if (line[1] != '*' || !dump->awaits_counts)
		return 0;
	unsample(dump->interval, &counts[LIVE_OBJECTS], &counts[LIVE_BYTES]);
	unsample(dump->interval, &counts[ALLOCATED_OBJECTS], &counts[ALLOCATED_BYTES]);
	memcpy(dump->records.at[dump->records.len - 1].counts, counts, sizeof(counts));
	dump->has_allocated |= counts[ALLOCATED_OBJECTS] > 0;
	dump->awaits_counts = false;
	return 0;
}

static int read_records(struct dump *dump)
{
	int result = 0;

	for (char *line; !result && !dump->has_maps && (line = next_line(dump));) {
		if (*line == 't')
			result = read_counts(dump, line);
		else if (dump->awaits_counts)
			break;
		else if (*line == '@')
			result = read_stack(dump, line + 1);
		else if (!strcmp(line, "MAPPED_LIBRARIES:"))
			dump->has_maps = true;
		else if (*line != 'f' && *line != '#') /* "f:" tells of fragmentation */
			result = bee_import_fail(dump->import,
						 "the line is neither a stack nor its "
						 "counts; dump the heap again");
	}
	if (!result && (dump->awaits_counts || (!dump->has_maps && !dump->symbols.len)))
		return bee_import_fail(dump->import,
				       "the dump is cut short or damaged; wait until "
				       "jemalloc has written it, or dump the heap again");
	return result;
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static void read_maps(struct dump *dump)
{
	struct bee_profile *profile = dump->import->profile;

	for (char *line; (line = next_line(dump));) {
		struct mapping mapping = { .path = strchr(line, '/') };

		mapping.start = strtoull(line, &line, 16);
		mapping.end = strtoull(line + (*line == '-'), &line, 16);
		line += strspn(line, " \t");
		if (!mapping.path || mapping.end <= mapping.start || strcspn(line, "x \t") != 2)
			continue;
		mapping.offset = strtoull(line + strcspn(line, " \t"), NULL, 16);
		if (!profile->title)
			profile->title = bee_profile_add_text(profile, mapping.path);
		bee_vec_push(&dump->mappings, mapping);
	}
	bee_vec_sort(&dump->mappings, compare_mappings);
}

static void place_site(struct dump *dump, struct site *site)
{
	struct mapping key = { site->address, site->address + 1 }, *mapping = NULL;

	if (dump->mappings.len)
		mapping = bsearch(&key, dump->mappings.at, dump->mappings.len, sizeof(key),
				  compare_mappings);
	if (!mapping)
		return;
	site->is_in_jemalloc = strstr(mapping->path, "/libjemalloc.so");
	if (site->names)
		return;
	if (!mapping->file)
		mapping->file = bee_addresses_add_path(dump->addresses, mapping->path);
	site->frame = bee_addresses_add_frame(dump->addresses, mapping->file,
					      site->address - mapping->start + mapping->offset);
}

static uint32_t add_symbol(struct bee_profile *profile, uint32_t caller, const char *symbol,
			   bool is_inlined)
{
	char *demangled = bee_demangle_short(symbol);
	struct bee_profile_function function = { bee_profile_add_text(profile,
								      demangled ?: symbol) };
	struct bee_profile_location location = { .is_inlined = is_inlined };

	free(demangled);
	location.function = bee_profile_add_function(profile, &function);
	return bee_profile_add_call(profile, caller, bee_profile_add_location(profile, &location));
}

/* "outer--inner" names an inlined call. The dashes of "operator--" part nothing. */
static uint32_t add_symbols(struct bee_profile *profile, uint32_t stack, const char *names,
			    size_t *depth)
{
	for (const char *start = names; *start && *depth <= BEE_IMPORT_MAX_DEPTH; ++*depth) {
		const char *end = strstr(start, "--") ?: start + strlen(start);
		char *symbol;

		if (*end && end - start >= 8 && bee_starts_with(end - 8, "operator") &&
		    strchr("-(", end[2]))
			end = strstr(end + 2, "--") ?: end + strlen(end);
		symbol = bee_memdup(start, (size_t)(end - start));
		if (*symbol)
			stack = add_symbol(profile, stack, symbol, start != names);
		free(symbol);
		start = *end ? end + 2 : end;
	}
	return stack;
}

static bool is_allocator(const char *name)
{
	static const char *const entries[] = {
		"aligned_alloc",  "calloc",	    "malloc",	    "mallocx",
		"memalign",	  "newImpl",	    "operator new", "operator new[]",
		"posix_memalign", "prof_backtrace", "pvalloc",	    "rallocx",
		"realloc",	  "valloc",	    "xallocx",
	};

	name += bee_starts_with(name, "_rjem_") ? strlen("_rjem_") : 0;
	name += bee_starts_with(name, "je_") ? strlen("je_") : 0;
	for (size_t i = 0; i < BEE_ARRAY_LEN(entries); i++)
		if (!strcmp(name, entries[i]))
			return true;
	return false;
}

/* As in jeprof, memory is charged to whoever called the allocator. */
static uint32_t without_allocator(const struct bee_profile *profile, uint32_t stack)
{
	for (uint32_t at = stack; at; at = profile->nodes.at[at].caller) {
		uint32_t function =
			bee_profile_location(profile, profile->nodes.at[at].location)->function;

		if (is_allocator(bee_profile_text(profile,
						  bee_profile_function(profile, function)->name)))
			stack = profile->nodes.at[at].caller;
	}
	return stack;
}

static int add_record(struct dump *dump, const struct record *record, const uint32_t *views)
{
	struct bee_profile *profile = dump->import->profile;
	size_t innermost = 0, depth = 0;
	uint32_t stack = 0;

	while (innermost < record->depth &&
	       dump->sites.at[record->first + innermost].is_in_jemalloc)
		innermost++;
	for (size_t i = record->depth; i-- > innermost;) {
		const struct site *site = &dump->sites.at[record->first + i];
		char spelt[sizeof("0x0123456789abcdef")];

		if (site->frame) {
			stack = bee_addresses_add_call(dump->addresses, stack, site->frame);
			continue;
		}
		snprintf(spelt, sizeof(spelt), "0x%" PRIx64, site->address);
		stack = add_symbols(profile, stack, site->names ?: spelt, &depth);
	}
	stack = without_allocator(profile, stack);
	for (size_t i = 0; i < (dump->has_allocated ? NR_COUNTS : ALLOCATED_OBJECTS); i++)
		bee_profile_add_weight(profile, views[i], 0, stack, 0, record->counts[i]);
	return bee_import_count_stack(dump->import, depth);
}

static int add_records(struct dump *dump)
{
	static const char *const metrics[NR_COUNTS] = { "inuse_objects", "inuse_space",
							"alloc_objects", "alloc_space" };
	uint32_t views[NR_COUNTS] = { 0 };

	for (size_t i = 0; i < (dump->has_allocated ? NR_COUNTS : ALLOCATED_OBJECTS); i++) {
		struct bee_profile_view view =
			bee_view_of_metric(metrics[i], i % 2 ? BEE_UNIT_BYTES : BEE_UNIT_COUNT);

		views[i] = bee_profile_add_view(dump->import->profile, &view);
	}
	dump->import->default_view = views[LIVE_BYTES];
	dump->import->line = 0;
	bee_vec_for_each(site, &dump->sites)
		place_site(dump, site);
	bee_vec_for_each(record, &dump->records)
		if (add_record(dump, record, views) < 0)
			return -1;
	return 0;
}

int bee_import_jemalloc(struct bee_import *import)
{
	struct dump dump = { import, .addresses = bee_addresses_create(import) };
	int result = read_header(&dump) ?: read_records(&dump);

	if (!result) {
		read_maps(&dump);
		result = add_records(&dump);
	}
	bee_addresses_destroy(dump.addresses);
	bee_map_free(&dump.symbols);
	bee_vec_free(&dump.sites);
	bee_vec_free(&dump.records);
	bee_vec_free(&dump.mappings);
	return result;
}
