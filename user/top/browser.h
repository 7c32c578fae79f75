/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the user has chosen to see of a moment. keys.c changes it, and screen.c draws it. */
#ifndef BEE_TOP_BROWSER_H
#define BEE_TOP_BROWSER_H

#include "top/flame.h"
#include "top/focus.h"
#include "top/moment.h"

#define BEE_DEFAULT_WINDOW_S 10

enum bee_page {
	BEE_PAGE_FUNCTIONS,
	BEE_PAGE_THREADS,
	BEE_PAGE_CGROUPS,
	BEE_PAGE_FLAME,
	BEE_PAGE_STALLS,
	BEE_PAGE_NOTES,
	BEE_NR_TABS,
	/* These open from a tab, and close again. */
	BEE_PAGE_CALLS = BEE_NR_TABS,
	BEE_PAGE_STALL,
	BEE_PAGE_HELP,
	BEE_NR_PAGES
};

/* Set the first two fields, and zero the rest. */
struct bee_browser {
	bool is_live;
	unsigned int window_s;

	struct bee_moment moment; /* has no profile until the first period */
	bool is_paused, is_over; /* the latter: the recording has ended */
	struct bee_buf output; /* the last of what the recorder and its command have printed */
	struct bee_buf message; /* the answer to the latest key */

	enum bee_page page, tab;
	struct bee_focus focus;
	struct bee_buf owner_name; /* of the thread or cgroup in focus */
	bool has_other_order[BEE_NR_PAGES];
	struct bee_buf search;
	bool is_typing;
	bool has_more_keys; /* the library may have read some ahead, so there is no waiting for them */
	uint64_t function; /* whose calls are shown */
	uint64_t stall;

	/* Made from the above by bee_browser_update(). */
	struct bee_calltree tree;
	struct bee_list lists[BEE_NR_PAGES];
	struct bee_flame flame;
	struct bee_buf text; /* of a page that has no list */
	size_t first_line;
};

/* Takes over @moment. */
void bee_browser_show(struct bee_browser *browser, struct bee_moment moment);
void bee_browser_choose_view(struct bee_browser *browser, uint32_t view);
/* After a change of the focus, and after any other. */
void bee_browser_refocus(struct bee_browser *browser);
void bee_browser_update(struct bee_browser *browser);
void bee_browser_say(struct bee_browser *browser, const char *text);
void bee_browser_free(struct bee_browser *browser);

static inline bool bee_page_is_text(enum bee_page page)
{
	return page == BEE_PAGE_NOTES || page == BEE_PAGE_STALL || page == BEE_PAGE_HELP;
}

/* What a key asks of the caller. */
enum bee_wish { BEE_WISH_NOTHING, BEE_WISH_QUIT, BEE_WISH_SAVE, BEE_WISH_PAUSE, BEE_WISH_MOMENT };

/* Draws, waits a moment for a key or for @fd, which may be -1, and acts on the keys that have come. */
enum bee_wish bee_browser_step(struct bee_browser *browser, int fd);
void bee_browser_draw(struct bee_browser *browser);
/* The rows between the heading and the status line. */
struct bee_area bee_page_area(void);

#endif
