// SPDX-License-Identifier: MIT
/* Keeps the table of files that the proxy holds open, and serves the calls on them. */
#include "base/held.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/io.h"
#include "base/lent.h"
#include "base/map.h"
#include "base/proxy.h"
#include "base/syscalls.h"

/* Kept free for connections, and for reading /proc. */
#define SPARE_FDS 16
#define PIECE_BYTES ((size_t)128 * 1024)
#define MAX_FDINFO_BYTES (64 * BEE_KIB)
#define LAST_CLOSE_SECONDS 1
#define HANDLES_PER_CALL 64

/* Everything up to the public functions runs in the proxy. */

struct held {
	int fd;
	uint64_t device;
	size_t references; /* the table's, and one for each call that uses it */
};

struct path_request {
	uint64_t device, directory;
	uint32_t pid;
	char text[PATH_MAX];
};

struct read_request {
	bee_handle handle;
	uint64_t offset;
	size_t size;
};

struct handles_request {
	size_t count;
	bee_handle handles[HANDLES_PER_CALL];
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct bee_map table; /* by handle: a serial, marks, and the first descriptor */
static uint32_t last_serial;
static sem_t closed;

static void *close_held(void *argument)
{
	struct held *held = argument;

	close(held->fd);
	free(held);
	return NULL;
}

/* Leaves errno alone. A close() that blocks has at least freed the descriptor's number. */
static void put(struct held *held)
{
	int code = errno;

	if (__atomic_sub_fetch(&held->references, 1, __ATOMIC_ACQ_REL) == 0 &&
	    (bee_proxy_enter(held->device) == 0 || !bee_proxy_spawn(close_held, held)))
		close_held(held);
	errno = code;
}

static struct held *get(bee_handle handle)
{
	pthread_mutex_lock(&table_lock);

	struct held *held = bee_map_get_ptr(&table, handle);

	if (held)
		__atomic_add_fetch(&held->references, 1, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&table_lock);
	if (!held) {
		errno = EBADF;
	} else if (bee_proxy_enter(held->device) < 0) {
		put(held);
		return NULL;
	}
	return held;
}

static struct held *create(int fd, uint64_t device)
{
	return bee_memdup(&(struct held){ .fd = fd, .device = device, .references = 1 },
			  sizeof(struct held));
}

static int enter_path(const struct path_request *path)
{
	struct stat link;

	/*
	 * A link in /proc waits for the process's mmap lock. Resolve it first, so that such a stall
	 * is blamed on the process and not on the device.
	 */
	if (path->pid &&
	    (bee_proxy_enter(BEE_SUBJECT_PROCESS(path->pid)) < 0 || lstat(path->text, &link) < 0))
		return -1;
	if (bee_proxy_enter(path->device) < 0)
		return -1;
	return path->directory ? bee_proxy_enter(path->directory) : 0;
}

static int64_t add_stat(int result, const struct stat *st, struct bee_buf *reply)
{
	if (result == 0)
		bee_buf_add(reply, st, sizeof(*st));
	return result;
}

static int64_t serve_path_stat(const void *request, struct bee_buf *reply)
{
	const struct path_request *path = request;
	struct stat st;

	return add_stat(enter_path(path) ?: stat(path->text, &st), &st, reply);
}

static int64_t serve_path_lstat(const void *request, struct bee_buf *reply)
{
	const struct path_request *path = request;
	struct stat st;

	return add_stat(enter_path(path) ?: lstat(path->text, &st), &st, reply);
}

static int64_t serve_path_statfs(const void *request, struct bee_buf *reply)
{
	const struct path_request *path = request;
	struct statfs fs;

	if (enter_path(path) < 0 || statfs(path->text, &fs) < 0)
		return -1;
	bee_buf_add(reply, &fs, sizeof(fs));
	return 0;
}

/* The id of the mount that holds @fd, or -1 if it is unknown. */
static long mount_of(int fd)
{
	char *path = bee_format("/proc/self/fdinfo/%d", fd);
	struct bee_buf text = { 0 };

	bee_read_file(AT_FDCWD, path, MAX_FDINFO_BYTES, &text);

	const char *key = strstr(bee_buf_text(&text), "mnt_id:");
	long id = key ? strtol(key + strlen("mnt_id:"), NULL, 10) : -1;

	free(text.at);
	free(path);
	return id;
}

static bool is_on_our_root(int fd)
{
	static long known_root;
	long root = __atomic_load_n(&known_root, __ATOMIC_RELAXED);

	if (root <= 0) {
		int root_fd = open("/", O_PATH | O_CLOEXEC);

		root = mount_of(root_fd);
		close(root_fd);
		__atomic_store_n(&known_root, root, __ATOMIC_RELAXED);
	}
	return root >= 0 && mount_of(fd) == root;
}

static int find_facts(int fd, struct bee_held_facts *facts, uint32_t *mark)
{
	struct statfs fs;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_FDS >= limit.rlim_cur) {
		errno = EMFILE;
		return -1;
	}
	if (fstat(fd, &facts->st) < 0)
		return -1;
	facts->is_on_our_root = is_on_our_root(fd);
	if (!S_ISREG(facts->st.st_mode))
		return 0;
	if (fstatfs(fd, &fs) == 0) {
		*mark = bee_lent_mark(&fs, facts->is_on_our_root);
		if (fs.f_blocks)
			facts->free_bytes =
				(uint64_t)fs.f_bavail * (uint64_t)(fs.f_frsize ?: fs.f_bsize);
	}
	return pread(fd, facts->magic, sizeof(facts->magic), 0) < 0 ? -1 : 0;
}

static int64_t hold(int fd, const struct path_request *path, struct bee_buf *reply)
{
	struct bee_held_facts facts = { .free_bytes = UINT64_MAX };
	uint32_t mark = 0;

	if (fd < 0)
		return -1;

	int result = find_facts(fd, &facts, &mark);
	struct held *held = create(fd, path->device ?: facts.st.st_dev);

	if (result < 0 || bee_proxy_is_abandoned()) {
		put(held);
		return -1;
	}
	pthread_mutex_lock(&table_lock);
	/*
	 * Serials start from the clock, so that a dead proxy's handles are not valid in this one.
	 */
	last_serial =
		(last_serial ?: (uint32_t)(bee_clock_ns(CLOCK_MONOTONIC) >> 10)) % INT32_MAX + 1;

	bee_handle handle = bee_pair(last_serial, mark | (uint32_t)fd);

	bee_map_put_ptr(&table, handle, held);
	pthread_mutex_unlock(&table_lock);
	bee_buf_add(reply, &facts, sizeof(facts));
	return (int64_t)handle;
}

static int64_t serve_open(const void *request, struct bee_buf *reply)
{
	const struct path_request *path = request;

	return hold(enter_path(path) ?: bee_open_regular(AT_FDCWD, path->text), path, reply);
}

static int64_t serve_open_directory(const void *request, struct bee_buf *reply)
{
	const struct path_request *path = request;

	return hold(enter_path(path) ?: open(path->text, O_PATH | O_DIRECTORY | O_CLOEXEC), path,
		    reply);
}

/*
 * Replaces @handle's file with @successor, or removes it if that is NULL. False if there is none.
 */
static bool replace(bee_handle handle, struct held *successor)
{
	pthread_mutex_lock(&table_lock);

	struct held *held = bee_map_get_ptr(&table, handle);

	if (held && successor)
		bee_map_put_ptr(&table, handle, successor);
	else
		bee_map_remove(&table, handle);
	pthread_mutex_unlock(&table_lock);
	if (held)
		put(held);
	return held;
}

static int64_t serve_close(const void *request, struct bee_buf *reply)
{
	(void)reply;
	return replace(*(const bee_handle *)request, NULL);
}

/* The reply is the file's stat, and then the bytes. */
static int64_t serve_read(const void *request, struct bee_buf *reply)
{
	const struct read_request *read = request;
	struct held *held = get(read->handle);
	size_t done = 0;
	ssize_t got = 0;
	struct stat st;

	if (!held)
		return -1;
	bee_vec_reserve(reply, sizeof(st) + read->size);
	while (done < read->size &&
	       (got = pread(held->fd, reply->at + sizeof(st) + done, read->size - done,
			    (off_t)(read->offset + done))) > 0)
		done += (size_t)got;

	int64_t result = got < 0 ? -1 : add_stat(fstat(held->fd, &st), &st, reply);

	put(held);
	if (result == 0)
		reply->len += done;
	return result ?: (int64_t)done;
}

static int64_t serve_links(const void *request, struct bee_buf *reply)
{
	const struct handles_request *asked = request;

	for (size_t i = 0; i < asked->count; i++) {
		struct held *held = get(asked->handles[i]);
		enum bee_links links = BEE_LINKS_UNKNOWN;
		struct stat st;

		if (held && fstat(held->fd, &st) == 0)
			links = st.st_nlink ? BEE_LINKS_SOME : BEE_LINKS_NONE;
		if (held)
			put(held);
		bee_buf_add(reply, &links, sizeof(links));
	}
	return 0;
}

static int copy_file(int from, int to)
{
	void *piece = bee_alloc(PIECE_BYTES, 1);
	struct stat st;
	int result = fstat(from, &st);

	for (off_t at = 0; result == 0 && at < st.st_size; at += (off_t)PIECE_BYTES) {
		size_t size = (size_t)BEE_MIN((off_t)PIECE_BYTES, st.st_size - at);

		result = bee_read_at(from, piece, size, (uint64_t)at) ?:
				 bee_write_all(to, piece, size);
	}
	free(piece);
	/*
	 * Stat the file again after copying, so that a write meanwhile shows in the copy's mtime.
	 */
	if (result < 0 || fstat(from, &st) < 0)
		return -1;
	return futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim });
}

static int64_t serve_copy(const void *request, struct bee_buf *reply)
{
	bee_handle handle = *(const bee_handle *)request;
	struct held *held = get(handle);

	(void)reply;
	if (!held)
		return -1;

	struct held *copy = create(bee_memfd_create("deleted", MFD_CLOEXEC), 0);
	bool is_copied = copy->fd >= 0 && copy_file(held->fd, copy->fd) == 0 &&
			 replace(handle, copy);

	if (!is_copied)
		put(copy);
	put(held);
	return is_copied ? 0 : -1;
}

static int64_t serve_borrow(const void *request, struct bee_buf *reply)
{
	struct held *held = get(*(const bee_handle *)request);

	(void)reply;
	if (!held)
		return -1;

	int fd = held->fd;

	put(held);
	return fd;
}

static void *close_at_exit(void *held)
{
	close(((struct held *)held)->fd);
	sem_post(&closed);
	return NULL;
}

/* A stuck thread keeps all that the process has open, and one close() must not wait for another. */
static void close_all(void)
{
	struct timespec limit;
	size_t nr_closing = 0;

	sem_init(&closed, 0, 0);
	pthread_mutex_lock(&table_lock);
	bee_map_for_each(entry, &table)
		nr_closing += bee_proxy_spawn(close_at_exit, bee_map_pointer(entry->value));
	if (chdir("/") < 0)
		return;
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += LAST_CLOSE_SECONDS;
	while (nr_closing && sem_timedwait(&closed, &limit) == 0)
		nr_closing--;
}

int bee_held_start(struct bee_error *err)
{
	bee_lent_set_up();
	return bee_proxy_start(close_all, err);
}

static int64_t call_with_path(bee_proxy_fn *function, const struct bee_file_path *path, void *out)
{
	size_t size = strlen(path->text) + 1;
	struct path_request request = { .device = path->device, .pid = path->pid };
	struct bee_buf reply = { 0 };

	if (size > sizeof(request.text)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	memcpy(request.text, path->text, size);
	if (path->directory)
		request.directory = BEE_SUBJECT_DIRECTORY(
			bee_hash_bytes(path->directory, strlen(path->directory)));

	int64_t result = bee_proxy_call(function, &request,
					offsetof(struct path_request, text) + size, &reply);

	if (result >= 0)
		memcpy(out, reply.at, reply.len);
	free(reply.at);
	return result;
}

int bee_path_stat(const struct bee_file_path *path, struct stat *out)
{
	return (int)call_with_path(serve_path_stat, path, out);
}

int bee_path_lstat(const struct bee_file_path *path, struct stat *out)
{
	return (int)call_with_path(serve_path_lstat, path, out);
}

int bee_path_statfs(const struct bee_file_path *path, struct statfs *out)
{
	return (int)call_with_path(serve_path_statfs, path, out);
}

bee_handle bee_held_open(const struct bee_file_path *path, struct bee_held_facts *out)
{
	int64_t result = call_with_path(serve_open, path, out);

	return result < 0 ? 0 : (bee_handle)result;
}

bee_handle bee_held_open_directory(const struct bee_file_path *path, struct bee_held_facts *out)
{
	int64_t result = call_with_path(serve_open_directory, path, out);

	return result < 0 ? 0 : (bee_handle)result;
}

static int call_to_close(bee_proxy_fn *function, bee_handle handle)
{
	bee_lent_suspend(handle);

	int result = (int)bee_proxy_call(function, &handle, sizeof(handle), NULL);

	bee_lent_resume(handle);
	return result;
}

void bee_held_close(bee_handle handle)
{
	if (handle)
		call_to_close(serve_close, handle);
}

char *bee_held_path(bee_handle handle)
{
	return bee_format("/proc/self/fd/%u", (uint32_t)handle & ~BEE_HANDLE_MARKS);
}

int64_t bee_held_read(bee_handle handle, void *bytes, size_t size, uint64_t offset,
		      struct stat *after)
{
	struct bee_buf reply = { 0 };
	size_t done = 0;
	int64_t got;

	if (bee_lent_read(handle, bytes, size, offset, after))
		return (int64_t)size;
	bee_vec_reserve(&reply, sizeof(*after) + BEE_MIN(size, PIECE_BYTES));
	do {
		struct read_request request = { .handle = handle,
						.offset = offset + done,
						.size = BEE_MIN(size - done, PIECE_BYTES) };

		got = bee_proxy_call(serve_read, &request, sizeof(request), &reply);
		if (got < 0)
			break;
		memcpy(after, reply.at, sizeof(*after));
		memcpy((uint8_t *)bytes + done, reply.at + sizeof(*after), (size_t)got);
		done += (size_t)got;
	} while (got && done < size);
	free(reply.at);
	return got < 0 ? -1 : (int64_t)done;
}

int bee_held_stat(bee_handle handle, struct stat *out)
{
	char nothing;

	return (int)bee_held_read(handle, &nothing, 0, 0, out);
}

void bee_held_links(const bee_handle *handles, size_t count, enum bee_links *out)
{
	struct handles_request request;
	struct bee_buf reply = { 0 };

	for (size_t done = 0; done < count; done += request.count) {
		request.count = BEE_MIN(count - done, HANDLES_PER_CALL);

		size_t size = request.count * sizeof(*handles);

		memcpy(request.handles, handles + done, size);
		size += offsetof(struct handles_request, handles);

		bool is_told = bee_proxy_call(serve_links, &request, size, &reply) == 0;

		/* Once a mount has timed out, its files fail at once, and the others are told. */
		if (!is_told)
			is_told = bee_proxy_call(serve_links, &request, size, &reply) == 0;
		for (size_t i = 0; i < request.count; i++)
			out[done + i] = is_told ? ((enum bee_links *)reply.at)[i] :
						  BEE_LINKS_UNKNOWN;
	}
	free(reply.at);
}

int bee_held_copy(bee_handle handle)
{
	return call_to_close(serve_copy, handle);
}

int bee_held_borrow(bee_handle handle)
{
	return bee_proxy_call_for_fd(serve_borrow, &handle, sizeof(handle));
}
