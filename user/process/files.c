// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the table of mapped files, with their references and borrowers. */
#include "process/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/children.h"
#include "base/intern.h"

static uint64_t hash_key(const struct bee_file_key *key)
{
	return bee_hash_bytes(key, sizeof(*key));
}

enum bee_lack bee_lack_of_errno(int code)
{
	if (code == EMFILE || code == ENFILE)
		return BEE_LACKS_DESCRIPTORS;
	if (code == EACCES || code == EPERM)
		return BEE_LACKS_PERMISSION;
	return code == ETIMEDOUT ? BEE_LACKS_ANSWER : BEE_LACKS_FILE;
}

void bee_files_init(struct bee_files *files, size_t rule_budget_bytes)
{
	*files = (struct bee_files){ .borrowing_fd = -1,
				     .unwinder = bee_unwinder_create(rule_budget_bytes) };
	pthread_mutex_init(&files->lock, NULL);
}

struct bee_file *bee_file_create(const struct bee_file_key *key, const char *path)
{
	struct bee_file *file = bee_new(struct bee_file);

	file->key = *key;
	file->path = bee_strdup(path);
	file->generator = bee_generator_of(path);
	return file;
}

void bee_file_unload(struct bee_file *file)
{
	bee_rules_destroy(file->rules);
	if (file->elf)
		bee_elf_rest(file->elf);
	file->rules = NULL;
	file->is_loaded = false;
}

void bee_file_close(struct bee_file *file)
{
	bee_file_unload(file);
	bee_elf_close(file->elf);
	bee_held_close(file->handle);
	bee_held_close(file->root);
	bee_held_close(file->directory);
	bee_held_close(file->dump);
	bee_budget_count_copy(-(int64_t)file->copied_bytes);
	bee_map_free(&file->offsets);
	file->elf = NULL;
	file->handle = file->root = file->directory = file->dump = 0;
	file->copied_bytes = 0;
	file->is_closed = true;
}

static void destroy_file(struct bee_file *file)
{
	bee_file_close(file);
	free(file->names.at);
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
	bee_vec_for_each(borrower, &files->borrowers)
		close(borrower->fd);
	bee_vec_free(&files->borrowers);
	bee_vec_free(&files->discarded);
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

static void remove_key(struct bee_files *files, const struct bee_file *file)
{
	if (bee_map_get_ptr(&files->by_key, hash_key(&file->key)) == file)
		bee_map_remove(&files->by_key, hash_key(&file->key));
}

void bee_files_release(struct bee_files *files, struct bee_file *file)
{
	pthread_mutex_lock(&files->lock);

	bool is_unwanted = --file->references == 0 && !file->is_used;

	if (is_unwanted) {
		remove_key(files, file);
		bee_map_remove(&files->by_serial, file->serial);
	} else if (!file->references) {
		if (!file->is_retired)
			bee_vec_push(&files->retired, file);
		file->is_retired = file->is_just_released = true;
	}
	pthread_mutex_unlock(&files->lock);
	if (is_unwanted)
		destroy_file(file);
}

void bee_files_list_retired(struct bee_files *files, struct bee_file_list *out)
{
	out->len = 0;
	pthread_mutex_lock(&files->lock);
	bee_vec_for_each(entry, &files->retired) {
		struct bee_file *file = *entry;

		file->is_retired = !file->references;
		if (file->is_just_released)
			file->idle_since_ns = file->next_check_ns = 0;
		file->is_just_released = false;
		if (!file->is_retired)
			continue;
		files->retired.at[out->len] = file;
		bee_vec_push(out, file);
	}
	files->retired.len = out->len;
	pthread_mutex_unlock(&files->lock);
}

bool bee_files_withdraw(struct bee_files *files, struct bee_file *file)
{
	size_t kept = 0;

	pthread_mutex_lock(&files->lock);

	bool is_unmapped = !file->references;

	if (is_unmapped) {
		remove_key(files, file);
		bee_vec_for_each(other, &files->retired)
			if (*other != file)
				files->retired.at[kept++] = *other;
		files->retired.len = kept;
	}
	pthread_mutex_unlock(&files->lock);
	return is_unmapped;
}

void bee_files_discard(struct bee_files *files, struct bee_file *file)
{
	*bee_vec_slot(&files->discarded, file->serial / 8) |= 1 << file->serial % 8;
	pthread_mutex_lock(&files->lock);
	bee_map_remove(&files->by_serial, file->serial);
	pthread_mutex_unlock(&files->lock);
	destroy_file(file);
}

bool bee_files_has_discarded(const struct bee_files *files, uint32_t serial)
{
	return serial / 8 < files->discarded.len &&
	       files->discarded.at[serial / 8] & 1 << serial % 8;
}

void bee_file_open_elf(struct bee_file *file)
{
	struct bee_error err = { 0 };

	if (file->image.len)
		bee_elf_open_image(file->image.at, file->image.len, file->path, &err, &file->elf);
	else if (file->key.kind == BEE_FILE_ELF && file->handle)
		bee_elf_open_held(file->handle, file->key.member, file->path, &err, &file->elf);
	if (err.code == ETIMEDOUT)
		bee_file_set_lack(file, BEE_LACKS_ANSWER);
	if (err.code && err.code != EBADF)
		bee_warn("%s", err.text);
	if (!file->elf || file->image.len)
		return;

	const struct bee_elf_facts *facts = bee_elf_facts(file->elf);

	if (facts->size != (file->key.member.size ?: file->key.size) ||
	    facts->mtime_ns != file->key.mtime_ns) {
		bee_elf_complain(file->elf, "was changed while in use");
		bee_elf_close(file->elf);
		file->elf = NULL;
	}
}

void bee_files_load(struct bee_files *files, struct bee_file *file)
{
	file->is_used = file->is_loaded = true;
	if (!file->elf)
		bee_file_open_elf(file);
	if (file->elf)
		file->rules = bee_rules_create(files->unwinder, file->elf);
}

struct bee_elf *bee_file_elf_for_naming(struct bee_file *file)
{
	if (!file->elf && bee_file_lack(file) == BEE_LACKS_ANSWER)
		bee_file_open_elf(file);
	if (file->elf && bee_elf_has_timed_out(file->elf)) {
		bee_file_set_lack(file, BEE_LACKS_ANSWER);
		bee_elf_retry(file->elf);
	}
	return bee_file_lack(file) == BEE_LACKS_ROOM_TO_KEEP ? NULL : file->elf;
}

pid_t bee_files_fork(struct bee_files *files)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	/* The other thread must not be halfway through a change. */
	pthread_mutex_lock(&files->lock);

	pid_t pid = bee_child_fork();
	int code = errno;

	pthread_mutex_unlock(&files->lock);
	close(ends[pid != 0]);
	if (pid == 0)
		files->borrowing_fd = ends[1];
	else
		bee_vec_push(&files->borrowers, { .fd = ends[0],
						  .number = ++files->last_borrower,
						  .last_serial = __atomic_load_n(
							  &files->last_serial, __ATOMIC_RELAXED) });
	errno = code;
	return pid;
}

void bee_files_give_back(struct bee_files *files)
{
	bee_held_rest();
	if (files->borrowing_fd >= 0)
		close(files->borrowing_fd);
	files->borrowing_fd = -1;
}

void bee_files_poll_borrowers(struct bee_files *files)
{
	size_t kept = 0;

	bee_vec_for_each(borrower, &files->borrowers) {
		if (poll(&(struct pollfd){ .fd = borrower->fd }, 1, 0) > 0)
			close(borrower->fd);
		else
			files->borrowers.at[kept++] = *borrower;
	}
	files->borrowers.len = kept;
}

bool bee_files_is_borrowed(const struct bee_files *files, const struct bee_file *file)
{
	bee_vec_for_each(borrower, &files->borrowers)
		if (file->serial <= borrower->last_serial &&
		    borrower->number <= file->last_borrower)
			return true;
	return false;
}

struct bee_file *bee_files_by_serial(const struct bee_files *files, uint32_t serial)
{
	return bee_map_get_ptr(&files->by_serial, serial);
}
