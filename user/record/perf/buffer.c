// SPDX-License-Identifier: GPL-2.0-or-later
/* One CPU's ring buffer of perf, which any number of events write to. */
#include "record/perf/buffer.h"

#include <endian.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/perf/perf_events.h"

#define PREFETCHED_BYTES 256

static size_t page_bytes(void)
{
	return (size_t)getpagesize();
}

int bee_perf_buffer_map(struct bee_perf_buffer *buffer, int fd, uint32_t cpu, size_t data_bytes,
			struct bee_error *err)
{
	void *base =
		mmap(NULL, page_bytes() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (base == MAP_FAILED) {
		int code = errno;

		close(fd);
		return bee_fail(
			err, code,
			"cannot map a perf buffer: %s; raise kernel.perf_event_mlock_kb, or 'ulimit -l'",
			strerror(code));
	}
	*buffer = (struct bee_perf_buffer){
		.base = base, .data_bytes = data_bytes, .cpu = cpu, .fd = fd
	};
	return 0;
}

/* A followed thread's event cannot own the buffer, since it hangs up when that thread ends. */
int bee_perf_buffer_open(struct bee_perf_buffer *buffer, uint32_t cpu, size_t data_bytes,
			 uint32_t wake_bytes, struct bee_error *err)
{
	int fd = bee_perf_event_open((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
							       .config = PERF_COUNT_SW_DUMMY,
							       .disabled = 1,
							       .exclude_kernel = 1,
							       .watermark = 1,
							       .wakeup_watermark = wake_bytes },
				     0, (int)cpu);

	if (fd < 0)
		return bee_perf_fail_open(err, "open a buffer");
	return bee_perf_buffer_map(buffer, fd, cpu, data_bytes, err);
}

void bee_perf_buffer_close(struct bee_perf_buffer *buffer)
{
	if (!buffer->base)
		return;
	bee_vec_for_each(fd, &buffer->events)
		close(*fd);
	munmap(buffer->base, page_bytes() + buffer->data_bytes);
	close(buffer->fd);
	bee_vec_free(&buffer->events);
	bee_vec_free(&buffer->joined);
	*buffer = (struct bee_perf_buffer){ 0 };
}

int bee_perf_buffer_attach(struct bee_perf_buffer *buffer, struct perf_event_attr attr,
			   const struct bee_ids *threads, const char *filter)
{
	attr.inherit = threads != NULL;
	for (size_t i = 0; i < (threads ? threads->len : 1); i++) {
		int fd = bee_perf_event_open(attr, threads ? (pid_t)threads->at[i] : -1,
					     (int)buffer->cpu);

		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd < 0)
			return -1;
		bee_vec_push(&buffer->events, fd);
		if ((filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0) ||
		    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) < 0)
			return -1;
	}
	return 0;
}

void bee_perf_buffer_stop(const struct bee_perf_buffer *buffer)
{
	bee_vec_for_each(fd, &buffer->events)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void bee_perf_buffer_resume(const struct bee_perf_buffer *buffer)
{
	bee_vec_for_each(fd, &buffer->events)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* A 32-bit CPU may have no 64-bit atomics. perf masks both positions, so their low halves serve. */
static unsigned long *low_word(__u64 *position)
{
	return (unsigned long *)position + (BYTE_ORDER == BIG_ENDIAN && sizeof(long) == 4);
}

void bee_perf_buffer_look(struct bee_perf_buffer *buffer)
{
	struct perf_event_mmap_page *control = buffer->base;

	if (!control)
		return;
	/* Pairs with the kernel's write barrier before it moves the head. */
	buffer->head = __atomic_load_n(low_word(&control->data_head), __ATOMIC_ACQUIRE);
	/* The head wraps with the kernel's word, which may not be ours. The low half always serves. */
	buffer->tail = (uint32_t)*low_word(&control->data_tail);
}

bool bee_perf_buffer_peek(struct bee_perf_buffer *buffer, struct bee_cursor *out)
{
	if (buffer->tail == (uint32_t)buffer->head)
		return false;

	const uint8_t *data = (const uint8_t *)buffer->base + page_bytes();
	size_t offset = buffer->tail & (buffer->data_bytes - 1);
	/* Records are aligned to 8 bytes, so a header never wraps. */
	size_t size = ((const struct perf_event_header *)(data + offset))->size;
	size_t first = buffer->data_bytes - offset;

	/* Another CPU has written the ring, and no hardware foresees a step over a stack copy. */
	for (size_t ahead = 0; ahead < PREFETCHED_BYTES; ahead += BEE_CACHE_LINE_BYTES)
		__builtin_prefetch(data + ((offset + size + ahead) & (buffer->data_bytes - 1)));
	if (size <= first) {
		*out = bee_cursor(data + offset, size);
		return true;
	}
	buffer->joined.len = 0;
	bee_buf_add(&buffer->joined, data + offset, first);
	bee_buf_add(&buffer->joined, data, size - first);
	*out = bee_cursor(buffer->joined.at, size);
	return true;
}

void bee_perf_buffer_consume(struct bee_perf_buffer *buffer, struct bee_cursor record)
{
	struct perf_event_mmap_page *control = buffer->base;

	buffer->tail += (uint32_t)bee_cursor_left(&record);
	/* Finish reading before the kernel may reuse the bytes. Pairs with its load of the tail. */
	__atomic_store_n(low_word(&control->data_tail),
			 buffer->head - ((uint32_t)buffer->head - buffer->tail), __ATOMIC_RELEASE);
}

size_t bee_perf_buffer_bytes_since(const struct bee_perf_buffer *buffer, uint32_t position)
{
	struct perf_event_mmap_page *control = buffer->base;

	return (uint32_t)__atomic_load_n(low_word(&control->data_head), __ATOMIC_RELAXED) -
	       position;
}
