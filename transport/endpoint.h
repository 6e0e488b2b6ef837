/* Endpoints, such as tcp://HOST:PORT: checking them, reading lists of them, and choosing the one
 * that a daemon advertises. */
#ifndef TRANSPORT_ENDPOINT_H
#define TRANSPORT_ENDPOINT_H

#include <ncs/status.h>

enum { MAX_NAMING_DAEMONS = 8, ENDPOINT_SIZE = 256 };

typedef struct endpoint_text {
    char text[ENDPOINT_SIZE];
} endpoint_text;

typedef struct endpoint_list {
    endpoint_text items[MAX_NAMING_DAEMONS];
    size_t count;
} endpoint_list;

/* NCS_INVALID, showing the form, unless `endpoint` is tcp://HOST:PORT or ipc://PATH. A port of * is
 * for listening only. */
ncs_status endpoint_check(const char *endpoint, bool listening);

/* Reads and checks endpoints with commas between them. Blanks around one, empty items and repeats
 * are ignored, but there must be at least one. */
ncs_status endpoint_list_read(const char *text, bool listening, endpoint_list *read);

/* The endpoint to advertise for a daemon that listens on `listening`, which has its real port. That
 * is `listening` itself, unless the daemon listens on all interfaces. Then the host is, in order of
 * preference: the address from which this host reaches the first daemon of the list `naming` that
 * is not on loopback; the address of its first interface; loopback. It may look up a daemon's name,
 * but sends the daemon nothing. */
endpoint_text endpoint_to_advertise(const char *listening, const char *naming);

#endif
