/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile: weighted stacks, whatever they came from and whatever they weigh. */
#ifndef BEE_ANALYSIS_PROFILE_PROFILE_H
#define BEE_ANALYSIS_PROFILE_PROFILE_H

#include "analysis/profile/finding_weights.h"
#include "analysis/profile/table.h"
#include "base/buf.h"
#include "base/language.h"
#include "base/map.h"

#define BEE_TRUNCATED "[truncated]" /* the outermost frame of a stack that misses its root */
#define BEE_IDLE "[idle]"
#define BEE_NO_STACK "[no stack]" /* stands for the empty stack where a name is needed */

enum bee_frame_kind {
	BEE_FRAME_USER,
	BEE_FRAME_KERNEL,
	BEE_FRAME_JIT,
	/* Between these two, each language has a kind: see bee_frame_kind_of(). */
	BEE_FRAME_LAST_CODE = BEE_FRAME_JIT + BEE_NR_LANGUAGES - 1,
	BEE_FRAME_MARKER, /* not code: "[truncated]", "[idle]", "[preempted]" */
	BEE_FRAME_THREAD, /* a thread's name or its group; only call trees have these */
	BEE_NR_FRAME_KINDS
};

static inline enum bee_frame_kind bee_frame_kind_of(enum bee_language language)
{
	return (enum bee_frame_kind)(BEE_FRAME_JIT + (int)language);
}

static inline enum bee_language bee_language_of(enum bee_frame_kind kind)
{
	return kind > BEE_FRAME_JIT && kind <= BEE_FRAME_LAST_CODE ?
		       (enum bee_language)(kind - BEE_FRAME_JIT) :
		       BEE_LANGUAGE_NONE;
}

/* "user", "kernel", "Python" and so on. */
const char *bee_frame_kind_name(enum bee_frame_kind kind);

/* One way to weigh stacks. */
struct bee_profile_view {
	const char *name; /* as --view spells it: "cpu" */
	const char *title; /* "CPU" */
	enum bee_unit unit; /* BEE_UNIT_COUNT, BEE_UNIT_NS or BEE_UNIT_BYTES */
	const char *counted; /* for BEE_UNIT_COUNT, what: "samples", "cycles", "objects" */
	uint64_t period_ns; /* the time that one sample stands for, or 0 */
	bool is_extra; /* not asked for: only for formats that can switch between views */
	bool knows_findings; /* all its weights are times, and come after the report's findings */

	/* Kept by the profile. */
	double total;
	uint64_t
		finest_period_ns; /* of the inputs that have one; their weights are counted in it */
	double input_scale; /* for the weights of the input that is being read */
	bool has_mixed_rates;
	bool is_base; /* the "before" of the view of the same name */
	uint32_t nr_inputs, last_input; /* how many inputs had it, and the latest of them */
	uint32_t last_asking_input; /* the latest for which it was no extra */
};

/* In the next four, every field not described otherwise is the id of a text. */
struct bee_profile_thread {
	uint32_t name; /* drawn as the outermost frame, unless it is empty */
	uint32_t group; /* if not empty, drawn outside the name: a process or a CPU */
	uint32_t process_name;
	uint32_t cgroup; /* its path; empty if unknown */
	uint32_t wait_kind, wait; /* what it is blocked on; empty unless that was asked for */
	uint32_t pid, tid; /* numbers; 0 if unknown */
};

struct bee_profile_mapping {
	uint32_t path;
	uint32_t build_id; /* raw bytes */
};

struct bee_profile_function {
	uint32_t name; /* for display, with no suffix such as "_[k]" */
	uint32_t full_name, symbol; /* empty if the same as the name */
	uint32_t source;
	uint32_t mapping; /* a mapping's id, or 0 */
	uint32_t kind; /* enum bee_frame_kind */
};

/* A place in a function. A frame with inlined calls is one location for each level. */
struct bee_profile_location {
	uint64_t offset; /* in the mapping's file, or 0 */
	uint32_t function; /* a function's id */
	uint32_t line; /* a number, or 0 */
	uint32_t is_inlined; /* into its caller in the stack */
	uint32_t waker_tid; /* for a "[woken by NAME]" marker, which thread of that name; or 0 */
};

/* Stacks form a tree. A stack's id is that of its innermost node, and greater than its caller's. */
struct bee_profile_node {
	uint32_t caller; /* a stack's id; 0 is the empty stack */
	uint32_t location;
};

/* The bucket of one long interval, which would otherwise take a sample for each that it covers. */
#define BEE_MANY_BUCKETS UINT32_MAX

/* Weight of one stack in one view, thread and stretch of time. */
struct bee_profile_sample {
	uint32_t stack, thread;
	uint32_t view, bucket;
	double weight;
};

/* Every string may hold any bytes. Id 0 of every kind means none, and reads as zeroed. */
struct bee_profile {
	BEE_VEC(struct bee_profile_view) views; /* by index, from 0 */
	uint32_t shown_view; /* the one for formats that hold only one */
	uint32_t title; /* text: what was profiled, such as the command line; may be empty */
	bool is_title_private; /* it has the arguments of a process that beeread did not start */
	uint32_t window, filters; /* texts: what narrowed each capture; empty if nothing did */
	uint64_t start_realtime_ns, duration_ns; /* 0 if unknown */
	uint64_t origin_ns; /* how long after its capture's start it starts */
	bool is_by_clock; /* its buckets are to be shown with times of day */
	uint32_t nr_buckets; /* equal parts of the duration; 1, unless set before any weight */
	bool labels_waits; /* set before any weight: part each thread by what it waits on */
	struct bee_report report;

	/* Whoever reads the inputs keeps these up to date. */
	uint32_t nr_inputs,
		nr_base_inputs; /* counting the one being read; those of the base last */
	bool has_folded; /* some stacks do not tell a thread from a function, and have no files */

	struct bee_intern texts, threads, mappings, functions, locations;
	BEE_VEC(struct bee_profile_node) nodes; /* by stack id */
	BEE_VEC(struct bee_profile_sample) samples; /* in the order of their first weight */
	BEE_VEC(uint64_t) long_starts_ns; /* of the samples of BEE_MANY_BUCKETS, in their order */
	struct bee_finding_weights
		finding_weights; /* of a view that knows them, if it has buckets */
	struct bee_map source_lines; /* texts, by a source's text and a line: see source_text.h */

	BEE_VEC(uint32_t) first_samples; /* by stack */
	struct bee_map node_ids, lane_ids, sample_ids;
};

struct bee_profile *bee_profile_create(void);
void bee_profile_destroy(struct bee_profile *profile);

/*
 * Replaces the content of @text with "filtered by --tid 7, from 1 s to 2 s of the capture", and
 * gives it. A part that is empty is left out.
 */
const char *bee_join_coverage(const char *window, const char *filters, struct bee_buf *text);
/* The same, of a profile's own. */
const char *bee_profile_coverage(const struct bee_profile *profile, struct bee_buf *text);

/* Gives the index of the view of that name and unit, adding it if need be. Strings are copied. */
uint32_t bee_profile_add_view(struct bee_profile *profile, const struct bee_profile_view *view);

/* Whether every input had the view, so that it weighs them all. Never true of a base. */
bool bee_profile_view_is_whole(const struct bee_profile *profile, uint32_t view);
/* What @view is compared with, or NULL. */
const struct bee_profile_view *bee_profile_base(const struct bee_profile *profile, uint32_t view);
void bee_profile_scale_view(struct bee_profile *profile, uint32_t view, double factor);

/*
 * Gives the threads new ids. @new_ids is indexed by the old ones, starts with 0, and has each id
 * once.
 */
void bee_profile_renumber_threads(struct bee_profile *profile, const uint32_t *new_ids);

/* These give the same id for the same content. Callers keep ids that they need often. */
uint32_t bee_profile_add_text(struct bee_profile *profile, const char *text);
uint32_t bee_profile_add_thread(struct bee_profile *profile,
				const struct bee_profile_thread *thread);
uint32_t bee_profile_add_mapping(struct bee_profile *profile, const char *path,
				 const void *build_id, size_t build_id_size);
uint32_t bee_profile_add_function(struct bee_profile *profile,
				  const struct bee_profile_function *function);
uint32_t bee_profile_add_location(struct bee_profile *profile,
				  const struct bee_profile_location *location);
/* The location of a function of which only the name is known, or of a marker. */
uint32_t bee_profile_add_named(struct bee_profile *profile, const char *name,
			       enum bee_frame_kind kind);
/* The stack in which @caller, a stack, calls @location. */
uint32_t bee_profile_add_call(struct bee_profile *profile, uint32_t caller, uint32_t location);

/* The same, or 0 if there is no such stack. */
static inline uint32_t bee_profile_find_call(const struct bee_profile *profile, uint32_t caller,
					     uint32_t location)
{
	const struct bee_profile_node *next = &profile->nodes.at[caller + 1];

	/* Most nodes directly follow their caller. Those are found there, and stay out of the map. */
	if (caller + 1 == profile->nodes.len)
		return 0;
	if (next->caller == caller && next->location == location)
		return caller + 1;
	return (uint32_t)bee_map_get(&profile->node_ids, bee_pair(caller, location));
}

/* Starts to load what that will read. */
static BEE_ALWAYS_INLINE void bee_profile_prefetch_call(const struct bee_profile *profile,
							uint32_t caller, uint32_t location)
{
	__builtin_prefetch(&profile->nodes.at[caller + 1]);
	bee_map_prefetch(&profile->node_ids, bee_pair(caller, location));
}

/* Times count from the profile's start. Idle time is thread 0 with the one marker BEE_IDLE. */
void bee_profile_add_weight(struct bee_profile *profile, uint32_t view, uint32_t thread,
			    uint32_t stack, uint64_t time_ns, double weight);
/* Weighs a stack by a stretch of time. A short one is shared out among its buckets. */
void bee_profile_add_interval(struct bee_profile *profile, uint32_t view, uint32_t thread,
			      uint32_t stack, uint64_t start_ns, uint64_t end_ns);

static inline uint64_t bee_profile_bucket_ns(const struct bee_profile *profile)
{
	return profile->duration_ns / profile->nr_buckets + 1;
}

static inline const char *bee_profile_text(const struct bee_profile *profile, uint32_t text)
{
	return bee_intern_get(&profile->texts, text);
}

static inline const struct bee_profile_view *bee_profile_shown(const struct bee_profile *profile)
{
	return &profile->views.at[profile->shown_view];
}

const struct bee_profile_thread *bee_profile_thread(const struct bee_profile *profile, uint32_t id);
const struct bee_profile_mapping *bee_profile_mapping(const struct bee_profile *profile,
						      uint32_t id);
/* In hexadecimal. It replaces the content of @text. */
const char *bee_profile_build_id(const struct bee_profile *profile,
				 const struct bee_profile_mapping *mapping, struct bee_buf *text);
const struct bee_profile_function *bee_profile_function(const struct bee_profile *profile,
							uint32_t id);
const struct bee_profile_location *bee_profile_location(const struct bee_profile *profile,
							uint32_t id);

#endif
