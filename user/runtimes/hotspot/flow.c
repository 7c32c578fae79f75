// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows interrupted code to the places that its compiler has described. That is slow, and samples
 * land all over a hot loop, so what each tour has found is kept for those that come its way.
 */
#include "runtimes/hotspot/instructions.h"
#include "unwind/follow.h"

/* What a poll leads to is kept for this many bytes around it. */
#define NEAR_BYTES 4096

enum tour_kind { TO_SAFEPOINTS, FROM_POLL };

/* The safepoints that come next after a place. */
struct ahead {
	uint32_t has_pushed_bytes, pushed_bytes, nr_polls;
	uint32_t polls[BEE_JVM_MAX_POLLS];
};

struct tour {
	struct bee_jvm *jvm;
	const struct bee_arch *arch;
	const struct bee_blob *blob;
	enum tour_kind kind;
	uint32_t start, goal;
	bool has_begun, has_reached_goal;
	struct bee_code_reader code;
	struct ahead ahead;
	uint8_t reached[NEAR_BYTES / 8]; /* a bit for each place near the start */
};

static uint64_t key_of(const struct bee_blob *blob, enum tour_kind kind, uint32_t place)
{
	return bee_pair(blob->serial << 1 | kind, place);
}

static const void *find_kept(const struct bee_jvm *jvm, uint64_t key)
{
	uint32_t id = (uint32_t)bee_map_get(&jvm->tour_ids, key);

	return id ? bee_intern_get(&jvm->sites, id) : NULL;
}

static const void *keep(struct bee_jvm *jvm, uint64_t key, const void *bytes, size_t size)
{
	bee_map_put(&jvm->tour_ids, key, bee_intern(&jvm->sites, bytes, size));
	return find_kept(jvm, key);
}

static uint32_t bit_of(uint32_t start, uint32_t place)
{
	return place - start + NEAR_BYTES / 2;
}

static void bring_into_view(struct tour *tour, uint32_t place)
{
	struct bee_code_reader *code = &tour->code;

	if (place >= code->start && place + BEE_CODE_VIEW_BYTES <= code->start + code->size)
		return;
	code->start = place - BEE_MIN(place, sizeof(code->bytes) / 4);
	code->size = (size_t)BEE_MIN(tour->blob->size - code->start, sizeof(code->bytes));
	memcpy(code->bytes, tour->blob->bytes + code->start, code->size);
}

static void add_poll(struct ahead *ahead, uint32_t poll)
{
	for (size_t i = 0; i < ahead->nr_polls; i++)
		if (ahead->polls[i] == poll)
			return;
	if (ahead->nr_polls < BEE_JVM_MAX_POLLS)
		ahead->polls[ahead->nr_polls++] = poll;
}

/* Adds what lies ahead of the place of @visit. */
static void add_ahead(struct ahead *ahead, struct bee_code_visit visit, const struct ahead *more)
{
	int64_t pushed_bytes = (int64_t)visit.sp_change + more->pushed_bytes;

	if (!ahead->has_pushed_bytes && more->has_pushed_bytes && visit.knows_sp &&
	    pushed_bytes >= 0) {
		ahead->has_pushed_bytes = true;
		ahead->pushed_bytes = (uint32_t)pushed_bytes;
	}
	for (size_t i = 0; i < more->nr_polls; i++)
		add_poll(ahead, more->polls[i]);
}

/* Whether the path ends here, at a safepoint or where an earlier tour began. */
static bool meets_end(struct tour *tour, struct bee_code_visit visit)
{
	const struct bee_blob *blob = tour->blob;
	uint32_t place = (uint32_t)visit.offset;
	const struct ahead *known = NULL;

	if ((visit.is_return || bee_jvm_isa_of(tour->arch)->is_poll(blob, place)) &&
	    bee_jvm_is_described(tour->jvm, blob, place)) {
		add_ahead(&tour->ahead, visit,
			  &(struct ahead){ .has_pushed_bytes = true,
					   .nr_polls = !visit.is_return,
					   .polls = { place } });
		return true;
	}
	if (tour->kind == TO_SAFEPOINTS && !visit.is_return)
		known = find_kept(tour->jvm, key_of(blob, TO_SAFEPOINTS, place));
	if (known)
		add_ahead(&tour->ahead, visit, known);
	return known;
}

static bool visit_place(void *context, struct bee_code_visit visit)
{
	struct tour *tour = context;
	const struct bee_blob *blob = tour->blob;
	uint32_t place = (uint32_t)visit.offset, bit = bit_of(tour->start, place);
	bool has_begun = tour->has_begun;

	tour->has_begun = true;
	tour->has_reached_goal |= visit.offset == tour->goal;
	if (visit.offset < blob->code || visit.offset >= BEE_MIN(blob->call_stubs, blob->size) ||
	    tour->has_reached_goal)
		return false;
	if (bit < NEAR_BYTES)
		tour->reached[bit / 8] |= (uint8_t)(1 << bit % 8);
	if (has_begun && meets_end(tour, visit))
		return false;
	bring_into_view(tour, place);
	return true;
}

static void take_tour(struct tour *tour)
{
	bee_code_tour(tour->arch, &tour->code, tour->start, visit_place, tour);
}

static const struct ahead *find_ahead(struct bee_jvm *jvm, const struct bee_arch *arch,
				      const struct bee_blob *blob, uint32_t place)
{
	uint64_t key = key_of(blob, TO_SAFEPOINTS, place);
	const struct ahead *known = find_kept(jvm, key);

	if (known)
		return known;

	struct tour tour = { .jvm = jvm, .arch = arch, .blob = blob, .start = place };

	take_tour(&tour);
	return keep(jvm, key, &tour.ahead, sizeof(tour.ahead));
}

static bool leads_back(struct bee_jvm *jvm, const struct bee_arch *arch,
		       const struct bee_blob *blob, uint32_t poll, uint32_t place)
{
	uint64_t key = key_of(blob, FROM_POLL, poll);
	uint32_t bit = bit_of(poll, place);
	const uint8_t *reached = find_kept(jvm, key);

	if (!reached || bit >= NEAR_BYTES) {
		struct tour tour = { .jvm = jvm,
				     .arch = arch,
				     .blob = blob,
				     .kind = FROM_POLL,
				     .start = poll,
				     .goal = bit < NEAR_BYTES ? 0 : place };

		take_tour(&tour);
		if (bit >= NEAR_BYTES)
			return tour.has_reached_goal;
		reached = keep(jvm, key, tour.reached, sizeof(tour.reached));
	}
	return reached[bit / 8] >> bit % 8 & 1;
}

void bee_jvm_look_ahead(struct bee_jvm *jvm, const struct bee_arch *arch,
			const struct bee_blob *blob, uint32_t place, struct bee_jvm_outlook *out)
{
	const struct ahead *ahead = find_ahead(jvm, arch, blob, place);

	*out = (struct bee_jvm_outlook){ .pushed_bytes = ahead->pushed_bytes };
	for (size_t i = 0; i < ahead->nr_polls; i++)
		if (leads_back(jvm, arch, blob, ahead->polls[i], place))
			out->polls[out->nr_polls++] = ahead->polls[i];
}
