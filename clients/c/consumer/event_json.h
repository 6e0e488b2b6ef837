/* An event as JSON, for a tool that has more schemas for the payloads of Any. */
#ifndef CLIENT_EVENT_JSON_H
#define CLIENT_EVENT_JSON_H

#include <ncs.h>

#include "schemas/json/body_json.h"

/* As ncs_event_to_json. `finder` may be NULL. */
ncs_status event_to_json(const ncs_event *event, const type_finder *finder, char **json);

#endif
