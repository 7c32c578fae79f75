// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows interrupted code to the places that its compiler has described. */
#include "runtimes/hotspot/instructions.h"
#include "unwind/follow.h"

struct tour {
	const struct bee_jvm *jvm;
	const struct bee_arch *arch;
	const struct bee_blob *blob;
	uint32_t start, goal;
	bool has_begun, has_reached_goal, has_pushed_bytes;
	struct bee_code_reader code;
	struct bee_jvm_outlook *out;
};

static void bring_into_view(struct tour *tour, uint32_t place)
{
	struct bee_code_reader *code = &tour->code;

	if (place >= code->start && place + BEE_CODE_VIEW_BYTES <= code->start + code->size)
		return;
	code->start = place - BEE_MIN(place, sizeof(code->bytes) / 4);
	code->size = (size_t)BEE_MIN(tour->blob->size - code->start, sizeof(code->bytes));
	memcpy(code->bytes, tour->blob->bytes + code->start, code->size);
}

static void note_safepoint(struct tour *tour, struct bee_code_visit visit)
{
	struct bee_jvm_outlook *out = tour->out;

	if (!tour->has_pushed_bytes && visit.knows_sp && visit.sp_change >= 0) {
		tour->has_pushed_bytes = true;
		out->pushed_bytes = (uint32_t)visit.sp_change;
	}
	for (size_t i = 0; i < out->nr_polls; i++)
		if (out->polls[i] == visit.offset)
			return;
	if (!visit.is_return && out->nr_polls < BEE_ARRAY_LEN(out->polls))
		out->polls[out->nr_polls++] = (uint32_t)visit.offset;
}

static bool visit_place(void *context, struct bee_code_visit visit)
{
	struct tour *tour = context;
	const struct bee_blob *blob = tour->blob;
	uint32_t place = (uint32_t)visit.offset;
	bool has_begun = tour->has_begun;

	tour->has_begun = true;
	tour->has_reached_goal |= visit.offset == tour->goal;
	if (visit.offset < blob->code || visit.offset >= BEE_MIN(blob->call_stubs, blob->size) ||
	    tour->has_reached_goal)
		return false;
	if (has_begun && (visit.is_return || bee_jvm_isa_of(tour->arch)->is_poll(blob, place)) &&
	    bee_jvm_is_described(tour->jvm, blob, place)) {
		note_safepoint(tour, visit);
		return false;
	}
	bring_into_view(tour, place);
	return true;
}

/* Gives whether it leads to @goal. */
static bool take_tour(struct tour tour)
{
	bee_code_tour(tour.arch, &tour.code, tour.start, visit_place, &tour);
	return tour.has_reached_goal;
}

void bee_jvm_look_ahead(const struct bee_jvm *jvm, const struct bee_arch *arch,
			const struct bee_blob *blob, uint32_t place, struct bee_jvm_outlook *out)
{
	struct bee_jvm_outlook ahead = { 0 };
	struct tour tour = {
		.jvm = jvm, .arch = arch, .blob = blob, .start = place, .out = &ahead
	};

	take_tour(tour);
	*out = (struct bee_jvm_outlook){ .pushed_bytes = ahead.pushed_bytes };
	for (size_t i = 0; i < ahead.nr_polls; i++) {
		struct bee_jvm_outlook unwanted = { 0 };

		tour.start = ahead.polls[i];
		tour.goal = place;
		tour.out = &unwanted;
		if (take_tour(tour))
			out->polls[out->nr_polls++] = ahead.polls[i];
	}
}
