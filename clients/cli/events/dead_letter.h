/* The dead letters in a page from ncs_admin_dead_letters, as lines of output. */
#ifndef CLI_EVENTS_DEAD_LETTER_H
#define CLI_EVENTS_DEAD_LETTER_H

#include "base/buffer.h"

/* Appends a line for each, as JSON or escaped for people. */
ncs_status dead_letter_lines(buffer *text, const char *page, bool json);

#endif
