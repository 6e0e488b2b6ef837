/* An event or a supplier notice as one line of output. */
#ifndef CLI_EVENTS_EVENT_TEXT_H
#define CLI_EVENTS_EVENT_TEXT_H

#include <ncs.h>

#include "base/buffer.h"
#include "clients/cli/events/payload_types.h"

/* The first two are escaped for people. JSON always has the channel. */
typedef enum text_form { TEXT_READABLE, TEXT_WITH_CHANNEL, TEXT_JSON } text_form;

/* Each replaces what `line` holds with the text and a newline. */
ncs_status event_text(buffer *line, const ncs_event *event, payload_types *payloads,
                      text_form form);
ncs_status notice_text(buffer *line, const ncs_supplier_notice *notice, text_form form);

/* As event_text, but a readable line shows `time` in place of the supplier's. */
ncs_status event_text_at(buffer *line, const ncs_event *event, payload_types *payloads,
                         int64_t time, text_form form);

/* Appends `before` and then the text as a JSON string, or null for NULL. */
void json_put_optional(buffer *out, const char *before, const char *text);

#endif
