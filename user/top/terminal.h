/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The terminal: drawing on it, its keys, and giving it back as it was however the program ends. */
#ifndef BEE_TOP_TERMINAL_H
#define BEE_TOP_TERMINAL_H

#include <sys/types.h>

#include "base/error.h"

/* A key is a byte, or one of these. */
enum bee_key {
	BEE_KEY_NONE = 256,
	BEE_KEY_UP,
	BEE_KEY_DOWN,
	BEE_KEY_LEFT,
	BEE_KEY_RIGHT,
	BEE_KEY_PAGE_UP,
	BEE_KEY_PAGE_DOWN,
	BEE_KEY_HOME,
	BEE_KEY_END,
	BEE_KEY_ENTER,
	BEE_KEY_BACKSPACE,
	BEE_KEY_ESCAPE,
	BEE_KEY_BACK_TAB,
	BEE_KEY_REDRAW, /* the size has changed, or the program has been resumed */
};

/* Each can be told from the plain one without colour too, other than the two tints. */
enum bee_style {
	BEE_STYLE_PLAIN,
	BEE_STYLE_TITLE,
	BEE_STYLE_HEADER,
	BEE_STYLE_SELECTED,
	BEE_STYLE_ALERT,
	BEE_STYLE_MATCH,
	BEE_STYLE_KERNEL_TINT,
	BEE_STYLE_SCRIPT_TINT,
	BEE_STYLE_FILL = 1 << 24, /* plus 0xRRGGBB: black on that colour, if there are colours */
};

/* Finds out whether the screen could be opened, and changes nothing. */
int bee_terminal_check(struct bee_error *err);
/* A signal that ends the program is passed on to @follower at once, unless that is 0. */
int bee_terminal_open(pid_t follower, struct bee_error *err);
/* Gives the signal that asked the program to end, or 0. Harmless if it is not open. */
int bee_terminal_close(void);
/* Whether such a signal has come, or the terminal has gone. */
bool bee_terminal_has_ended(void);
/* These go around code that sets signal handlers of its own. Signals wait meanwhile. */
void bee_terminal_hold_signals(void);
void bee_terminal_take_signals(void);

/* Waits a moment for a key, or for @fd to be readable. It may be -1. */
void bee_terminal_wait(int fd);
/* Never waits. */
int bee_terminal_key(void);

int bee_terminal_rows(void);
int bee_terminal_columns(void);
bool bee_terminal_has_utf8(void);
bool bee_terminal_has_colour(void);

void bee_terminal_erase(void);
/*
 * Draws @text, which may hold any bytes, cut or padded to @width. Gives the columns that the text
 * took. @style is an enum bee_style.
 */
int bee_terminal_put(int row, int column, int width, uint32_t style, const char *text);
void bee_terminal_flush(void);

#endif
