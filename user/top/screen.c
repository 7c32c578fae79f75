// SPDX-License-Identifier: GPL-2.0-or-later
/* Draws the heading, the page, and the two lines below it. */
#include <stdarg.h>

#include "analysis/views/views.h"
#include "export/style.h"
#include "top/browser.h"
#include "top/clock_text.h"
#include "top/owners.h"
#include "top/printable.h"
#include "top/terminal.h"

enum { TITLE_ROW, TABS_ROW, SUMMARY_ROW, HEADING_ROWS };
#define FOOTER_ROWS 2
#define LEAST_ROWS 8
#define LEAST_COLUMNS 30
#define MAX_LINE_BYTES 4096

/* Draws from left to right along one row. */
struct pen {
	int row, column;
};

static void BEE_PRINTF(3, 4) print(struct pen *pen, uint32_t style, const char *format, ...)
{
	char text[MAX_LINE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pen->column += bee_terminal_put(pen->row, pen->column, bee_terminal_columns(), style, text);
	bee_terminal_put(pen->row, pen->column, bee_terminal_columns(), BEE_STYLE_PLAIN, "");
}

struct bee_area bee_page_area(void)
{
	return (struct bee_area){ .top = HEADING_ROWS,
				  .height = bee_terminal_rows() - HEADING_ROWS - FOOTER_ROWS };
}

static void BEE_PRINTF(2, 3) print_alert(struct pen *pen, const char *format, ...)
{
	char text[80];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	print(pen, BEE_STYLE_ALERT, "[%s]", text);
	pen->column++;
}

/* The alerts come before the title, which may be of any length. */
static void draw_title(const struct bee_browser *browser)
{
	const struct bee_moment *moment = &browser->moment;
	const struct bee_profile *profile = moment->profile;
	struct pen pen = { .row = TITLE_ROW };

	print(&pen, BEE_STYLE_TITLE, "beeprof  ");
	if (!profile)
		return;
	if (profile->duration_ns)
		print(&pen, BEE_STYLE_PLAIN, "%s%s%s  ",
		      bee_amount(BEE_UNIT_NS, (double)profile->duration_ns).text,
		      moment->end_realtime_ns ? " to " : "",
		      moment->end_realtime_ns ? bee_clock_text(moment->end_realtime_ns).text : "");
	if (browser->is_paused)
		print_alert(&pen, "paused");
	if (browser->is_over)
		print_alert(&pen, "ended");
	if (moment->lost_records)
		print_alert(&pen, "lost %s records",
			    bee_amount(BEE_UNIT_COUNT, (double)moment->lost_records).text);
	else if (moment->has_losses)
		print_alert(&pen, "losses: see 6");
	if (moment->missed_ns)
		print_alert(&pen, "missed %s",
			    bee_amount(BEE_UNIT_NS, (double)moment->missed_ns).text);
	print(&pen, BEE_STYLE_TITLE, "%s", bee_profile_text(profile, profile->title));
}

static void draw_tabs(const struct bee_browser *browser)
{
	static const char *const names[BEE_NR_TABS] = { "Functions", "Threads", "Cgroups",
							"Flame",     "Stalls",	"Notes" };
	const struct bee_profile *profile = browser->moment.profile;
	struct pen pen = { .row = TABS_ROW };

	for (enum bee_page tab = 0; tab < BEE_NR_TABS; tab++) {
		size_t count = tab == BEE_PAGE_STALLS		? browser->moment.stalls.len :
			       tab == BEE_PAGE_NOTES && profile ? profile->report.notes.len :
								  0;
		uint32_t style = tab == browser->tab ? BEE_STYLE_SELECTED : BEE_STYLE_PLAIN;

		print(&pen, style, "%c%d %s", tab == browser->tab ? '[' : ' ', tab + 1, names[tab]);
		if (count)
			print(&pen, style, " (%zu)", count);
		print(&pen, style, "%c", tab == browser->tab ? ']' : ' ');
	}
}

static void draw_summary(struct bee_browser *browser)
{
	const struct bee_profile *profile = browser->moment.profile;
	const struct bee_profile_view *view = &profile->views.at[browser->focus.view];
	double total = browser->tree.calls.at[0].total;
	double busy = bee_busy_cpus(profile, browser->focus.view, total);
	struct pen pen = { .row = SUMMARY_ROW };
	struct bee_buf coverage = { 0 };

	print(&pen, BEE_STYLE_TITLE, "%s", view->title);
	print(&pen, BEE_STYLE_PLAIN, ": %s", bee_weight(view, total).text);
	if (!isnan(busy))
		print(&pen, BEE_STYLE_PLAIN, ", %.2f CPUs busy", busy);
	if (browser->focus.owner_kind)
		print(&pen, BEE_STYLE_TITLE, "; only %s %s",
		      browser->focus.owner_kind == BEE_OWNER_THREAD ? "thread" : "cgroup",
		      bee_buf_text(&browser->owner_name));
	if (browser->search.len)
		print(&pen, BEE_STYLE_TITLE, "; search: %s", bee_buf_text(&browser->search));
	if (browser->search.len && browser->page == BEE_PAGE_FLAME)
		print(&pen, BEE_STYLE_PLAIN, " (%s)",
		      bee_amount(BEE_UNIT_SHARE,
				 bee_flame_matched_share(&browser->flame,
							 bee_buf_text(&browser->search)))
			      .text);
	if (browser->focus.fold)
		print(&pen, BEE_STYLE_PLAIN, "; %s folded (K)",
		      browser->focus.fold == BEE_FOLD_KERNEL ? "kernel" : "libraries");
	if (*bee_profile_coverage(profile, &coverage))
		print(&pen, BEE_STYLE_PLAIN, "; %s", bee_buf_text(&coverage));
	bee_vec_free(&coverage);
}

/* Gives how many lines the text takes. Draws those from @first_line on that fit in @area. */
static size_t draw_lines(char *text, size_t first_line, struct bee_area area)
{
	size_t line = 0;

	for (; *text; line++) {
		size_t size =
			bee_first_line(text, bee_terminal_columns() - 1, bee_terminal_has_utf8());
		char next = text[size];

		text[size] = '\0';
		if (line >= first_line && line - first_line < (size_t)area.height)
			bee_terminal_put(area.top + (int)(line - first_line), 1,
					 bee_terminal_columns(), BEE_STYLE_PLAIN, text);
		text[size] = next;
		text += size + (next == '\n');
	}
	return line;
}

static void draw_text(struct bee_browser *browser, struct bee_area area)
{
	char *text = bee_buf_text(&browser->text);
	size_t nr_lines = draw_lines(text, 0, (struct bee_area){ 0 }), height = (size_t)area.height;

	browser->first_line =
		BEE_MIN(browser->first_line, nr_lines > height ? nr_lines - height : 0);
	draw_lines(text, browser->first_line, area);
}

static const char *why_empty(const struct bee_browser *browser)
{
	uint32_t recorded = browser->moment.recorded;

	if (browser->search.len && browser->page != BEE_PAGE_FLAME)
		return "Nothing matches. Esc ends the search.";
	if (browser->page != BEE_PAGE_STALLS)
		return browser->is_live ? "Nothing in these seconds." : "Nothing to show.";
	if (!recorded)
		return "Stalls are found in a capture's timeline, and this input has none.";
	if (!(recorded & BEE_RECORDED_SCHED))
		return "Stalls are found in the scheduler's events, and there are none.";
	if (!(recorded & BEE_RECORDED_OFFCPU_STACKS))
		return "None was found. To find stalls on locks and files, record with --off-cpu.";
	return "No thread has stalled.";
}

static void draw_page(struct bee_browser *browser, struct bee_area area)
{
	struct bee_list *list = &browser->lists[browser->page];
	struct pen pen = { .row = area.top + 1, .column = 1 };

	if (bee_page_is_text(browser->page)) {
		draw_text(browser, area);
	} else if (browser->page == BEE_PAGE_FLAME && bee_call_width(&browser->tree, 0) > 0) {
		bee_flame_draw(&browser->flame, area, bee_buf_text(&browser->search));
	} else if (list->rows.len) {
		bee_list_draw(list, area);
	} else {
		print(&pen, BEE_STYLE_PLAIN, "%s", why_empty(browser));
	}
}

static void describe_call(const struct bee_browser *browser, struct pen *pen)
{
	const struct bee_calltree *tree = &browser->tree;
	const struct bee_call *call = &tree->calls.at[browser->flame.cursor];
	const struct bee_call_frame *frame = &tree->frames.at[call->frame];
	const struct bee_profile_view *view =
		&browser->moment.profile->views.at[browser->focus.view];

	print(pen, BEE_STYLE_PLAIN,
	      "%s, %s: ", bee_amount(BEE_UNIT_SHARE, call->total / tree->calls.at[0].total).text,
	      bee_weight(view, call->total).text);
	print(pen, BEE_STYLE_TITLE, "%s", frame->name);
	print(pen, BEE_STYLE_PLAIN, "  %s", frame->file);
}

static bool lacks_stacks_of_waits(const struct bee_browser *browser)
{
	const struct bee_moment *moment = &browser->moment;

	return moment->recorded && !(moment->recorded & BEE_RECORDED_OFFCPU_STACKS) &&
	       (int)browser->focus.view ==
		       bee_find_view(moment->profile, bee_view_name(BEE_VIEW_OFF_CPU));
}

static void draw_status(struct bee_browser *browser, int row)
{
	const char *selected = bee_list_selected(&browser->lists[browser->page]);
	enum bee_page page = browser->page;
	struct pen pen = { .row = row };

	if (browser->is_typing)
		print(&pen, BEE_STYLE_TITLE, "/%s_", bee_buf_text(&browser->search));
	else if (browser->message.len)
		print(&pen, BEE_STYLE_TITLE, "%s", bee_buf_text(&browser->message));
	else if ((page == BEE_PAGE_FUNCTIONS || page == BEE_PAGE_FLAME) &&
		 lacks_stacks_of_waits(browser))
		print(&pen, BEE_STYLE_TITLE, "These waits have no stacks; record with --off-cpu.");
	else if (page == BEE_PAGE_FLAME)
		describe_call(browser, &pen);
	else if (selected)
		print(&pen, BEE_STYLE_PLAIN, "%s", selected + strspn(selected, " "));
}

static void draw_keys(const struct bee_browser *browser, int row)
{
	static const char *const of_page[BEE_NR_PAGES] = {
		[BEE_PAGE_FUNCTIONS] = "Enter calls  w weigh  o order  / search  ",
		[BEE_PAGE_THREADS] = "Enter narrow  w weigh  o order  / search  ",
		[BEE_PAGE_CGROUPS] = "Enter narrow  w weigh  o order  / search  ",
		[BEE_PAGE_FLAME] = "Enter zoom  Esc out  w weigh  / search  ",
		[BEE_PAGE_STALLS] = "Enter explain  o order  / search  ",
		[BEE_PAGE_NOTES] = "",
		[BEE_PAGE_CALLS] = "Enter follow  Esc back  w weigh  ",
		[BEE_PAGE_STALL] = "Esc back  ",
		[BEE_PAGE_HELP] = "Esc back  ",
	};
	char text[128];

	snprintf(text, sizeof(text), " q quit  ? help  %s%ss save", of_page[browser->page],
		 browser->is_live ? "Space pause  " : "");
	bee_terminal_put(row, 0, bee_terminal_columns(), BEE_STYLE_HEADER,
			 browser->is_typing ? " Enter keep  Esc cancel" : text);
}

void bee_browser_draw(struct bee_browser *browser)
{
	struct bee_area area = bee_page_area();

	bee_terminal_erase();
	if (bee_terminal_rows() < LEAST_ROWS || bee_terminal_columns() < LEAST_COLUMNS) {
		print(&(struct pen){ 0 }, BEE_STYLE_PLAIN, "Too small; q quits");
	} else if (!browser->moment.profile) {
		draw_title(browser);
		print(&(struct pen){ .row = SUMMARY_ROW }, BEE_STYLE_PLAIN,
		      "Recording the first second; q quits.");
	} else {
		draw_title(browser);
		draw_tabs(browser);
		draw_summary(browser);
		draw_page(browser, area);
		draw_status(browser, area.top + area.height);
		draw_keys(browser, area.top + area.height + 1);
	}
	bee_terminal_flush();
}
