// SPDX-License-Identifier: GPL-2.0-or-later
/* What each key does. */
#include "top/browser.h"
#include "top/functions.h"
#include "top/terminal.h"

#define MAX_SEARCH_BYTES 200

/* A search is for the page on which it was typed, or it would hide the rows of the next. */
static void open_page(struct bee_browser *browser, enum bee_page page)
{
	browser->page = page;
	if (page < BEE_NR_TABS)
		browser->tab = page;
	browser->search.len = 0;
	browser->first_line = 0;
}

static void open_calls(struct bee_browser *browser, uint64_t function)
{
	open_page(browser, BEE_PAGE_CALLS);
	browser->function = function;
	bee_list_pin(&browser->lists[BEE_PAGE_CALLS], function);
}

static void narrow(struct bee_browser *browser, enum bee_owner_kind kind, uint64_t key,
		   const char *name)
{
	browser->focus.owner_kind = kind;
	browser->focus.owner = key;
	browser->owner_name.len = 0;
	bee_buf_add_text(&browser->owner_name, name);
	browser->lists[BEE_PAGE_FUNCTIONS].is_pinned = false;
	bee_browser_refocus(browser);
}

static void open_row(struct bee_browser *browser, struct bee_list *list)
{
	uint64_t key = list->rows.at[list->cursor].key;
	enum bee_page page = browser->page;

	bee_list_pin(list, key);
	if (page == BEE_PAGE_FUNCTIONS || page == BEE_PAGE_CALLS) {
		open_calls(browser, key - key % BEE_FRAME_KEY_STEP);
	} else if (page == BEE_PAGE_STALLS) {
		open_page(browser, BEE_PAGE_STALL);
		browser->stall = key;
	} else {
		open_page(browser, BEE_PAGE_FUNCTIONS);
		narrow(browser, page == BEE_PAGE_THREADS ? BEE_OWNER_THREAD : BEE_OWNER_CGROUP, key,
		       bee_list_selected(list));
	}
}

static void go_back(struct bee_browser *browser)
{
	if (browser->search.len)
		browser->search.len = 0;
	else if (browser->page != browser->tab)
		open_page(browser, browser->tab);
	else if (browser->page == BEE_PAGE_FLAME && bee_flame_zoom_out(&browser->flame))
		return;
	else if (browser->focus.owner_kind)
		narrow(browser, BEE_OWNER_NONE, 0, "");
}

static void find_next(struct bee_browser *browser)
{
	if (browser->search.len &&
	    !bee_flame_find_next(&browser->flame, bee_buf_text(&browser->search)))
		bee_browser_say(browser, "No frame matches.");
}

static void reorder(struct bee_browser *browser)
{
	browser->has_other_order[browser->page] ^= true;
	browser->lists[browser->page].is_pinned = false;
}

static void begin_search(struct bee_browser *browser)
{
	browser->is_typing = true;
	browser->search.len = 0;
}

static void type(struct bee_browser *browser, int key)
{
	struct bee_buf *search = &browser->search;

	browser->lists[browser->page].is_pinned &= key == BEE_KEY_ENTER;
	browser->is_typing = key != BEE_KEY_ENTER && key != BEE_KEY_ESCAPE;
	if (key == BEE_KEY_ESCAPE)
		search->len = 0;
	else if (key == BEE_KEY_ENTER && browser->page == BEE_PAGE_FLAME)
		find_next(browser);
	else if (key == BEE_KEY_BACKSPACE)
		while (search->len && (search->at[--search->len] & 0xc0) == 0x80)
			;
	else if (key >= ' ' && key < BEE_KEY_NONE && search->len < MAX_SEARCH_BYTES)
		bee_vec_push(search, (uint8_t)key);
}

static void weigh_otherwise(struct bee_browser *browser)
{
	const struct bee_profile *profile = browser->moment.profile;
	uint32_t view = browser->focus.view;

	do
		view = (view + 1) % (uint32_t)profile->views.len;
	while (view != browser->focus.view && !bee_profile_view_is_whole(profile, view));
	if (view == browser->focus.view)
		bee_browser_say(browser, "There is nothing else to weigh by.");
	bee_browser_choose_view(browser, view);
	bee_browser_refocus(browser);
}

static enum bee_wish change_window(struct bee_browser *browser, bool is_longer)
{
	static const unsigned int windows_s[] = { 1, 3, BEE_DEFAULT_WINDOW_S,
						  BEE_LONGEST_WINDOW_S };
	size_t index = 0;

	if (browser->is_paused) {
		bee_browser_say(browser, "The screen is paused. Space resumes it.");
		return BEE_WISH_NOTHING;
	}
	while (windows_s[index] < browser->window_s)
		index++;
	bee_scroll(is_longer ? BEE_KEY_DOWN : BEE_KEY_UP, BEE_ARRAY_LEN(windows_s), 1, &index);
	browser->window_s = windows_s[index];
	return BEE_WISH_MOMENT;
}

static void press_on_page(struct bee_browser *browser, int key)
{
	struct bee_list *list = &browser->lists[browser->page];
	struct bee_flame *flame = &browser->flame;
	const struct bee_calltree *tree = &browser->tree;

	if (bee_page_is_text(browser->page))
		bee_scroll(key, browser->text.len, bee_page_area().height, &browser->first_line);
	else if (key == '/')
		begin_search(browser);
	else if (browser->page == BEE_PAGE_FLAME && key == 'n')
		find_next(browser);
	else if (browser->page == BEE_PAGE_FLAME && key == 'c')
		open_calls(browser, bee_call_frame_key(
					    &tree->frames.at[tree->calls.at[flame->cursor].frame]));
	else if (browser->page == BEE_PAGE_FLAME)
		bee_flame_move(flame, key, bee_page_area());
	else if (key == BEE_KEY_ENTER && list->rows.len)
		open_row(browser, list);
	else if (key == 'o')
		reorder(browser);
	else
		bee_list_move(list, key, bee_page_area());
}

static enum bee_wish press(struct bee_browser *browser, int key)
{
	if (key == 's')
		return BEE_WISH_SAVE;
	if (browser->is_live && (key == ' ' || key == 'p')) {
		browser->is_paused ^= true;
		return browser->is_paused ? BEE_WISH_PAUSE : BEE_WISH_MOMENT;
	}
	if (browser->is_live && (key == '+' || key == '=' || key == '-'))
		return change_window(browser, key != '-');
	if (key >= '1' && key < '1' + BEE_NR_TABS) {
		open_page(browser, (enum bee_page)(key - '1'));
	} else if (key == '\t' || key == BEE_KEY_BACK_TAB) {
		open_page(browser,
			  (browser->tab + (key == '\t' ? 1 : BEE_NR_TABS - 1)) % BEE_NR_TABS);
	} else if (key == '?') {
		open_page(browser, browser->page == BEE_PAGE_HELP ? browser->tab : BEE_PAGE_HELP);
	} else if (key == BEE_KEY_ESCAPE || key == BEE_KEY_BACKSPACE) {
		go_back(browser);
	} else if (key == 'w') {
		weigh_otherwise(browser);
	} else if (key == 'K') {
		browser->focus.fold = (browser->focus.fold + 1) % BEE_NR_FOLDS;
		bee_browser_refocus(browser);
	} else {
		press_on_page(browser, key);
	}
	return BEE_WISH_NOTHING;
}

static int as_arrow(int key)
{
	return key == 'h' ? BEE_KEY_LEFT :
	       key == 'j' ? BEE_KEY_DOWN :
	       key == 'k' ? BEE_KEY_UP :
	       key == 'l' ? BEE_KEY_RIGHT :
			    key;
}

static enum bee_wish press_key(struct bee_browser *browser, int key)
{
	enum bee_wish wish = BEE_WISH_NOTHING;

	if (key == BEE_KEY_REDRAW)
		return wish;
	browser->message.len = 0;
	if (browser->is_typing)
		type(browser, key);
	else if (key == 'q')
		return BEE_WISH_QUIT;
	else if (browser->moment.profile)
		wish = press(browser, key = as_arrow(key));
	/* Moving changes no content, and a long list takes a while to make. */
	if (key < BEE_KEY_UP || key > BEE_KEY_END)
		bee_browser_update(browser);
	return wish;
}

enum bee_wish bee_browser_step(struct bee_browser *browser, int fd)
{
	bee_browser_draw(browser);
	if (!bee_terminal_has_ended() && !browser->has_more_keys)
		bee_terminal_wait(fd);
	browser->has_more_keys = true;
	for (int key; !bee_terminal_has_ended();) {
		enum bee_wish wish;

		if ((key = bee_terminal_key()) == BEE_KEY_NONE) {
			browser->has_more_keys = false;
			return BEE_WISH_NOTHING;
		}
		if ((wish = press_key(browser, key)))
			return wish;
	}
	return BEE_WISH_QUIT;
}
