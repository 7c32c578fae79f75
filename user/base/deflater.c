// SPDX-License-Identifier: MIT
/* Sets zlib up, and runs it until it has nothing more to give. */
#include "base/deflater.h"

#define QUICK_LEVEL 4
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define MEMORY_LEVEL 8
#define LEAST_ROOM_BYTES 4096

static void init(z_stream *stream, int level, int window_bits)
{
	*stream = (z_stream){ 0 };
	if (deflateInit2(stream, level, Z_DEFLATED, window_bits, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		bee_out_of_memory();
}

void bee_deflater_init_gzip(z_stream *stream)
{
	init(stream, QUICK_LEVEL, GZIP_WINDOW_BITS);
}

void bee_deflater_init_raw(z_stream *stream)
{
	init(stream, Z_DEFAULT_COMPRESSION, -MAX_WBITS);
}

void bee_deflate(z_stream *stream, struct bee_buf *plain, int flush, struct bee_buf *out)
{
	stream->next_in = plain->at;
	stream->avail_in = (uInt)plain->len;
	do {
		bee_vec_reserve(out, out->len + LEAST_ROOM_BYTES);
		stream->next_out = out->at + out->len;
		stream->avail_out = (uInt)(out->cap - out->len);
		deflate(stream, flush);
		out->len = out->cap - stream->avail_out;
	} while (!stream->avail_out);
	plain->len = 0;
}
