// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the content of the page that is shown. */
#include "top/browser.h"

#include "analysis/views/views.h"
#include "top/functions.h"
#include "top/owners.h"

static const char help[] =
	"1 to 6, Tab     Go to a page.\n"
	"Arrows, hjkl    Move. So do PgUp, PgDn, Home and End.\n"
	"Enter           On a function, show its callers and callees.\n"
	"                On a thread or a cgroup, show only that.\n"
	"                In the flamegraph, zoom in. On a stall, explain it.\n"
	"Esc, Backspace  Go back: end the search, the zoom or the narrowing.\n"
	"c               In the flamegraph, show the callers and callees.\n"
	"w               Weigh by something else: CPU, waiting, wall clock.\n"
	"o               Order by total time, runnable time, or a stall's length.\n"
	"K               Fold the kernel into its callers, or libraries too.\n"
	"/               Search. In the flamegraph, n goes to the next match.\n"
	"Space, p        Pause the screen. The recording goes on.\n"
	"+ -             Show more seconds, or fewer.\n"
	"s               Save this moment as a report.\n"
	"Ctrl-L          Draw the screen afresh.\n"
	"q, Ctrl-C       Quit.\n";

static void add_line(struct bee_buf *text, const char *before, const char *between,
		     const char *after)
{
	bee_buf_add_text(text, before);
	bee_buf_add_text(text, between);
	bee_buf_add_text(text, after);
	bee_buf_add_text(text, "\n");
}

static void write_notes(struct bee_browser *browser)
{
	const struct bee_report *report = &browser->moment.profile->report;
	struct bee_buf *text = &browser->text;

	bee_vec_for_each(note, &report->notes)
		add_line(text, "Note", ": ", *note);
	if (report->notes.len)
		bee_buf_add_text(text, "\n");
	bee_vec_for_each(fact, &report->facts)
		add_line(text, fact->title, ": ",
			 fact->unit == BEE_UNIT_TEXT ?
				 fact->value.text :
				 bee_amount(fact->unit, fact->value.number).text);
	if (browser->output.len)
		add_line(text, "\nThe latest output", ":\n", bee_buf_text(&browser->output));
}

static void list_functions(struct bee_browser *browser, struct bee_list *list)
{
	const struct bee_profile *profile = browser->moment.profile;
	const struct bee_function_query query = {
		.tree = &browser->tree,
		.unit = profile->views.at[browser->focus.view].unit,
		.has_folded = profile->has_folded,
		.sorts_by_total = browser->has_other_order[BEE_PAGE_FUNCTIONS],
		.search = bee_buf_text(&browser->search),
	};

	if (browser->page == BEE_PAGE_CALLS)
		bee_list_calls(&query, browser->function, list);
	else
		bee_list_functions(&query, list);
}

static void list_owners(struct bee_browser *browser, struct bee_list *list)
{
	const struct bee_owner_query query = {
		.profile = browser->moment.profile,
		.focus = &browser->focus,
		.kind = browser->page == BEE_PAGE_THREADS ? BEE_OWNER_THREAD : BEE_OWNER_CGROUP,
		.sorts_by_runnable = browser->has_other_order[browser->page],
		.search = bee_buf_text(&browser->search),
	};

	bee_list_owners(&query, list);
}

void bee_browser_update(struct bee_browser *browser)
{
	enum bee_page page = browser->page;
	struct bee_list *list = &browser->lists[page];

	browser->text.len = 0;
	if (page == BEE_PAGE_HELP)
		bee_buf_add_text(&browser->text, help);
	else if (!browser->moment.profile)
		return;
	else if (page == BEE_PAGE_FUNCTIONS || page == BEE_PAGE_CALLS)
		list_functions(browser, list);
	else if (page == BEE_PAGE_THREADS || page == BEE_PAGE_CGROUPS)
		list_owners(browser, list);
	else if (page == BEE_PAGE_STALLS)
		bee_list_stalls(&browser->moment.stalls, browser->has_other_order[page],
				bee_buf_text(&browser->search), list);
	else if (page == BEE_PAGE_STALL)
		bee_tell_stall(&browser->moment.stalls, browser->stall, &browser->text);
	else if (page == BEE_PAGE_NOTES)
		write_notes(browser);
}

void bee_browser_refocus(struct bee_browser *browser)
{
	bee_calltree_free(&browser->tree);
	bee_focus_build_tree(&browser->focus, browser->moment.profile, &browser->tree);
	bee_flame_show(&browser->flame, &browser->tree);
	bee_browser_update(browser);
}

/* Every wait ends in the scheduler, so only the program's own function tells them apart. */
void bee_browser_choose_view(struct bee_browser *browser, uint32_t view)
{
	const char *name = browser->moment.profile->views.at[view].name;

	browser->focus.view = view;
	browser->focus.fold = strcmp(name, bee_view_name(BEE_VIEW_OFF_CPU)) ? BEE_FOLD_NOTHING :
									      BEE_FOLD_LIBRARIES;
}

void bee_browser_show(struct bee_browser *browser, struct bee_moment moment)
{
	struct bee_moment old = browser->moment;
	int view = old.profile ? bee_find_view(moment.profile,
					       old.profile->views.at[browser->focus.view].name) :
				 -1;

	browser->moment = moment;
	if (view < 0)
		bee_browser_choose_view(browser, moment.profile->shown_view);
	else
		browser->focus.view = (uint32_t)view;
	bee_moment_free(&old);
	bee_browser_refocus(browser);
}

void bee_browser_say(struct bee_browser *browser, const char *text)
{
	browser->message.len = 0;
	bee_buf_add_text(&browser->message, text);
}

void bee_browser_free(struct bee_browser *browser)
{
	for (size_t page = 0; page < BEE_NR_PAGES; page++)
		bee_list_free(&browser->lists[page]);
	bee_flame_free(&browser->flame);
	bee_calltree_free(&browser->tree);
	bee_moment_free(&browser->moment);
	bee_vec_free(&browser->output);
	bee_vec_free(&browser->message);
	bee_vec_free(&browser->owner_name);
	bee_vec_free(&browser->search);
	bee_vec_free(&browser->text);
}
