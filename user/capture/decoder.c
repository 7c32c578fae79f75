// SPDX-License-Identifier: MIT
/* Decodes a chunk's records, and turns its segment's ids into those of the whole capture. */
#include "capture/decoder.h"

/* Room for the kernel's frames above the deepest user stack. */
#define MAX_STACK_DEPTH (BEE_MAX_FRAMES + 1024)
#define MAX_INLINE_DEPTH 1024

void bee_decoder_init(struct bee_capture *capture)
{
	capture->decoder = bee_new(struct bee_decoder);
	(void)bee_vec_slot(&capture->files, 0);
	(void)bee_vec_slot(&capture->frames, 0);
	(void)bee_vec_slot(&capture->frame_names, 0);
	(void)bee_vec_slot(&capture->waits, 0);
	(void)bee_vec_slot(&capture->stacks, 0);
	(void)bee_vec_slot(&capture->processes, 0);
	(void)bee_vec_slot(&capture->threads, 0);
	(void)bee_vec_slot(&capture->decoder->stack_depths, 0);
}

void bee_decoder_free(struct bee_decoder *decoder)
{
	bee_scanner_free(&decoder->scanner);
	bee_serial_ids_free(&decoder->files);
	bee_serial_ids_free(&decoder->processes);
	bee_serial_ids_free(&decoder->threads);
	bee_map_free(&decoder->stacks);
	bee_serial_ids_free(&decoder->waits);
	free(decoder->defined.at);
	bee_frame_ids_free(&decoder->frames);
	for (size_t kind = 0; kind < BEE_NR_ID_KINDS; kind++)
		free(decoder->ids[kind].at);
	free(decoder->stack_depths.at);
	free(decoder->thread_by_cpu.at);
	free(decoder);
}

static uint32_t capture_id(const struct bee_decoder *decoder, enum bee_field_kind kind,
			   uint64_t segment_id, struct bee_cursor *cur)
{
	if (segment_id < decoder->ids[kind].len)
		return decoder->ids[kind].at[segment_id];
	bee_cursor_fail(cur);
	return 0;
}

/* Fields that an older writer did not know are 0; those of a newer one are passed over. */
static void take_fields(const struct bee_capture *capture, struct bee_cursor *from,
			struct bee_event *event)
{
	struct bee_cursor rest = *from, *cur = &rest; /* which can thus stay in registers */
	const struct bee_decoder *decoder = capture->decoder;
	const struct bee_schema *schema = &bee_schemas[event->type];
	unsigned int stored = decoder->nr_fields[event->type];

	for (unsigned int i = 0; i < schema->nr_fields; i++) {
		const struct bee_field *field = &schema->fields[i];
		void *place = (char *)event + field->offset;
		uint64_t value = i < stored ? bee_take_varint(cur) : 0;

		if (field->kind < BEE_NR_ID_KINDS)
			*(uint32_t *)place = capture_id(decoder, field->kind, value, cur);
		else if (field->kind == BEE_FIELD_U64)
			*(uint64_t *)place = value;
		else if (field->kind == BEE_FIELD_CPU ? value < capture->machine.nr_cpus :
							!field->limit || value < field->limit)
			*(uint32_t *)place = (uint32_t)value;
		else
			bee_cursor_fail(cur);
	}
	for (unsigned int i = schema->nr_fields; i < stored; i++)
		bee_take_varint(cur);
	*from = rest;
}

static void forget_ids(struct bee_decoder *decoder, enum bee_field_kind kind)
{
	if (kind == BEE_FIELD_PROCESS || kind == BEE_FIELD_THREAD || kind == BEE_FIELD_WAIT)
		for (size_t i = 1; i < decoder->ids[kind].len; i++)
			decoder->defined.at[decoder->ids[kind].at[i]] = 0;
	decoder->ids[kind].len = 0;
	bee_vec_push(&decoder->ids[kind], 0);
}

static void begin_segment(struct bee_decoder *decoder, struct bee_cursor *cur)
{
	uint64_t nr_types = bee_take_varint(cur);

	memset(decoder->nr_fields, 0, sizeof(decoder->nr_fields));
	for (uint64_t type = 0; type < nr_types && !cur->failed; type++) {
		uint8_t nr_fields = (uint8_t)bee_take_varint(cur);

		if (type < BEE_NR_EVENT_TYPES)
			decoder->nr_fields[type] = nr_fields;
	}
	for (size_t kind = 0; kind < BEE_NR_ID_KINDS; kind++)
		forget_ids(decoder, kind);
	decoder->thread_by_cpu.len = 0;
	decoder->cpu = 0;
}

/* Only the first record of a process, thread or wait in a segment gives it an id there. */
static uint32_t define(struct bee_decoder *decoder, enum bee_field_kind kind,
		       struct bee_serial_ids *ids, uint32_t serial)
{
	uint32_t id = bee_serial_id(ids, serial);
	uint16_t *kinds = bee_vec_slot(&decoder->defined, id);

	_Static_assert(BEE_NR_ID_KINDS <= 16, "each kind needs a bit");
	if (!(*kinds >> kind & 1))
		bee_vec_push(&decoder->ids[kind], id);
	*kinds |= (uint16_t)(1U << kind);
	return id;
}

static void take_text(struct bee_capture *capture, struct bee_cursor *cur)
{
	uint64_t size = bee_take_varint(cur);
	const void *bytes = bee_take_bytes(cur, size);

	if (!cur->failed)
		bee_vec_push(&capture->decoder->ids[BEE_FIELD_TEXT],
			     bee_intern(&capture->texts, bytes, (size_t)size));
}

static void add_file(struct bee_capture *capture, const struct bee_file_info *file)
{
	uint32_t id = bee_serial_id(&capture->decoder->files, file->serial);

	if (id == capture->files.len)
		bee_vec_push(&capture->files, *file);
	bee_vec_push(&capture->decoder->ids[BEE_FIELD_FILE], id);
}

static void add_wait(struct bee_capture *capture, const struct bee_wait_info *wait)
{
	struct bee_decoder *decoder = capture->decoder;
	uint32_t id = define(decoder, BEE_FIELD_WAIT, &decoder->waits, wait->serial);

	if (decoder->is_opening)
		*bee_vec_slot(&capture->waits, id) = *wait;
}

static uint32_t find_or_add_frame(struct bee_capture *capture, const struct bee_frame *frame)
{
	bool is_new;
	uint32_t id = bee_frame_id(&capture->decoder->frames, frame->file, frame->offset, &is_new);

	if (is_new) {
		bee_vec_push(&capture->frames, *frame);
		bee_vec_push(&capture->frame_names, (struct bee_name_range){ 0 });
	}
	return id;
}

static bool add_name(struct bee_capture *capture, const struct bee_name_info *name)
{
	struct bee_name_range *range = &capture->frame_names.at[name->frame];
	uint32_t end = (uint32_t)capture->names.len;

	if (!(name->flags & BEE_NAME_INLINED)) {
		/* Overwrite the earlier name, since every segment names its kernel frames again. */
		*range = (struct bee_name_range){ range->count ? range->first : end, 1 };
		*bee_vec_slot(&capture->names, range->first) = *name;
		return true;
	}
	if (!range->count || range->count >= MAX_INLINE_DEPTH)
		return false;
	if (range->first + range->count != end) {
		for (uint32_t i = 0; i < range->count; i++)
			bee_vec_push(&capture->names, capture->names.at[range->first + i]);
		range->first = end;
	}
	range->count++;
	bee_vec_push(&capture->names, *name);
	return true;
}

/*
 * Whether @def is a new file, frame or wait after the opening, when users take those tables as
 * complete.
 */
static bool comes_too_late(struct bee_decoder *decoder, const struct bee_event *def)
{
	if (decoder->is_opening)
		return false;
	if (def->type == BEE_DEF_FILE)
		return !bee_serial_find(&decoder->files, def->file.serial);
	if (def->type == BEE_DEF_WAIT)
		return !bee_serial_find(&decoder->waits, def->wait.serial);
	return def->type == BEE_DEF_FRAME &&
	       !bee_map_get(bee_vec_slot(&decoder->frames.by_file, def->frame.file),
			    def->frame.offset);
}

static bool absorb(struct bee_capture *capture, const struct bee_event *def)
{
	if (comes_too_late(capture->decoder, def))
		return false;
	switch (def->type) {
	case BEE_DEF_MACHINE:
		if (!capture->machine.nr_cpus)
			capture->machine = def->machine;
		return def->machine.nr_cpus != 0;
	case BEE_DEF_FILE:
		add_file(capture, &def->file);
		return true;
	case BEE_DEF_FRAME:
		if (def->frame.file)
			bee_vec_push(&capture->decoder->ids[BEE_FIELD_FRAME],
				     find_or_add_frame(capture, &def->frame));
		return def->frame.file != 0;
	case BEE_DEF_WAIT:
		add_wait(capture, &def->wait);
		return true;
	case BEE_DEF_NAME:
		return def->name.frame &&
		       (!capture->decoder->is_opening || add_name(capture, &def->name));
	default:
		return false;
	}
}

bool bee_decode_tables(struct bee_capture *capture)
{
	struct bee_decoder *decoder = capture->decoder;
	struct bee_cursor cur = bee_cursor(decoder->scanner.tables.at, decoder->scanner.tables.len);

	if (!decoder->scanner.chunk.index)
		begin_segment(decoder, &cur);
	while (bee_cursor_left(&cur)) {
		struct bee_event def = { .type = (uint32_t)bee_take_le(&cur, 1) };

		if (def.type == BEE_DEF_TEXT) {
			take_text(capture, &cur);
			continue;
		}
		if (def.type >= BEE_NR_EVENT_TYPES)
			return false;
		take_fields(capture, &cur, &def);
		if (cur.failed || !absorb(capture, &def))
			return false;
	}
	return !cur.failed;
}

/* Most nodes directly follow their caller. Those are found there, and stay out of the map. */
static uint32_t find_stack(const struct bee_capture *capture, struct bee_stack_node node,
			   uint64_t key)
{
	const struct bee_stack_node *next = &capture->stacks.at[node.caller + 1];

	if (node.caller && node.caller + 1 == capture->stacks.len)
		return 0;
	if (node.caller && next->caller == node.caller && next->frame == node.frame)
		return node.caller + 1;
	return (uint32_t)bee_map_get(&capture->decoder->stacks, key);
}

/* The id of the stack that ends in @node, or 0 if it would be too deep. */
static uint32_t find_or_add_stack(struct bee_capture *capture, struct bee_stack_node node)
{
	struct bee_decoder *decoder = capture->decoder;
	uint64_t key = bee_pair(node.caller, node.caller ? node.frame : node.stop);
	uint32_t id = find_stack(capture, node, key);

	if (id || decoder->stack_depths.at[node.caller] >= MAX_STACK_DEPTH)
		return id;
	if (node.caller)
		node.stop = capture->stacks.at[node.caller].stop;
	id = (uint32_t)capture->stacks.len;
	if (!node.caller || id != node.caller + 1)
		bee_map_put(&decoder->stacks, key, id);
	bee_vec_push(&capture->stacks, node);
	bee_vec_push(&decoder->stack_depths, decoder->stack_depths.at[node.caller] + 1);
	return id;
}

uint32_t bee_capture_add_root(struct bee_capture *capture, enum bee_stop stop)
{
	return find_or_add_stack(capture, (struct bee_stack_node){ .stop = stop });
}

uint32_t bee_capture_add_call(struct bee_capture *capture, uint32_t caller, uint32_t file,
			      uint64_t offset)
{
	uint32_t frame = find_or_add_frame(capture, &(struct bee_frame){ file, offset });

	return find_or_add_stack(capture, (struct bee_stack_node){ caller, frame });
}

static bool add_stack(struct bee_capture *capture, struct bee_stack_node node)
{
	struct bee_decoder *decoder = capture->decoder;
	size_t segment_id = decoder->ids[BEE_FIELD_STACK].len;

	if (node.caller >= segment_id || !node.caller != !node.frame)
		return false;
	if (node.caller)
		node.caller = decoder->ids[BEE_FIELD_STACK].at[segment_id - node.caller];

	bool is_left_out = node.is_folded && node.caller && capture->folds_frames;
	uint32_t id = is_left_out ? node.caller : find_or_add_stack(capture, node);

	bee_vec_push(&decoder->ids[BEE_FIELD_STACK], id);
	return id;
}

static bool add_copy(struct bee_capture *capture, uint32_t stack, size_t size)
{
	const void *bytes = bee_take_bytes(&capture->decoder->events, size);

	if (!bytes || !stack)
		return false;
	if (capture->unwind_copy)
		stack = capture->unwind_copy(capture->unwind_context, stack, bytes, size);
	bee_vec_push(&capture->decoder->ids[BEE_FIELD_STACK], stack);
	return true;
}

static void take_place(struct bee_capture *capture, unsigned int tag)
{
	struct bee_decoder *decoder = capture->decoder;
	struct bee_cursor *cur = &decoder->events;
	uint64_t cpu = tag & BEE_TAG_CPU ? bee_take_varint(cur) : decoder->cpu;

	if (cpu >= capture->machine.nr_cpus) {
		bee_cursor_fail(cur);
		return;
	}

	uint32_t *thread = bee_vec_slot(&decoder->thread_by_cpu, cpu);

	if (tag & BEE_TAG_THREAD)
		*thread = capture_id(decoder, BEE_FIELD_THREAD, bee_take_varint(cur), cur);
	decoder->event.cpu = decoder->cpu = (uint32_t)cpu;
	decoder->event.thread = *thread;
}

static bool take_record(struct bee_capture *capture)
{
	struct bee_decoder *decoder = capture->decoder;
	struct bee_cursor *cur = &decoder->events;
	struct bee_event *event = &decoder->event;
	unsigned int tag = *cur->at++;

	event->type = tag & BEE_TAG_TYPE;
	if (event->type >= BEE_NR_EVENT_TYPES)
		return false;

	enum bee_placement placement = bee_schemas[event->type].placement;

	if (placement >= BEE_TIMED) {
		uint64_t step_ns = bee_take_varint(cur);

		if (step_ns > decoder->scanner.chunk.until_ns - decoder->time_ns)
			return false;
		event->time_ns = decoder->time_ns += step_ns;
	}
	if (placement == BEE_ON_CPU)
		take_place(capture, tag);
	else
		event->cpu = event->thread = 0;
	/* Marks share one struct, and each type fills only some of it. */
	if (bee_is_mark(event->type))
		event->mark = (struct bee_mark){ 0 };
	take_fields(capture, cur, event);
	return !cur->failed && placement != BEE_IN_TABLES;
}

static bool apply(struct bee_capture *capture, struct bee_event *event)
{
	struct bee_decoder *decoder = capture->decoder;

	switch (event->type) {
	case BEE_EVENT_SWITCH:
		decoder->thread_by_cpu.at[event->cpu] = event->sched_switch.next;
		return true;
	case BEE_DEF_STACK:
		return add_stack(capture, event->node);
	case BEE_DEF_COPY:
		return add_copy(capture, event->copy.stack, event->copy.size);
	case BEE_EVENT_PROCESS:
		event->process.id = define(decoder, BEE_FIELD_PROCESS, &decoder->processes,
					   event->process.info.serial);
		*bee_vec_slot(&capture->processes, event->process.id) = event->process.info;
		return true;
	case BEE_EVENT_THREAD:
		event->thread_def.id = define(decoder, BEE_FIELD_THREAD, &decoder->threads,
					      event->thread_def.info.serial);
		*bee_vec_slot(&capture->threads, event->thread_def.id) = event->thread_def.info;
		return true;
	default:
		return true;
	}
}

enum bee_decoded bee_decode_event(struct bee_capture *capture)
{
	struct bee_decoder *decoder = capture->decoder;

	while (bee_cursor_left(&decoder->events)) {
		if (!take_record(capture) || !apply(capture, &decoder->event))
			return BEE_DECODED_DAMAGE;
		if (decoder->event.type != BEE_DEF_STACK && decoder->event.type != BEE_DEF_COPY)
			return BEE_DECODED_EVENT;
	}
	return BEE_DECODED_ALL;
}
