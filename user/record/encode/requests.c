// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the hits of the probes of --requests into the marks of requests. */
#include <ctype.h>

#include "base/cursor.h"
#include "record/encode/triggers.h"

#define CUT_MARK "..."

/* On one line, since a query may be laid out over many. */
static void add_words(struct bee_buf *name, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (!isspace((unsigned char)text[i]))
			bee_vec_push(name, (uint8_t)text[i]);
		else if (name->len && i + 1 < length && !isspace((unsigned char)text[i + 1]))
			bee_vec_push(name, ' ');
	}
}

/* The string that the probe fetched, or failing that the probe's own name. */
static uint32_t write_name(struct bee_encoder *encoder, const struct bee_named_event *probe,
			   struct bee_cursor raw)
{
	struct bee_buf name = { 0 };
	uint32_t id;

	bee_take_bytes(&raw, probe->request.name_offset);

	/* What a null pointer gives is left over from an earlier hit. */
	bool has_text = probe->request.name_offset && bee_take_le(&raw, sizeof(uint64_t));
	const char *text = has_text ? (const char *)bee_take_bytes(&raw, BEE_REQUEST_NAME_BYTES) :
				      NULL;
	size_t length = text ? strnlen(text, BEE_REQUEST_NAME_BYTES) : 0;

	add_words(&name, text, length);
	if (length == BEE_REQUEST_NAME_BYTES)
		bee_buf_add_text(&name, CUT_MARK);
	id = bee_writer_text(encoder->writer,
			     name.len ? bee_buf_text(&name) : encoder->config->scopes.request_kind);
	free(name.at);
	return id;
}

bool bee_encode_request(struct bee_encoder *encoder, const struct bee_origin *origin,
			uint32_t sampler, const void *fields, size_t size)
{
	const struct bee_named_event *probe = &encoder->config->samplers[sampler];
	struct bee_cursor raw = bee_cursor(fields, size);
	struct bee_event event = {
		.type = BEE_EVENT_REQUEST,
		.time_ns = origin->time_ns,
		.mark = { .thread = origin->id, .kind = probe->request.phase },
	};

	if (event.mark.kind == BEE_PHASE_BEGIN)
		event.mark.name = write_name(encoder, probe, raw);
	bee_take_bytes(&raw, probe->request.id_offset);
	event.mark.id = bee_take_le(&raw, probe->request.id_bytes);
	bee_watch_request(encoder, origin->thread, &event.mark, origin->time_ns);
	bee_writer_event(encoder->writer, &event);
	return !raw.failed;
}
