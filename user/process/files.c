// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/files.h"

#include <unistd.h>

#include "base/intern.h"

/* Past this, the oldest is let go, and is named from its path if it is still there. */
#define MAX_RETIRED 512

static uint64_t hash_key(const struct bee_file_key *key)
{
	return bee_hash_bytes(key, sizeof(*key));
}

void bee_files_init(struct bee_files *files, size_t rule_budget_bytes)
{
	*files = (struct bee_files){ .unwinder = bee_unwinder_create(rule_budget_bytes) };
	pthread_mutex_init(&files->lock, NULL);
}

struct bee_file *bee_file_create(const struct bee_file_key *key, const char *path)
{
	struct bee_file *file = bee_new(struct bee_file);

	file->key = *key;
	file->path = bee_strdup(path);
	file->fd = file->root_fd = file->directory_fd = -1;
	return file;
}

static void destroy_file(struct bee_file *file)
{
	const int fds[] = { file->fd, file->root_fd, file->directory_fd };

	bee_rules_destroy(file->rules);
	bee_elf_close(file->elf);
	for (size_t i = 0; i < BEE_ARRAY_LEN(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	free(file->image.at);
	free(file->path);
	free(file);
}

void bee_files_free(struct bee_files *files)
{
	bee_map_for_each(entry, &files->by_serial)
		destroy_file(bee_map_pointer(entry->value));
	bee_map_free(&files->by_key);
	bee_map_free(&files->by_serial);
	bee_vec_free(&files->retired);
	bee_unwinder_destroy(files->unwinder);
	pthread_mutex_destroy(&files->lock);
}

uint32_t bee_files_new_serial(struct bee_files *files)
{
	return __atomic_add_fetch(&files->last_serial, 1, __ATOMIC_RELAXED);
}

struct bee_file *bee_files_add(struct bee_files *files, struct bee_file *file)
{
	file->serial = bee_files_new_serial(files);
	file->references = 1;
	pthread_mutex_lock(&files->lock);
	bee_map_put_ptr(&files->by_key, hash_key(&file->key), file);
	bee_map_put_ptr(&files->by_serial, file->serial, file);
	pthread_mutex_unlock(&files->lock);
	return file;
}

struct bee_file *bee_files_find(struct bee_files *files, const struct bee_file_key *key)
{
	pthread_mutex_lock(&files->lock);

	struct bee_file *file = bee_map_get_ptr(&files->by_key, hash_key(key));

	if (file && memcmp(&file->key, key, sizeof(*key)) != 0)
		file = NULL;
	if (file)
		file->references++;
	pthread_mutex_unlock(&files->lock);
	return file;
}

struct bee_file *bee_files_hold(struct bee_files *files, struct bee_file *file)
{
	pthread_mutex_lock(&files->lock);
	file->references++;
	pthread_mutex_unlock(&files->lock);
	return file;
}

void bee_files_forget(struct bee_files *files, const struct bee_file_key *key)
{
	pthread_mutex_lock(&files->lock);
	bee_map_remove(&files->by_key, hash_key(key));
	pthread_mutex_unlock(&files->lock);
}

static void remove_file(struct bee_files *files, struct bee_file *file)
{
	if (bee_map_get_ptr(&files->by_key, hash_key(&file->key)) == file)
		bee_map_remove(&files->by_key, hash_key(&file->key));
	bee_map_remove(&files->by_serial, file->serial);
	destroy_file(file);
}

static void retire(struct bee_files *files, const struct bee_file *file)
{
	size_t kept = 0;

	bee_vec_for_each(serial, &files->retired)
		if (*serial != file->serial)
			files->retired.at[kept++] = *serial;
	files->retired.len = kept;
	bee_vec_push(&files->retired, file->serial);
	if (files->retired.len <= MAX_RETIRED)
		return;

	struct bee_file *oldest = bee_files_by_serial(files, files->retired.at[0]);

	if (!oldest->references && !files->has_let_go) {
		bee_say("note: more than %d programs have come and gone; the oldest will be named only if they are still at their paths",
			MAX_RETIRED);
		files->has_let_go = true;
	}
	if (!oldest->references)
		remove_file(files, oldest);
	memmove(files->retired.at, files->retired.at + 1, --files->retired.len * sizeof(uint32_t));
}

void bee_files_release(struct bee_files *files, struct bee_file *file)
{
	pthread_mutex_lock(&files->lock);
	if (--file->references == 0) {
		if (file->is_loaded)
			retire(files, file);
		else
			remove_file(files, file);
	}
	pthread_mutex_unlock(&files->lock);
}

void bee_files_load(struct bee_files *files, struct bee_file *file)
{
	struct bee_error err;
	int result = 0;

	file->is_loaded = true;
	if (file->image.len) {
		result = bee_elf_open_image(file->image.at, file->image.len, file->path, &err,
					    &file->elf);
	} else if (file->key.kind == BEE_FILE_ELF && file->fd >= 0) {
		result = bee_elf_open(file->fd, file->path, &err, &file->elf);
		file->fd = -1;
	}
	if (result < 0) {
		bee_warn("%s", err.text);
		file->elf = NULL;
	}
	if (file->elf)
		file->rules = bee_rules_create(files->unwinder, file->elf);
}

struct bee_file *bee_files_by_serial(const struct bee_files *files, uint32_t serial)
{
	return bee_map_get_ptr(&files->by_serial, serial);
}
