/* SPDX-License-Identifier: MIT */
/* Makes UTF-8 of the characters that runtimes keep. */
#ifndef BEE_BASE_UTF8_H
#define BEE_BASE_UTF8_H

#include "base/buf.h"

static inline void bee_buf_add_utf8(struct bee_buf *out, uint32_t code)
{
	unsigned int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	bee_vec_push(out, (uint8_t)(more ? 0xff80U >> more | code >> 6 * more : code));
	while (more--)
		bee_vec_push(out, (uint8_t)(0x80 | (code >> 6 * more & 0x3f)));
}

static inline void bee_buf_add_utf16(struct bee_buf *out, const uint16_t *units, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t code = units[i];

		if (code >> 10 == 0xd800 >> 10 && i + 1 < count &&
		    units[i + 1] >> 10 == 0xdc00 >> 10)
			code = 0x10000 + ((code & 0x3ff) << 10) + (units[++i] & 0x3ff);
		bee_buf_add_utf8(out, code);
	}
}

#endif
