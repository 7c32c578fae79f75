// SPDX-License-Identifier: GPL-2.0-or-later
/* The terminal, through ncurses. No other file uses that library. */
#include "top/terminal.h"

#include <errno.h>

#include "found.h"

#if BEE_HAS_NCURSES

#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "top/printable.h"

/* Also bounds the delay of a signal that comes just before the wait. */
#define WAIT_MS 500
#define ESCAPE_MS 100
/* How long a terminal that takes no output may hold up the program's end. */
#define PATIENCE_S 3
#define CONTROL(letter) ((letter)&0x1f)
#define FIRST_CUBE_COLOUR 16

static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP };
static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGABRT, SIGBUS,	 SIGFPE,
				     SIGSEGV, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };

/* Signal handlers need it, and a program has one terminal. */
static struct {
	SCREEN *screen;
	FILE *file;
	int fd;
	int stderr_fd, messages_fd; /* see hold_messages(); 0 if they are not held */
	bool has_colour, has_utf8, is_gone;
	struct termios modes; /* as they were found */
	char farewell[256]; /* undoes what ncurses has sent */
	size_t farewell_size;
	pid_t follower;
	struct bee_cleanup cleanup;
	struct bee_buf scratch;
	volatile sig_atomic_t is_taken, ending_signal, wants_to_stop;
} terminal;

/* Standard input may be a file to read, and standard output a command's log. */
static int find_terminal(struct bee_error *err)
{
	static const int fds[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };

	for (size_t i = 0; i < BEE_ARRAY_LEN(fds); i++)
		if (isatty(fds[i]) && (fcntl(fds[i], F_GETFL) & O_ACCMODE) == O_RDWR)
			return fds[i];
	return bee_fail(err, ENOTTY,
			"--top needs a terminal; use 'ssh -t', or write a report with -o instead");
}

int bee_terminal_check(struct bee_error *err)
{
	return find_terminal(err) < 0 ? -1 : 0;
}

/* A message would spoil the screen, and vanish with it. A pipe holds as many as it can until then. */
static void hold_messages(void)
{
	int ends[2];

	if (!isatty(STDERR_FILENO) || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return;
	terminal.messages_fd = ends[0];
	terminal.stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	dup2(ends[1], STDERR_FILENO);
	close(ends[1]);
}

static void release_messages(void)
{
	char bytes[512];
	ssize_t size;

	if (!terminal.messages_fd)
		return;
	dup2(terminal.stderr_fd, STDERR_FILENO);
	while ((size = read(terminal.messages_fd, bytes, sizeof(bytes))) > 0)
		bee_write_all(STDERR_FILENO, bytes, (size_t)size);
	close(terminal.stderr_fd);
	close(terminal.messages_fd);
	terminal.messages_fd = 0;
}

/* For where ncurses cannot be called. A terminal that takes no output still gets its modes back. */
static void give_back_in_haste(void)
{
	struct pollfd output = { .fd = terminal.fd, .events = POLLOUT };

	if (!terminal.is_taken)
		return;
	tcsetattr(terminal.fd, TCSANOW, &terminal.modes);
	if (poll(&output, 1, 0) <= 0)
		return;
	bee_write_all(terminal.fd, terminal.farewell, terminal.farewell_size);
	release_messages();
}

static void die(int number)
{
	give_back_in_haste();
	if (number == SIGALRM && terminal.ending_signal)
		number = terminal.ending_signal;
	signal(number, SIG_DFL);
	raise(number);
}

static void note_ending(int number)
{
	if (terminal.ending_signal)
		return;
	terminal.ending_signal = number;
	if (terminal.follower)
		kill(terminal.follower, number);
	alarm(PATIENCE_S);
}

static void note_stop(int number)
{
	terminal.wants_to_stop = number;
}

static void handle(const int *numbers, size_t count, void (*handler)(int))
{
	for (size_t i = 0; i < count; i++)
		if (signal(numbers[i], handler) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
}

static void mask_ending_signals(int how)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < BEE_ARRAY_LEN(ending_signals); i++)
		sigaddset(&set, ending_signals[i]);
	sigprocmask(how, &set, NULL);
}

void bee_terminal_hold_signals(void)
{
	mask_ending_signals(SIG_BLOCK);
}

void bee_terminal_take_signals(void)
{
	handle(ending_signals, BEE_ARRAY_LEN(ending_signals), note_ending);
	handle(fatal_signals, BEE_ARRAY_LEN(fatal_signals), die);
	handle((int[]){ SIGTSTP }, 1, note_stop);
	mask_ending_signals(SIG_UNBLOCK);
}

/* From term.h, whose hundreds of macros take names such as "columns". */
int tputs(const char *text, int nr_lines, int (*put)(int));

static int add_to_farewell(int byte)
{
	if (terminal.farewell_size < sizeof(terminal.farewell))
		terminal.farewell[terminal.farewell_size++] = (char)byte;
	return byte;
}

static void prepare_farewell(void)
{
	static char names[][6] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	for (size_t i = 0; i < BEE_ARRAY_LEN(names); i++)
		if (tigetstr(names[i]))
			tputs(tigetstr(names[i]), 1, add_to_farewell);
}

static void choose_colours(void)
{
	const char *refusal = getenv("NO_COLOR");

	terminal.has_colour = !(refusal && *refusal) && has_colors() && start_color() == OK;
	if (!terminal.has_colour)
		return;

	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

	init_pair(BEE_STYLE_HEADER, COLOR_BLACK, COLOR_WHITE);
	init_pair(BEE_STYLE_SELECTED, COLOR_WHITE, COLOR_BLUE);
	init_pair(BEE_STYLE_ALERT, COLOR_WHITE, COLOR_RED);
	init_pair(BEE_STYLE_MATCH, COLOR_WHITE, COLOR_MAGENTA);
	init_pair(BEE_STYLE_KERNEL_TINT, COLOR_CYAN, background);
	init_pair(BEE_STYLE_SCRIPT_TINT, COLOR_GREEN, background);
}

static void close_for_cleanup(void *context)
{
	(void)context;
	give_back_in_haste();
}

int bee_terminal_open(pid_t follower, struct bee_error *err)
{
	int fd = find_terminal(err);

	if (fd < 0)
		return -1;
	terminal.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	terminal.file = fdopen(terminal.fd, "w");
	if (!terminal.file || tcgetattr(terminal.fd, &terminal.modes) < 0)
		return bee_fail(err, errno, "cannot use the terminal: %s", strerror(errno));
	setlocale(LC_CTYPE, "");
	terminal.has_utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	terminal.follower = follower;
	/* First, so that ncurses sets no handlers of its own for these. */
	bee_terminal_take_signals();
	terminal.is_taken = true;
	terminal.screen = newterm(NULL, terminal.file, terminal.file);
	terminal.cleanup = (struct bee_cleanup){ .run = close_for_cleanup };
	bee_cleanup_push(&terminal.cleanup);
	if (!terminal.screen || !tigetstr((char[]){ "cup" })) {
		bee_terminal_close();
		return bee_fail(err, ENOTSUP,
				"terminfo has no full-screen terminal called '%s'; "
				"set TERM=xterm or TERM=vt100, or install ncurses' terminfo files",
				getenv("TERM") ?: "");
	}
	hold_messages();
	prepare_farewell();
	choose_colours();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_MS);
	curs_set(0);
	return 0;
}

int bee_terminal_close(void)
{
	if (!terminal.is_taken)
		return 0;
	if (terminal.screen) {
		endwin();
		delscreen(terminal.screen);
	}
	release_messages();
	terminal.is_taken = false;
	bee_cleanup_pop(&terminal.cleanup);
	alarm(0);
	handle(ending_signals, BEE_ARRAY_LEN(ending_signals), SIG_DFL);
	handle((int[]){ SIGTSTP }, 1, SIG_DFL);
	fclose(terminal.file);
	bee_vec_free(&terminal.scratch);
	return terminal.ending_signal;
}

bool bee_terminal_has_ended(void)
{
	return terminal.ending_signal || terminal.is_gone;
}

void bee_terminal_wait(int fd)
{
	struct pollfd fds[] = { { .fd = terminal.fd, .events = POLLIN },
				{ .fd = fd, .events = POLLIN } };

	poll(fds, BEE_ARRAY_LEN(fds), WAIT_MS);
	/* Under nohup or sudo, no SIGHUP may tell of a connection that has dropped. */
	terminal.is_gone |= fds[0].revents & (POLLHUP | POLLERR | POLLNVAL);
}

static void stop_until_resumed(void)
{
	terminal.wants_to_stop = false;
	endwin();
	terminal.is_taken = false;
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	signal(SIGTSTP, note_stop);
	/* 'kill %1' resumes us in the background, where touching the terminal would stop us again. */
	if (terminal.ending_signal)
		die(terminal.ending_signal);
	/* After 'bg' this stops us until 'fg', before anything is drawn over the shell. */
	while (tcdrain(terminal.fd) < 0 && errno == EINTR)
		;
	tcgetattr(terminal.fd, &terminal.modes);
	def_shell_mode();
	terminal.is_taken = true;
	refresh();
}

int bee_terminal_key(void)
{
	static const int keys[][2] = {
		{ ERR, BEE_KEY_NONE },
		{ KEY_UP, BEE_KEY_UP },
		{ KEY_DOWN, BEE_KEY_DOWN },
		{ KEY_LEFT, BEE_KEY_LEFT },
		{ KEY_RIGHT, BEE_KEY_RIGHT },
		{ KEY_PPAGE, BEE_KEY_PAGE_UP },
		{ KEY_NPAGE, BEE_KEY_PAGE_DOWN },
		{ KEY_HOME, BEE_KEY_HOME },
		{ KEY_END, BEE_KEY_END },
		{ KEY_ENTER, BEE_KEY_ENTER },
		{ '\r', BEE_KEY_ENTER },
		{ '\n', BEE_KEY_ENTER },
		{ KEY_BTAB, BEE_KEY_BACK_TAB },
		{ KEY_BACKSPACE, BEE_KEY_BACKSPACE },
		{ 0x7f, BEE_KEY_BACKSPACE },
		{ '\b', BEE_KEY_BACKSPACE },
		{ '\033', BEE_KEY_ESCAPE },
	};

	if (terminal.wants_to_stop) {
		stop_until_resumed();
		return BEE_KEY_REDRAW;
	}

	int key = getch();

	for (size_t i = 0; i < BEE_ARRAY_LEN(keys); i++)
		if (key == keys[i][0])
			return keys[i][1];
	if (key == CONTROL('L'))
		clearok(curscr, true);
	return key > 0xff || key == CONTROL('L') ? BEE_KEY_REDRAW : key;
}

int bee_terminal_rows(void)
{
	return LINES;
}

int bee_terminal_columns(void)
{
	return COLS;
}

bool bee_terminal_has_utf8(void)
{
	return terminal.has_utf8;
}

bool bee_terminal_has_colour(void)
{
	return terminal.has_colour;
}

/* The nearest of the six levels that each primary has among a terminal's 256 colours. */
static int cube_level(uint32_t value)
{
	return value < 48 ? 0 : value < 115 ? 1 : (int)(value - 35) / 40;
}

static attr_t fill_of(uint32_t rgb)
{
	uint32_t red = rgb >> 16 & 0xff, green = rgb >> 8 & 0xff, blue = rgb & 0xff;
	int colour = (red > 0x90) * COLOR_RED + (green > 0x90) * COLOR_GREEN +
		     (blue > 0x90) * COLOR_BLUE;
	int pair = FIRST_CUBE_COLOUR + colour;

	if (COLORS == 256 && COLOR_PAIRS >= 256)
		pair = colour = FIRST_CUBE_COLOUR + 36 * cube_level(red) + 6 * cube_level(green) +
				cube_level(blue);
	init_pair((short)pair, COLOR_BLACK, (short)colour);
	return COLOR_PAIR(pair);
}

static attr_t attributes_of(uint32_t style)
{
	static const attr_t without_colour[] = {
		[BEE_STYLE_TITLE] = A_BOLD,
		[BEE_STYLE_HEADER] = A_UNDERLINE,
		[BEE_STYLE_SELECTED] = A_REVERSE | A_BOLD,
		[BEE_STYLE_ALERT] = A_REVERSE | A_BOLD,
		[BEE_STYLE_MATCH] = A_BOLD | A_UNDERLINE,
		[BEE_STYLE_SCRIPT_TINT] = A_NORMAL,
	};

	if (style & BEE_STYLE_FILL)
		return terminal.has_colour ? fill_of(style) : A_NORMAL;
	if (!terminal.has_colour || style <= BEE_STYLE_TITLE)
		return without_colour[style];
	return COLOR_PAIR(style) | (without_colour[style] & A_BOLD);
}

void bee_terminal_erase(void)
{
	erase();
}

int bee_terminal_put(int row, int column, int width, uint32_t style, const char *text)
{
	width = BEE_MIN(width, COLS - column);
	if (width <= 0 || move(row, column) == ERR)
		return 0;

	int used = bee_printable(&terminal.scratch, text, width, terminal.has_utf8);

	for (int i = used; i < width; i++)
		bee_buf_add_text(&terminal.scratch, " ");
	attrset(attributes_of(style));
	addstr(bee_buf_text(&terminal.scratch));
	return used;
}

void bee_terminal_flush(void)
{
	refresh();
}

#endif
