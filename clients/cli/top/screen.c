/* Draws a page of ncs top with ncurses, and handles the keys that move its cursor. */
#include "clients/cli/top/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <termcap.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/name.h"
#include "clients/cli/support/stop.h"
#include "clients/cli/top/page.h"
#include "clients/monitor/figures.h"

enum { RED = 1, ESCAPE = 27, CONTROL_L = 12, ESCAPE_WAIT_MS = 50 };

/* ncurses notes a resize in its signal handler, and tells of it only when asked for a key. */
#define RESIZE_CHECK (50 * MILLISECOND)

typedef struct viewer {
    feed *site;
    char channel[NAME_MAX_CHANNEL + 1]; /* empty for the site */
    page shown;
    int first;  /* the line below the title */
    int cursor; /* a line, or 0 for none */
    bool moved; /* from then on the cursor follows its subject as the order changes */
    bool outdated, quit;
} viewer;

/* Between the title and the keys. */
static int body_height(void) {
    return MAX(1, LINES - 2);
}

static int last_line(const viewer *self) {
    return (int)self->shown.count - 1;
}

/* The row of a table that is nearest to a line, looking first in the direction of `step`. */
static int nearest_row(const viewer *self, int line, int step) {
    line = MAX(0, MIN(line, last_line(self)));
    for (int turn = 0; turn < 2; turn++, step = -step) {
        for (int i = line; i >= 0 && i <= last_line(self); i += step) {
            if (self->shown.lines[i].row) return i;
        }
    }
    return 0;
}

static const char *channel_at(const viewer *self, int line) {
    return figure_text(self->shown.lines[line].row, "channel");
}

static void place_cursor(viewer *self, const page *before) {
    for (int i = 1; i <= last_line(self); i++) {
        if (self->moved ? page_same_subject(&before->lines[self->cursor], &self->shown.lines[i])
                        : *channel_at(self, i)) {
            self->cursor = i;
            return;
        }
    }
    self->cursor = nearest_row(self, self->cursor, 1);
}

static ncs_status rewrite(viewer *self) {
    const page_view view = {
        .channel = *self->channel ? self->channel : NULL,
        .width = COLS,
        .consumers = (size_t)MAX(1, MIN(LINES / 4, TOP_MOST_CONSUMERS)),
    };
    page before = self->shown;
    ncs_status status = page_write(self->site->snapshot, &view, &self->shown);
    if (!status) place_cursor(self, &before);
    page_free(&before);
    self->outdated = false;
    return status;
}

static void draw_line(int y, const char *text, attr_t look) {
    attrset((int)look);
    mvhline(y, 0, ' ' | look, COLS);
    mvaddnstr(y, 0, text, (int)report_fit(text, COLS));
}

static void scroll_to_cursor(viewer *self) {
    int height = body_height();
    /* What precedes the first row, and follows the last, comes into view with it. */
    if (!self->moved || self->cursor == nearest_row(self, 0, 1)) self->first = 1;
    if (self->moved && self->cursor == nearest_row(self, last_line(self), -1))
        self->first = last_line(self);
    self->first = MIN(self->first, MIN(self->cursor, last_line(self) - height + 1));
    self->first = MAX(self->first, MAX(1, self->cursor - height + 1));
}

static void draw(viewer *self) {
    const attr_t looks[] = {
        [LINE_PLAIN] = A_NORMAL,
        [LINE_HEADING] = A_BOLD,
        [LINE_TROUBLE] = A_BOLD | (attr_t)COLOR_PAIR(RED),
    };
    scroll_to_cursor(self);
    erase();
    draw_line(0, self->shown.lines[0].text, A_BOLD);
    int end = MIN(self->first + body_height(), last_line(self) + 1);
    for (int i = self->first; i < end; i++) {
        const page_line *line = &self->shown.lines[i];
        draw_line(1 + i - self->first, line->text,
                  looks[line->style] | (i == self->cursor ? A_REVERSE : A_NORMAL));
    }
    char keys[128], more[32] = "";
    if (end <= last_line(self))
        snprintf(more, sizeof more, "  (%d more)", last_line(self) + 1 - end);
    snprintf(keys, sizeof keys, "q quit  ↑↓ move  %s%s", *self->channel ? "Esc back" : "Enter open",
             more);
    if (LINES > 2) draw_line(LINES - 1, keys, A_DIM);
    refresh();
}

static void move_cursor(viewer *self, int lines) {
    self->cursor = nearest_row(self, self->cursor + lines, lines < 0 ? -1 : 1);
    self->moved = true;
}

static void turn_to(viewer *self, const char *channel) {
    snprintf(self->channel, sizeof self->channel, "%s", channel);
    self->moved = false;
    self->first = self->cursor = 0;
    self->outdated = true;
}

static void take_key(viewer *self, int key) {
    switch (key) {
    case 'q':
    case 'Q':
        self->quit = true;
        break;
    case KEY_UP:
    case 'k':
        move_cursor(self, -1);
        break;
    case KEY_DOWN:
    case 'j':
        move_cursor(self, 1);
        break;
    case KEY_PPAGE:
    case KEY_NPAGE:
        move_cursor(self, key == KEY_PPAGE ? -body_height() : body_height());
        break;
    case KEY_HOME:
    case KEY_END:
        move_cursor(self, key == KEY_HOME ? -last_line(self) : last_line(self));
        break;
    case '\n':
    case KEY_ENTER:
    case KEY_RIGHT:
        if (!*self->channel && *channel_at(self, self->cursor))
            turn_to(self, channel_at(self, self->cursor));
        break;
    case ESCAPE:
    case KEY_LEFT:
    case KEY_BACKSPACE:
        if (*self->channel) turn_to(self, "");
        break;
    case KEY_RESIZE:
        self->outdated = true;
        break;
    case CONTROL_L:
        clearok(curscr, true);
        break;
    default:
        break;
    }
}

static ncs_status follow(viewer *self) {
    /* An input that is no terminal may be at its end, and would then always seem to have a key. */
    int keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
    bool pressed = false;
    while (!self->quit && !stop_requested() && isatty(STDOUT_FILENO)) {
        if (feed_advance(self->site)) self->outdated = true;
        bool changed = self->outdated || pressed;
        ncs_status status = self->outdated ? rewrite(self) : NCS_OK;
        if (status) return status;
        if (changed) draw(self);

        int key = getch();
        pressed = key != ERR;
        if (pressed)
            take_key(self, key);
        else
            stop_wait(keyboard, POLLIN, clock_steady() + RESIZE_CHECK);
    }
    return NCS_OK;
}

ncs_status screen_run(feed *site, const char *channel) {
    /* Like every other command, this one writes UTF-8 whatever the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    const char *kind = getenv("TERM");
    bool has_cursor = kind && tgetent(NULL, kind) == 1 && tgetstr("cm", NULL);
    SCREEN *terminal = has_cursor ? newterm(kind, stdout, stdin) : NULL;
    if (!terminal)
        return fail(NCS_INVALID,
                    "cannot draw on a terminal of type \"%s\"; set TERM, or use --once",
                    kind ? kind : "");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    if (start_color() == OK && use_default_colors() == OK) init_pair(RED, COLOR_RED, -1);

    viewer self = {.site = site};
    turn_to(&self, channel ? channel : "");
    ncs_status status = follow(&self);
    endwin();
    delscreen(terminal);
    page_free(&self.shown);
    return status;
}
