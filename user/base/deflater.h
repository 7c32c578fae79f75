/* SPDX-License-Identifier: MIT */
/* Deflates a stream, a part at a time, into buffers. */
#ifndef BEE_BASE_DEFLATER_H
#define BEE_BASE_DEFLATER_H

#include <zlib.h>

#include "base/buf.h"

/* End each with deflateEnd(). The first is quick, and the second has no header and no checksum. */
void bee_deflater_init_gzip(z_stream *stream);
void bee_deflater_init_raw(z_stream *stream);

/* Empties @plain, and appends to @out what that gives. @flush is zlib's, such as Z_FINISH. */
void bee_deflate(z_stream *stream, struct bee_buf *plain, int flush, struct bee_buf *out);

#endif
