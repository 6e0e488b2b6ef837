/* A TCP relay between clients and the site's service, with which a test breaks their connections
 * while both ends live. */
#ifndef TESTS_SYSTEM_RELAY_H
#define TESTS_SYSTEM_RELAY_H

#include "tests/system/site.h"

typedef struct relay relay;

typedef enum relay_mode {
    RELAY_PASS,
    RELAY_DROP_TO_SERVICE,
    RELAY_DROP_TO_CLIENTS,
    RELAY_HOLD_TO_CLIENTS, /* until the next mode, and loses nothing */
    RELAY_HOLD_TO_SERVICE, /* the same, and it arrives even if its client has gone by then */
    RELAY_REFUSE,          /* hangs up on each new connection */
} relay_mode;

/* Passes connections to `front` on to `service`. */
relay *relay_start(site *s, const char *front, const char *service);

/* The same for a server that the daemons need. It outlasts those that are started after it. */
relay *relay_start_for_daemons(site *s, const char *front, const char *server);

/* Starts the site's service, which registers the relay's endpoint in place of its own. `grace` is
 * for its --grace. */
relay *relay_start_with_service(site *s, const char *grace);

/* As site_restart_service, behind the relay. */
void relay_restart_service(relay *r, site *s);

void relay_set(relay *r, relay_mode mode);

/* The clients that are connected now hear nothing more on those connections. Later ones do. */
void relay_deafen(relay *r);

/* Each direction of each connection then takes that long, and carries that much. 0 is no limit. */
void relay_shape(relay *r, int delay_ms, int bytes_per_second);

/* Leaves the present connections half-open, as a NAT does that forgets them: nothing passes, and
 * neither end learns when the other closes. Later connections work. */
void relay_forget(relay *r);
void relay_close_forgotten(relay *r);

/* Closes every connection and goes on in that mode. A mode that drops bytes must end this way, as
 * TCP never loses the middle of a stream. */
void relay_cut(relay *r, relay_mode mode);

size_t relay_connections(relay *r);
size_t relay_admitted(relay *r);   /* connections so far */
size_t relay_held_bytes(relay *r); /* so far, by RELAY_HOLD_TO_SERVICE */
size_t relay_dropped_bytes(relay *r);

/* The first of those bytes. */
enum { RELAY_KEPT_BYTES = 4096 };
const uint8_t *relay_dropped(relay *r);

#endif
