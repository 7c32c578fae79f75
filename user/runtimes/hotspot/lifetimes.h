/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A sample is decoded some time after it was taken, and by then a method or its code may have made
 * way for another. So each has a lifetime: the time for which it is known to have had its address.
 */
#ifndef BEE_RUNTIMES_HOTSPOT_LIFETIMES_H
#define BEE_RUNTIMES_HOTSPOT_LIFETIMES_H

#include "runtimes/hotspot/sweeps.h"

#define BEE_JVM_MAX_WITNESSES 6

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

/* How the JVM stood at one time. */
struct bee_jvm_census {
	uint64_t time_ns, end_ns; /* it was read between these */
	uint64_t nr_unloaded; /* classes */
	uint64_t nr_collections; /* of the old generation */
	uint64_t nr_sweeps;
	uint64_t class_id, compile_id; /* classes and compilations up to these had been made */
};

enum bee_jvm_counter {
	BEE_JVM_LOADED,
	BEE_JVM_SHARED_LOADED,
	BEE_JVM_UNLOADED,
	BEE_JVM_SHARED_UNLOADED,
	BEE_JVM_FULL_COLLECTIONS,
	BEE_JVM_CONCURRENT_COLLECTIONS,
	BEE_JVM_NR_COUNTERS
};

struct bee_jvm_lifetimes {
	struct bee_jvm_memory *memory;
	uint64_t sample_ns;
	bool is_live; /* the thread has slept since before the first census, and still does */
	struct bee_jvm_census before, after; /* the sample */
	struct bee_jvm_census previous; /* to @after */
	uint32_t round; /* of @after */
	uint32_t epoch; /* rises whenever a thing that has lasted may no longer do so */
	bool is_gone; /* the process could not be read for @after */
	uint64_t unloaded_ns; /* the last census that found classes to have been unloaded; or 0 */
	uint64_t swept_ns; /* the same for any step towards freeing code */
	uint64_t seen_class_id, seen_compile_id; /* the highest so far */
	uint64_t class_id_offset, first_class_id; /* 0 if classes have no ids */
	uint64_t counters[BEE_JVM_NR_COUNTERS]; /* their addresses; 0 under -XX:-UsePerfData */
	uint64_t steady_address; /* of a word that is never 0 */
	struct bee_jvm_sweeps sweeps;
	bool has_sweeper; /* or else a collection frees code */
	BEE_VEC(struct bee_jvm_lifetime *) pending;
	BEE_VEC(uint64_t) words;
};

void bee_jvm_lifetimes_init(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_memory *memory,
			    const struct bee_jvm_layout *layout, unsigned int version);
void bee_jvm_lifetimes_free(struct bee_jvm_lifetimes *lifetimes);

/* Whether code that the sample was running can have been freed since, for all that is known. */
bool bee_jvm_may_have_freed_code(const struct bee_jvm_lifetimes *lifetimes);

/* Before a sample is decoded. Samples come in the order of their times; a sleeper's is 0. */
void bee_jvm_turn_to(struct bee_jvm_lifetimes *lifetimes, uint64_t sample_ns);
/* After it. Checks all that it relied on in one read; if that gives false, decode it again. */
bool bee_jvm_settle(struct bee_jvm_lifetimes *lifetimes);

/* Adds a witness to a thing that is being read, and gives its @size bytes at @address. */
uint64_t bee_jvm_witness(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			 uint64_t address, size_t size);
/* The same for the id of a class. Ids rise as classes are loaded. */
uint64_t bee_jvm_witness_class(struct bee_jvm_lifetimes *lifetimes,
			       struct bee_jvm_lifetime *lifetime, uint64_t klass);
/*
 * For a thing that has been read. @is_old says that it is older than the census before the sample.
 * @replaced is what had its address, or NULL.
 */
void bee_jvm_begin_lifetime(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			    bool is_old, const struct bee_jvm_lifetime *replaced);
/* For one that has been read again, and is just like @old. */
void bee_jvm_resume_lifetime(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			     const struct bee_jvm_lifetime *old);
/* Has the next settling check it. */
void bee_jvm_doubt(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);

/* For a thing that is never pending: whether its witnesses, read now, are all as they were. */
bool bee_jvm_is_unchanged(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);

/* Whether a method, which only unloading frees, or some code, can be used until the settling. */
bool bee_jvm_method_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);
bool bee_jvm_code_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime);
/* The same for code that still had its method, and so cannot be freed without a sweep. */
bool bee_jvm_live_code_lasts(struct bee_jvm_lifetimes *lifetimes,
			     struct bee_jvm_lifetime *lifetime);

/* An unloaded method looks alive until it is overwritten, and no counter tells of that. */
static inline bool bee_jvm_may_be_unloaded(const struct bee_jvm_lifetimes *lifetimes,
					   const struct bee_jvm_lifetime *lifetime)
{
	return lifetimes->unloaded_ns > lifetime->used_ns;
}

static inline bool bee_jvm_had_begun(const struct bee_jvm_lifetimes *lifetimes,
				     const struct bee_jvm_lifetime *lifetime)
{
	return lifetimes->is_live || lifetime->since_ns <= lifetimes->sample_ns;
}

#endif
