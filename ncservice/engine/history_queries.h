/* Requests for a page of history. They wait in one line, which lets a few read at a time and slows
 * them down while live events keep the service busy. */
#ifndef ENGINE_HISTORY_QUERIES_H
#define ENGINE_HISTORY_QUERIES_H

#include "ncservice/engine/channel/channel.h"

void history_queries_init(directory *all);
/* No read may be under way. */
void history_queries_free(directory *all);

/* Answers the request, now or later, unless it fails. */
ncs_status history_queries_serve(channel *home, const connection *client,
                                 const Ncs__Request *request);

#endif
