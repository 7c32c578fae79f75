// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds runtimes among a process's files, and the symbols of those files. */
#include "runtimes/state.h"

static bool begins(const char *name, const char *prefix)
{
	while (*prefix && *prefix == *name)
		prefix++, name++;
	return !*prefix;
}

static bool begins_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && !begins(name, *prefixes))
		prefixes++;
	return *prefixes;
}

bool bee_file_has_prefix(const char *path, const char *const *prefixes)
{
	return begins_with_any(basename(path), prefixes);
}

/* This runs for each mapping of code on the machine. */
bool bee_may_be_runtime(const char *path)
{
	const char *name = basename(path);

	for (const struct bee_runtime_ops *const *ops = bee_decoders; *ops; ops++)
		if (begins_with_any(name, (*ops)->file_prefixes))
			return true;
	return false;
}

bool bee_image_export(struct bee_target *target, const struct bee_image *image, const char *name,
		      struct bee_exported *out)
{
	if (!target->all->host->find_export(target->all->host, image, name, out))
		return false;
	if (!out->is_thread_local)
		out->address += image->bias;
	return true;
}

uint64_t bee_image_address(struct bee_target *target, const struct bee_image *image,
			   const char *name)
{
	struct bee_exported found;

	return bee_image_export(target, image, name, &found) ? found.address : 0;
}

bool bee_target_image_named(struct bee_target *target, const char *prefix, struct bee_image *out)
{
	struct bee_runtime_host *host = target->all->host;
	const struct bee_code *code;

	for (size_t left = host->code(host, target->process, &code); left--; code++)
		if (begins(basename(host->path(host, code)), prefix) &&
		    host->open_image(host, code, out))
			return true;
	return false;
}

bool bee_target_knows(const struct bee_target *target, uint64_t address)
{
	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		if (bee_runtime_holds(target->runtimes[slot], address))
			return true;
	return target->nr_runtimes == BEE_MAX_RUNTIMES;
}

bool bee_target_has_runtime(const struct bee_target *target)
{
	return target && target->nr_runtimes;
}

static void adopt(struct bee_target *target, struct bee_runtime *runtime,
		  const struct bee_runtime_ops *ops, const struct bee_image *image)
{
	runtime->ops = ops;
	runtime->arch = image->arch;
	runtime->start = image->start;
	runtime->end = image->end;
	runtime->serial = ++target->all->last_serial;
	runtime->references = 1;
	target->runtimes[target->nr_runtimes++] = runtime;
	target->born_ns = bee_runtimes_now_ns(target->all);
	if (target->all->source || !ops->needs_walks)
		target->all->arrival_ns = target->born_ns;
}

/* V8 maps a part of its file a second time. The file's data lies by the first, whole mapping. */
static const struct bee_code *whole_mapping(struct bee_target *target, const struct bee_code *part)
{
	struct bee_runtime_host *host = target->all->host;
	const struct bee_code *code;

	for (size_t left = host->code(host, target->process, &code); left--; code++)
		if (code->owner == part->owner && code->file_offset < part->file_offset &&
		    part->file_offset - code->file_offset < code->end - code->start)
			return code;
	return part;
}

bool bee_target_examine(struct bee_target *target, const struct bee_code *code)
{
	struct bee_runtime_host *host = target->all->host;
	struct bee_image image;
	bool is_runtime = false;

	if (!host->open_image(host, whole_mapping(target, code), &image) ||
	    !image.arch->has_runtimes)
		return false;
	if (bee_target_knows(target, image.start))
		return true;
	if (!target->nr_runtimes)
		target->word_bytes = image.arch->word_bytes;
	for (const struct bee_runtime_ops *const *ops = bee_decoders;
	     *ops && target->nr_runtimes < BEE_MAX_RUNTIMES; ops++) {
		struct bee_runtime *runtime = (*ops)->create(target, &image);

		if (runtime)
			adopt(target, runtime, *ops, &image);
		is_runtime |= runtime != NULL;
	}
	return is_runtime;
}
