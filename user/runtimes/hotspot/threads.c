// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a Java thread's name. The kernel has only its first 15 bytes, and from Java 8 none. */
#include "base/utf8.h"
#include "runtimes/hotspot/jvm.h"

#define MAX_THREADS 32768
#define MAX_FIELDS 256
#define MAX_STREAM_BYTES 4096
#define MAX_NAME_UNITS 256
#define KLASS_OFFSET 8 /* in an object */
#define ARRAY_DATA_OFFSET 4 /* in the JVM's own arrays of small numbers */

/* Up to Java 17 a field is six numbers of 16 bits, the last two of which are its tagged offset. */
enum { FIELD_BYTES = 12, FIELD_NAME = 2, FIELD_OFFSET = 8, FIELD_TAG_BITS = 2 };
/* Later it is a run of numbers, to which each of these flags adds one. */
#define FIELD_OPTIONS (1 << 0 | 1 << 2 | 1 << 4)

static bool is_constant(struct bee_jvm *jvm, uint64_t klass, uint64_t index, const char *wanted)
{
	uint64_t pool = bee_jvm_word(&jvm->memory, klass + jvm->layout.klass.pool);
	struct bee_buf text = { 0 };
	bool is_same = bee_jvm_add_constant(jvm, pool, index, &text) &&
		       strcmp(bee_buf_text(&text), wanted) == 0;

	free(text.at);
	return is_same;
}

static uint64_t find_in_array(struct bee_jvm *jvm, uint64_t klass, uint64_t array, const char *name)
{
	struct bee_jvm_memory *memory = &jvm->memory;
	uint64_t count = bee_jvm_number(memory, klass + jvm->layout.klass.nr_fields, 2);

	for (uint64_t i = 0; i < BEE_MIN(count, MAX_FIELDS); i++) {
		uint64_t field = array + ARRAY_DATA_OFFSET + i * FIELD_BYTES;

		if (is_constant(jvm, klass, bee_jvm_number(memory, field + FIELD_NAME, 2), name))
			return bee_jvm_number(memory, field + FIELD_OFFSET, 4) >> FIELD_TAG_BITS;
	}
	return 0;
}

static uint64_t find_in_stream(struct bee_jvm *jvm, uint64_t klass, uint64_t array,
			       const char *name)
{
	uint8_t bytes[MAX_STREAM_BYTES];
	size_t size = (size_t)bee_jvm_number(&jvm->memory, array, 4);
	struct bee_cursor cur = bee_cursor(bytes, BEE_MIN(size, sizeof(bytes)));

	bee_jvm_read(&jvm->memory, array + ARRAY_DATA_OFFSET, bytes, bee_cursor_left(&cur));

	uint32_t count = bee_jvm_take_unsigned5(&cur, jvm->version);

	bee_jvm_take_unsigned5(&cur, jvm->version); /* the number of injected fields */
	for (uint32_t i = 0; i < count && !cur.failed; i++) {
		enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, NR_NUMBERS };
		uint32_t field[NR_NUMBERS];

		for (size_t j = 0; j < NR_NUMBERS; j++)
			field[j] = bee_jvm_take_unsigned5(&cur, jvm->version);
		if (is_constant(jvm, klass, field[NAME], name))
			return field[OFFSET];
		for (int left = __builtin_popcount(field[FLAGS] & FIELD_OPTIONS); left; left--)
			bee_jvm_take_unsigned5(&cur, jvm->version);
	}
	return 0;
}

/* The offset of a field in an instance of the class that @well_known points to, or 0. */
static uint64_t find_field(struct bee_jvm *jvm, uint64_t well_known, const char *name)
{
	uint64_t klass = bee_jvm_word(&jvm->memory, well_known);
	uint64_t array = bee_jvm_word(&jvm->memory, klass + jvm->layout.klass.fields);

	return jvm->version < 21 ? find_in_array(jvm, klass, array, name) :
				   find_in_stream(jvm, klass, array, name);
}

static struct bee_jvm_narrowing read_narrowing(struct bee_jvm *jvm, const char *flag, uint64_t base,
					       uint64_t shift)
{
	return (struct bee_jvm_narrowing){
		.is_on = bee_jvm_flag(&jvm->memory, &jvm->layout, flag, false),
		.base = bee_jvm_word(&jvm->memory, base),
		.shift = (unsigned int)bee_jvm_number(&jvm->memory, shift, 4) % 64,
	};
}

static void read_objects(struct bee_jvm *jvm)
{
	const struct bee_jvm_layout *layout = &jvm->layout;

	jvm->objects.oops =
		read_narrowing(jvm, "UseCompressedOops", layout->oop.base, layout->oop.shift);
	jvm->objects.klasses = read_narrowing(jvm, "UseCompressedClassPointers", layout->klass.base,
					      layout->klass.shift);
	jvm->objects.string_class = bee_jvm_word(&jvm->memory, layout->klass.string);
	jvm->objects.thread_name = find_field(jvm, jvm->layout.klass.thread, "name");
	jvm->objects.string_value = find_field(jvm, jvm->layout.klass.string, "value");
	jvm->objects.string_coder = find_field(jvm, jvm->layout.klass.string, "coder");
	jvm->objects.is_read = true;
}

/* Replaces each of @words with the one at @offset from it. */
static void follow(struct bee_jvm *jvm, uint64_t *words, size_t count, uint64_t offset)
{
	for (size_t i = 0; i < count; i++)
		words[i] = words[i] ? words[i] + offset : 0;
	if (!bee_peek_words_anew(jvm->memory.target, words, count))
		memset(words, 0, count * sizeof(*words));
}

/* Gives their number. */
static size_t list_threads(struct bee_jvm *jvm, uint64_t *threads, size_t room)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_memory *memory = &jvm->memory;
	size_t count = 0;

	if (jvm->version < 17) {
		for (uint64_t thread = bee_jvm_word(memory, layout->thread.first);
		     thread && count < room;
		     thread = bee_jvm_word(memory, thread + layout->thread.next))
			threads[count++] = thread;
		return count;
	}

	uint64_t list = bee_jvm_word(memory, layout->thread.list);

	count = (size_t)bee_jvm_number(memory, list + layout->thread.list_len, 4);
	count = BEE_MIN(count, room);
	bee_jvm_read(memory, bee_jvm_word(memory, list + layout->thread.list_data), threads,
		     count * sizeof(*threads));
	return count;
}

bool bee_jvm_has_started(struct bee_jvm *jvm)
{
	uint64_t thread;

	return list_threads(jvm, &thread, 1) &&
	       bee_jvm_word(&jvm->memory, thread + jvm->layout.thread.object);
}

static void scan_threads(struct bee_jvm *jvm)
{
	uint64_t *threads = bee_realloc(NULL, MAX_THREADS, sizeof(*threads));
	size_t count = list_threads(jvm, threads, MAX_THREADS);
	uint64_t *tids = bee_memdup(threads, count * sizeof(*threads));

	follow(jvm, tids, count, jvm->layout.thread.os_thread);
	follow(jvm, tids, count, jvm->layout.thread.tid);
	bee_map_free(&jvm->objects.threads);
	for (size_t i = 0; i < count; i++)
		if (tids[i])
			bee_map_put(&jvm->objects.threads, (uint32_t)tids[i], threads[i]);
	jvm->objects.scanned_ns = jvm->lifetimes.after.time_ns;
	free(tids);
	free(threads);
}

/* Starts @path afresh. */
static bool has_tid(struct bee_jvm *jvm, uint64_t thread, uint32_t tid,
		    struct bee_jvm_lifetime *path)
{
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;

	*path = (struct bee_jvm_lifetime){ 0 };

	uint64_t os_thread = thread ? bee_jvm_witness(lifetimes, path,
						      thread + jvm->layout.thread.os_thread, 8) :
				      0;

	return os_thread &&
	       bee_jvm_witness(lifetimes, path, os_thread + jvm->layout.thread.tid, 4) == tid;
}

static uint64_t find_thread(struct bee_jvm *jvm, uint32_t tid, struct bee_jvm_lifetime *path)
{
	uint64_t thread = bee_map_get(&jvm->objects.threads, tid);

	if (has_tid(jvm, thread, tid, path))
		return thread;
	if (jvm->objects.scanned_ns == jvm->lifetimes.after.time_ns)
		return 0;
	scan_threads(jvm);
	thread = bee_map_get(&jvm->objects.threads, tid);
	return has_tid(jvm, thread, tid, path) ? thread : 0;
}

static size_t size_of(const struct bee_jvm_narrowing *narrowing)
{
	return narrowing->is_on ? 4 : 8;
}

static uint64_t widen(const struct bee_jvm_narrowing *narrowing, uint64_t value)
{
	return narrowing->is_on && value ? narrowing->base + (value << narrowing->shift) : value;
}

static uint64_t read_oop(struct bee_jvm *jvm, uint64_t address, struct bee_jvm_lifetime *path)
{
	const struct bee_jvm_narrowing *oops = &jvm->objects.oops;

	return widen(oops, bee_jvm_witness(&jvm->lifetimes, path, address, size_of(oops)));
}

static bool is_string(struct bee_jvm *jvm, uint64_t object)
{
	const struct bee_jvm_narrowing *klasses = &jvm->objects.klasses;

	return widen(klasses, bee_jvm_number(&jvm->memory, object + KLASS_OFFSET,
					     size_of(klasses))) == jvm->objects.string_class;
}

static bool add_string(struct bee_jvm *jvm, uint64_t string, struct bee_jvm_lifetime *path,
		       struct bee_buf *out)
{
	const struct bee_jvm_objects *objects = &jvm->objects;
	struct bee_jvm_memory *memory = &jvm->memory;
	uint64_t array = read_oop(jvm, string + objects->string_value, path);
	uint64_t length = array + KLASS_OFFSET + size_of(&objects->klasses);
	/* Java 8 has an array of char; the others have bytes, and say how they are coded. */
	bool is_wide = jvm->version == 8 ||
		       bee_jvm_number(memory, string + objects->string_coder, 1);
	uint64_t size = bee_jvm_number(memory, length, 4) * (jvm->version == 8 ? 2 : 1);
	uint16_t units[MAX_NAME_UNITS];

	size = BEE_MIN(size, is_wide ? sizeof(units) : MAX_NAME_UNITS);
	if (!size || !bee_jvm_read(memory, (length + 8) & ~(uint64_t)7, units, (size_t)size))
		return false;
	if (is_wide)
		bee_buf_add_utf16(out, units, (size_t)size / 2);
	for (size_t i = 0; !is_wide && i < size; i++)
		bee_buf_add_utf8(out, ((const uint8_t *)units)[i]);
	return true;
}

static bool read_name(struct bee_jvm *jvm, uint64_t thread, struct bee_jvm_lifetime *path,
		      struct bee_buf *out)
{
	jvm->memory.has_failed = false;

	uint64_t object =
		bee_jvm_witness(&jvm->lifetimes, path, thread + jvm->layout.thread.object, 8);

	if (jvm->version >= 17)
		object = bee_jvm_witness(&jvm->lifetimes, path, object, 8);

	uint64_t string = read_oop(jvm, object + jvm->objects.thread_name, path);

	return is_string(jvm, string) && add_string(jvm, string, path, out) &&
	       !jvm->memory.has_failed;
}

bool bee_jvm_thread_name(struct bee_jvm *jvm, uint32_t tid, struct bee_jvm_lifetime *path,
			 struct bee_buf *out)
{
	if (jvm->lifetimes.is_gone || bee_jvm_is_unchanged(&jvm->lifetimes, path))
		return false;
	if (!jvm->objects.is_read)
		read_objects(jvm);
	/* A page from before the objects came to lie in it would hold anything. */
	bee_peek_forget(jvm->memory.target);

	uint64_t thread = jvm->objects.thread_name ? find_thread(jvm, tid, path) : 0;

	/* The collector may move the objects meanwhile, or the thread may end. */
	path->has_ended = !thread || !read_name(jvm, thread, path, out) ||
			  !bee_jvm_is_unchanged(&jvm->lifetimes, path);
	return !path->has_ended;
}
