// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out for how long a JVM's methods and code have had their addresses. */
#include "runtimes/hotspot/lifetimes.h"

/* No counter tells of all, as when an agent redefines a class. So each thing is checked this often. */
#define TRUST_NS (2 * BEE_NS_PER_S)
/* A JVM that has freed nothing for this long is taken not to have begun in its last moments. */
#define RECENT_NS BEE_NS_PER_S

/* The flight recorder's id of a class, below which it keeps flags. */
#define CLASS_ID_SHIFT 16
#define MAX_BOOT_CLASSES 4096

/* The format of the counters, which jstat reads too. */
#define COUNTERS_MAGIC 0xc0c0fecaU
#define MAX_COUNTERS 1024
enum { PROLOGUE_FIRST_ENTRY = 24, PROLOGUE_NR_ENTRIES = 28 };
enum { ENTRY_BYTES = 0, ENTRY_NAME = 4, ENTRY_DATA = 16 };

static void find_counters(struct bee_jvm_lifetimes *lifetimes, uint64_t prologue)
{
	static const char *const names[] = {
		[BEE_JVM_LOADED] = "java.cls.loadedClasses",
		[BEE_JVM_SHARED_LOADED] = "java.cls.sharedLoadedClasses",
		[BEE_JVM_UNLOADED] = "java.cls.unloadedClasses",
		[BEE_JVM_SHARED_UNLOADED] = "java.cls.sharedUnloadedClasses",
		[BEE_JVM_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
		[BEE_JVM_CONCURRENT_COLLECTIONS] = "sun.gc.collector.2.invocations",
	};
	struct bee_jvm_memory *memory = lifetimes->memory;
	uint64_t entry = prologue + bee_jvm_number(memory, prologue + PROLOGUE_FIRST_ENTRY, 4);
	uint64_t count = bee_jvm_number(memory, prologue + PROLOGUE_NR_ENTRIES, 4);
	char name[40];

	if (bee_jvm_number(memory, prologue, 4) != COUNTERS_MAGIC)
		return;
	for (uint64_t i = 0; i < BEE_MIN(count, MAX_COUNTERS); i++) {
		bee_jvm_text(memory, entry + bee_jvm_number(memory, entry + ENTRY_NAME, 4), name,
			     sizeof(name));
		for (size_t j = 0; j < BEE_ARRAY_LEN(names); j++)
			if (strcmp(name, names[j]) == 0)
				lifetimes->counters[j] =
					entry + bee_jvm_number(memory, entry + ENTRY_DATA, 4);
		entry += bee_jvm_number(memory, entry + ENTRY_BYTES, 4);
	}
}

/* The tables leave the id out, and some builds lack it. So three early classes must bear it out. */
static void find_class_ids(struct bee_jvm_lifetimes *lifetimes, const struct bee_jvm_layout *layout,
			   unsigned int version)
{
	struct bee_jvm_memory *memory = lifetimes->memory;
	const uint64_t classes[] = { layout->klass.object, layout->klass.string,
				     layout->klass.thread };
	uint64_t offset = version == 8 ? layout->klass.prototype + 16 :
					 (layout->klass.access_flags + 8) & ~(uint64_t)7;
	uint64_t ids[BEE_ARRAY_LEN(classes)];

	for (size_t i = 0; i < BEE_ARRAY_LEN(classes); i++)
		ids[i] = bee_jvm_word(memory, bee_jvm_word(memory, classes[i]) + offset) >>
			 CLASS_ID_SHIFT;
	if (ids[0] && ids[0] < ids[1] && ids[1] < ids[2] && ids[2] < MAX_BOOT_CLASSES) {
		lifetimes->class_id_offset = offset;
		lifetimes->first_class_id = ids[0];
	}
}

void bee_jvm_lifetimes_init(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_memory *memory,
			    const struct bee_jvm_layout *layout, unsigned int version)
{
	*lifetimes = (struct bee_jvm_lifetimes){ .memory = memory,
						 .has_sweeper = version < 21,
						 .steady_address = layout->blob.call_stub_return };
	find_counters(lifetimes, bee_jvm_word(memory, layout->counters));
	find_class_ids(lifetimes, layout, version);
	bee_jvm_sweeps_init(&lifetimes->sweeps, memory, layout, version);
}

void bee_jvm_lifetimes_free(struct bee_jvm_lifetimes *lifetimes)
{
	bee_vec_free(&lifetimes->pending);
	bee_vec_free(&lifetimes->words);
}

/* The words of a census begin with the counters. */
enum { STEADY = BEE_JVM_NR_COUNTERS, FIRST_GAUGE };

/* Adds the census to the words to be read, after the others, and reads them. NULL if it cannot. */
static const uint64_t *gather(struct bee_jvm_lifetimes *lifetimes)
{
	size_t first = lifetimes->words.len;

	lifetimes->words.len += FIRST_GAUGE + lifetimes->sweeps.nr_gauges * BEE_JVM_GAUGE_WORDS;
	bee_vec_reserve(&lifetimes->words, lifetimes->words.len);

	uint64_t *census = lifetimes->words.at + first;

	for (size_t i = 0; i < BEE_JVM_NR_COUNTERS; i++)
		census[i] = lifetimes->counters[i] ?: lifetimes->steady_address;
	census[STEADY] = lifetimes->steady_address;
	bee_jvm_list_gauges(&lifetimes->sweeps, census + FIRST_GAUGE);
	lifetimes->is_gone = !bee_peek_words_anew(lifetimes->memory->target, lifetimes->words.at,
						  lifetimes->words.len) ||
			     !census[STEADY];
	for (size_t i = 0; i < BEE_JVM_NR_COUNTERS; i++)
		census[i] = lifetimes->counters[i] ? census[i] : 0;
	return lifetimes->is_gone ? NULL : census;
}

static bool has_counters(const struct bee_jvm_lifetimes *lifetimes)
{
	return lifetimes->counters[BEE_JVM_UNLOADED];
}

static uint64_t count_unloaded(const uint64_t *census)
{
	return census[BEE_JVM_UNLOADED] + census[BEE_JVM_SHARED_UNLOADED];
}

static uint64_t count_collections(const uint64_t *census)
{
	return census[BEE_JVM_FULL_COLLECTIONS] + census[BEE_JVM_CONCURRENT_COLLECTIONS];
}

/* Whether passes may have come that the gauges do not show. */
static bool has_hidden_sweeps(const struct bee_jvm_lifetimes *lifetimes)
{
	return !lifetimes->has_sweeper || lifetimes->sweeps.kind == BEE_GAUGE_RETIRED;
}

/* Whether it may have taken a step towards freeing code, between two censuses. */
static bool may_have_swept(const struct bee_jvm_lifetimes *lifetimes,
			   const struct bee_jvm_census *first, const struct bee_jvm_census *last)
{
	return first->nr_sweeps != last->nr_sweeps ||
	       (has_hidden_sweeps(lifetimes) && (first->nr_collections != last->nr_collections ||
						 first->nr_unloaded != last->nr_unloaded));
}

bool bee_jvm_may_have_freed_code(const struct bee_jvm_lifetimes *lifetimes)
{
	const struct bee_jvm_census *before = &lifetimes->before, *after = &lifetimes->after;

	/* Code that a collection has unloaded needs no passes to show that it is on no stack. */
	if (before->nr_collections != after->nr_collections ||
	    before->nr_unloaded != after->nr_unloaded)
		return may_have_swept(lifetimes, before, after);
	return after->nr_sweeps - before->nr_sweeps >= BEE_JVM_SWEEPS_TO_FREE;
}

/* Array classes take ids too, and are not counted, so this errs on the safe side. */
static uint64_t last_class_id(const struct bee_jvm_lifetimes *lifetimes, const uint64_t *census)
{
	uint64_t nr_loaded = census[BEE_JVM_LOADED] + census[BEE_JVM_SHARED_LOADED];

	if (!lifetimes->first_class_id)
		return 0;
	return BEE_MAX(lifetimes->first_class_id + nr_loaded - 1, lifetimes->seen_class_id);
}

static void take_census(struct bee_jvm_lifetimes *lifetimes)
{
	struct bee_target *target = lifetimes->memory->target;
	struct bee_jvm_census *census = &lifetimes->after;
	const struct bee_jvm_census earlier = *census;

	census->time_ns = BEE_MAX(bee_target_now_ns(target), lifetimes->sample_ns);
	lifetimes->round = bee_target_round(target);
	lifetimes->epoch++;
	bee_peek_forget(target);
	lifetimes->words.len = 0;

	const uint64_t *words = gather(lifetimes);

	if (!words)
		return;
	census->end_ns = BEE_MAX(bee_target_now_ns(target), census->time_ns);
	census->nr_sweeps += bee_jvm_count_sweeps(&lifetimes->sweeps, words + FIRST_GAUGE);
	/* With no counters, either may have happened at any time. */
	census->nr_unloaded = has_counters(lifetimes) ? count_unloaded(words) :
							earlier.nr_unloaded + 1;
	census->nr_collections = has_counters(lifetimes) ? count_collections(words) :
							   earlier.nr_collections + 1;
	if (census->nr_unloaded != earlier.nr_unloaded)
		lifetimes->unloaded_ns = census->time_ns;
	if (may_have_swept(lifetimes, &earlier, census))
		lifetimes->swept_ns = census->time_ns;
	census->class_id = last_class_id(lifetimes, words);
	census->compile_id = lifetimes->seen_compile_id;
}

/* For samples that came before the first census, it is how the JVM stood at its start. */
static void advance(struct bee_jvm_lifetimes *lifetimes)
{
	if (lifetimes->previous.end_ns && lifetimes->previous.end_ns <= lifetimes->sample_ns)
		lifetimes->before = lifetimes->previous;
}

void bee_jvm_turn_to(struct bee_jvm_lifetimes *lifetimes, uint64_t sample_ns)
{
	lifetimes->is_live = !sample_ns;
	lifetimes->sample_ns = sample_ns ?: lifetimes->sample_ns;
	if (lifetimes->round != bee_target_round(lifetimes->memory->target) ||
	    sample_ns > lifetimes->after.time_ns) {
		if (!lifetimes->is_gone) {
			advance(lifetimes);
			lifetimes->previous = lifetimes->after;
		}
		take_census(lifetimes);
	}
	advance(lifetimes);
}

static uint64_t add_witness(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			    uint64_t address, uint64_t mask)
{
	uint64_t value = bee_jvm_word(lifetimes->memory, address) & mask;

	lifetime->witnesses[lifetime->nr_witnesses++] =
		(struct bee_jvm_witness){ .address = address, .mask = mask, .value = value };
	return value;
}

uint64_t bee_jvm_witness(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			 uint64_t address, size_t size)
{
	return add_witness(lifetimes, lifetime, address, UINT64_MAX >> (64 - 8 * size));
}

uint64_t bee_jvm_witness_class(struct bee_jvm_lifetimes *lifetimes,
			       struct bee_jvm_lifetime *lifetime, uint64_t klass)
{
	return add_witness(lifetimes, lifetime, klass + lifetimes->class_id_offset,
			   UINT64_MAX << CLASS_ID_SHIFT) >>
	       CLASS_ID_SHIFT;
}

void bee_jvm_doubt(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	if (!lifetime->is_pending && !lifetimes->is_gone) {
		lifetime->is_pending = true;
		bee_vec_push(&lifetimes->pending, lifetime);
	}
}

void bee_jvm_begin_lifetime(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			    bool is_old, const struct bee_jvm_lifetime *replaced)
{
	struct bee_target *target = lifetimes->memory->target;
	bool is_calm = lifetimes->before.nr_unloaded == lifetimes->after.nr_unloaded;
	bool has_rival = replaced && replaced->until_ns + RECENT_NS > lifetimes->sample_ns &&
			 !replaced->is_new;

	lifetime->since_ns = (is_calm || is_old) && !has_rival ? lifetimes->before.time_ns :
								 bee_target_now_ns(target) + 1;
	lifetime->is_new = true;
	bee_jvm_doubt(lifetimes, lifetime);
}

void bee_jvm_resume_lifetime(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
			     const struct bee_jvm_lifetime *old)
{
	lifetime->since_ns = old->since_ns;
	lifetime->is_new = true;
	bee_jvm_doubt(lifetimes, lifetime);
}

/* @disturbed_ns is when the JVM last made ready to free such things, or 0. */
static bool is_quiet(const struct bee_jvm_lifetimes *lifetimes, uint64_t disturbed_ns)
{
	return (!disturbed_ns || disturbed_ns + RECENT_NS < lifetimes->sample_ns) &&
	       lifetimes->sample_ns < lifetimes->after.end_ns + RECENT_NS;
}

static bool lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime,
		  uint64_t disturbed_ns)
{
	uint64_t sample_ns = lifetimes->sample_ns;

	if (lifetime->has_ended ||
	    lifetime->until_ns >= (lifetimes->is_gone ? sample_ns : lifetimes->after.time_ns))
		return !lifetime->has_ended;
	bee_jvm_doubt(lifetimes, lifetime);
	if (!lifetimes->is_gone)
		return true;
	return !lifetime->is_new && disturbed_ns < lifetime->until_ns &&
	       is_quiet(lifetimes, disturbed_ns);
}

bool bee_jvm_code_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	return lasts(lifetimes, lifetime, lifetimes->swept_ns);
}

bool bee_jvm_live_code_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	/*
	 * A pass that was under way at the check may have been past the gauges already. And code
	 * that has been unloaded stays until it is swept, with pointers to methods that are gone.
	 */
	bool is_undisturbed = lifetimes->sweeps.kind != BEE_GAUGE_RETIRED &&
			      lifetimes->swept_ns + RECENT_NS < lifetime->until_ns &&
			      lifetimes->unloaded_ns <= lifetime->until_ns;

	if (is_undisturbed && !lifetime->has_ended && !lifetimes->is_gone &&
	    lifetimes->after.time_ns < lifetime->until_ns + TRUST_NS)
		return true;
	return bee_jvm_code_lasts(lifetimes, lifetime);
}

bool bee_jvm_method_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	bool is_undisturbed = !lifetime->has_ended && !lifetime->is_new &&
			      !bee_jvm_may_be_unloaded(lifetimes, lifetime);

	if (is_undisturbed &&
	    (lifetimes->is_gone ? is_quiet(lifetimes, lifetimes->unloaded_ns) :
				  lifetimes->sample_ns < lifetime->until_ns + TRUST_NS))
		return true;
	return lasts(lifetimes, lifetime, lifetimes->unloaded_ns);
}

/* Gives the words that follow this one's. */
static const uint64_t *hear_witnesses(struct bee_jvm_lifetime *lifetime, const uint64_t *words)
{
	for (size_t i = 0; i < lifetime->nr_witnesses; i++)
		lifetime->has_ended |= (words[i] & lifetime->witnesses[i].mask) !=
				       lifetime->witnesses[i].value;
	return words + lifetime->nr_witnesses;
}

bool bee_jvm_is_unchanged(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	uint64_t words[BEE_JVM_MAX_WITNESSES];

	for (size_t i = 0; i < lifetime->nr_witnesses; i++)
		words[i] = lifetime->witnesses[i].address;
	if (!lifetime->nr_witnesses || lifetime->has_ended ||
	    !bee_peek_words_anew(lifetimes->memory->target, words, lifetime->nr_witnesses))
		return false;
	hear_witnesses(lifetime, words);
	return !lifetime->has_ended;
}

bool bee_jvm_settle(struct bee_jvm_lifetimes *lifetimes)
{
	if (!lifetimes->pending.len)
		return true;
	lifetimes->words.len = 0;
	bee_vec_for_each(pending, &lifetimes->pending)
		for (size_t i = 0; i < (*pending)->nr_witnesses; i++)
			bee_vec_push(&lifetimes->words, (*pending)->witnesses[i].address);

	const uint64_t *census = gather(lifetimes), *words = lifetimes->words.at;
	/* What was read while classes were being unloaded may be a mixture of two things. */
	bool is_whole = census && (!has_counters(lifetimes) ||
				   count_unloaded(census) == lifetimes->after.nr_unloaded);
	/* Nor does the last census vouch for what was read after a sweep. */
	bool is_calm = is_whole && !bee_jvm_seen_sweeps(&lifetimes->sweeps, census + FIRST_GAUGE) &&
		       (!has_counters(lifetimes) ||
			count_collections(census) == lifetimes->after.nr_collections);
	bool holds = census;

	bee_vec_for_each(pending, &lifetimes->pending) {
		struct bee_jvm_lifetime *lifetime = *pending;

		if (census)
			words = hear_witnesses(lifetime, words);
		lifetime->has_ended |=
			lifetime->is_new &&
			!(bee_jvm_had_begun(lifetimes, lifetime) ? is_calm : is_whole);
		lifetime->is_pending = false;
		holds &= !lifetime->has_ended;
		if (census && !lifetime->has_ended) {
			lifetime->until_ns = lifetimes->after.time_ns;
			lifetime->used_ns = lifetimes->sample_ns;
			lifetime->is_new = false;
		}
	}
	lifetimes->pending.len = 0;
	if (!holds) {
		bee_peek_forget(lifetimes->memory->target);
		lifetimes->epoch++;
	}
	if (census && !is_calm)
		take_census(lifetimes);
	return holds;
}
