// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a Java method's name, source file and table of lines. */
#include "runtimes/hotspot/jvm.h"

#define HAS_LINES 1 /* among a ConstMethod's flags */
#define MAX_LINE_TABLE_BYTES (64 * BEE_KIB)
#define MAX_SYMBOL_BYTES 1024
/* In a table of lines, a pair that does not fit in one byte. */
#define WIDE_PAIR 0xff
/* A method's witnesses lead to its constant pool, and from there to its class. */
#define POOL_WITNESS 2

static bool add_symbol(struct bee_jvm *jvm, uint64_t symbol, struct bee_buf *out)
{
	size_t size = (size_t)bee_jvm_number(&jvm->memory, symbol + jvm->layout.symbol.length, 2);
	uint8_t bytes[MAX_SYMBOL_BYTES];

	size = BEE_MIN(size, sizeof(bytes));
	/* The JVM's UTF-8 has no zero bytes. */
	if (!size || !bee_jvm_read(&jvm->memory, symbol + jvm->layout.symbol.body, bytes, size) ||
	    memchr(bytes, 0, size))
		return false;
	bee_buf_add(out, bytes, size);
	return true;
}

bool bee_jvm_add_constant(struct bee_jvm *jvm, uint64_t pool, uint64_t index, struct bee_buf *out)
{
	uint64_t entry = pool + jvm->layout.pool.bytes + index * sizeof(uint64_t);

	return index && add_symbol(jvm, bee_jvm_word(&jvm->memory, entry), out);
}

/* In its package's folder, where the sources of a project have it. */
static uint32_t read_file_name(struct bee_jvm *jvm, uint64_t pool, uint64_t klass,
			       const char *class_name)
{
	uint64_t index = jvm->version < 17 ? klass + jvm->layout.klass.file :
					     pool + jvm->layout.pool.file;
	const char *last_slash = strrchr(class_name, '/');
	struct bee_buf path = { 0 };
	uint32_t id = 0;

	if (last_slash)
		bee_buf_add(&path, class_name, (size_t)(last_slash + 1 - class_name));
	if (bee_jvm_add_constant(jvm, pool, bee_jvm_number(&jvm->memory, index, 2), &path))
		id = bee_intern(&jvm->texts, path.at, path.len);
	free(path.at);
	return id;
}

/* A hidden class, such as a lambda's, has its address in its name. That would part equal stacks. */
static void make_class_name(struct bee_buf *name)
{
	const char *text = bee_buf_text(name), *address = strstr(text, "+0x");

	if (address)
		name->len = (size_t)(address - text);
	bee_vec_for_each(byte, name)
		*byte = *byte == '/' ? '.' : *byte;
}

/* Appends its name and a dot. */
static bool read_class(struct bee_jvm *jvm, uint64_t pool, struct bee_jvm_method *method,
		       struct bee_buf *name)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	struct bee_jvm_lifetime *lifetime = &method->lifetime;
	uint64_t klass = bee_jvm_witness(lifetimes, lifetime, pool + layout->pool.holder, 8);

	if (lifetimes->class_id_offset)
		method->class_id = bee_jvm_witness_class(lifetimes, lifetime, klass);
	if (!add_symbol(jvm, bee_jvm_word(&jvm->memory, klass + layout->klass.name), name))
		return false;
	method->file = read_file_name(jvm, pool, klass, bee_buf_text(name));
	make_class_name(name);
	bee_buf_add_text(name, ".");
	method->class_bytes = (uint32_t)name->len;
	return true;
}

/* The same without reading, from another method of the class. The settling checks its witnesses. */
static bool borrow_class(struct bee_jvm *jvm, uint64_t pool, struct bee_jvm_method *method,
			 struct bee_buf *name)
{
	const struct bee_jvm_method *sibling =
		bee_map_get_ptr(&jvm->methods, bee_map_get(&jvm->siblings, pool));
	struct bee_jvm_lifetime *lifetime = &method->lifetime;

	if (!sibling || !sibling->class_id || sibling->lifetime.has_ended ||
	    sibling->lifetime.witnesses[POOL_WITNESS].value != pool)
		return false;
	for (size_t i = POOL_WITNESS + 1; i < sibling->lifetime.nr_witnesses; i++)
		lifetime->witnesses[lifetime->nr_witnesses++] = sibling->lifetime.witnesses[i];
	method->class_id = sibling->class_id;
	method->file = sibling->file;
	method->class_bytes = sibling->class_bytes;
	bee_buf_add(name, bee_intern_get(&jvm->texts, sibling->function), sibling->class_bytes);
	return true;
}

static void read_names(struct bee_jvm *jvm, uint64_t constant, struct bee_jvm_method *method)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	struct bee_jvm_lifetime *lifetime = &method->lifetime;
	uint64_t index = bee_jvm_witness(lifetimes, lifetime, constant + layout->method.name, 2);
	uint64_t pool = bee_jvm_witness(lifetimes, lifetime, constant + layout->method.pool, 8);
	struct bee_buf name = { 0 };

	if ((borrow_class(jvm, pool, method, &name) || read_class(jvm, pool, method, &name)) &&
	    bee_jvm_add_constant(jvm, pool, index, &name))
		method->function = bee_intern(&jvm->texts, name.at, name.len);
	free(name.at);
}

static uint32_t take_signed(const struct bee_jvm *jvm, struct bee_cursor *cur)
{
	uint32_t coded = bee_jvm_take_unsigned5(cur, jvm->version);

	return coded >> 1 ^ -(coded & 1);
}

/* The table follows the bytecode. Each pair is a step from the last, and a zero ends them. */
static void read_lines(struct bee_jvm *jvm, uint64_t constant, const struct bee_jvm_method *method,
		       struct bee_buf *out)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	uint64_t start = method->bytecode + method->bytecode_bytes;
	uint64_t nr_words = bee_jvm_number(&jvm->memory, constant + layout->method.size, 4);
	uint64_t end = constant + nr_words * sizeof(uint64_t);

	if (!(bee_jvm_number(&jvm->memory, constant + layout->method.flags, 1) & HAS_LINES) ||
	    end <= start)
		return;

	size_t size = (size_t)BEE_MIN(end - start, MAX_LINE_TABLE_BYTES);
	uint8_t *table = bee_alloc(size, 1);
	struct bee_cursor cur = bee_cursor(table, size);
	struct bee_jvm_line pair = { 0 };

	bee_jvm_read(&jvm->memory, start, table, size);
	for (uint64_t step; (step = bee_take_le(&cur, 1));) {
		pair.bci += (uint16_t)(step == WIDE_PAIR ? take_signed(jvm, &cur) : step >> 3);
		pair.line += (uint16_t)(step == WIDE_PAIR ? take_signed(jvm, &cur) : step & 7);
		bee_buf_add(out, &pair, sizeof(pair));
	}
	free(table);
}

static size_t bytes_of(const struct bee_jvm_method *method)
{
	return sizeof(*method) + method->nr_lines * sizeof(*method->lines);
}

static struct bee_jvm_method *read_method(struct bee_jvm *jvm, uint64_t address)
{
	const struct bee_jvm_layout *layout = &jvm->layout;
	struct bee_jvm_method head = { 0 }, *method = NULL;
	struct bee_buf lines = { 0 };

	jvm->memory.has_failed = false;

	uint64_t constant = bee_jvm_witness(&jvm->lifetimes, &head.lifetime,
					    address + layout->method.constant, 8);

	if (!constant)
		return NULL;
	head.bytecode = constant + layout->method.bytes;
	head.bytecode_bytes =
		(uint32_t)bee_jvm_number(&jvm->memory, constant + layout->method.code_size, 2);
	read_names(jvm, constant, &head);
	if (head.function)
		read_lines(jvm, constant, &head, &lines);
	if (head.function && !jvm->memory.has_failed) {
		head.nr_lines = (uint32_t)(lines.len / sizeof(*head.lines));
		method = bee_alloc(1, bytes_of(&head));
		*method = head;
		if (lines.len)
			memcpy(method->lines, lines.at, lines.len);
	}
	free(lines.at);
	return method;
}

/* Without an id, a new class can match all of an old one's witnesses. Only its names then tell. */
static bool must_be_read_again(const struct bee_jvm *jvm, const struct bee_jvm_method *method)
{
	const struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;

	return !method->class_id && !lifetimes->is_gone && !method->lifetime.is_pending &&
	       method->lifetime.until_ns < lifetimes->after.time_ns &&
	       bee_jvm_may_be_unloaded(lifetimes, &method->lifetime);
}

static bool are_alike(const struct bee_jvm_method *a, const struct bee_jvm_method *b)
{
	return a->function == b->function && a->file == b->file && a->bytecode == b->bytecode &&
	       a->nr_lines == b->nr_lines &&
	       memcmp(a->lines, b->lines, a->nr_lines * sizeof(*a->lines)) == 0;
}

/* @old had its address, or is NULL. */
static void begin_method(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_method *method,
			 const struct bee_jvm_method *old)
{
	bool is_old = method->class_id && method->class_id <= lifetimes->before.class_id;

	if (old && !method->class_id && !old->lifetime.is_new && are_alike(method, old))
		bee_jvm_resume_lifetime(lifetimes, &method->lifetime, &old->lifetime);
	else
		bee_jvm_begin_lifetime(lifetimes, &method->lifetime, is_old,
				       old ? &old->lifetime : NULL);
}

struct bee_jvm_method *bee_jvm_method_at(struct bee_jvm *jvm, uint64_t address)
{
	struct bee_jvm_lifetimes *lifetimes = &jvm->lifetimes;
	struct bee_jvm_method *old = bee_map_get_ptr(&jvm->methods, address), *method;

	if (old && !must_be_read_again(jvm, old) && bee_jvm_method_lasts(lifetimes, &old->lifetime))
		return old;
	if (lifetimes->is_gone || !address || address % sizeof(uint64_t) ||
	    !(method = read_method(jvm, address)))
		return NULL;
	begin_method(lifetimes, method, old);
	lifetimes->seen_class_id = BEE_MAX(lifetimes->seen_class_id, method->class_id);
	jvm->record_bytes += bytes_of(method) - (old ? bytes_of(old) : 0);
	bee_map_put_ptr(&jvm->methods, address, method);
	bee_map_put(&jvm->siblings, method->lifetime.witnesses[POOL_WITNESS].value, address);
	free(old);
	return method;
}

uint32_t bee_jvm_line_at(const struct bee_jvm_method *method, int32_t bci)
{
	const struct bee_jvm_line *best = NULL;

	bci = BEE_MAX(bci, 0);
	/* They need not be in order. */
	for (const struct bee_jvm_line *pair = method->lines;
	     pair < method->lines + method->nr_lines; pair++) {
		if (pair->bci == bci)
			return pair->line;
		if (pair->bci < bci && (!best || pair->bci >= best->bci))
			best = pair;
	}
	return best ? best->line : 0;
}
