// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/top.h"

#include "analysis/profile/calltree.h"
#include "analysis/profile/own_code.h"

#define BRIEF_FUNCTIONS 20
#define BRIEF_FILES 5

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* With no base, a function's change is its cost. */
static int compare_change(const void *left, const void *right)
{
	const struct bee_call_frame *a = left, *b = right;
	int order = BEE_COMPARE(fabs(b->self - b->base_self), fabs(a->self - a->base_self));

	if (!order)
		order = BEE_COMPARE(fabs(b->total - b->base_total), fabs(a->total - a->base_total));
	if (!order)
		order = strcmp(a->name, b->name);
	if (!order)
		order = strcmp(a->file, b->file);
	return order ? order : BEE_COMPARE(a->kind, b->kind);
}

static void add_costs(struct bee_profile *profile, const struct bee_calltree *tree)
{
	const struct bee_profile_view *view = bee_profile_shown(profile);
	const struct bee_column columns[] = {
		{ "self_share", "Self %", BEE_UNIT_SHARE, BEE_COLUMN_BAR },
		{ "self", "Self", view->unit },
		{ "total_share", "Total %", BEE_UNIT_SHARE },
		{ "total", "Total", view->unit },
		{ "file", "File", BEE_UNIT_TEXT },
		{ "function", "Function", BEE_UNIT_TEXT },
		{ "kind", "Kind", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
		{ "path", "Path", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
		{ "source", "Source", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	};
	struct bee_table *table = bee_report_table(&profile->report, "functions", "Top functions",
						   columns, BEE_ARRAY_LEN(columns));

	bee_vec_for_each(frame, &tree->frames) {
		const struct bee_cell cells[] = {
			BEE_NUMBER(frame->self / view->total),
			BEE_NUMBER(frame->self),
			BEE_NUMBER(frame->total / view->total),
			BEE_NUMBER(frame->total),
			BEE_TEXT(last_part(frame->file)),
			BEE_TEXT(frame->name),
			BEE_TEXT(bee_frame_kind_name(frame->kind)),
			BEE_TEXT(frame->file),
			BEE_TEXT(frame->source),
		};

		if (frame->total != 0)
			bee_table_add_row(table, cells);
	}
}

static void add_changes(struct bee_profile *profile, const struct bee_calltree *tree)
{
	enum bee_unit unit = bee_profile_shown(profile)->unit;
	const struct bee_column columns[] = {
		{ "self_change", "Self change", unit, BEE_COLUMN_BAR | BEE_COLUMN_SIGNED },
		{ "base_self", "Before", unit },
		{ "self", "After", unit },
		{ "total_change", "Total change", unit, BEE_COLUMN_SIGNED },
		{ "base_total", "Total before", unit, BEE_COLUMN_DETAIL },
		{ "total", "Total after", unit, BEE_COLUMN_DETAIL },
		{ "status", "Status", BEE_UNIT_TEXT },
		{ "function", "Function", BEE_UNIT_TEXT },
		{ "kind", "Kind", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	};
	struct bee_table *table = bee_report_table(&profile->report, "functions", "Largest changes",
						   columns, BEE_ARRAY_LEN(columns));

	bee_vec_for_each(frame, &tree->frames) {
		const struct bee_cell cells[] = {
			BEE_NUMBER(frame->self - frame->base_self),
			BEE_NUMBER(frame->base_self),
			BEE_NUMBER(frame->self),
			BEE_NUMBER(frame->total - frame->base_total),
			BEE_NUMBER(frame->base_total),
			BEE_NUMBER(frame->total),
			BEE_TEXT(frame->total == 0	? "gone" :
				 frame->base_total == 0 ? "new" :
							  ""),
			BEE_TEXT(frame->name),
			BEE_TEXT(bee_frame_kind_name(frame->kind)),
		};

		if (frame->total != 0 || frame->base_total != 0)
			bee_table_add_row(table, cells);
	}
}

/* By frame. A marker or a thread's name ranks lowest. */
static enum bee_code_rank *rank_frames(const struct bee_calltree *tree)
{
	enum bee_code_rank *ranks = bee_alloc(tree->frames.len, sizeof(*ranks));

	for (size_t i = 1; i < tree->frames.len; i++) {
		const struct bee_call_frame *frame = &tree->frames.at[i];

		if (frame->kind != BEE_FRAME_MARKER && frame->kind != BEE_FRAME_THREAD)
			ranks[i] = bee_code_rank(frame->name, frame->file,
						 frame->kind == BEE_FRAME_KERNEL);
	}
	return ranks;
}

/*
 * Every block ends in the scheduler, so it counts for the program's own innermost function. A wait
 * for a CPU is none of that function's doing, and stays with its marker. Only those get a row.
 */
static void charge_own_functions(struct bee_calltree *tree)
{
	enum bee_code_rank *ranks = rank_frames(tree);
	uint32_t *own = bee_alloc(tree->calls.len, sizeof(*own)); /* a frame, by call */
	struct bee_call_frame *frames = tree->frames.at;

	for (size_t i = 1; i < tree->frames.len; i++)
		frames[i].self = frames[i].base_self = 0;
	for (size_t i = 1; i < tree->calls.len; i++) {
		const struct bee_call *call = &tree->calls.at[i];
		struct bee_call_frame *charged = &frames[call->frame];

		own[i] = ranks[call->frame] >= ranks[own[call->caller]] ? call->frame :
									  own[call->caller];
		if (charged->kind != BEE_FRAME_MARKER)
			charged = &frames[own[i]];
		charged->self += call->self;
		charged->base_self += tree->bases ? tree->bases[i].self : 0;
	}
	bee_vec_for_each(frame, &tree->frames)
		if (frame->self == 0 && frame->base_self == 0)
			frame->total = frame->base_total = 0;
	free(own);
	free(ranks);
}

static void move_last_table_first(struct bee_report *report)
{
	struct bee_table *last = report->tables.at[report->tables.len - 1];

	for (size_t i = report->tables.len - 1; i; i--)
		report->tables.at[i] = report->tables.at[i - 1];
	report->tables.at[0] = last;
}

void bee_report_functions(struct bee_profile *profile)
{
	struct bee_calltree tree;
	struct bee_call_frame *root;

	bee_calltree_build(profile, BEE_CALLTREE_BY_FILE, &tree);
	/* The root is no function, but the weight that has no frame at all must show somewhere. */
	root = &tree.frames.at[0];
	root->name = BEE_NO_STACK;
	root->kind = BEE_FRAME_MARKER;
	root->total = root->self;
	root->base_total = root->base_self;
	if (!strcmp(bee_profile_shown(profile)->name, "off-cpu"))
		charge_own_functions(&tree);
	bee_vec_sort(&tree.frames, compare_change);
	if (tree.bases)
		add_changes(profile, &tree);
	else
		add_costs(profile, &tree);
	move_last_table_first(&profile->report);
	profile->report.tables.at[0]->brief_rows = BRIEF_FUNCTIONS;
	bee_calltree_free(&tree);
}

struct unnamed_file {
	const char *path;
	size_t nr_functions;
	double self;
};

static int compare_files(const void *left, const void *right)
{
	const struct unnamed_file *a = left, *b = right;

	return BEE_COMPARE(b->self, a->self) ?: strcmp(a->path ?: "", b->path ?: "");
}

/* A function's mapping, if its name is only "file+0xSTART"; else 0. */
static uint32_t unnamed_in(const struct bee_profile *profile, uint32_t id)
{
	const struct bee_profile_function *function = bee_profile_function(profile, id);
	const char *name = bee_profile_text(profile, function->name);
	uint32_t path = bee_profile_mapping(profile, function->mapping)->path;
	const char *file = last_part(bee_profile_text(profile, path));
	size_t length = strlen(file);

	return !strncmp(name, file, length) && !strncmp(name + length, "+0x", 3) ?
		       function->mapping :
		       0;
}

void bee_report_unnamed_files(struct bee_profile *profile)
{
	static const struct bee_column columns[] = {
		{ "self_share", "Self %", BEE_UNIT_SHARE, BEE_COLUMN_BAR },
		{ "unnamed_functions", "Functions", BEE_UNIT_COUNT },
		{ "path", "File", BEE_UNIT_TEXT },
	};
	struct bee_table *table = bee_report_table(
		&profile->report, "unnamed", "Files without symbols: install their debug files",
		columns, BEE_ARRAY_LEN(columns));
	size_t count = bee_intern_last(&profile->mappings) + 1;
	struct unnamed_file *files = bee_alloc(count, sizeof(*files));

	for (uint32_t id = 1; id <= bee_intern_last(&profile->functions); id++)
		files[unnamed_in(profile, id)].nr_functions++;
	for (uint32_t id = 1; id < count; id++)
		files[id].path = bee_profile_text(profile, bee_profile_mapping(profile, id)->path);
	bee_vec_for_each(sample, &profile->samples) {
		uint32_t location = profile->nodes.at[sample->stack].location;
		uint32_t function = bee_profile_location(profile, location)->function;

		if (sample->view == profile->shown_view)
			files[unnamed_in(profile, function)].self += sample->weight;
	}
	qsort(files + 1, count - 1, sizeof(*files), compare_files);
	for (size_t i = 1; i < count; i++) {
		const struct bee_cell cells[] = {
			BEE_NUMBER(files[i].self / bee_profile_shown(profile)->total),
			BEE_NUMBER(files[i].nr_functions),
			BEE_TEXT(files[i].path),
		};

		if (files[i].self > 0)
			bee_table_add_row(table, cells);
	}
	table->brief_rows = BRIEF_FILES;
	free(files);
}
