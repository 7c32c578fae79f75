// SPDX-License-Identifier: MIT
/*
 * A hook for each entry point of the common allocators. Only the malloc family is exported: a
 * program that found mallocx() here would take us for jemalloc. rebind.c installs the rest.
 */
#include "scope/hooks.h"

#include <dlfcn.h>
#include <errno.h>

#include "scope/heap.h"

/* How C++ spells size_t, std::nothrow_t and std::align_val_t. */
#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define NOTHROW "RKSt9nothrow_t"
#define ALIGN "St11align_val_t"

/*
 * Each row has a shape, a name for C, the symbol, the number of arguments, and the size in terms of
 * the arguments a to d. What is freed or resized is always the first.
 */
/* clang-format off */
#define FAMILY(X, id, prefix) \
	X(FREES, id##free, prefix "free", 1, 0) \
	X(ALLOCATES, id##malloc, prefix "malloc", 1, a) \
	X(ALLOCATES, id##calloc, prefix "calloc", 2, a * b) \
	X(MOVES, id##realloc, prefix "realloc", 2, b) \
	X(STORES, id##posix_memalign, prefix "posix_memalign", 3, c) \
	X(ALLOCATES, id##aligned_alloc, prefix "aligned_alloc", 2, b) \
	X(ALLOCATES, id##memalign, prefix "memalign", 2, b) \
	X(ALLOCATES, id##valloc, prefix "valloc", 1, a) \
	X(ALLOCATES, id##pvalloc, prefix "pvalloc", 1, a)

#define OPERATORS(X, id, new, delete) \
	X(ALLOCATES, new##id, #new SIZE, 1, a) \
	X(ALLOCATES, new##id##_nothrow, #new SIZE NOTHROW, 2, a) \
	X(ALLOCATES, new##id##_aligned, #new SIZE ALIGN, 2, a) \
	X(ALLOCATES, new##id##_aligned_nothrow, #new SIZE ALIGN NOTHROW, 3, a) \
	X(FREES, delete##id, #delete "Pv", 1, 0) \
	X(FREES, delete##id##_sized, #delete "Pv" SIZE, 2, 0) \
	X(FREES, delete##id##_nothrow, #delete "Pv" NOTHROW, 2, 0) \
	X(FREES, delete##id##_aligned, #delete "Pv" ALIGN, 2, 0) \
	X(FREES, delete##id##_sized_aligned, #delete "Pv" SIZE ALIGN, 3, 0) \
	X(FREES, delete##id##_aligned_nothrow, #delete "Pv" ALIGN NOTHROW, 3, 0)

#define ROW(X, shape, name, arity, bytes) X(shape, name, #name, arity, bytes)

#define TCMALLOC_OPERATORS(X, new, delete) \
	ROW(X, ALLOCATES, new, 1, a) \
	ROW(X, ALLOCATES, new##_nothrow, 2, a) \
	ROW(X, ALLOCATES, new##_aligned, 2, a) \
	ROW(X, ALLOCATES, new##_aligned_nothrow, 3, a) \
	ROW(X, FREES, delete, 1, 0) \
	ROW(X, FREES, delete##_sized, 2, 0) \
	ROW(X, FREES, delete##_nothrow, 2, 0) \
	ROW(X, FREES, delete##_aligned, 2, 0) \
	ROW(X, FREES, delete##_sized_aligned, 3, 0) \
	ROW(X, FREES, delete##_aligned_nothrow, 3, 0)

#define OTHERS(X) \
	OPERATORS(X, , _Znw, _Zdl) \
	OPERATORS(X, , _Zna, _Zda) \
	FAMILY(X, shadowed_, "") /* a second allocator's, which a library can still bind */ \
	FAMILY(X, libc_, "__libc_") \
	FAMILY(X, tc_, "tc_") \
	FAMILY(X, mi_, "mi_") \
	TCMALLOC_OPERATORS(X, tc_new, tc_delete) \
	TCMALLOC_OPERATORS(X, tc_newarray, tc_deletearray) \
	ROW(X, MOVES, reallocarray, 3, b * c) \
	ROW(X, MOVES, reallocf, 2, b) \
	ROW(X, FREES, cfree, 1, 0) \
	ROW(X, FREES, free_sized, 2, 0) \
	ROW(X, FREES, free_aligned_sized, 3, 0) \
	ROW(X, ALLOCATES, mallocx, 2, a) \
	ROW(X, MOVES, rallocx, 3, b) \
	ROW(X, RESIZES, xallocx, 4, b) \
	ROW(X, FREES, dallocx, 2, 0) \
	ROW(X, FREES, sdallocx, 3, 0) \
	ROW(X, ALLOCATES, tc_malloc_skip_new_handler, 1, a) \
	ROW(X, FREES, tc_cfree, 1, 0) \
	ROW(X, FREES, tc_free_sized, 2, 0) \
	ROW(X, FREES, tc_free_aligned_sized, 3, 0) \
	ROW(X, ALLOCATES, mi_zalloc, 1, a) \
	ROW(X, ALLOCATES, mi_malloc_aligned, 2, a) \
	ROW(X, ALLOCATES, mi_zalloc_aligned, 2, a) \
	ROW(X, MOVES, mi_realloc_aligned, 3, b) \
	ROW(X, FREES, mi_free_size, 2, 0) \
	ROW(X, FREES, mi_free_aligned, 2, 0) \
	ROW(X, FREES, mi_free_size_aligned, 3, 0)
/* clang-format on */

/* Every argument and result is a pointer or an integer, and so is passed as one word. */
#define PARAMETERS_1 uintptr_t a
#define PARAMETERS_2 PARAMETERS_1, uintptr_t b
#define PARAMETERS_3 PARAMETERS_2, uintptr_t c
#define PARAMETERS_4 PARAMETERS_3, uintptr_t d
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d

/* Call this before the free itself, since another thread may get the address at once. */
static BEE_ALWAYS_INLINE void note_free(uintptr_t memory)
{
	if (bee_heap_may_be_sampled(memory))
		bee_heap_forget(memory);
}

static __attribute__((noinline)) void consider(uintptr_t memory, size_t bytes,
					       const void *return_address)
{
	bee_heap_consider(memory, bytes, return_address);
	bee_check_libraries_if_due();
}

/* One entry point may call another, whose hook has then counted the allocation. */
#define NOTE(memory, bytes)                                                       \
	if (bee_heap_sampler.nr_hooked == nr_hooked && !bee_heap_is_quiet(bytes)) \
		consider(memory, bytes, __builtin_return_address(0));             \
	bee_heap_sampler.nr_hooked++

#define FREES(call, bytes) \
	note_free(a);      \
	return call
#define ALLOCATES(call, bytes)                           \
	uint32_t nr_hooked = bee_heap_sampler.nr_hooked; \
	uintptr_t memory = call;                         \
	NOTE(memory, bytes);                             \
	return memory
#define MOVES(call, bytes) \
	note_free(a);      \
	ALLOCATES(call, bytes)
#define STORES(call, bytes)                                   \
	uint32_t nr_hooked = bee_heap_sampler.nr_hooked;      \
	uintptr_t code = (unsigned int)(call);                \
	NOTE(code ? 0 : *(uintptr_t *)bee_pointer(a), bytes); \
	return code
/* A resize in place. It returns the new size, which after a failure is less than was asked for. */
#define RESIZES(call, bytes)                             \
	uint32_t nr_hooked = bee_heap_sampler.nr_hooked; \
	uintptr_t size = call;                           \
	if (size >= (bytes)) {                           \
		note_free(a);                            \
		NOTE(a, size);                           \
	}                                                \
	return size

#define FAILS_FREES 0
#define FAILS_ALLOCATES 0
#define FAILS_MOVES 0
#define FAILS_STORES ENOMEM

#define CALL(id, arity) ((uintptr_t(*)(PARAMETERS_##arity))next_##id)(ARGUMENTS_##arity)

#define DEFINE(shape, id, name, arity, bytes)          \
	static void *next_##id;                        \
	static uintptr_t hook_##id(PARAMETERS_##arity) \
	{                                              \
		shape(CALL(id, arity), bytes);         \
	}

/* These can be called before our constructor, and by dlsym(), which copes with their failure. */
#define DEFINE_EXPORTED(shape, id, name, arity, bytes)                                   \
	static void *next_##id;                                                          \
	static uintptr_t hook_##id(PARAMETERS_##arity)                                   \
	{                                                                                \
		if (BEE_UNLIKELY(!next_##id) && (bee_find_next_allocator(), !next_##id)) \
			return FAILS_##shape;                                            \
		shape(CALL(id, arity), bytes);                                           \
	}                                                                                \
	uintptr_t exported_##id(PARAMETERS_##arity) __asm__(name)                        \
		__attribute__((alias("hook_" #id), visibility("default")));

#define LIST(shape, id, symbol, arity, bytes) \
	{ .name = (symbol), .function = hook_##id, .next = &next_##id },

FAMILY(DEFINE_EXPORTED, , "")
OTHERS(DEFINE)

const struct bee_hook bee_hooks[] = { FAMILY(LIST, , "") OTHERS(LIST) };
const size_t bee_nr_hooks = BEE_ARRAY_LEN(bee_hooks);

#define FIND(shape, id, name, arity, bytes) next_##id = dlsym(RTLD_NEXT, name);

/* The first allocation precedes any second thread, so none can hold the loader's lock. */
__attribute__((noinline, cold)) void bee_find_next_allocator(void)
{
	static volatile bool has_begun;

	if (has_begun)
		return;
	has_begun = true;
	FAMILY(FIND, , "")
}
