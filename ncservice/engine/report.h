/* Channels as JSON, with the keys that <ncs/admin.h> documents. Each gives NULL when out of memory.
 */
#ifndef ENGINE_REPORT_H
#define ENGINE_REPORT_H

#include "ncservice/engine/state.h"

json_t *report_channels(const engine *owner);
json_t *report_groups(const channel *subject);
json_t *report_channel(const channel *subject);

#endif
