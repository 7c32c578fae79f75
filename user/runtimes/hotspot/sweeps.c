// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts the passes of a JVM's sweeper, by what they do to a few compiled methods. */
#include "runtimes/hotspot/sweeps.h"

#define STATE_IN_USE 0
/* A method that is on a stack at every pass never cools, so it takes many to be sure. */
#define MIN_HOTNESS_GAUGES 8
#define MAX_RETIRED_GAUGES 2

enum { COMPILE_ID, STATE, VALUE };

void bee_jvm_sweeps_init(struct bee_jvm_sweeps *sweeps, struct bee_jvm_memory *memory,
			 const struct bee_jvm_layout *layout, unsigned int version)
{
	*sweeps = (struct bee_jvm_sweeps){ .memory = memory,
					   .layout = layout,
					   .retired_state = version == 8 ? 1 : 2 };
	if (version < 21 && bee_jvm_flag(memory, layout, "UseCompiler", true))
		sweeps->kind = bee_jvm_flag(memory, layout, "UseCodeCacheFlushing", false) ?
				       BEE_GAUGE_HOTNESS :
				       BEE_GAUGE_RETIRED;
}

bool bee_jvm_wants_gauges(const struct bee_jvm_sweeps *sweeps)
{
	return sweeps->kind != BEE_GAUGE_NONE &&
	       sweeps->nr_gauges < (sweeps->kind == BEE_GAUGE_HOTNESS ? BEE_JVM_MAX_GAUGES :
									MAX_RETIRED_GAUGES);
}

static uint8_t wanted_state(const struct bee_jvm_sweeps *sweeps)
{
	return sweeps->kind == BEE_GAUGE_HOTNESS ? STATE_IN_USE : sweeps->retired_state;
}

static void list_gauge(const struct bee_jvm_sweeps *sweeps, uint64_t blob, uint64_t *addresses)
{
	const struct bee_jvm_layout *layout = sweeps->layout;

	addresses[COMPILE_ID] = blob + layout->nmethod.compile_id;
	addresses[STATE] = blob + layout->nmethod.state;
	/* The tables leave out the hotness, which follows the mark. */
	addresses[VALUE] = blob + layout->nmethod.sweep_mark +
			   (sweeps->kind == BEE_GAUGE_HOTNESS ? sizeof(uint64_t) : 0);
}

void bee_jvm_offer_gauge(struct bee_jvm_sweeps *sweeps, uint64_t blob)
{
	struct bee_jvm_memory *memory = sweeps->memory;
	uint64_t addresses[BEE_JVM_GAUGE_WORDS];

	for (size_t i = 0; i < sweeps->nr_gauges; i++)
		if (sweeps->gauges[i].blob == blob)
			return;
	list_gauge(sweeps, blob, addresses);
	if (bee_jvm_number(memory, addresses[STATE], 1) == wanted_state(sweeps))
		sweeps->gauges[sweeps->nr_gauges++] = (struct bee_jvm_gauge){
			.blob = blob,
			.compile_id = (uint32_t)bee_jvm_number(memory, addresses[COMPILE_ID], 4),
			.value = (uint32_t)bee_jvm_number(memory, addresses[VALUE], 4),
		};
}

void bee_jvm_list_gauges(const struct bee_jvm_sweeps *sweeps, uint64_t *addresses)
{
	for (size_t i = 0; i < sweeps->nr_gauges; i++)
		list_gauge(sweeps, sweeps->gauges[i].blob, addresses + i * BEE_JVM_GAUGE_WORDS);
}

static bool still_serves(const struct bee_jvm_sweeps *sweeps, const struct bee_jvm_gauge *gauge,
			 const uint64_t *words)
{
	return (uint32_t)words[COMPILE_ID] == gauge->compile_id &&
	       (uint8_t)words[STATE] == wanted_state(sweeps);
}

static unsigned int read_gauge(const struct bee_jvm_sweeps *sweeps,
			       const struct bee_jvm_gauge *gauge, const uint64_t *words)
{
	int32_t fall = (int32_t)(gauge->value - (uint32_t)words[VALUE]);

	/* Its hotness rises when it is found on a stack. */
	if (sweeps->kind == BEE_GAUGE_HOTNESS && still_serves(sweeps, gauge, words))
		return fall < 0 ? 1 : (unsigned int)fall;
	/* One that has only made way for better code has seen no pass. After a pass it stops counting. */
	if ((uint32_t)words[COMPILE_ID] == gauge->compile_id &&
	    (uint8_t)words[STATE] == sweeps->retired_state && !fall)
		return 0;
	return BEE_JVM_SWEEPS_TO_FREE;
}

unsigned int bee_jvm_seen_sweeps(const struct bee_jvm_sweeps *sweeps, const uint64_t *words)
{
	unsigned int most = 0;

	for (size_t i = 0; i < sweeps->nr_gauges; i++, words += BEE_JVM_GAUGE_WORDS)
		most = BEE_MAX(most, read_gauge(sweeps, &sweeps->gauges[i], words));
	return most;
}

unsigned int bee_jvm_count_sweeps(struct bee_jvm_sweeps *sweeps, const uint64_t *words)
{
	static const size_t needed[] = {
		[BEE_GAUGE_HOTNESS] = MIN_HOTNESS_GAUGES, [BEE_GAUGE_RETIRED] = 1
	};
	unsigned int seen = bee_jvm_seen_sweeps(sweeps, words);
	size_t nr_kept = 0, nr_throughout = 0;

	for (size_t i = 0; i < sweeps->nr_gauges; i++, words += BEE_JVM_GAUGE_WORDS) {
		struct bee_jvm_gauge gauge = sweeps->gauges[i];

		if (!still_serves(sweeps, &gauge, words))
			continue;
		nr_throughout += gauge.is_counted;
		gauge.value = (uint32_t)words[VALUE];
		gauge.is_counted = true;
		sweeps->gauges[nr_kept++] = gauge;
	}
	sweeps->nr_gauges = nr_kept;
	return nr_throughout < needed[sweeps->kind] ? BEE_MAX(seen, BEE_JVM_SWEEPS_TO_FREE) : seen;
}
