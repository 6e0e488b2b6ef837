/* Draws and erases the line that shows a command's progress on a terminal. */
#include "clients/cli/support/progress.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

enum { USUAL_WIDTH = 80, LONGEST_LINE = 512 };

static _Atomic int64_t next_due;
static atomic_bool shown;

static bool has_terminal(void) {
    const char *kind = getenv("TERM");
    return isatty(STDERR_FILENO) && (!kind || strcmp(kind, "dumb") != 0);
}

bool progress_is_due(void) {
    int64_t now = clock_steady();
    if (now < next_due) return false;
    if (has_terminal()) return true;
    next_due = NEVER;
    return false;
}

void progress_show(const char *format, ...) {
    if (!has_terminal()) return;
    char raw[LONGEST_LINE], line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(line, sizeof line, raw);

    /* A line that wraps could not be erased. The cut must not split a UTF-8 character. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t length = strnlen(line, (window.ws_col ? window.ws_col : USUAL_WIDTH) - 1U);
    while (length && (line[length] & 0xc0) == 0x80) length--;
    fprintf(stderr, ERASE_LINE "%.*s", (int)length, line);
    shown = true;
    next_due = clock_steady() + PROGRESS_INTERVAL;
}

void progress_clear(void) {
    if (atomic_exchange(&shown, false)) fputs(ERASE_LINE, stderr);
}
