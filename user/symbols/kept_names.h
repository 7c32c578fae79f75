/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The answers to a query as bytes, so that they can outlast the file, or cross a pipe. */
#ifndef BEE_SYMBOLS_KEPT_NAMES_H
#define BEE_SYMBOLS_KEPT_NAMES_H

#include "base/buf.h"
#include "symbols/place.h"

/* Offsets must rise from one call to the next. */
void bee_kept_names_add(struct bee_buf *names, uint64_t offset, const struct bee_place *place);
/* An offset that was not kept gets no name. */
void bee_kept_names_answer(const struct bee_buf *names, const struct bee_place_query *query);

#endif
