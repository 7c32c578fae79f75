// SPDX-License-Identifier: MIT
/* Keeps the descriptors that the proxy has lent, and reads through them without waiting. */
#include "base/lent.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/map.h"
#include "base/proxy.h"
#include "base/syscalls.h"

#define MAX_LENT 256
#define DESCRIPTORS_PER_LENT 64

struct lent {
	int fd;
	size_t references; /* the table's, and one for each read */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct bee_map table; /* by handle */
static struct bee_map suspended; /* a set of handles */
static size_t max_lent;

uint32_t bee_lent_mark(const struct statfs *fs, bool is_on_our_root)
{
	/* With no server behind them, these answer fstat() from memory. */
	switch ((uint32_t)fs->f_type) {
	case 0x01021994: /* tmpfs */
	case 0x858458f6: /* ramfs */
		return BEE_HANDLE_IN_MEMORY;
	case 0xef53: /* ext2 to ext4 */
	case 0x58465342: /* XFS */
	case 0x9123683e: /* Btrfs */
	case 0xf2f52010: /* F2FS */
	case 0x73717368: /* SquashFS */
	case 0xe0f5e1e2: /* EROFS */
	case 0x24051905: /* UBIFS */
		return is_on_our_root ? BEE_HANDLE_ON_OUR_DISK : 0;
	default:
		return 0;
	}
}

static void put(struct lent *lent)
{
	if (!lent || __atomic_sub_fetch(&lent->references, 1, __ATOMIC_ACQ_REL))
		return;
	close(lent->fd);
	free(lent);
}

static void empty_table(void)
{
	bee_map_for_each(entry, &table)
		put(bee_map_pointer(entry->value));
	bee_map_free(&table);
}

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child must keep no mount busy. The thread that may have been reading is not there. */
static void start_child(void)
{
	bee_map_for_each(entry, &table)
		((struct lent *)bee_map_pointer(entry->value))->references = 1;
	empty_table();
	bee_map_free(&suspended);
	drop_lock();
}

void bee_lent_set_up(void)
{
	struct rlimit descriptors = { 0 };
	static bool sees_forks;

	getrlimit(RLIMIT_NOFILE, &descriptors);
	sees_forks = sees_forks || pthread_atfork(take_lock, drop_lock, start_child) == 0;
	if (sees_forks)
		max_lent = (size_t)BEE_MIN(descriptors.rlim_cur / DESCRIPTORS_PER_LENT, MAX_LENT);
}

/* Under the lock, so that the file is not closed meanwhile, and its number given to another. */
static struct lent *borrow(bee_handle handle)
{
	int fd = max_lent && !bee_map_get(&suspended, handle) ? bee_held_borrow(handle) : -1;

	if (fd < 0)
		return NULL;
	if (table.len >= max_lent)
		empty_table();

	struct lent *lent = bee_new(struct lent);

	*lent = (struct lent){ .fd = fd, .references = 1 };
	bee_map_put_ptr(&table, handle, lent);
	return lent;
}

static struct lent *get(bee_handle handle)
{
	take_lock();

	struct lent *lent = bee_map_get_ptr(&table, handle) ?: borrow(handle);

	if (lent)
		__atomic_add_fetch(&lent->references, 1, __ATOMIC_RELAXED);
	drop_lock();
	return lent;
}

/* Even our own disk may take seconds under load, so only the page cache is read. */
static ssize_t read_at_hand(bee_handle handle, int fd, void *bytes, size_t size, uint64_t offset)
{
	return handle & BEE_HANDLE_IN_MEMORY ? pread(fd, bytes, size, (off_t)offset) :
					       bee_pread_cached(fd, bytes, size, offset);
}

bool bee_lent_read(bee_handle handle, void *bytes, size_t size, uint64_t offset, struct stat *after)
{
	struct lent *lent = handle & BEE_HANDLE_MARKS && bee_proxy_pid() ? get(handle) : NULL;
	bool is_read =
		lent &&
		(!size || read_at_hand(handle, lent->fd, bytes, size, offset) == (ssize_t)size) &&
		fstat(lent->fd, after) == 0;

	put(lent);
	return is_read;
}

void bee_lent_suspend(bee_handle handle)
{
	if (!(handle & BEE_HANDLE_MARKS))
		return;
	take_lock();
	put(bee_map_get_ptr(&table, handle));
	bee_map_remove(&table, handle);
	bee_map_put(&suspended, handle, 1);
	drop_lock();
}

void bee_lent_resume(bee_handle handle)
{
	if (!(handle & BEE_HANDLE_MARKS))
		return;
	take_lock();
	bee_map_remove(&suspended, handle);
	drop_lock();
}

void bee_held_rest(void)
{
	take_lock();
	empty_table();
	drop_lock();
}
