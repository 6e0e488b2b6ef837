/* An event as one line of output. */
#ifndef CLI_EVENTS_EVENT_TEXT_H
#define CLI_EVENTS_EVENT_TEXT_H

#include <ncs.h>

#include "base/buffer.h"

/* Replaces what `line` holds with the event and a newline: as JSON, or escaped for people. */
ncs_status event_text(buffer *line, const ncs_event *event, bool json);

#endif
