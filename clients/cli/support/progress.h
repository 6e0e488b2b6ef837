/* One line on standard error that shows how far a command has come, and is redrawn in place.
 * Nothing is shown unless standard error is a terminal. Any thread may call these. */
#ifndef CLI_SUPPORT_PROGRESS_H
#define CLI_SUPPORT_PROGRESS_H

#include <stdbool.h>

#include "base/clock.h"
#include "base/status.h"

#define PROGRESS_INTERVAL (200 * MILLISECOND)

/* Whether there is a terminal, and PROGRESS_INTERVAL has passed since the line was last drawn. It
 * reads the clock, so a fast loop should ask only now and then. */
bool progress_is_due(void);

/* Draws the line, cut to the terminal's width. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);

/* Erases the line, if one is shown. command_say does this before it prints. */
void progress_clear(void);

#endif
