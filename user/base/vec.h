/* SPDX-License-Identifier: MIT */
/* Growable arrays of any type. A zeroed one is empty. The macros evaluate @vec repeatedly. */
#ifndef BEE_BASE_VEC_H
#define BEE_BASE_VEC_H

#include "base/alloc.h"

#define BEE_VEC(type)            \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

void *bee_vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size)
	__attribute__((returns_nonnull));
void *bee_vec_extend(void *items, size_t *len, size_t *cap, size_t wanted, size_t item_size);
void bee_vec_qsort(void *items, size_t len, size_t item_size,
		   int (*compare)(const void *, const void *));

#define bee_vec_reserve(vec, wanted)                                                \
	((size_t)(wanted) > (vec)->cap ?                                            \
		 (void)((vec)->at = bee_vec_grow((vec)->at, &(vec)->cap, wanted,    \
						 sizeof(__typeof__(*(vec)->at)))) : \
		 (void)0)

/* Appends a value, which may be a compound literal. */
#define bee_vec_push(vec, ...)                                \
	do {                                                  \
		__typeof__(*(vec)->at) pushed_ = __VA_ARGS__; \
		bee_vec_reserve(vec, (vec)->len + 1);         \
		(vec)->at[(vec)->len++] = pushed_;            \
	} while (0)

/* Gives a pointer to item @index, first growing the array with zeroed items to hold it. */
#define bee_vec_slot(vec, index)                                                   \
	((size_t)(index) < (vec)->len ?                                            \
		 &(vec)->at[index] :                                               \
		 &((vec)->at = bee_vec_extend((vec)->at, &(vec)->len, &(vec)->cap, \
					      (size_t)(index) + 1,                 \
					      sizeof(__typeof__(*(vec)->at))))[(vec)->len - 1])

#define bee_vec_sort(vec, compare) \
	bee_vec_qsort((vec)->at, (vec)->len, sizeof(__typeof__(*(vec)->at)), compare)

#define bee_vec_free(vec) (free((vec)->at), (vec)->at = NULL, (vec)->len = (vec)->cap = 0)

#define bee_vec_for_each(item, vec)                                                           \
	for (__typeof__(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->len; \
	     item++)

static inline int bee_compare_u64(const void *left, const void *right)
{
	return BEE_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

#endif
