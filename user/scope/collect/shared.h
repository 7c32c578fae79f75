/* SPDX-License-Identifier: MIT */
/* Small things that both a program and its reader do with the memory that they share. */
#ifndef BEE_SCOPE_COLLECT_SHARED_H
#define BEE_SCOPE_COLLECT_SHARED_H

#include <beeprof/scope_abi.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/locks.h"
#include "base/syscalls.h"

#define BEE_DEFAULT_SCOPE_LEVEL 1
#define BEE_DEFAULT_HEAP_INTERVAL (256 * 1024)
#define BEE_MAX_HEAP_INTERVAL (256 * 1024 * 1024)

#define BEE_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define BEE_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define BEE_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define BEE_RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* @number counts from 1. */
static inline struct bee_shared_block *bee_shared_block(struct bee_shared *shared, uint32_t number)
{
	return (struct bee_shared_block *)((char *)shared + BEE_SHARED_BLOCKS_OFFSET) + number - 1;
}

static inline uint32_t *bee_shared_lost(struct bee_shared *shared, enum bee_shared_drop cause)
{
	return cause == BEE_SHARED_FULL ? &shared->lost : &shared->lost_otherwise[cause - 1];
}

static inline void bee_shared_clear_lost(struct bee_shared *shared)
{
	for (enum bee_shared_drop cause = 0; cause < BEE_SHARED_NR_DROPS; cause++)
		BEE_STORE(*bee_shared_lost(shared, cause), 0);
}

/* In the abstract namespace, where nothing is left behind. */
struct bee_address {
	struct sockaddr_un name;
	socklen_t size;
};

static inline struct bee_address bee_address(const char *name)
{
	struct bee_address address = { .name.sun_family = AF_UNIX };
	size_t length = BEE_MIN(strlen(name), sizeof(address.name.sun_path) - 1);

	memcpy(address.name.sun_path + 1, name, length);
	address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
	return address;
}

#endif
