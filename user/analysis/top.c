// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/top.h"

#include "analysis/calltree.h"

#define BRIEF_ROWS 20

static int compare_cost(const void *left, const void *right)
{
	const struct bee_call_frame *a = left, *b = right;
	int order = BEE_COMPARE(b->self, a->self);

	if (!order)
		order = BEE_COMPARE(b->total, a->total);
	if (!order)
		order = strcmp(a->name, b->name);
	if (!order)
		order = strcmp(a->file, b->file);
	return order ? order : BEE_COMPARE(a->kind, b->kind);
}

static void add_function(struct bee_table *table, const struct bee_call_frame *frame, double whole)
{
	const char *slash = strrchr(frame->file, '/');
	const struct bee_cell cells[] = {
		BEE_NUMBER(frame->self / whole),
		BEE_NUMBER(frame->self),
		BEE_NUMBER(frame->total / whole),
		BEE_NUMBER(frame->total),
		BEE_TEXT(slash ? slash + 1 : frame->file),
		BEE_TEXT(frame->name),
		BEE_TEXT(bee_frame_kind_name(frame->kind)),
		BEE_TEXT(frame->file),
		BEE_TEXT(frame->source),
	};

	bee_table_add_row(table, cells);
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
	struct bee_calltree tree;
	struct bee_call_frame *root;

	table->brief_rows = BRIEF_ROWS;
	move_last_table_first(&profile->report);
	bee_calltree_build(profile, profile->shown_view, BEE_CALLTREE_BY_FILE, &tree);
	/* The root is no function, but the weight that has no frame at all must show somewhere. */
	root = &tree.frames.at[0];
	*root = (struct bee_call_frame){ BEE_NO_STACK,	   "",	       "",
					 BEE_FRAME_MARKER, root->self, root->self };
	bee_vec_sort(&tree.frames, compare_cost);
	bee_vec_for_each(frame, &tree.frames)
		if (frame->total != 0)
			add_function(table, frame, view->total);
	bee_calltree_free(&tree);
}
