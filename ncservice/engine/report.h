/* Channels as JSON, with the keys that <ncs/admin.h> documents. Each gives NULL when out of memory.
 */
#ifndef ENGINE_REPORT_H
#define ENGINE_REPORT_H

#include <jansson.h>

#include "ncservice/engine/channel/channel.h"

json_t *report_service(const directory *all);
json_t *report_groups(const channel *subject);

/* A channel with its clients counted; with them listed; and with its settings too. */
json_t *report_counts(const channel *subject);
json_t *report_members(const channel *subject);
json_t *report_channel(const channel *subject);

#endif
