// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Allocates through the entry points that a macro selects. Each keep_ function keeps 1 MiB, and each
 * drop_ function frees its own. With -DLIBRARY it is a plugin, which the program runs if it is named.
 */
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <malloc.h>
#include <new>

constexpr size_t MIB = 1 << 20;
struct alignas(128) Aligned {
	char bytes[MIB];
};
struct Plain {
	char bytes[MIB];
};
static void *volatile last;

#define SITE(name, code)                                          \
	static __attribute__((noipa)) void name() __asm__(#name); \
	static void name()                                        \
	{                                                         \
		code;                                             \
		last = nullptr;                                   \
	}
#define KEEP(name, allocation) DO(keep_##name, last = allocation)
#define DROP(name, allocation, release) DO(drop_##name, last = allocation; release)

extern "C" {
void *__libc_malloc(size_t);
void __libc_free(void *);
void *mallocx(size_t, int);
void *rallocx(void *, size_t, int);
void dallocx(void *, int);
void sdallocx(void *, size_t, int);
void *tc_malloc(size_t);
void *tc_newarray(size_t);
void tc_free(void *);
void tc_free_sized(void *, size_t);
void *mi_malloc(size_t);
void *mi_zalloc_aligned(size_t, size_t);
void mi_free(void *);
void *mi_reallocn(void *, size_t, size_t);
void own_release(void *);
}

static void (*volatile stored_delete)(void *) = operator delete;

#if defined(JEMALLOC)
#define SPECIAL                                      \
	KEEP(mallocx, mallocx(MIB, 0))               \
	KEEP(rallocx, rallocx(malloc(8), MIB, 0))    \
	DROP(dallocx, malloc(MIB), dallocx(last, 0)) \
	DROP(sdallocx, mallocx(MIB, 0), sdallocx(last, MIB, 0))
#elif defined(TCMALLOC)
#define SPECIAL                                   \
	KEEP(tc_malloc, tc_malloc(MIB))           \
	KEEP(tc_newarray, tc_newarray(MIB))       \
	DROP(tc_free, malloc(MIB), tc_free(last)) \
	DROP(tc_free_sized, tc_malloc(MIB), tc_free_sized(last, MIB))
#elif defined(MIMALLOC)
#define SPECIAL                                     \
	KEEP(mi_malloc, mi_malloc(MIB))             \
	KEEP(mi_zalloc, mi_zalloc_aligned(MIB, 16)) \
	DROP(mi_free, malloc(MIB), mi_free(last))   \
	DROP(mi_malloc, mi_malloc(MIB), free(last))
#elif defined(RELEASE)
#define SPECIAL DROP(released, malloc(MIB), RELEASE)
#else
#define SPECIAL                                         \
	KEEP(libc_malloc, __libc_malloc(MIB))           \
	KEEP(pvalloc, pvalloc(MIB))                     \
	DROP(libc_free, malloc(MIB), __libc_free(last)) \
	DROP(libc_malloc, __libc_malloc(MIB), free(last))
#endif

#define ALL                                                          \
	KEEP(malloc, malloc(MIB))                                    \
	KEEP(calloc, calloc(1024, 1024))                             \
	KEEP(reallocarray, reallocarray(nullptr, 1024, 1024))        \
	KEEP(new, new Plain)                                         \
	KEEP(new_array, new char[MIB])                               \
	KEEP(new_nothrow, new (std::nothrow) char[MIB])              \
	KEEP(new_aligned, new Aligned)                               \
	DROP(sized, new Plain, delete (Plain *)last)                 \
	DROP(array, new char[MIB], delete[](char *) last)            \
	DROP(aligned, new Aligned, delete (Aligned *)last)           \
	DROP(stored_pointer, operator new(MIB), stored_delete(last)) \
	SPECIAL

#define DO SITE
ALL
#undef DO

	extern "C" void
	run()
{
#if !defined(MIMALLOC) && !defined(NO_THROW) /* mimalloc aborts instead */
	try {
		last = operator new(~(size_t)0 / 2 - (size_t)last);
		abort();
	} catch (const std::bad_alloc &) {
	}
#endif
#define DO(name, code) name(), puts(#name);
	ALL
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
#if !defined(JEMALLOC) && !defined(STATIC)
	/* Programs look for this to learn whether they have jemalloc. */
	if (dlsym(RTLD_DEFAULT, "sdallocx"))
		return 1;
#endif
#ifndef STATIC
	if (argc > 1)
		((void (*)())dlsym(dlopen(argv[1], RTLD_LAZY | atoi(argv[2])), "run"))();
	else
#endif
		run();
	return 0;
}
#endif
