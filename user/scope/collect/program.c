// SPDX-License-Identifier: MIT
/* Maps one program's memory, and follows its chains of blocks. */
#include "scope/collect/program.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BLOCK_BYTES sizeof(struct bee_shared_block)
#define KIND_MASK ((1 << BEE_SHARED_KIND_BITS) - 1)

/* Memory that could shrink, or that is made of huge pages, could end us with SIGBUS. */
static bool is_safe_to_map(int fd, struct stat *st)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs fs;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(fd, &fs) == 0 &&
	       fs.f_type == TMPFS_MAGIC && fstat(fd, st) == 0;
}

static int map_memory(struct bee_program *program, uint64_t size_bytes)
{
	uint32_t start[2];

	if (pread(program->fd, start, sizeof(start), 0) != sizeof(start) ||
	    start[0] != BEE_SHARED_MAGIC)
		return EINVAL;
	if (start[1] != BEE_SHARED_VERSION)
		return EPROTO;
	if (size_bytes < BEE_SHARED_BLOCKS_OFFSET + BLOCK_BYTES ||
	    size_bytes > BEE_SHARED_BLOCKS_OFFSET + (uint64_t)BEE_SHARED_MAX_BLOCKS * BLOCK_BYTES ||
	    (size_t)size_bytes != size_bytes)
		return EINVAL;
	if (!bee_lock_byte(program->fd, BEE_SHARED_READER_LOCK))
		return EBUSY;
	program->size_bytes = (size_t)size_bytes;
	program->nr_blocks = (uint32_t)((size_bytes - BEE_SHARED_BLOCKS_OFFSET) / BLOCK_BYTES);
	program->shared =
		mmap(NULL, program->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, program->fd, 0);
	return program->shared == MAP_FAILED ? errno : 0;
}

int bee_program_open(int fd, struct bee_program **out)
{
	struct bee_program program = { 0 };
	struct stat st;
	char path[32];
	int code;

	if (!is_safe_to_map(fd, &st))
		return EINVAL;
	/* Open the memfd anew, so that our lock and the program's have different owners. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	program.fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (program.fd < 0)
		return errno;
	code = map_memory(&program, (uint64_t)st.st_size);
	if (code)
		close(program.fd);
	else
		*out = bee_memdup(&program, sizeof(program));
	return code;
}

void bee_program_turn_on(struct bee_program *program, uint32_t level, uint32_t heap_interval_bytes)
{
	struct bee_shared *shared = program->shared;

	if (__atomic_exchange_n(&shared->awaits_reader, 0, __ATOMIC_ACQUIRE)) {
		program->epoch = BEE_LOAD(shared->epoch);
		level = level ? level : BEE_LOAD(shared->level);
	} else {
		program->epoch = __atomic_add_fetch(&shared->epoch, 1, __ATOMIC_RELAXED);
		bee_shared_clear_lost(shared);
	}
	if (heap_interval_bytes)
		BEE_STORE(shared->heap_interval_bytes, heap_interval_bytes);
	program->level = level ? level : BEE_DEFAULT_SCOPE_LEVEL;
	BEE_RELEASE(shared->level, program->level);
}

static void free_blocks(struct bee_shared *shared, uint32_t word, uint32_t bits)
{
	/* Finish reading before a thread may reuse them. Pairs with the acquire in take_block(). */
	__atomic_fetch_and(&shared->taken_blocks[word], ~bits, __ATOMIC_RELEASE);
	__atomic_fetch_add(&shared->nr_freed, 1, __ATOMIC_RELEASE);
}

/* Gives the kernel the pages of idle blocks, taking those first so that no thread can. */
static void return_memory(struct bee_program *program)
{
	struct bee_shared *shared = program->shared;

	for (uint32_t word = 0; word * 32 < program->nr_blocks; word++) {
		uint32_t idle = ~__atomic_exchange_n(&shared->taken_blocks[word], UINT32_MAX,
						     __ATOMIC_ACQUIRE);

		for (uint32_t bit = 0, run = 0; bit <= 32; bit++) {
			bool is_idle = bit < 32 && idle >> bit & 1;
			off_t first = (off_t)word * 32 + bit - run;

			if (run && !is_idle)
				fallocate(program->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
					  BEE_SHARED_BLOCKS_OFFSET + first * (off_t)BLOCK_BYTES,
					  run * (off_t)BLOCK_BYTES);
			run = is_idle ? run + 1 : 0;
		}
		free_blocks(shared, word, idle);
	}
}

void bee_program_close(struct bee_program *program)
{
	BEE_STORE(program->shared->level, 0);
	BEE_STORE(program->shared->awaits_reader, 0);
	if (program->serial && !program->is_gone)
		return_memory(program);
	munmap(program->shared, program->size_bytes);
	close(program->fd);
	bee_vec_free(&program->streams);
	bee_map_free(&program->names);
	bee_map_free(&program->files);
	free(program);
}

struct bee_stream *bee_program_stream(struct bee_program *program, uint32_t slot)
{
	struct bee_shared_stream *shared = &program->shared->streams[slot];
	struct bee_stream **stream = bee_vec_slot(&program->streams, slot);
	/* Pairs with the releases in open_stream() and close_stream(). */
	uint32_t state = BEE_ACQUIRE(shared->state);

	if (!*stream && state >= BEE_STREAM_OPEN) {
		*stream = bee_new(struct bee_stream);
		**stream = (struct bee_stream){
			program,
			slot,
			BEE_LOAD(shared->tid),
			BEE_LOAD(shared->block),
			.time_ns = shared->start_ns + program->shift_ns,
			.is_stale = BEE_LOAD(shared->epoch) < program->epoch,
		};
		memcpy((*stream)->name, shared->name, sizeof(shared->name));
		program->nr_streams++;
		program->is_corrupt |= (*stream)->block - 1 >= program->nr_blocks;
	}
	if (*stream)
		(*stream)->is_closed = state == BEE_STREAM_CLOSED;
	return *stream;
}

static void free_block(struct bee_stream *stream)
{
	free_blocks(stream->program->shared, (stream->block - 1) / 32,
		    1u << (stream->block - 1) % 32);
}

static bool fail(struct bee_stream *stream)
{
	stream->program->is_corrupt = true;
	return false;
}

static bool find_words(struct bee_stream *stream)
{
	struct bee_program *program = stream->program;

	for (;;) {
		struct bee_shared_block *block = bee_shared_block(program->shared, stream->block);
		/* Load next before nr_words, since a block is complete once it has a successor. */
		uint32_t next = BEE_ACQUIRE(block->next), nr_words = BEE_ACQUIRE(block->nr_words);

		if (nr_words > BEE_SHARED_BLOCK_WORDS || nr_words < stream->position ||
		    next > program->nr_blocks)
			return fail(stream);
		if (nr_words > stream->position && !stream->is_stale) {
			stream->nr_words = nr_words;
			return true;
		}
		if (!next)
			return false;
		if (!program->blocks_left--)
			return fail(stream);
		/* Store our place, so that the next reader can go on if we are killed. */
		BEE_STORE(program->shared->streams[stream->slot].block, next);
		free_block(stream);
		stream->block = next;
		stream->position = stream->nr_words = 0;
	}
}

static size_t nr_extra_words(uint64_t word)
{
	return (word & KIND_MASK) <= BEE_SHARED_END ?
		       0 :
		       word >> BEE_SHARED_KIND_BITS & BEE_SHARED_MAX_EXTRA_WORDS;
}

bool bee_stream_peek(struct bee_stream *stream)
{
	if (stream->program->is_corrupt || stream->program->is_unwanted)
		return false;
	if (stream->word)
		return true;
	if (stream->position == stream->nr_words && !find_words(stream))
		return false;

	const volatile uint64_t *words =
		bee_shared_block(stream->program->shared, stream->block)->words;
	uint64_t word = words[stream->position++];

	if (!(word & KIND_MASK) || nr_extra_words(word) > stream->nr_words - stream->position)
		return fail(stream);
	stream->time_ns += word >>
			   ((word & KIND_MASK) <= BEE_SHARED_END ? BEE_SHARED_KIND_BITS : 32);
	stream->word = word;
	return true;
}

size_t bee_stream_take(struct bee_stream *stream, uint64_t extra[BEE_SHARED_MAX_EXTRA_WORDS])
{
	struct bee_shared_block *block = bee_shared_block(stream->program->shared, stream->block);
	size_t count = nr_extra_words(stream->word);

	if (count)
		memcpy(extra, block->words + stream->position, count * sizeof(*extra));
	stream->position += (uint32_t)count;
	stream->word = 0;
	return count;
}

void bee_stream_destroy(struct bee_stream *stream)
{
	struct bee_program *program = stream->program;

	/* What is left in its chain is of no use to the next reader either. */
	stream->is_stale = true;
	if (!program->is_corrupt)
		find_words(stream);
	if (!program->is_corrupt && stream->is_closed) {
		BEE_RELEASE(program->shared->streams[stream->slot].state, BEE_STREAM_FREE);
		free_block(stream);
	}
	program->streams.at[stream->slot] = NULL;
	program->nr_streams--;
	free(stream);
}
