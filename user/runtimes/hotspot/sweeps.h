/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Up to Java 17, only the sweeper frees compiled code, and the JVM exports no count of its passes.
 * But each pass leaves its mark on other compiled methods, so some of those serve as gauges.
 */
#ifndef BEE_RUNTIMES_HOTSPOT_SWEEPS_H
#define BEE_RUNTIMES_HOTSPOT_SWEEPS_H

#include "runtimes/hotspot/layout.h"

/* The sweeper frees code only after this many whole passes have found it on no stack. */
#define BEE_JVM_SWEEPS_TO_FREE 2

#define BEE_JVM_MAX_GAUGES 12
#define BEE_JVM_GAUGE_WORDS 3

enum bee_jvm_gauge_kind {
	BEE_GAUGE_NONE, /* there is no sweeper, or nothing for it to free */
	/* A method in use. Its hotness falls by one in each pass that finds it on no stack. */
	BEE_GAUGE_HOTNESS,
	/*
	 * Under -XX:-UseCodeCacheFlushing it does not fall. A method that has been retired shows less,
	 * but the second whole pass either marks it as being on a stack, or makes a zombie of it.
	 */
	BEE_GAUGE_RETIRED,
};

struct bee_jvm_gauge {
	uint64_t blob;
	uint32_t compile_id, value;
	bool is_counted; /* it was there for the last count */
};

struct bee_jvm_sweeps {
	struct bee_jvm_memory *memory;
	const struct bee_jvm_layout *layout;
	enum bee_jvm_gauge_kind kind;
	uint8_t retired_state;
	size_t nr_gauges;
	struct bee_jvm_gauge gauges[BEE_JVM_MAX_GAUGES];
};

void bee_jvm_sweeps_init(struct bee_jvm_sweeps *sweeps, struct bee_jvm_memory *memory,
			 const struct bee_jvm_layout *layout, unsigned int version);
bool bee_jvm_wants_gauges(const struct bee_jvm_sweeps *sweeps);
/* Takes this compiled method as a gauge, if it will do. One must be wanted. */
void bee_jvm_offer_gauge(struct bee_jvm_sweeps *sweeps, uint64_t blob);

/* Gives the addresses of BEE_JVM_GAUGE_WORDS words for each gauge. The next two take those words. */
void bee_jvm_list_gauges(const struct bee_jvm_sweeps *sweeps, uint64_t *addresses);
/* The passes that they show since the last count. */
unsigned int bee_jvm_seen_sweeps(const struct bee_jvm_sweeps *sweeps, const uint64_t *words);
/* The same, or enough to free code if too few gauges can tell. Then starts the next count. */
unsigned int bee_jvm_count_sweeps(struct bee_jvm_sweeps *sweeps, const uint64_t *words);

#endif
