/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A sample is decoded some time after it was taken, and by then a method or its code may have made
 * way for another. So each has a lifetime: the time for which it is known to have had its address.
 */
#ifndef BEE_RUNTIMES_HOTSPOT_LIFETIMES_H
#define BEE_RUNTIMES_HOTSPOT_LIFETIMES_H

#include "runtimes/hotspot/layout.h"

#define BEE_JVM_MAX_WITNESSES 6
#define BEE_JVM_MAX_GAUGES 16

/* A word that changes when a thing is freed or replaced. */
struct bee_jvm_witness {
	uint64_t address, mask, value;
};

struct bee_jvm_lifetime {
	uint64_t since_ns, until_ns;
	uint64_t used_ns; /* the last settled sample that had it */
	bool is_new; /* it has yet to be confirmed for the first time */
	bool is_pending; /* the next settling checks it */
	bool has_ended;
	uint8_t nr_witnesses;
	struct bee_jvm_witness witnesses[BEE_JVM_MAX_WITNESSES];
};

/* A number that moves with each sweep: a pass in which the JVM may free compiled code. */
struct bee_jvm_gauge {
	uint64_t address;
	uint32_t value;
};

/* How the JVM stood at one time. */
struct bee_jvm_census {
	uint64_t time_ns;
	uint64_t nr_unloaded; /* classes */
	uint64_t nr_sweeps;
	uint64_t class_id, compile_id; /* classes and compilations up to these had been made */
};

struct bee_jvm_lifetimes {
	struct bee_jvm_memory *memory;
	uint64_t sample_ns;
	bool is_live; /* the thread has slept since before the first census, and still does */
	struct bee_jvm_census before, after; /* the sample */
	struct bee_jvm_census previous; /* to @after */
	uint32_t round; /* of @after */
	bool is_gone; /* the process could not be read for @after */
	uint64_t unloaded_ns; /* the last census that found classes to have been unloaded; or 0 */
	uint64_t seen_class_id, seen_compile_id; /* the highest so far */
	uint64_t class_id_offset, first_class_id; /* 0 if classes have no ids */
	uint64_t loaded[2], unloaded[2]; /* the addresses of the JVM's counters of classes; or 0 */
	uint64_t steady_address; /* of a word that is never 0 */
	struct bee_jvm_gauge gauges[BEE_JVM_MAX_GAUGES];
	size_t nr_gauges;
	unsigned int sweeps_to_free; /* the fewest that can free code which is on a stack */
	BEE_VEC(struct bee_jvm_lifetime *) pending;
	BEE_VEC(uint64_t) words;
};

void bee_jvm_lifetimes_init(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_memory *memory,
			    const struct bee_jvm_layout *layout, unsigned int version);
void bee_jvm_lifetimes_free(struct bee_jvm_lifetimes *lifetimes);

/* Each census reads it from now on. There must be room. */
void bee_jvm_add_gauge(struct bee_jvm_lifetimes *lifetimes, uint64_t address);
/* Whether code that the sample was running can have been freed since. */
bool bee_jvm_may_have_freed_code(const struct bee_jvm_lifetimes *lifetimes);

/* Before a sample is decoded. Samples come in the order of their times; a sleeper's is 0. */
void bee_jvm_turn_to(struct bee_jvm_lifetimes *lifetimes, uint64_t sample_ns);
/* After it. Checks all that it relied on in one read; if that gives false, decode it again. */
bool bee_jvm_settle(struct bee_jvm_lifetimes *lifetimes);

/* Adds a witness to a thing that is being read, and gives its @size bytes at @address. */
uint64_t bee_jvm_witness(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			 uint64_t address, size_t size);
/* The same for the id of a class. Ids rise as classes are loaded. 0 if there are none. */
uint64_t bee_jvm_witness_class(struct bee_jvm_lifetimes *lifetimes,
			       struct bee_jvm_lifetime *lifetime, uint64_t klass);
/*
 * For a thing that has been read. @is_old says that it is older than the census before the sample.
 * @replaced is what had its address, or NULL.
 */
void bee_jvm_begin_lifetime(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			    bool is_old, const struct bee_jvm_lifetime *replaced);
/* Has the next settling check it. */
void bee_jvm_doubt(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);

/* Whether a method, which only unloading frees, or some code, can be used until the settling. */
bool bee_jvm_method_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);
bool bee_jvm_code_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);

static inline bool bee_jvm_had_begun(const struct bee_jvm_lifetimes *lifetimes,
				     const struct bee_jvm_lifetime *lifetime)
{
	return lifetimes->is_live || lifetime->since_ns <= lifetimes->sample_ns;
}

#endif
