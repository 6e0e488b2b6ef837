/* A whole event read from a line of JSON, as `ncs sub --json` prints it. */
#ifndef CLI_EVENTS_EVENT_LINE_H
#define CLI_EVENTS_EVENT_LINE_H

#include <ncs.h>

#include "base/flags.h"
#include "schemas/json/document.h"

/* Start from {0}. Its strings last until the next read. */
typedef struct event_line {
    const char *type;   /* NULL if the line is a supplier notice, and so no event */
    const char *source; /* the channel from which it was printed, or NULL */
    char *body;         /* as JSON, or NULL */
    bool raw;           /* the body is bytes in base64, since it did not fit its schema */
    ncs_publish_options options;

    json_document parsed;
    ncs_property header[FLAG_MAX_REPEATS], data[FLAG_MAX_REPEATS];
} event_line;

/* Whatever `overrides` sets takes the place of the line's own: the domain, the name, and each value
 * of the header and the data. Its strings are borrowed. NCS_INVALID names the column or the key. */
ncs_status event_line_read(event_line *event, const char *text, size_t length,
                           const ncs_publish_options *overrides);

void event_line_free(event_line *event);

#endif
