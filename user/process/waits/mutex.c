// SPDX-License-Identifier: GPL-2.0-or-later
/* Any program may use a futex as it likes, so every field that can be checked must fit. */
#include "process/waits/mutex.h"

#include "unwind/arch.h"

#define MAX_TID (4U << 20)
#define HAS_WAITERS 0x80000000U
#define MAX_USERS 0x10000U
#define MIN_POINTER 4096

/* Both C libraries keep the type of pthread_mutexattr_settype() in the lowest two bits. */
#define TYPE_MASK 3U
#define TYPE_RECURSIVE 1

#define GLIBC_CONTENDED 2
#define GLIBC_ROBUST 0x10U
#define GLIBC_OTHER_FLAGS 0x380U /* shared between processes, and two for lock elision */

#define MUSL_ROBUST 4U
#define MUSL_INHERITS 8U
#define MUSL_SHARED 0x80U
#define MUSL_BUSY 16 /* EBUSY, where other types have their owner */

enum { BEFORE, FUTEX, AFTER };

static bool is_wide(const struct bee_syscall *call)
{
	const struct bee_arch *arch = bee_arch_of_abi(call->abi);

	return arch && arch->word_bytes == sizeof(uint64_t);
}

/* The futex, a count and the owner. Then the users and the kind, which 32-bit ABIs swap. */
static bool is_glibcs(const struct bee_syscall *call, uint32_t *owner)
{
	const uint32_t *words = &call->words[FUTEX];
	uint32_t count = words[1], users = words[is_wide(call) ? 3 : 4];
	uint32_t kind = words[is_wide(call) ? 4 : 3] & ~GLIBC_OTHER_FLAGS;

	*owner = words[2];
	if (!*owner || *owner > MAX_TID || !users || users > MAX_USERS)
		return false;
	if ((kind & ~TYPE_MASK) == GLIBC_ROBUST)
		return words[0] == (*owner | HAS_WAITERS) && call->third == words[0] && count;
	return kind <= TYPE_MASK && call->third == GLIBC_CONTENDED && words[0] &&
	       words[0] <= GLIBC_CONTENDED && (kind == TYPE_RECURSIVE) == (count != 0);
}

static uint32_t musls_previous(const struct bee_syscall *call)
{
	return is_wide(call) ? call->words[6] | call->words[7] : call->words[3];
}

/* The type, the futex and the waiters. A mutex with an owner is on that thread's list. */
static bool is_musls(const struct bee_syscall *call, uint32_t *owner)
{
	const uint32_t *words = call->words;
	uint32_t type = words[BEFORE] & ~MUSL_SHARED;
	uint32_t previous = musls_previous(call);

	*owner = words[FUTEX] & ~HAS_WAITERS;
	if (call->third != words[FUTEX] || !(words[FUTEX] & HAS_WAITERS) || !words[AFTER] ||
	    words[AFTER] > MAX_USERS || type > (TYPE_MASK | MUSL_ROBUST))
		return false;
	if (type)
		return *owner && *owner <= MAX_TID && previous >= MIN_POINTER;

	bool is_busy = *owner == MUSL_BUSY;

	*owner = 0;
	return is_busy && !previous;
}

bool bee_is_mutex(const struct bee_syscall *call, uint32_t *owner)
{
	/* Here the kernel itself reads the owner from the futex, whatever the library. */
	if (bee_futex_inherits(call)) {
		*owner = call->has_words ? call->words[FUTEX] & ~HAS_WAITERS : 0;
		return true;
	}
	return call->has_words && (is_glibcs(call, owner) || is_musls(call, owner));
}

uint32_t bee_mutex_futex_offset(const struct bee_syscall *call)
{
	uint32_t type = call->words[BEFORE] & ~(TYPE_MASK | MUSL_ROBUST | MUSL_SHARED), owner;
	bool is_after_type = false;

	/* The kernel counts such a mutex's waiters, where glibc's has a count of at least 1. */
	if (call->has_words && bee_futex_inherits(call))
		is_after_type = type == MUSL_INHERITS && !call->words[AFTER] &&
				musls_previous(call) >= MIN_POINTER;
	else if (call->has_words)
		is_after_type = !is_glibcs(call, &owner) && is_musls(call, &owner);
	return is_after_type ? sizeof(*call->words) : 0;
}
