/* The naming daemons that a client was given, and how each has behaved of late. That knowledge
 * outlasts any one connection to a daemon. */
#ifndef CLIENT_CORE_NAMING_DAEMONS_H
#define CLIENT_CORE_NAMING_DAEMONS_H

#include "base/clock.h"
#include "base/status.h"

/* After this much silence a daemon counts as not answering. */
#define NAMING_DAEMON_SLOW (200 * MILLISECOND)

typedef struct naming_daemon {
    char *endpoint;
    int64_t silent_since;   /* when it was first asked since it was last heard, or 0 */
    failure trouble;        /* why a connection last failed; NCS_OK once it has answered since */
    bool key_change_logged; /* since it was last heard */
    bool was_half_open;     /* its last connection, so another is worth trying at once */
    bool tells_reloads;     /* its last list said whether it has refused one, as in the next */
    int64_t reload_refused;
} naming_daemon;

/* The list is fixed once it is read. A local client has one item, which stands for its broker. */
typedef struct naming_daemons {
    naming_daemon *items;
    size_t count;
} naming_daemons;

/* Reads endpoints with commas between them, or one local endpoint, into a zeroed list. Free the
 * list whatever this returns. */
ncs_status naming_daemons_read(naming_daemons *self, const char *text);
void naming_daemons_free(naming_daemons *self);

/* Why the daemon took no part in the latest queries, or NULL if it did. */
const char *naming_daemon_trouble(const naming_daemon *self);

#endif
