// SPDX-License-Identifier: MIT
/* Makes the shared memory, and hands out its parts without a lock. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/available.h"
#include "scope/library.h"

#define BLOCK_BYTES sizeof(struct bee_shared_block)
#define DEFAULT_BUFFER_BYTES ((sizeof(void *) == 8 ? 256 : 32) * BEE_MIB)
/* By default, no more than this part of the available memory or of the address space. */
#define SHARE_OF_MEMORY 8
#define READER_PATIENCE_S 10
/* Out of the way of the descriptors that a program counts on getting. */
#define LOWEST_FD 60

static const uint32_t never;
const uint32_t *bee_recorded_level = &never;
struct bee_shared *bee_shared;

static struct {
	uint32_t nr_blocks;
	uint32_t name_words; /* taken so far */
	uint32_t full_at; /* the count of freed blocks when none was last found, plus 1 */
	uint32_t heartbeat, heartbeat_s;
	uint32_t nr_open_blocks; /* those that may be written */
	int fd;
	struct stat file;
} memory = { .fd = -1 };

static uint64_t limit_of(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

static size_t blocks_bytes(void)
{
	return memory.nr_blocks * BLOCK_BYTES;
}

int bee_memory_fd(void)
{
	struct stat st;

	if (memory.fd >= 0 && (fstat(memory.fd, &st) < 0 || st.st_dev != memory.file.st_dev ||
			       st.st_ino != memory.file.st_ino))
		memory.fd = -1;
	return memory.fd;
}

void bee_memory_close_fd(void)
{
	if (bee_memory_fd() >= 0)
		close(memory.fd);
	memory.fd = -1;
}

/* The blocks start out of reach, so that mlockall() does not make them resident. */
static int map_new_file(void *place, const struct bee_shared *parent)
{
	const uint32_t start[] = { BEE_SHARED_MAGIC, BEE_SHARED_VERSION };
	size_t size = BEE_SHARED_BLOCKS_OFFSET + blocks_bytes();
	size_t name_bytes =
		BEE_MIN(memory.name_words + 1, BEE_SHARED_NAME_WORDS) * sizeof(uint64_t);
	int fd = bee_memfd_create(BEE_SHARED_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING), code;

	if (fd < 0)
		return errno;
	/* Past this limit, sizing the file would end the program with SIGXFSZ. */
	errno = EFBIG;
	if (size <= limit_of(RLIMIT_FSIZE) && ftruncate(fd, (off_t)size) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
	    bee_lock_byte(fd, BEE_SHARED_PROGRAM_LOCK) && pwrite(fd, start, sizeof(start), 0) > 0 &&
	    (!parent ||
	     pwrite(fd, parent->names, name_bytes, offsetof(struct bee_shared, names)) > 0) &&
	    mmap(place, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED &&
	    mprotect(place, BEE_SHARED_BLOCKS_OFFSET, PROT_READ | PROT_WRITE) == 0) {
		/*
		 * Keep the blocks out of core dumps. That also splits the mapping in /proc, which
		 * is how a reader recognises it.
		 */
		madvise((char *)place + BEE_SHARED_BLOCKS_OFFSET, blocks_bytes(), MADV_DONTDUMP);
		fstat(fd, &memory.file);
		memory.fd = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_FD);
		if (memory.fd < 0)
			memory.fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		errno = 0;
	}
	code = errno;
	close(fd);
	return code;
}

/* The pages count against the program's cgroup, whose limit a stalled reader must not reach. */
static uint64_t default_buffer_bytes(void)
{
	struct bee_memory_files files = bee_memory_files_find("");
	uint64_t available = bee_available_now(&files).bytes, limit = limit_of(RLIMIT_AS);

	bee_memory_files_free(&files);
	return BEE_MIN(DEFAULT_BUFFER_BYTES, BEE_MIN(available, limit) / SHARE_OF_MEMORY);
}

int bee_memory_create(uint64_t buffer_bytes)
{
	uint64_t file_limit = BEE_MAX(limit_of(RLIMIT_FSIZE), BEE_SHARED_BLOCKS_OFFSET);
	void *place;
	int code;

	buffer_bytes = buffer_bytes ? buffer_bytes : default_buffer_bytes();
	buffer_bytes = BEE_MIN(buffer_bytes, file_limit - BEE_SHARED_BLOCKS_OFFSET);
	buffer_bytes = BEE_MIN(buffer_bytes, SIZE_MAX / 4);
	memory.nr_blocks =
		(uint32_t)BEE_MAX(BEE_MIN(buffer_bytes / BLOCK_BYTES, BEE_SHARED_MAX_BLOCKS), 2);
	place = mmap(NULL, BEE_SHARED_BLOCKS_OFFSET + blocks_bytes(), PROT_NONE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (place == MAP_FAILED)
		return errno;
	code = map_new_file(place, NULL);
	if (code) {
		munmap(place, BEE_SHARED_BLOCKS_OFFSET + blocks_bytes());
		return code;
	}
	bee_shared = place;
	BEE_RELEASE(bee_recorded_level, &bee_shared->level);
	return 0;
}

void bee_memory_drop(void)
{
	bee_memory_close_fd();
	bee_recorded_level = &never;
	if (bee_shared)
		munmap(bee_shared, BEE_SHARED_BLOCKS_OFFSET + blocks_bytes());
	bee_shared = NULL;
}

bool bee_memory_renew(void)
{
	uint32_t bypasses[BEE_SHARED_NR_BYPASSES];

	memcpy(bypasses, bee_shared->heap_bypasses, sizeof(bypasses));
	bee_memory_close_fd();
	memory.full_at = memory.heartbeat_s = memory.nr_open_blocks = 0;
	if (map_new_file(bee_shared, bee_shared))
		bee_memory_drop();
	else
		memcpy(bee_shared->heap_bypasses, bypasses, sizeof(bypasses));
	return bee_shared;
}

/* Makes more blocks writable, but not all: a later mlockall() makes each such block resident. */
static bool open_blocks(uint32_t number)
{
	uint32_t count = BEE_MIN(2 * number, memory.nr_blocks);
	int code = errno;
	bool is_open;

	if (number <= BEE_ACQUIRE(memory.nr_open_blocks))
		return true;
	is_open = mprotect(bee_shared_block(bee_shared, 1), count * BLOCK_BYTES,
			   PROT_READ | PROT_WRITE) == 0;
	/* A race can lower the count, which only costs another call. */
	if (is_open)
		BEE_RELEASE(memory.nr_open_blocks, count);
	errno = code;
	return is_open;
}

/*
 * Takes the lowest free block, so that only as much is resident as has ever waited for the reader.
 */
static uint32_t take_block(void)
{
	for (uint32_t first = 0; first < memory.nr_blocks; first += 32) {
		uint32_t *word = &bee_shared->taken_blocks[first / 32], taken = BEE_LOAD(*word);

		while (taken != UINT32_MAX) {
			uint32_t bit = (uint32_t)__builtin_ctz(~taken);

			if (first + bit >= memory.nr_blocks)
				break;
			/* Pairs with the reader's release in free_blocks(). */
			if (__atomic_compare_exchange_n(word, &taken, taken | 1u << bit, true,
							__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
				return first + bit + 1;
		}
	}
	return 0;
}

uint32_t bee_memory_take_block(void)
{
	uint32_t nr_freed = BEE_ACQUIRE(bee_shared->nr_freed), number;

	if (BEE_LOAD(memory.full_at) == nr_freed + 1)
		return 0;
	number = take_block();
	if (number && !open_blocks(number)) {
		__atomic_fetch_and(&bee_shared->taken_blocks[(number - 1) / 32],
				   ~(1u << (number - 1) % 32), __ATOMIC_RELAXED);
		number = 0;
	}
	if (number) {
		/* Pairs with its last owner's commit(), since ThreadSanitizer cannot see the reader. */
		(void)BEE_ACQUIRE(bee_shared_block(bee_shared, number)->nr_words);
		BEE_STORE(bee_shared_block(bee_shared, number)->nr_words, 0);
		BEE_STORE(bee_shared_block(bee_shared, number)->next, 0);
	} else {
		BEE_STORE(memory.full_at, nr_freed + 1);
	}
	return number;
}

struct bee_shared_stream *bee_memory_take_stream(void)
{
	for (uint32_t slot = 0; slot < BEE_SHARED_STREAMS; slot++) {
		struct bee_shared_stream *stream = &bee_shared->streams[slot];
		uint32_t state = BEE_LOAD(stream->state), count;

		/* Pairs with the reader's release in bee_stream_destroy(). */
		if (state != BEE_STREAM_FREE ||
		    !__atomic_compare_exchange_n(&stream->state, &state, BEE_STREAM_TAKEN, false,
						 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			continue;
		count = BEE_LOAD(bee_shared->nr_streams);
		while (count <= slot &&
		       !__atomic_compare_exchange_n(&bee_shared->nr_streams, &count, slot + 1, true,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			;
		return stream;
	}
	return NULL;
}

void *bee_memory_take_name(size_t size)
{
	uint32_t words = (uint32_t)(size + 7) / 8, taken = BEE_LOAD(memory.name_words);

	do {
		if (taken + words >= BEE_SHARED_NAME_WORDS)
			return NULL;
	} while (!__atomic_compare_exchange_n(&memory.name_words, &taken, taken + words, true,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return &bee_shared->names[taken + 1];
}

void bee_memory_check_reader(uint64_t now_ns)
{
	uint32_t heartbeat = BEE_LOAD(bee_shared->heartbeat) + BEE_LOAD(bee_shared->epoch) +
			     BEE_LOAD(bee_shared->nr_freed);
	uint32_t now_s = (uint32_t)(now_ns / BEE_NS_PER_S) + 1;

	if (heartbeat != BEE_ACQUIRE(memory.heartbeat) || !BEE_LOAD(memory.heartbeat_s)) {
		BEE_STORE(memory.heartbeat_s, now_s);
		BEE_RELEASE(memory.heartbeat, heartbeat);
	} else if (now_s > BEE_LOAD(memory.heartbeat_s) + READER_PATIENCE_S) {
		BEE_STORE(bee_shared->awaits_reader, 0);
		BEE_STORE(bee_shared->level, 0);
	}
}
