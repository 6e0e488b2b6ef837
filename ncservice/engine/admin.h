/* Serves admin requests: listing and inspecting channels, and purge, kick, destroy and the like.
 *
 * To add one:
 *  1. Give it an action in Admin in schemas/wire.proto, and a function and a row in admin.c. The
 *     row's scope decides which right the client needs. To store a change, mark it with
 *     backlog_mark_progress or backlog_mark_record. report.c shows where each counter is kept.
 *  2. Declare its call in <ncs/admin.h>, and define it in clients/c/admin.c.
 *  3. Add a method to Client in client.hpp, _client.py and Client.java. Java also needs the call
 *     declared in Libncs.java, while Python reads it from the header.
 *  4. Add its command, as clients/cli/main.c describes.
 *  5. Describe it in docs/reference/command-line.md and on each language's page, and list it under
 *     the right Admin in docs/operating/security.md if it needs that. */
#ifndef ENGINE_ADMIN_H
#define ENGINE_ADMIN_H

#include "ncservice/engine/channel/channel.h"

void admin_serve(directory *all, connection *client, const Ncs__Request *request);

#endif
