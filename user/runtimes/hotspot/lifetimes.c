// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out for how long a JVM's methods and code have had their addresses. */
#include "runtimes/hotspot/lifetimes.h"

/* An agent that redefines a class frees methods too, and no counter tells of that. */
#define METHOD_TRUST_NS (2 * BEE_NS_PER_S)
/* What was in use this recently is taken to be so still, if there is no way to tell. */
#define RECENT_NS BEE_NS_PER_S

/* The sweeper frees code only after two whole passes have found it on no stack. */
#define SWEEPER_PASSES 2

/* The flight recorder's id of a class, below which it keeps flags. */
#define CLASS_ID_SHIFT 16
#define MAX_BOOT_CLASSES 4096

/* The format of the counters, which jstat reads too. */
#define COUNTERS_MAGIC 0xc0c0fecaU
#define MAX_COUNTERS 1024
enum { PROLOGUE_FIRST_ENTRY = 24, PROLOGUE_NR_ENTRIES = 28 };
enum { ENTRY_BYTES = 0, ENTRY_NAME = 4, ENTRY_DATA = 16 };

/* @collections gets those of the old generation: in one pause, and in several. */
static void find_counters(struct bee_jvm_lifetimes *lifetimes, uint64_t prologue,
			  uint64_t collections[2])
{
	struct bee_jvm_memory *memory = lifetimes->memory;
	const struct {
		const char *name;
		uint64_t *address;
	} wanted[] = { { "java.cls.loadedClasses", &lifetimes->loaded[0] },
		       { "java.cls.sharedLoadedClasses", &lifetimes->loaded[1] },
		       { "java.cls.unloadedClasses", &lifetimes->unloaded[0] },
		       { "java.cls.sharedUnloadedClasses", &lifetimes->unloaded[1] },
		       { "sun.gc.collector.1.invocations", &collections[0] },
		       { "sun.gc.collector.2.invocations", &collections[1] } };
	uint64_t entry = prologue + bee_jvm_number(memory, prologue + PROLOGUE_FIRST_ENTRY, 4);
	uint64_t count = bee_jvm_number(memory, prologue + PROLOGUE_NR_ENTRIES, 4);
	char name[40];

	if (bee_jvm_number(memory, prologue, 4) != COUNTERS_MAGIC)
		return;
	for (uint64_t i = 0; i < BEE_MIN(count, MAX_COUNTERS); i++) {
		bee_jvm_text(memory, entry + bee_jvm_number(memory, entry + ENTRY_NAME, 4), name,
			     sizeof(name));
		for (size_t j = 0; j < BEE_ARRAY_LEN(wanted); j++)
			if (strcmp(name, wanted[j].name) == 0)
				*wanted[j].address =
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

void bee_jvm_add_gauge(struct bee_jvm_lifetimes *lifetimes, uint64_t address)
{
	lifetimes->gauges[lifetimes->nr_gauges++] = (struct bee_jvm_gauge){
		.address = address,
		.value = (uint32_t)bee_jvm_number(lifetimes->memory, address, 4),
	};
}

void bee_jvm_lifetimes_init(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_memory *memory,
			    const struct bee_jvm_layout *layout, unsigned int version)
{
	uint64_t collections[2] = { 0 };

	*lifetimes = (struct bee_jvm_lifetimes){ .memory = memory,
						 .sweeps_to_free = SWEEPER_PASSES,
						 .steady_address = layout->blob.call_stub_return };
	find_counters(lifetimes, bee_jvm_word(memory, layout->counters), collections);
	find_class_ids(lifetimes, layout, version);
	if (version < 21)
		return;
	/* There is no sweeper: a collection frees code. With no counters, one may come at any time. */
	lifetimes->sweeps_to_free = lifetimes->unloaded[0] ? 1 : 0;
	for (size_t i = 0; i < BEE_ARRAY_LEN(collections); i++)
		if (collections[i])
			bee_jvm_add_gauge(lifetimes, collections[i]);
}

void bee_jvm_lifetimes_free(struct bee_jvm_lifetimes *lifetimes)
{
	bee_vec_free(&lifetimes->pending);
	bee_vec_free(&lifetimes->words);
}

/* The gauges follow these. The counters' address is 0 under -XX:-UsePerfData. */
enum { LOADED, SHARED_LOADED, UNLOADED, SHARED_UNLOADED, STEADY, NR_CENSUS_WORDS };

/* Adds the census to the words to be read, after the others, and reads them. NULL if it cannot. */
static const uint64_t *gather(struct bee_jvm_lifetimes *lifetimes)
{
	struct bee_target *target = lifetimes->memory->target;
	const uint64_t addresses[NR_CENSUS_WORDS] = { lifetimes->loaded[0], lifetimes->loaded[1],
						      lifetimes->unloaded[0],
						      lifetimes->unloaded[1],
						      lifetimes->steady_address };
	size_t first = lifetimes->words.len;

	for (size_t i = 0; i < NR_CENSUS_WORDS; i++)
		bee_vec_push(&lifetimes->words, addresses[i]);
	for (size_t i = 0; i < lifetimes->nr_gauges; i++)
		bee_vec_push(&lifetimes->words, lifetimes->gauges[i].address);
	lifetimes->is_gone =
		!bee_peek_words_anew(target, lifetimes->words.at, lifetimes->words.len) ||
		!lifetimes->words.at[first + STEADY];
	return lifetimes->is_gone ? NULL : lifetimes->words.at + first;
}

/* Since the gauges were last read. Each pass of the sweeper takes one off them. */
static uint32_t count_sweeps(const struct bee_jvm_lifetimes *lifetimes, const uint64_t *census)
{
	int32_t most = 0;

	for (size_t i = 0; i < lifetimes->nr_gauges; i++) {
		uint32_t fall = lifetimes->gauges[i].value - (uint32_t)census[NR_CENSUS_WORDS + i];

		if (fall)
			most = BEE_MAX(most, (int32_t)fall > 0 ? (int32_t)fall : 1);
	}
	return (uint32_t)most;
}

bool bee_jvm_may_have_freed_code(const struct bee_jvm_lifetimes *lifetimes)
{
	uint64_t nr_sweeps = lifetimes->after.nr_sweeps - lifetimes->before.nr_sweeps;

	/* The code of an unloaded class needs no passes to show that it is on no stack. */
	return nr_sweeps >= lifetimes->sweeps_to_free ||
	       (nr_sweeps && lifetimes->before.nr_unloaded != lifetimes->after.nr_unloaded);
}

static void take_census(struct bee_jvm_lifetimes *lifetimes)
{
	struct bee_target *target = lifetimes->memory->target;
	struct bee_jvm_census *census = &lifetimes->after;
	uint64_t earlier = census->nr_unloaded;

	census->time_ns = BEE_MAX(bee_target_now_ns(target), lifetimes->sample_ns);
	lifetimes->round = bee_target_round(target);
	bee_peek_forget(target);
	lifetimes->words.len = 0;

	const uint64_t *words = gather(lifetimes);

	if (!words)
		return;
	census->nr_sweeps += count_sweeps(lifetimes, words);
	for (size_t i = 0; i < lifetimes->nr_gauges; i++)
		lifetimes->gauges[i].value = (uint32_t)words[NR_CENSUS_WORDS + i];
	/* With no counters, classes may have been unloaded at any time. */
	census->nr_unloaded = lifetimes->unloaded[0] ? words[UNLOADED] + words[SHARED_UNLOADED] :
						       earlier + 1;
	if (census->nr_unloaded != earlier)
		lifetimes->unloaded_ns = census->time_ns;
	/* Array classes take ids too, and are not counted, so this errs on the safe side. */
	census->class_id =
		BEE_MAX(lifetimes->first_class_id + words[LOADED] + words[SHARED_LOADED] - 1,
			lifetimes->seen_class_id);
	if (!lifetimes->first_class_id)
		census->class_id = 0;
	census->compile_id = lifetimes->seen_compile_id;
}

static void advance(struct bee_jvm_lifetimes *lifetimes)
{
	if (lifetimes->previous.time_ns && lifetimes->previous.time_ns <= lifetimes->sample_ns)
		lifetimes->before = lifetimes->previous;
}

void bee_jvm_turn_to(struct bee_jvm_lifetimes *lifetimes, uint64_t sample_ns)
{
	bool is_first = !lifetimes->after.time_ns;

	lifetimes->is_live = !sample_ns;
	lifetimes->sample_ns = sample_ns ?: lifetimes->sample_ns;
	if (is_first || lifetimes->round != bee_target_round(lifetimes->memory->target) ||
	    sample_ns > lifetimes->after.time_ns) {
		if (!lifetimes->is_gone && !is_first) {
			advance(lifetimes);
			lifetimes->previous = lifetimes->after;
		}
		take_census(lifetimes);
	}
	advance(lifetimes);
	/* No census came before the first samples, so only the newest classes are in doubt. */
	if (is_first) {
		lifetimes->before.class_id = lifetimes->loaded[0] && lifetimes->first_class_id ?
						     lifetimes->after.class_id :
						     UINT64_MAX;
		lifetimes->before.compile_id = UINT64_MAX;
		lifetimes->before.nr_sweeps = lifetimes->after.nr_sweeps;
	}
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

bool bee_jvm_code_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	uint64_t sample_ns = lifetimes->sample_ns;

	if (lifetime->has_ended ||
	    lifetime->until_ns >= (lifetimes->is_gone ? sample_ns : lifetimes->after.time_ns))
		return !lifetime->has_ended;
	bee_jvm_doubt(lifetimes, lifetime);
	if (!lifetimes->is_gone)
		return true;
	/* The process's last moments. If it was unloading classes, only what had lasted is trusted. */
	return !lifetime->is_new && lifetime->until_ns + RECENT_NS > sample_ns &&
	       (!lifetimes->unloaded_ns || lifetimes->unloaded_ns + RECENT_NS < sample_ns ||
		lifetime->since_ns + RECENT_NS < lifetime->until_ns);
}

bool bee_jvm_method_lasts(struct bee_jvm_lifetimes *lifetimes, struct bee_jvm_lifetime *lifetime)
{
	uint64_t sample_ns = lifetimes->sample_ns, unloaded_ns = lifetimes->unloaded_ns;
	/* An unloaded method looks alive until it is overwritten, and no counter tells of that. */
	bool is_undisturbed = !lifetime->has_ended && !lifetime->is_new &&
			      unloaded_ns <= lifetime->used_ns;

	if (is_undisturbed &&
	    (lifetimes->is_gone ? !unloaded_ns || unloaded_ns + RECENT_NS < sample_ns :
				  sample_ns < lifetime->until_ns + METHOD_TRUST_NS))
		return true;
	return bee_jvm_code_lasts(lifetimes, lifetime);
}

/* Gives the words that follow this one's. */
static const uint64_t *hear_witnesses(struct bee_jvm_lifetime *lifetime, const uint64_t *words)
{
	for (size_t i = 0; i < lifetime->nr_witnesses; i++)
		lifetime->has_ended |= (words[i] & lifetime->witnesses[i].mask) !=
				       lifetime->witnesses[i].value;
	return words + lifetime->nr_witnesses;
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
	/* What was read while classes or code were being freed may be a mixture of two things. */
	bool is_calm = census && !count_sweeps(lifetimes, census) &&
		       (!lifetimes->unloaded[0] ||
			census[UNLOADED] + census[SHARED_UNLOADED] == lifetimes->after.nr_unloaded);
	bool holds = is_calm;

	bee_vec_for_each(pending, &lifetimes->pending) {
		struct bee_jvm_lifetime *lifetime = *pending;

		if (census)
			words = hear_witnesses(lifetime, words);
		lifetime->has_ended |= lifetime->is_new && !is_calm;
		lifetime->is_pending = false;
		holds &= !lifetime->has_ended;
		if (census && !lifetime->has_ended) {
			lifetime->until_ns = lifetimes->after.time_ns;
			lifetime->used_ns = lifetimes->sample_ns;
			lifetime->is_new = false;
		}
	}
	lifetimes->pending.len = 0;
	if (!holds)
		bee_peek_forget(lifetimes->memory->target);
	if (census && !is_calm)
		take_census(lifetimes);
	return holds;
}
